"""Every kind of live system, by the key that marks it in a suite."""

from scoregate.systems.base import LiveSystem
from scoregate.systems.chat import ChatSystem
from scoregate.systems.function import PythonSystem
from scoregate.systems.http import HttpSystem

LIVE_SYSTEMS: dict[str, type[LiveSystem]] = {"python": PythonSystem, "http": HttpSystem, "openai": ChatSystem}
