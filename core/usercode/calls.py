"""Calling one function many times, each call once."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from scoregate.core.progress import Listener, listener
from scoregate.core.usercode import pool
from scoregate.core.usercode.pool import Outcome, Overdue, Work

_LONGEST_MESSAGE = 500


def describe(error: BaseException) -> str:
    """The error on one short line."""
    try:
        message = " ".join(str(error).split()).encode(errors="replace").decode()
    except Exception:
        message = ""
    text = message if isinstance(error, Overdue) else f"{type(error).__name__}: {message}".removesuffix(": ")
    return text[:_LONGEST_MESSAGE]


def call_each(
    function: Callable[..., Any],
    arguments: Sequence[tuple[Any, ...]],
    timeout: float,
    concurrency: int = 1,
    keep: Callable[[Any], Any] = lambda value: value,
    scorer: str | None = None,
) -> list[Outcome]:
    """One outcome for each tuple of arguments, in order. The function may be async.

    `keep` turns a returned value into what is kept of it, before the next call can change it. If it is a
    `scorer` that does not return in time, the user hears of it at once, since that would look like a slow run.
    """
    works = [Work(partial(function, *each), timeout, keep, ends_itself=False) for each in arguments]
    pool.run(schedule := _InOrder(iter(works), concurrency, scorer))
    return [schedule.outcomes[work] for work in works]


@dataclass
class _InOrder:
    waiting: Iterator[Work]
    concurrency: int
    scorer: str | None
    tell: Listener = field(default_factory=listener)
    has_told: bool = False
    running: int = 0
    outcomes: dict[Work, Outcome] = field(default_factory=dict)

    def take(self) -> Work | None:
        work = next(self.waiting, None) if self.running < self.concurrency else None
        self.running += work is not None
        return work

    def report(self, work: Work, outcome: Outcome) -> None:
        self.running -= 1
        self.outcomes[work] = outcome
        if self.scorer and isinstance(outcome.error, Overdue) and not self.has_told:
            self.has_told = True
            self.tell(f"Scorer {self.scorer}: a call gave {outcome.error}, its `timeout`. Such cases are unscored.")

    def seconds_to_wait(self) -> float | None:
        return math.inf if self.running else None
