"""Every kind of live system, by the key that marks it in a suite. A module is imported only when a suite names it."""

from pkgutil import resolve_name

from scoregate.systems.base import LiveSystem

LIVE_SYSTEMS = {"python": "function:PythonSystem", "http": "http:HttpSystem", "openai": "chat:ChatSystem"}


def system_class(kind: str) -> type[LiveSystem]:
    found: type[LiveSystem] = resolve_name(f"scoregate.systems.{LIVE_SYSTEMS[kind]}")
    return found
