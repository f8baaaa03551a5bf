"""Gather records into tables a few thousand at a time, so that a large file never stands in memory as objects."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import orjson
import polars as pl

from scoregate.core.files.columns.kinds import RankedList
from scoregate.core.files.formats.table import ROWS_AT_ONCE
from scoregate.core.records.tables import RANKED, RECORDS

GRADED = pl.Schema({"case": pl.String, "item": pl.String, "grade": pl.Float64})
ROW = {"row": pl.UInt64()}
_REPEAT = {"repeat": pl.String()}
_BYTES_AT_ONCE = 2**20


class Columns:
    """A frame that grows by some rows at a time. `weight` is about its size in bytes."""

    def __init__(self, schema: Mapping[str, Any]) -> None:
        self._lists: list[list[Any]] = [[] for _ in schema]
        self._schema = pl.Schema(schema)
        self._parts: list[pl.DataFrame] = []
        self.weight = 0

    def extend(self, *columns: Any) -> None:
        for values, more in zip(self._lists, columns, strict=True):
            values += more
        if len(self._lists[0]) >= ROWS_AT_ONCE:
            self.flush()

    def flush(self) -> None:
        self._parts.append(pl.DataFrame(dict(zip(self._schema, self._lists, strict=True)), self._schema))
        self.weight += int(self._parts[-1].estimated_size())
        for values in self._lists:
            values.clear()

    def take(self) -> pl.DataFrame:
        """The rows that have been added since the last time."""
        self.flush()
        parts, self._parts, self.weight = self._parts, [], 0
        return pl.concat(parts)


class Records(Columns):
    """Records, each with the number of its row in the source."""

    def __init__(self, **more: Any) -> None:
        super().__init__({**RECORDS, **ROW, **more})
        self._bytes = 0

    def add(self, records: Sequence[Mapping[str, Any]], rows: Iterable[int], *more: Iterable[Any]) -> None:
        texts = [orjson.dumps(record).decode() for record in records]
        self._bytes += sum(map(len, texts))
        self.extend([record["id"] for record in records], texts, rows, *more)
        if self._bytes >= _BYTES_AT_ONCE:
            self.flush()

    def flush(self) -> None:
        super().flush()
        self._bytes = 0


class OutputsBuilder:
    """`content` tells an output with an answer from one with only other columns, and from one with nothing."""

    ANSWER, COLUMNS_ONLY, NOTHING = range(3)

    def __init__(self) -> None:
        self.records = Records(**_REPEAT, content=pl.UInt8(), input=pl.String())
        self.ranked = Columns({**RANKED, **_REPEAT})

    def add(
        self,
        outputs: list[dict[str, Any]],
        rows: Iterable[int],
        repeats: Sequence[str | None],
        contents: list[int],
        inputs: Sequence[str | None] = (),
    ) -> None:
        for output, repeat in zip(outputs, repeats, strict=True):
            if "abstained" in output and not output["abstained"]:
                del output["abstained"]
            if "ranking" in output and isinstance(ranking := output.pop("ranking"), RankedList):
                output["ranked"] = True
                self._add_ranking(output["id"], ranking, repeat)
        self.records.add(outputs, rows, repeats, contents, inputs or [None] * len(outputs))

    def _add_ranking(self, case: str, ranking: RankedList, repeat: str | None) -> None:
        length = len(ranking.items)
        keys = ranking.scores if ranking.by_score else map(float, range(-1, -length - 1, -1))
        cases, ranks = [case] * length, [None] * length
        self.ranked.extend(cases, ranking.items, keys, ranking.scores, ranks, ranking.origins, [repeat] * length)


def merged(graded: pl.DataFrame) -> pl.DataFrame:
    """Judgments in their order, with equal twins as one row that counts its `copies`."""
    if not may_have_twins(graded):
        return graded.select(*GRADED).with_columns(copies=pl.lit(1, pl.UInt32))
    return graded.group_by(*GRADED, maintain_order=True).agg(copies=pl.len().cast(pl.UInt32))


def may_have_twins(graded: pl.DataFrame) -> bool:
    """A quick look, by hashes, for a pair that is judged twice."""
    hashes = np.sort(graded["case"].hash(1).to_numpy() ^ graded["item"].hash(2).to_numpy())
    return bool((hashes[1:] == hashes[:-1]).any())
