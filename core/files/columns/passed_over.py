"""Once `columns` maps a field, its usual names are passed over. Where that would hide the field, the file is refused.

A log whose writer changed at noon has one name in its first rows, and the other in the rest.
"""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from scoregate.core.errors import InputError, quoted
from scoregate.core.files.cells import Dialect, is_number, opened
from scoregate.core.files.columns import names
from scoregate.core.files.columns.fields import READERS
from scoregate.core.files.columns.kinds import RankedList, is_a_gap, is_nothing
from scoregate.core.files.columns.layout import has_key
from scoregate.core.records.case import GOLD, OTHER_REPLIES, column_key, dig

_REPLIES = ("text", "ranking", *OTHER_REPLIES)


class Namesake(NamedTuple):
    """A column with the usual name of a mapped field, in a row that has the mapped column too, or lacks it."""

    field: str
    column: str
    is_beside: bool


class PassedOver:
    """Watches the fields whose absence from a row is no gap to a gate."""

    def __init__(self, mapped: names.Mapped, dialect: Dialect, *, cases: bool, outputs: bool) -> None:
        watched = GOLD * cases + ("tool_calls", "error") * outputs
        self.paths = {field: path for field in watched if (path := mapped.get(field))}
        self.first_rows: dict[Namesake, int] = {}
        self._dialect = dialect

    def see(self, number: int, row: dict[str, Any], others: Mapping[str, Any], output: Mapping[str, Any]) -> None:
        """`others` are the row's columns that fill no field."""
        for column, value in others.items():
            field = _field_called(column)
            if field not in self.paths or Namesake(field, column, True) in self.first_rows:
                continue
            if self._may_be(field, value) and (is_beside := self._is_beside(field, column, row, output)) is not None:
                self.first_rows.setdefault(Namesake(field, column, is_beside), number)

    def _may_be(self, field: str, value: Any) -> bool:
        """A number may well be why `error` was mapped to another column."""
        if is_a_gap(value) or value == [] or (isinstance(value, dict) and not any(value.values())):
            return False
        return field != "error" or not (is_number(str(value)) or READERS["error"](value, self._dialect) is None)

    def _is_beside(self, field: str, column: str, row: dict[str, Any], output: Mapping[str, Any]) -> bool | None:
        """None where the row does not tell, as when it has the same under both names."""
        start, rest = names.locate(self.paths[field], row) or (None, "")
        if start is not None:
            own = dig(outer := opened(row[start]), rest) if rest else row[start]
            if not rest or own is not None or has_key(outer, rest):
                # A system that is always right has its `answer` equal to the gold.
                return True if start != column and (own != row[column] or column_key(column) == "answer") else None
        if field == "error":
            return None if any(_is_given(output.get(reply)) for reply in _REPLIES) else False
        return None if start == column and isinstance(opened(row[column]), dict) else False


def refuse_renamed(first_rows: Mapping[Namesake, int], mapped: names.Mapped, place: Callable[[int], str]) -> None:
    """A namesake that any row has beside the mapped column is something else."""
    for (field, column, _), row in first_rows.items():
        if Namesake(field, column, True) not in first_rows:
            path = quoted(mapped[field])
            cause = f"the row has {quoted(column)} and no {path}, but `columns` reads `{field}` only from {path}"
            hint = f"Write it alike in all rows. If it is something else, give this row an empty {path}."
            raise InputError(cause, hint, place=place(row))


@lru_cache(maxsize=1024)
def _field_called(column: str) -> str:
    """`answer` is left over only where it is not read as the output."""
    usual = (*names.RECORD.items(), ("expected", ("answer",)))
    return next((field for field, tiers in usual if names.called(tiers, [column])), "")


def _is_given(reply: Any) -> bool:
    return bool(reply.items if isinstance(reply, RankedList) else reply) and not is_nothing(reply)
