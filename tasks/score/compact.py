"""A shard's measures as it stores them: most metrics have the same keys in the same order, and several empty columns.

So the keys stand once, and each metric keeps only what is its own.
"""

from collections.abc import Mapping

import polars as pl

from scoregate.core.records.measures import NO_MEASURES, ROW_KEY, with_all_columns
from scoregate.core.store.frames import Pack

_KEYS = "keys"
_NEVER_LEFT_OUT_AS_EMPTY = (*ROW_KEY, "numerator")


def compact_tables(by_metric: Mapping[str, pl.DataFrame]) -> dict[str, pl.DataFrame]:
    keys = by_metric.get("coverage", NO_MEASURES).select(ROW_KEY)
    tables = {_KEYS: keys}
    for metric, rows in by_metric.items():
        shared = [name for name in ROW_KEY if rows[name].equals(keys[name])]
        empty = [column.name for column in rows if not column.count() and column.name not in _NEVER_LEFT_OUT_AS_EMPTY]
        tables[f"measures/{metric}"] = rows.drop("metric", *shared, *empty)
    return tables


class CompactMeasures:
    """Those in a pack that holds `compact_tables`."""

    def __init__(self, pack: Pack) -> None:
        self._pack, self._keys = pack, pack[_KEYS]

    def rows_of(self, metric: str) -> pl.DataFrame:
        if (name := f"measures/{metric}") not in self._pack.names:
            return NO_MEASURES
        return with_all_columns(self._keys.to_dict() | self._pack[name].to_dict(), metric=metric)
