"""Every kind of live system, by the key that marks it in a suite. A module is imported only when a suite names it."""

from importlib import import_module

from scoregate.systems.base import LiveSystem

LIVE_SYSTEMS = {"python": "function:PythonSystem", "http": "http:HttpSystem", "openai": "chat:ChatSystem"}


def system_class(kind: str) -> type[LiveSystem]:
    module, _, name = LIVE_SYSTEMS[kind].partition(":")
    found: type[LiveSystem] = getattr(import_module(f"scoregate.systems.{module}"), name)
    return found
