"""Where a live system's outputs wait until the run has them all. They are stored as they come, by their case's id."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from secrets import token_hex
from typing import Any

import polars as pl

from scoregate.core.files import outputs_table
from scoregate.core.records.tables import RANKED, RECORDS, Outputs, rows_among
from scoregate.core.store.folder import Folder
from scoregate.core.store.frames import Pack, pack
from scoregate.tasks.shards import Shard

_NAME = re.compile(r"(\d+)-(\d+)\.[0-9a-f]+\.outputs")


@dataclass(frozen=True)
class Journal:
    """Of one system and repeat. A file's name tells which stretch of its part's cases it draws on."""

    folder: Folder

    @classmethod
    def of(cls, system: Folder, repeat: int) -> "Journal":
        return cls(system / f"repeat-{repeat}")

    def add(self, shard: Shard, records: Iterable[dict[str, Any]]) -> str:
        """Returns the new file's name."""
        outputs, name = outputs_table(records), f"{shard.part}/{shard.start}-{shard.stop}.{token_hex(8)}.outputs"
        self.folder.write(name, pack({"table": outputs.table, "ranked": outputs.ranked}))
        return name

    def answered(self, shard: Shard) -> set[str]:
        """The ids of the cases that have an output, at least within this shard."""
        return {case for file in self._files(shard) for case in file["table"]["id"]}

    def outputs(self, part: int, cases: pl.Series) -> Outputs:
        """In the order of these cases. A job that ran twice may have given one a second output, which is dropped."""
        tables, lists, seen = [RECORDS.to_frame()], [RANKED.to_frame()], set[str]()
        for file in self._files(Shard(part, 0, len(cases))):
            table, ranked = file.tables().values()
            new = pl.Series([case for case in table["id"] if case not in seen], dtype=pl.String)
            seen.update(new)
            tables.append(rows_among(table, "id", new))
            lists.append(rows_among(ranked, "case", new))
        return Outputs(_in_order(pl.concat(tables), "id", cases), _in_order(pl.concat(lists), "case", cases))

    def _files(self, shard: Shard) -> list[Pack]:
        folder = self.folder / str(shard.part)
        names = filter(None, map(_NAME.fullmatch, folder.names()))
        return [Pack(folder, name[0]) for name in names if int(name[1]) < shard.stop and shard.start < int(name[2])]


def _in_order(rows: pl.DataFrame, column: str, cases: pl.Series) -> pl.DataFrame:
    return cases.to_frame(column).join(rows, on=column, maintain_order="left_right").select(rows.columns)
