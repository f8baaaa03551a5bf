"""Gathers the bad rows of a file into one refusal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Self

import polars as pl

from scoregate.core.errors import InputError

_SHOWN = 4
_ENOUGH = 10_000


class Faults:
    """Keeps the first few bad rows and counts the rest. `place` words a row's number."""

    def __init__(self, place: Callable[[int], str]) -> None:
        self._place = place
        self._first: list[tuple[int, InputError]] = []
        self._count = 0

    def __bool__(self) -> bool:
        return self._count > 0

    def add(self, row: int, error: InputError) -> None:
        self._keep([(row, error)], 1)

    def note(self, bad: pl.DataFrame, why: Callable[..., InputError]) -> Self:
        """Adds many rows. The first column is their number, and `why` is given the others."""
        self._keep([(row, why(*values)) for row, *values in bad.head(_SHOWN).iter_rows()], bad.height)
        return self

    def _keep(self, first: list[tuple[int, InputError]], count: int) -> None:
        self._first = sorted(self._first + first, key=lambda fault: fault[0])[:_SHOWN]
        self._count += count
        if self._count >= _ENOUGH:
            self.refuse()

    def refuse(self) -> None:
        """Raises, if any row was bad."""
        if not self._first:
            return
        (row, error), *others = self._first
        cause = error.cause
        if others:
            more = "; ".join(self._place(n) + (f": {one.cause}" if one.cause != cause else "") for n, one in others)
            total = f"{'At least ' if self._count >= _ENOUGH else ''}{self._count} rows are bad"
            cause = f"{cause}. {total}; next come {more}"
        raise InputError(cause, error.hint, place=self._place(row))


@contextmanager
def naming(file: str) -> Iterator[None]:
    """Puts the file's name on the refusals raised within."""
    try:
        yield
    except InputError as error:
        raise error.at(file) from None
