"""Once `columns` maps a field, its usual names are passed over. Where that would hide the field, the file is refused.

A log whose writer changed at noon has one name in its first rows, and the other in the rest.
"""

from collections.abc import Callable, Mapping
from functools import lru_cache
from string import digits
from typing import Any, Literal, NamedTuple

from scoregate.core.errors import InputError, quoted
from scoregate.core.files.cells import Dialect, is_number, opened
from scoregate.core.files.columns import names
from scoregate.core.files.columns.fields import READERS
from scoregate.core.files.columns.kinds import RankedList, is_a_gap, is_nothing
from scoregate.core.files.columns.layout import has_key
from scoregate.core.progress import log
from scoregate.core.records.case import GOLD, OTHER_REPLIES, column_key, dig

_REPLIES = ("text", "ranking", *OTHER_REPLIES)
_OFTEN_SOMETHING_ELSE = ("answer", "label")

Beside = Literal["no column", "a blank", "another value"]
"""What a row has where the field is mapped."""


class Namesake(NamedTuple):
    """A value in a column with the usual name of a mapped field."""

    field: str
    column: str
    beside: Beside


class PassedOver:
    """Watches the fields whose absence from a row is no gap to a gate."""

    def __init__(self, mapped: names.Mapped, dialect: Dialect, *, cases: bool, outputs: bool) -> None:
        watched = (*GOLD, "split") * cases + ("tool_calls", "messages", "abstained", "error") * outputs
        self.paths = {field: path for field in watched if (path := mapped.get(field))}
        self.first_rows: dict[Namesake, int] = {}
        self._dialect = dialect
        self._read_for_others = {field: names.mapped_words({**mapped, field: None}) for field in self.paths}

    def see(self, number: int, row: dict[str, Any], others: Mapping[str, Any], output: Mapping[str, Any]) -> None:
        """`others` are the row's columns that fill no field."""
        for column, value in others.items():
            field = _field_called(column)
            if field not in self.paths or Namesake(field, column, "another value") in self.first_rows:
                continue
            if self._may_be(field, column, value) and (beside := self._beside(field, column, row, output)):
                self.first_rows.setdefault(Namesake(field, column, beside), number)

    def _may_be(self, field: str, column: str, value: Any) -> bool:
        """Not if it says nothing or no, or if another field is mapped within it. Nor is a number an error."""
        if is_a_gap(value) or value == [] or (isinstance(value, dict) and not any(value.values())):
            return False
        if column_key(column) in self._read_for_others[field] and isinstance(opened(value), dict | list):
            return False
        if field in ("abstained", "error") and READERS["error"](value, self._dialect) is None:
            return False
        return field != "error" or not is_number(str(value))

    def _beside(self, field: str, column: str, row: dict[str, Any], output: Mapping[str, Any]) -> Beside | None:
        """None where the row does not tell, as when it has the same under both names."""
        start, rest = names.locate(self.paths[field], row) or (None, "")
        outer = None if start is None else opened(row[start]) if rest else row[start]
        own = dig(outer, rest) if rest else outer
        is_no_failure = field == "error" and any(_is_given(output.get(reply)) for reply in _REPLIES)
        if start is None or (rest and own is None and not has_key(outer, rest)):
            is_left_out = field != "error" and start == column and _has_the_shape_for(rest, outer)
            return None if is_no_failure or is_left_out else "no column"
        if start == column or own == row[column]:
            return None
        return "a blank" if is_nothing(own) and not is_no_failure else "another value"


def check_namesakes(
    first_rows: Mapping[Namesake, int], mapped: names.Mapped, file: str, place: Callable[[int], str]
) -> None:
    """One that any row has beside another value is something else. A blank may be meant, or be a table's padding."""
    by_column: dict[tuple[str, str], dict[Beside, int]] = {}
    for (field, column, beside), row in sorted(first_rows.items(), key=lambda one: (one[1], one[0])):
        by_column.setdefault((field, column), {})[beside] = row
    for (field, column), rows in by_column.items():
        if "another value" in rows:
            continue
        path, first = quoted(mapped[field]), place(min(rows.values()))
        cause = f"the row has {quoted(column)} and nothing in {path}, but `columns` reads `{field}` only from there"
        hint = "Write it alike in all rows. If it is something else, give it another name."
        if "a blank" not in rows and column_key(column) not in _OFTEN_SOMETHING_ELSE:
            raise InputError(cause, f"{hint} An empty {path} in this row makes this a warning.", file, first)
        log.warning("%s, %s: %s. %s", file, first, cause, hint)


@lru_cache(maxsize=1024)
def _field_called(column: str) -> str:
    """`answer` is left over only where it is not read as the output."""
    usual = (*names.RECORD.items(), ("expected", ("answer",)))
    return next((field for field, tiers in usual if names.called(tiers, [column])), "")


def _has_the_shape_for(path: str, value: Any) -> bool:
    """An object, or a list of them if the path starts with an index."""
    is_indexed = isinstance(value, list) and path.startswith(("[", "-", *digits))
    return any(isinstance(one, dict) for one in (value if is_indexed else [value]))


def _is_given(reply: Any) -> bool:
    return bool(reply.items if isinstance(reply, RankedList) else reply) and not is_nothing(reply)
