"""The items that can be ranked, with their text and attributes."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import polars as pl

from scoregate.core.batching import batched
from scoregate.core.errors import InputError
from scoregate.core.files.builders import Records
from scoregate.core.files.cells import Dialect, number_in, structure_in
from scoregate.core.files.columns import kinds, names
from scoregate.core.files.faults import Faults
from scoregate.core.files.formats.table import Table
from scoregate.core.files.stretches import Stretch
from scoregate.core.records.case import dig
from scoregate.core.records.tables import HANDFUL

# A code such as 007 or +4722 is no number, and neither is a word such as "nan".
_NUMERAL = re.compile(r"[-−]?(?!0\d)[.,]?\d[\d.,．' \xa0\u202f]*(?:[eE][+-]?\d{1,2})?")
_NO_VALUE = re.compile(r"|[-–—?]|n/?a|nan|null|none|unknown|#[a-z/0]+[!?]?", re.IGNORECASE)

CellReader = Callable[[str, Dialect], Any]


def document_chunks(stretch: Stretch, most_bytes: int) -> Iterator[pl.DataFrame]:
    names.check_fields(stretch.source.columns, names.DOCUMENT)
    faults, records = Faults(stretch.table.place), Records()
    for rows in batched(_documents(stretch.table, stretch.source.columns, faults), HANDFUL):
        records.add([document for _, document in rows], [stretch.offset + line for line, _ in rows])
        if records.weight > most_bytes:
            yield records.take()
    faults.refuse()
    yield records.take()


def _documents(table: Table, mapped: names.Mapped, faults: Faults) -> Iterator[tuple[int, dict[str, Any]]]:
    @cache
    def plan(keys: tuple[str, ...]) -> tuple[dict[str, str], list[str]]:
        found = names.resolve(names.DOCUMENT, mapped, keys)
        used = {column for column, rest in found.values() if not rest}.union(found)
        return {field: ".".join(filter(None, place)) for field, place in found.items()}, sorted(set(keys) - used)

    paths, attributes = plan(tuple(table.columns))
    for field, path in mapped.items():
        if path and field not in paths:
            raise names.no_such_column(field, path, table.columns)
    if "id" not in paths:
        raise names.no_column_for("id", table.columns)
    dialect = table.dialect
    readers = _cell_readers(table, attributes) if dialect.cells and attributes else {}
    for line, row in table.rows(faults):
        try:
            paths, attributes = plan(tuple(row))
            if "id" not in paths or (name := kinds.identifier(dig(row, paths["id"]), dialect)) is None:
                raise InputError("the document has no id", "Give it one.")
            document: dict[str, Any] = {"id": name.removesuffix(".0") if paths["id"] in dialect.float_columns else name}
            if "text" in paths and not kinds.is_nothing(text := dig(row, paths["text"])):
                document["text"] = kinds.text(text, dialect)
            for column in attributes:
                if not kinds.is_nothing(value := row[column]):
                    document[column] = readers[column](value.strip(), dialect) if readers else value
        except InputError as error:
            faults.add(line, error)
        else:
            yield line, document


def _cell_readers(table: Table, columns: list[str]) -> dict[str, CellReader]:
    """A column is numbers, or booleans, only if every cell in it is one, but for those that stand for no value."""
    numbers, booleans = set(columns), set(columns)
    unit = "%" if table.dialect.percentages else ""
    for _, row in table.rows(Faults(table.place)):
        cells = {column: cell for column in numbers | booleans if not _NO_VALUE.fullmatch(cell := row[column].strip())}
        numbers -= {column for column in numbers & cells.keys() if not _is_numeral(cells[column].removesuffix(unit))}
        booleans -= {column for column, cell in cells.items() if cell.lower() not in ("true", "false")}
        if not numbers and not booleans:
            break
    return (
        dict.fromkeys(columns, _other) | dict.fromkeys(booleans - numbers, _boolean) | dict.fromkeys(numbers, _number)
    )


def _is_numeral(cell: str) -> bool:
    try:
        return _NUMERAL.fullmatch(cell) is not None and abs(number_in(cell, Dialect(decimal="."))) < 2**53
    except InputError:
        return False


def _number(cell: str, dialect: Dialect) -> float | str:
    if _NO_VALUE.fullmatch(cell):
        return cell
    value = number_in(cell, dialect)
    return int(value) if value.is_integer() else value


def _boolean(cell: str, dialect: Dialect) -> bool | str:
    return cell if _NO_VALUE.fullmatch(cell) else cell.lower() == "true"


def _other(cell: str, dialect: Dialect) -> Any:
    return structure_in(cell) if dialect.lists or cell[:1] != "[" else cell
