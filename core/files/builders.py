"""Gather records into tables a few thousand at a time, so that a large file never stands in memory as objects."""

from typing import Any

import orjson
import polars as pl

from scoregate.core.files.columns.kinds import RankedList
from scoregate.core.files.formats.table import ROWS_AT_ONCE
from scoregate.core.records.tables import RANKED, RECORDS, Outputs

GRADED = pl.Schema({"case": pl.String, "item": pl.String, "grade": pl.Float64})


class Columns:
    """A frame that grows by appending to `lists`, one for each column."""

    def __init__(self, schema: pl.Schema) -> None:
        self.lists: list[list[Any]] = [[] for _ in schema]
        self._schema, self._parts = schema, [schema.to_frame()]

    def extend(self, *columns: Any) -> None:
        for values, more in zip(self.lists, columns, strict=True):
            values += more
        if len(self.lists[0]) >= ROWS_AT_ONCE:
            self.flush()

    def flush(self) -> None:
        self._parts.append(pl.DataFrame(dict(zip(self._schema, self.lists, strict=True)), self._schema))
        for values in self.lists:
            values.clear()

    def frame(self) -> pl.DataFrame:
        self.flush()
        return pl.concat(self._parts)


class Records(Columns):
    """Records, each with the number of its row in the file."""

    def __init__(self) -> None:
        super().__init__(pl.Schema([*RECORDS.items(), ("line", pl.UInt32)]))
        self._ids, self._records, self._lines = self.lists

    def add(self, record: dict[str, Any], line: int) -> None:
        self._ids.append(record["id"])
        self._records.append(orjson.dumps(record).decode())
        self._lines.append(line)
        if len(self._ids) >= ROWS_AT_ONCE:
            self.flush()


class OutputsBuilder:
    """The outputs of one repeat."""

    def __init__(self) -> None:
        self.records, self._ranked = Records(), Columns(RANKED)

    def add(self, output: dict[str, Any], line: int) -> None:
        if "abstained" in output and not output["abstained"]:
            del output["abstained"]
        if "ranking" in output and isinstance(ranking := output.pop("ranking"), RankedList):
            output["ranked"] = True
            length = len(ranking.items)
            keys = ranking.scores if ranking.by_score else map(float, range(-1, -length - 1, -1))
            cases, ranks = [output["id"]] * length, [None] * length
            self._ranked.extend(cases, ranking.items, keys, ranking.scores, ranks, ranking.origins)
        self.records.add(output, line)

    def build(self, file: str = "", without: list[int] | None = None) -> Outputs:
        """`without` holds the lines that turned out not to be outputs."""
        table = self.records.frame()
        if without:
            table = table.filter(~pl.col("line").is_in(without))
        return Outputs(table.drop("line"), self._ranked.frame(), file)


def merged(graded: pl.DataFrame) -> pl.DataFrame:
    """Judgments in their order, with equal twins as one row that counts its `copies`."""
    if graded.select(pl.struct("case", "item").hash().n_unique()).item() == graded.height:
        return graded.select(*GRADED).with_columns(copies=pl.lit(1, pl.UInt32))
    return graded.group_by(*GRADED, maintain_order=True).agg(copies=pl.len().cast(pl.UInt32))
