"""Once `columns` maps a field, its usual names are passed over. Where that would hide the field, the file is refused.

A log whose writer changed at noon has one name in its first rows, and the other in the rest.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from scoregate.core.errors import InputError, quoted
from scoregate.core.files.cells import Dialect, is_number, opened
from scoregate.core.files.columns import names
from scoregate.core.files.columns.fields import READERS
from scoregate.core.files.columns.kinds import RankedList, is_nothing
from scoregate.core.records.case import GOLD

_UNMISSED = (*GOLD, "tool_calls")
"""To a gate, a row without one of these is no gap."""
_REPLIES = ("text", "ranking", "tool_calls", "extracted", "probabilities", "evidence", "abstained")


class Namesake(NamedTuple):
    """A column with the usual name of a mapped field, in rows that have the mapped column too, or lack it."""

    field: str
    column: str
    is_beside: bool


def namesakes(mapped: names.Mapped, found: Collection[str], others: Collection[str]) -> Iterator[Namesake]:
    """For rows in which these fields are `found`, and the `others` are left over."""
    for field in filter(mapped.get, _UNMISSED):
        yield from (Namesake(field, column, field in found) for column in names.called(names.RECORD[field], others))


def refuse_renamed(files: Mapping[Namesake, str], mapped: names.Mapped) -> None:
    """A namesake that any row has beside the mapped column is something else."""
    for (field, column, _), file in files.items():
        if Namesake(field, column, is_beside=True) not in files:
            path = quoted(mapped[field])
            cause = f"some rows have {quoted(column)} in place of {path}, and `columns` takes `{field}` only from that"
            hint = f"Name the column alike in all rows. If it is something else, give one such row an empty {path}."
            raise InputError(cause, hint, file)


def refuse_unread_error(column: str, value: Any, output: Mapping[str, Any], dialect: Dialect) -> None:
    """A number there, or anything beside an answer, may well be why `error` was mapped to another column."""
    if "error" in output or any(_is_given(output.get(field)) for field in _REPLIES) or is_number(str(value)):
        return
    is_void = isinstance(parts := opened(value), dict) and parts and not any(parts.values())
    if not is_void and (said := READERS["error"](value, dialect)):
        cause = (
            f"the row has no answer, and {quoted(said, 40)} in {quoted(column)}, where `columns` takes no error from"
        )
        raise InputError(cause, "Write all errors in one place and form, or leave `error` out of `columns`.")


def _is_given(reply: Any) -> bool:
    return bool(reply.items if isinstance(reply, RankedList) else reply) and not is_nothing(reply)
