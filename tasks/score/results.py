"""Reads what the finished shards have stored, a table at a time."""

from collections.abc import Sequence
from functools import cache, cached_property

import orjson
import polars as pl
from msgspec import Struct

from scoregate.core.records.measures import stacked
from scoregate.core.stats.roster import ENTRY_TABLES, Entries
from scoregate.core.store.folder import Folder
from scoregate.core.store.frames import Pack
from scoregate.scorers.base import Scorer
from scoregate.tasks.engine.shards import Shard
from scoregate.tasks.score.compact import CompactMeasures
from scoregate.tasks.score.finishing import FINISHED, Tally


class Results(Struct, frozen=True, dict=True):
    """Only a name, so it can travel to a worker."""

    work: Folder
    shards: Sequence[Shard]

    def of_part(self, number: int) -> "Results":
        return Results(self.work, [shard for shard in self.shards if shard.part == number])

    def tally(self) -> Tally:
        whole = Tally({}, [], {}, [])
        for one in (Tally(*orjson.loads(pack["tally"].item())) for pack in self._packs):
            whole.metrics.update({name: has or whole.metrics.get(name, False) for name, has in one.metrics.items()})
            whole.rescored.extend(set(one.rescored).difference(whole.rescored))
            whole.bundle_bytes.update({k: size + whole.bundle_bytes.get(k, 0) for k, size in one.bundle_bytes.items()})
            whole.notices.extend(one.notices)
        return whole

    def entries(self) -> list[Entries]:
        return [Entries.in_tables(pack.tables(ENTRY_TABLES)) for pack in self._packs]

    def table(self, name: str, *columns: str) -> pl.DataFrame:
        return pl.concat(pack[name].select(columns or pl.all()) for pack in self._packs if name in pack.names)

    def exhibits(self, scorer: str) -> dict[str, pl.DataFrame]:
        prefix = f"exhibits/{scorer}/"
        names = {name for pack in self._packs for name in pack.names if name.startswith(prefix)}
        return {name.removeprefix(prefix): self.table(name) for name in names}

    def measures(self, metric: str, scorer: Scorer, *, with_details: bool) -> pl.DataFrame:
        """Those of all systems, and of a recorded baseline under its name."""

        def of_one_shard(stored: CompactMeasures) -> pl.DataFrame:
            rows_of = cache(stored.rows_of)
            rows = stacked([rows_of(metric), *scorer.absent_rows(metric, rows_of)])
            return rows if with_details else rows.drop("detail")

        return pl.concat(map(of_one_shard, self._measures))

    @cached_property
    def _measures(self) -> list[CompactMeasures]:
        return list(map(CompactMeasures, self._packs))

    @cached_property
    def _packs(self) -> list[Pack]:
        return [Pack(self.work, shard.file(FINISHED)) for shard in self.shards]
