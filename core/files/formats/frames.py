"""Parquet files and data frames, whose values have kinds of their own."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from scoregate.core.errors import InputError
from scoregate.core.files import strict_json
from scoregate.core.files.cells import Dialect
from scoregate.core.files.faults import Faults
from scoregate.core.files.formats.table import ROWS_AT_ONCE, Row, Table, Wanted

_FRAME_ROWS = 250_000


class Frame(Table):
    dialect = Dialect(padded_objects=True)

    def __init__(self, frame: pl.DataFrame, first: int = 1) -> None:
        self._frame, self._first, self.columns = frame, first, frame.columns

    def place(self, number: int) -> str:
        return f"row {number}"

    def rows(self, faults: Faults) -> Iterator[Row]:
        maps = [column for column, kind in self._frame.schema.items() if _is_map(kind)]
        for start in range(0, self._frame.height, ROWS_AT_ONCE):
            try:
                rows = self._frame.slice(start, ROWS_AT_ONCE).to_dicts()
            except (ValueError, OverflowError, pl.exceptions.PanicException) as error:
                raise InputError(f"a value cannot be read ({error})", "Export the data again.") from None
            for row in rows:
                for column in maps:
                    row[column] = row[column] and {entry["key"]: entry["value"] for entry in row[column] if entry}
            yield from enumerate(strict_json.plain(rows), start + self._first)

    def frames(self, wanted: Wanted, faults: Faults) -> Iterator[pl.DataFrame]:
        kinds = self._frame.schema
        if not all(
            not rest and (kinds[name].is_numeric() or kinds[name] == pl.String) for name, rest in wanted.values()
        ):
            return super().frames(wanted, faults)
        frame = self._frame.select(**{field: self._frame[column] for field, (column, _) in wanted.items()})
        return frame.with_row_index("line", self._first).iter_slices(_FRAME_ROWS)


def _is_map(kind: Any) -> bool:
    inner = kind.inner if isinstance(kind, pl.List) else None
    return isinstance(inner, pl.Struct) and [field.name for field in inner.fields] == ["key", "value"]
