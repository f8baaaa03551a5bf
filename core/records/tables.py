"""Cases, outputs and documents in bulk.

A record is held as one JSON text in a `record` column, so that a million of them cost little more than their file.
Judgments and ranked entries are columns, and never become Python objects.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Any, Protocol, Self, TypeVar

import numpy as np
import orjson
import polars as pl
from msgspec import Struct, field
from msgspec.json import Decoder
from msgspec.structs import replace
from numpy.typing import NDArray

from scoregate.core.batching import batched
from scoregate.core.records.case import Case, Output, as_text, in_any_form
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

MEMBERS = pl.Schema({"case": pl.String, "column": pl.UInt16, "slice": pl.String})

REQUEST = frozenset({"input", "turns", "requested"})
"""What every system is shown of a case."""

HANDFUL = 128
"""So many records share the cost of a step, and as objects they still fit a processor's cache."""

_ROWS_AT_ONCE = 5_000
_CASE, _OUTPUT, _OUTPUT_IF_ANY = Decoder(Case), Decoder(Output), Decoder(Output | None)

_T = TypeVar("_T")


def record_table(records: Iterable[Mapping[str, Any]]) -> pl.DataFrame:
    """The table of records that are given as the keyword arguments of `Case` or `Output`."""
    parts = [RECORDS.to_frame()]
    for chunk in batched(records, _ROWS_AT_ONCE):
        columns = {"id": [one["id"] for one in chunk], "record": [orjson.dumps(one).decode() for one in chunk]}
        parts.append(pl.DataFrame(columns, schema=RECORDS))
    return pl.concat(parts)


def parsed(table: pl.DataFrame) -> Iterator[dict[str, Any]]:
    return chain.from_iterable(_parsed_in_handfuls(table["record"], orjson.loads))


def _parsed_in_handfuls(texts: pl.Series, parse: Callable[[str], _T]) -> Iterator[list[_T]]:
    for start in range(0, len(texts), HANDFUL):
        yield list(map(parse, texts.slice(start, HANDFUL).to_list()))


def by_repeat(rows: pl.DataFrame, keys: Sequence[Any], columns: Iterable[str] | None = None) -> list[pl.DataFrame]:
    """The rows of each repeat, in their order. A table of one repeat needs no column for it."""
    names = rows.columns if columns is None else list(columns)
    if len(keys) == 1:
        return [rows.select(names)]
    kept = rows.select(dict.fromkeys([*names, "repeat"]).keys())
    parts, none = kept.partition_by("repeat", as_dict=True, include_key="repeat" in names), rows.select(names).clear()
    return [parts.get((key,), none) for key in keys]


def rows_among(frame: pl.DataFrame, column: str, ids: pl.Series) -> pl.DataFrame:
    return frame.filter(pl.col(column).is_in(ids.implode())) if frame.height else frame


def runs_in(values: pl.Series) -> tuple[pl.Series, NDArray[np.int64]]:
    """The value and the length of each stretch of equal values."""
    runs = values.rle().struct.unnest()
    return runs["value"], runs["len"].to_numpy().astype(np.int64)


def ids_without(ids: pl.Series, others: pl.Series) -> pl.Series:
    return ids.filter(~ids.is_in(others.implode()))


class Cases(Struct, frozen=True, dict=True):
    """Cases in their file's order, with their judgments. The two `file`s are for messages.

    Cases that were read have a column `row`, which gives that order across the parts of a run.
    """

    table: pl.DataFrame
    judgments: pl.DataFrame = field(default_factory=JUDGMENTS.to_frame)
    file: str = ""
    judgments_file: str = ""

    def __len__(self) -> int:
        return self.table.height

    def __iter__(self) -> Iterator[Case]:
        """Parsed anew each time, so they can be handed to users' code."""
        return chain.from_iterable(self.in_handfuls())

    def in_handfuls(self) -> Iterator[list[Case]]:
        return _parsed_in_handfuls(self.table["record"], _CASE.decode)

    @cached_property
    def shared(self) -> list[Case]:
        """Parsed once, for all who only read them."""
        return list(self)

    @property
    def ids(self) -> pl.Series:
        return self.table["id"]

    def among(self, ids: pl.Series) -> Self:
        if (table := rows_among(self.table, "id", ids)).height == len(self) and self.judgments.is_empty():
            return self
        return self._only(table)

    def slice(self, start: int, stop: int) -> Self:
        return self._only(self.table[start:stop])

    def _only(self, table: pl.DataFrame) -> Self:
        """A case's judgments mostly stand together, so each run of them is looked up once."""
        if self.judgments.is_empty():
            return replace(self, table=table)
        ids, lengths = self._runs_of_judgments
        is_kept = np.repeat(ids.is_in(table["id"].implode()).to_numpy(), lengths)
        return replace(self, table=table, judgments=self.judgments.filter(pl.Series(is_kept)))

    @cached_property
    def _runs_of_judgments(self) -> tuple[pl.Series, NDArray[np.int64]]:
        return runs_in(self.judgments["case"])

    def with_field(self, name: str) -> list[Case]:
        """The cases that have a field, found without parsing the others."""
        likely = self.table.filter(pl.col("record").str.contains(f'"{name}":', literal=True))
        return [case for case in Cases(likely) if getattr(case, name) is not None]

    def members(self, columns: Sequence[str]) -> pl.DataFrame:
        """A row for each case and slice. A case with nothing in a column is in none of its slices."""
        rows = [
            (case.id, number, f"{column}={label}")
            for number, column in enumerate(columns)
            for case in self.shared
            for label in set(case.labels(column))
        ]
        return pl.DataFrame(rows, MEMBERS, orient="row")

    @cached_property
    def digests(self) -> pl.Series:
        """Each case's digest, over its id, input, gold and judgments, whatever form its file had."""
        return case_digests(self.table, _parsed_in_handfuls(self.table["record"], orjson.loads), self.judgments)

    def changed_since(self, before: "Cases") -> pl.Series:
        """The ids that both have, with another input or other gold."""
        both = pl.DataFrame([before.ids, before.digests]).join(pl.DataFrame([self.ids, self.digests]), on="id")
        return both.filter(pl.col("digest") != pl.col("digest_right"))["id"].sort()

    def reworded_since(self, before: "Cases") -> pl.Series:
        """The ids that both have, with another request: an answer to the one is no answer to the other."""
        changed = self.changed_since(before)
        old, new = (
            {record["id"]: in_any_form(record, REQUEST) for record in parsed(cases.among(changed).table)}
            for cases in (before, self)
        )
        return pl.Series("id", [case for case in changed if old[case] != new[case]], pl.String)

    @cached_property
    def digest(self) -> str:
        return dataset_digest(self.digests)


class Outputs(Struct, frozen=True):
    """What one system answered in one repeat: at most one record for each case."""

    table: pl.DataFrame
    ranked: pl.DataFrame = field(default_factory=RANKED.to_frame)
    file: str = ""
    inputs: pl.DataFrame | None = None
    """Each `id` with a JSON list of what its row repeats as the `input`. It is checked, and not stored."""

    def __iter__(self) -> Iterator[Output]:
        return chain.from_iterable(_parsed_in_handfuls(self.table["record"], _OUTPUT.decode))

    def answers_to(self, ids: pl.Series) -> Iterator[list[Output | None]]:
        """For each of these ids, in order, its output if it has one, a handful at a time."""
        texts = self.table["record"]
        if not self.ids.equals(ids):
            wanted = ids.to_frame("id").join(self.table, on="id", how="left", maintain_order="left")
            texts = wanted["record"].fill_null("null")
        return _parsed_in_handfuls(texts, _OUTPUT_IF_ANY.decode)

    @property
    def ids(self) -> pl.Series:
        return self.table["id"]

    @property
    def has_lists(self) -> bool:
        """Whether any output gave a ranking, if only an empty one."""
        return bool(self.ranked.height) or any(output.ranked for output in self)

    def naming(self, *fields: str) -> Iterator[Output]:
        """The outputs that may have any of these fields, found without parsing the others."""
        return iter(Outputs(self.table.filter(self.table["record"].str.contains(f'"(?:{"|".join(fields)})":'))))

    def among(self, ids: pl.Series) -> Self:
        if self.ids.equals(ids) or (table := rows_among(self.table, "id", ids)).height == self.table.height:
            return self
        return replace(self, table=table, ranked=rows_among(self.ranked, "case", ids))


class Catalogue(Protocol):
    """All documents, which need not be in memory."""

    @property
    def file(self) -> str: ...

    @property
    def ids(self) -> pl.Series: ...

    @property
    def has_text(self) -> bool: ...

    def among(self, ids: pl.Series) -> "Documents": ...


class Documents(Struct, frozen=True, dict=True):
    """The items that can be ranked. A record is flat: `id`, `text` where there is one, and the attributes."""

    table: pl.DataFrame
    file: str = ""

    @property
    def ids(self) -> pl.Series:
        return self.table["id"]

    @property
    def has_text(self) -> bool:
        return bool(self.table["record"].str.contains('"text":', literal=True).any())

    def among(self, ids: pl.Series) -> Self:
        return replace(self, table=rows_among(self.table, "id", ids))

    @cached_property
    def by_id(self) -> dict[str, dict[str, Any]]:
        return {record["id"]: record for record in parsed(self.table)}


def description(document: Mapping[str, Any]) -> str:
    """Its text, or else its attributes."""
    if text := document.get("text"):
        return as_text(text)
    return ", ".join(f"{name}: {as_text(one)}" for name, one in document.items() if name != "id" and one is not None)
