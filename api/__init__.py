"""Tells whether a search, recommendation, RAG or LLM system got better or worse.

The names in `__all__`, and those of `scoregate.extend`, are the whole public interface. Each is imported on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from scoregate.core.errors import InputError, NotReproduced, RunError, ScoregateError
    from scoregate.core.records.verdict import Unscored, Verdict
    from scoregate.functions import grader, rank, replay, run
    from scoregate.result import Report

__all__ = [
    "InputError",
    "NotReproduced",
    "Report",
    "RunError",
    "ScoregateError",
    "Unscored",
    "Verdict",
    "grader",
    "rank",
    "replay",
    "run",
]

_HOMES = ("core.errors", "core.records.verdict", "functions")

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name == "__version__":
            return import_module("scoregate.core.versions").our_version()
        if name not in __all__:
            raise AttributeError(f"module 'scoregate' has no attribute {name!r}")
        homes = (import_module(f"scoregate.{home}") for home in _HOMES)
        return next(getattr(home, name) for home in homes if hasattr(home, name))

    def __dir__() -> list[str]:
        return __all__
