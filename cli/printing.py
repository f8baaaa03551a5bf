"""What goes to stdout and what to stderr."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NoReturn

import orjson
import typer

from scoregate.core.progress import log

if TYPE_CHECKING:
    from scoregate.core.records.report import Report
    from scoregate.core.records.run import JudgeUsage


def tell(text: str, style: str | None = None) -> None:
    from scoregate.reports.terminal import screen

    screen.tell(text, style)


def write(document: bytes) -> None:
    """To stdout as UTF-8, whatever the locale, since a program reads it."""
    sys.stdout.flush()
    sys.stdout.buffer.write(document)
    sys.stdout.buffer.flush()


def write_json(document: object) -> None:
    write(orjson.dumps(document, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE))


def finish(
    report: "Report", as_json: bool, last_word: str | None = None, judges: "dict[str, JudgeUsage] | None" = None
) -> NoReturn:
    if as_json:
        write(report.to_json())
    else:
        from scoregate.reports.terminal.summary import print_report

        print_report(report, judges)
    if last_word:
        tell(last_word)
    raise typer.Exit(report.exit_code)


@contextmanager
def stdout_kept_clean() -> Iterator[None]:
    """Users' scorers and systems may print, also from C or a child process. That goes to stderr."""
    sys.stdout.flush()
    ours = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(ours, 1)
        os.close(ours)


def show_warnings() -> None:
    log.addHandler(_Warnings(logging.WARNING))
    log.propagate = False


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell(f"Warning: {record.getMessage()}", "yellow")
