"""What every form is opened as: rows with named columns, to be had one by one or as frames."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from scoregate.core.batching import batched
from scoregate.core.errors import InputError, quoted
from scoregate.core.files.cells import Dialect
from scoregate.core.files.columns.kinds import is_nothing, spelt
from scoregate.core.files.faults import Faults
from scoregate.core.records.case import as_text, dig

Row = tuple[int, dict[str, Any]]
Wanted = Mapping[str, tuple[str, str]]

ROWS_AT_ONCE = 20_000
BLOCK_BYTES = 16 * 2**20
# Polars raises OSError for a text that happens to start as packed data does, such as with x^.
UNPARSED = (pl.exceptions.PolarsError, OSError)


class Table(ABC):
    """`columns` are those of the first row; in a table that `is_ragged`, such as JSON, later rows may have others."""

    columns: Sequence[str]
    dialect = Dialect()
    is_ragged = False

    def place(self, number: int) -> str:
        return f"line {number}"

    @abstractmethod
    def rows(self, faults: Faults) -> Iterator[Row]:
        """Each row with its number. Malformed ones go to `faults`."""

    def frames(self, wanted: Wanted, faults: Faults) -> Iterator[pl.DataFrame]:
        """The wanted columns under their fields' names, and the rows' numbers as `line`. Numbers may be text."""
        return frames_of(self.rows(faults), wanted)


class Listed(Table):
    """Rows that are in memory already."""

    is_ragged = True

    def __init__(self, records: Sequence[Any], place: Callable[[int], str] = "record {}".format) -> None:
        self._records, self._place = records, place
        self.columns = list(records[0]) if records and isinstance(records[0], dict) else ["id"]

    def place(self, number: int) -> str:
        return self._place(number)

    def rows(self, faults: Faults) -> Iterator[Row]:
        if all(type(record) in (str, int) for record in self._records):
            return ((number, {"id": record}) for number, record in enumerate(self._records, 1))
        return only_objects(enumerate(self._records, 1), faults)


def only_objects(values: Iterable[tuple[int, Any]], faults: Faults) -> Iterator[Row]:
    for row in values:
        if type(row[1]) is dict:
            yield row
        else:
            cause = f"{quoted(as_text(row[1]), 40)} stands where a record belongs"
            faults.add(row[0], InputError(cause, 'Write each record as an object, such as {"id": "1"}.'))


def frames_of(rows: Iterator[Row], wanted: Wanted) -> Iterator[pl.DataFrame]:
    paths = {field: ".".join(filter(None, place)) for field, place in wanted.items()}
    for chunk in batched(rows, ROWS_AT_ONCE):
        columns = {field: [_cell(row, path, field) for _, row in chunk] for field, path in paths.items()}
        frame = pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))
        yield frame.insert_column(0, pl.Series("line", [number for number, _ in chunk], pl.UInt32))


def _cell(row: dict[str, Any], path: str, field: str) -> str | None:
    """A list is no id. As a grade it is spelt out, to be refused and not taken for a blank."""
    value = row[path] if path in row else dig(row, path)
    return None if is_nothing(value) or (isinstance(value, dict | list) and field != "grade") else spelt(value)


def empty() -> InputError:
    return InputError("it is empty: there are no rows", "Check that what writes it has finished.", place="line 1")
