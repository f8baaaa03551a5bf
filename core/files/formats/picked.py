"""The rows of a table that a source's `where` picks."""

from collections.abc import Iterator, Mapping
from typing import Any

from scoregate.core.errors import InputError, quoted, suggestion
from scoregate.core.files.cells import is_number, structure_in
from scoregate.core.files.columns import names
from scoregate.core.files.columns.layout import paths_in
from scoregate.core.files.faults import Faults
from scoregate.core.files.formats.table import Row, Table, empty
from scoregate.core.files.formats.trec import Trec
from scoregate.core.records.case import as_text, column_key, dig

_VALUES_KEPT = 30
_BOOLEANS = ("true", "false")


class Picked(Table):
    """One of several files may have no such row, but each must have the columns."""

    def __init__(self, whole: Table, where: Mapping[str, str], may_be_empty: bool) -> None:
        if isinstance(whole, Trec):
            raise InputError(
                "`where` cannot pick rows of a TREC file", "Give each run a file, or use a table with a header."
            )
        self.whole, self._where, self._may_be_empty = whole, where, may_be_empty
        self.columns, self.dialect, self.is_ragged = whole.columns, whole.dialect, whole.is_ragged

    def place(self, number: int) -> str:
        return self.whole.place(number)

    def rows(self, faults: Faults) -> Iterator[Row]:
        seen: dict[str, dict[str, None]] = {path: {} for path in self._where}
        example, has_picked = None, False
        for number, row in self.whole.rows(faults):
            example, matches = example or row, True
            for path, wanted in self._where.items():
                values = self._values(row, path)
                if len(seen[path]) < _VALUES_KEPT:
                    seen[path] |= dict.fromkeys(map(as_text, values))
                matches &= any(self._is(value, wanted.strip(), path) for value in values)
            if matches:
                has_picked = True
                yield number, row
        if has_picked or faults or example is None:
            return
        for path, found in seen.items():
            if not found and column_key(path) not in map(column_key, paths_in(example)):
                cause = f"there is no column {quoted(path)} for `where` to pick by"
                raise InputError(cause, suggestion(path, paths_in(example)))
        if not self._may_be_empty:
            held = (f"{path} has {', '.join(map(quoted, found)) or 'no values'}" for path, found in seen.items())
            raise no_rows(self._where, f"Choose values that one row has: {'; '.join(held)}.")

    def _values(self, row: dict[str, Any], path: str) -> list[Any]:
        value = dig(row, path)
        if value is None and self.dialect.cells and (place := names.locate(path, row)):
            value = dig(structure_in(row[place[0]]), place[1])
        elif self.dialect.cells and self.dialect.lists and isinstance(value, str) and value.startswith("["):
            value = structure_in(value)
        return [one for one in (value if isinstance(value, list) else [value]) if one is not None]

    def _is(self, value: Any, wanted: str, path: str) -> bool:
        """Text is compared as it is spelt, so that version 1.10 is not version 1.1."""
        if type(value) is float:
            return is_number(wanted) and float(wanted) == value
        text = as_text(value).strip()
        if text.lower() in _BOOLEANS:
            return text.lower() == wanted.lower()
        is_whole = type(value) is int or path in self.dialect.float_columns
        return text.removesuffix(".0") == wanted.removesuffix(".0") if is_whole else text == wanted


def no_rows(where: Mapping[str, str], hint: str = "Check its values against the files.") -> InputError:
    if not where:
        return empty()
    wanted = " and ".join(f"{quoted(value)} in {path}" for path, value in where.items())
    return InputError(f"`where` picks no row: none has {wanted}", hint)
