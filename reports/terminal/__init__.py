"""What the commands print. Each part is imported on first use, so that a one-line message does not wait for Polars."""

from importlib import import_module
from typing import TYPE_CHECKING

from scoregate.reports.terminal.screen import say, tell

_MODULE_OF = {
    "TerminalProgress": "progress",
    "print_case": "cases",
    "print_cases": "cases",
    "print_difference": "past",
    "print_failed": "cases",
    "print_history": "past",
    "print_report": "summary",
    "print_table": "table",
}

if TYPE_CHECKING:
    from scoregate.reports.terminal.cases import print_case, print_cases, print_failed
    from scoregate.reports.terminal.past import print_difference, print_history
    from scoregate.reports.terminal.progress import TerminalProgress
    from scoregate.reports.terminal.summary import print_report
    from scoregate.reports.terminal.table import print_table
else:

    def __getattr__(name: str) -> object:
        if name not in _MODULE_OF:
            raise AttributeError(name)
        return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)


__all__ = [
    "TerminalProgress",
    "print_case",
    "print_cases",
    "print_difference",
    "print_failed",
    "print_history",
    "print_report",
    "print_table",
    "say",
    "tell",
]
