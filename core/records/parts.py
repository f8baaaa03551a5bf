"""A run's cases are dealt into parts by a hash of their ids, so that all that is known of a case meets in one part."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Self
from zlib import crc32

import numpy as np
import polars as pl
from msgspec import Struct, field
from numpy.typing import NDArray

from scoregate.core.records.dataset import Dataset
from scoregate.core.records.tables import RANKED, RECORDS, Cases, Documents, Outputs, by_repeat, rows_among, runs_in

PART_BYTES = 64 * 2**20
"""The most that a part is meant to take in memory."""

DOCUMENTS = "documents"

_Slicer = Callable[[int, int], pl.DataFrame]
"""Gives a table's rows for a stretch of the cases, from its `start` and `stop`."""


def count_parts(weight: int) -> int:
    """A power of two, so that each part of a larger run lies within one part of a smaller one."""
    return 1 << (max(weight - 1, 0) // PART_BYTES).bit_length()


def part_of(ids: pl.Series, parts: int) -> NDArray[np.int64]:
    """By the first bits of the id's CRC-32, which is the same on every machine and in every release."""
    distinct, lengths = runs_in(ids)
    hashes = np.fromiter(map(crc32, distinct.cast(pl.Binary).to_list()), np.int64)
    return np.repeat(hashes * parts >> 32, lengths)


def part_of_case(case: str, parts: int) -> int:
    return crc32(case.encode()) * parts >> 32


def holders(number: int, parts: int, stored_parts: int) -> range:
    """The stored parts that hold a part's cases, if all were dealt into so many `parts`."""
    first = number * stored_parts // parts
    return range(first, max(first + 1, (number + 1) * stored_parts // parts))


def part_name(number: int, parts: int) -> str:
    return f"part {number + 1} of {parts}"


def table_names(system: int) -> tuple[str, str]:
    """Systems go by their number, counted from 1, since their names are users' text."""
    return f"outputs-{system}", f"rankings-{system}"


class Part(Struct, frozen=True, dict=True):
    """A dataset as it is stored: a few tables, in which a system's repeats stand one after another."""

    tables: Mapping[str, pl.DataFrame]
    _indexes: dict[str, _Slicer] = field(default_factory=dict)

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        """A system that has no outputs yet has no tables."""
        tables = {"cases": dataset.cases.table, "judgments": dataset.cases.judgments}
        for number, repeats in enumerate(dataset.systems.values(), 1):
            if repeats:
                both = _stacked(one.table for one in repeats), _stacked(one.ranked for one in repeats)
                tables |= dict(zip(table_names(number), both, strict=True))
        return cls(tables if dataset.documents is None else tables | {DOCUMENTS: dataset.documents.table})

    @classmethod
    def joined(cls, parts: Iterable["Part"]) -> "Part":
        """With the cases in their file's order."""
        first, *others = parts
        if not others:
            return first
        tables = {
            name: pl.concat([table, *(one.tables[name] for one in others)]) for name, table in first.tables.items()
        }
        if DOCUMENTS in tables:
            tables[DOCUMENTS] = tables[DOCUMENTS].unique("id", maintain_order=True)
        return cls(tables | {"cases": tables["cases"].sort("row")})

    def dataset(self, repeats: Mapping[str, int]) -> Dataset:
        """A system whose tables were not read has no outputs."""
        systems: dict[str, list[Outputs]] = {}
        for number, (name, count) in enumerate(repeats.items(), 1):
            outputs, rankings = map(self.tables.get, table_names(number))
            if outputs is None or rankings is None:
                systems[name] = []
                continue
            keys = range(1, count + 1)
            systems[name] = list(map(Outputs, by_repeat(outputs, keys, RECORDS), by_repeat(rankings, keys, RANKED)))
        documents = Documents(self.tables[DOCUMENTS]) if DOCUMENTS in self.tables else None
        return Dataset(Cases(self.tables["cases"], self.tables["judgments"]), systems, documents)

    def among(self, ids: pl.Series) -> "Part":
        tables = {name: rows_among(table, _key(table), ids) for name, table in self._of_cases.items()}
        return self._with_documents(tables)

    def between(self, start: int, stop: int) -> "Part":
        """A stretch of the cases, at a cost that grows with the stretch and not with the part."""
        if stop - start == self.tables["cases"].height:
            return self
        if not self._indexes:
            ids = self.tables["cases"]["id"]
            self._indexes.update({name: _slicer(table, ids) for name, table in self._of_cases.items()})
        return Part({**self.tables, **{name: between(start, stop) for name, between in self._indexes.items()}})

    @cached_property
    def _of_cases(self) -> dict[str, pl.DataFrame]:
        return {name: table for name, table in self.tables.items() if name != DOCUMENTS}

    def _with_documents(self, tables: dict[str, pl.DataFrame]) -> "Part":
        if DOCUMENTS in self.tables:
            items = pl.concat(table["item"] for table in tables.values() if "item" in table.columns)
            tables[DOCUMENTS] = rows_among(self.tables[DOCUMENTS], "id", items)
        return Part(tables)


def _stacked(repeats: Iterable[pl.DataFrame]) -> pl.DataFrame:
    tables = list(repeats)
    numbers = np.repeat(np.arange(1, len(tables) + 1, dtype=np.uint16), [table.height for table in tables])
    return pl.concat(tables).with_columns(repeat=numbers)


def _key(table: pl.DataFrame) -> str:
    return "case" if "case" in table.columns else "id"


def _slicer(table: pl.DataFrame, ids: pl.Series) -> _Slicer:
    if table.is_empty() or table[_key(table)].equals(ids):
        return lambda start, stop: table[start:stop]
    return _ByCase(table, ids).between


class _ByCase:
    """A table's runs of rows with one case, in the order of the cases."""

    def __init__(self, table: pl.DataFrame, ids: pl.Series) -> None:
        places = ids.to_frame("value").with_row_index("place")
        runs = table[_key(table)].rle().struct.unnest().with_columns(first=pl.col("len").cum_sum() - pl.col("len"))
        self._table = table
        self._runs = runs.join(places, on="value").select("place", "first", "len").sort("place", "first")

    def between(self, start: int, stop: int) -> pl.DataFrame:
        low, high = self._runs["place"].to_numpy().searchsorted([start, stop])
        firsts, lengths = (self._runs[name][low:high].to_numpy().astype(np.int64) for name in ("first", "len"))
        shifts = firsts - (np.cumsum(lengths) - lengths)
        if not len(shifts) or not np.ptp(shifts):
            return self._table.slice(int(shifts[0]) if len(shifts) else 0, int(lengths.sum()))
        return self._table[pl.Series(np.repeat(shifts, lengths) + np.arange(lengths.sum()))]
