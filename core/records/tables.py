"""Cases, outputs and documents in bulk.

A record is held as one JSON text in a `record` column, so that a million of them cost little more than their file.
Judgments and ranked entries are columns, and never become Python objects.
"""

from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any, Self

import orjson
import polars as pl

from scoregate.core.records.case import Case, Output, in_any_form, made_from
from scoregate.core.records.digesting import case_digests, dataset_digest

RECORDS = pl.Schema({"id": pl.String, "record": pl.String})

# One row for each pair of case and item. `copies` is how often the file gave that same judgment.
JUDGMENTS = pl.Schema({"case": pl.String, "item": pl.String, "grade": pl.Float64, "copies": pl.UInt32})

# The rows of one case stand together, in their file's order. `key` orders them, highest first: it is the score in a
# map or table, and minus the rank or position where scores are absent or do not decide. The other three may be null.
RANKED = pl.Schema(
    {
        "case": pl.String,
        "item": pl.String,
        "key": pl.Float64,
        "score": pl.Float64,
        "rank": pl.Int64,
        "origin": pl.String,
    }
)

_ROWS_AT_ONCE = 5_000
# What every system is shown of a case.
_REQUEST = frozenset({"input", "requested"})


def record_table(records: Iterable[Mapping[str, Any]]) -> pl.DataFrame:
    """The table of records that are given as the keyword arguments of `Case` or `Output`."""
    remaining, parts = iter(records), [RECORDS.to_frame()]
    while chunk := list(islice(remaining, _ROWS_AT_ONCE)):
        columns = {"id": [one["id"] for one in chunk], "record": [orjson.dumps(one).decode() for one in chunk]}
        parts.append(pl.DataFrame(columns, schema=RECORDS))
    return pl.concat(parts)


def parsed(table: pl.DataFrame) -> Iterator[dict[str, Any]]:
    for part in table.iter_slices(_ROWS_AT_ONCE):
        yield from orjson.loads(f"[{part['record'].str.join(',').item()}]")


def _among(frame: pl.DataFrame, column: str, ids: pl.Series) -> pl.DataFrame:
    return frame.filter(pl.col(column).is_in(ids.implode())) if frame.height else frame


@dataclass(frozen=True)
class Cases:
    """Cases in their file's order, with their judgments. The two `file`s are for messages."""

    table: pl.DataFrame
    judgments: pl.DataFrame = field(default_factory=JUDGMENTS.to_frame)
    file: str = ""
    judgments_file: str = ""

    def __len__(self) -> int:
        return self.table.height

    def __iter__(self) -> Iterator[Case]:
        return made_from(Case, parsed(self.table))

    @property
    def ids(self) -> pl.Series:
        return self.table["id"]

    def among(self, ids: pl.Series) -> Self:
        table = _among(self.table, "id", ids)
        return replace(self, table=table, judgments=_among(self.judgments, "case", table["id"]))

    def slice(self, start: int, stop: int) -> Self:
        table = self.table[start:stop]
        return replace(self, table=table, judgments=_among(self.judgments, "case", table["id"]))

    def with_field(self, name: str) -> list[Case]:
        """The cases that have a field, found without parsing the others."""
        likely = self.table.filter(pl.col("record").str.contains(f'"{name}":', literal=True))
        return [case for case in made_from(Case, parsed(likely)) if getattr(case, name) is not None]

    @cached_property
    def digests(self) -> pl.Series:
        """Each case's digest, over its id, input, gold and judgments, whatever form its file had."""
        return case_digests(self.table, self.judgments)

    def changed_since(self, before: "Cases") -> pl.Series:
        """The ids that both have, with another input or other gold."""
        both = pl.DataFrame([before.ids, before.digests]).join(pl.DataFrame([self.ids, self.digests]), on="id")
        return both.filter(pl.col("digest") != pl.col("digest_right"))["id"].sort()

    def reworded_since(self, before: "Cases") -> pl.Series:
        """The ids that both have, with another request: an answer to the one is no answer to the other."""
        changed = self.changed_since(before)
        old, new = (
            {record["id"]: in_any_form(record, _REQUEST) for record in parsed(cases.among(changed).table)}
            for cases in (before, self)
        )
        return pl.Series("id", [case for case in changed if old[case] != new[case]], pl.String)

    @contextmanager
    def digested_meanwhile(self) -> Iterator[None]:
        with ThreadPoolExecutor(1) as thread:
            thread.submit(lambda: self.digest)
            yield

    @cached_property
    def digest(self) -> str:
        return dataset_digest(self.digests)


@dataclass(frozen=True)
class Outputs:
    """What one system answered in one repeat: at most one record for each case."""

    table: pl.DataFrame
    ranked: pl.DataFrame = field(default_factory=RANKED.to_frame)
    file: str = ""

    def __iter__(self) -> Iterator[Output]:
        return made_from(Output, parsed(self.table))

    @property
    def ids(self) -> pl.Series:
        return self.table["id"]

    @property
    def has_lists(self) -> bool:
        """Whether any output gave a ranking, if only an empty one."""
        return bool(self.ranked.height) or any(output.ranked for output in self)

    def among(self, ids: pl.Series) -> Self:
        table = _among(self.table, "id", ids)
        return (
            self
            if table.height == self.table.height
            else replace(self, table=table, ranked=_among(self.ranked, "case", ids))
        )


@dataclass(frozen=True)
class Documents:
    """The items that can be ranked. A record is flat: `id`, `text` where there is one, and the attributes."""

    table: pl.DataFrame
    file: str = ""

    @property
    def ids(self) -> pl.Series:
        return self.table["id"]

    def among(self, ids: pl.Series) -> Self:
        return replace(self, table=_among(self.table, "id", ids))

    @cached_property
    def by_id(self) -> dict[str, dict[str, Any]]:
        return {record["id"]: record for record in parsed(self.table)}
