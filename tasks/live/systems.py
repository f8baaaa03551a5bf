"""Every kind of live system, by the key that marks it in a suite."""

from scoregate.tasks.live.base import LiveSystem
from scoregate.tasks.live.chat import ChatSystem
from scoregate.tasks.live.function import PythonSystem
from scoregate.tasks.live.http import HttpSystem

__all__ = ["LIVE_SYSTEMS", "LiveSystem"]

LIVE_SYSTEMS: dict[str, type[LiveSystem]] = {"python": PythonSystem, "http": HttpSystem, "openai": ChatSystem}
