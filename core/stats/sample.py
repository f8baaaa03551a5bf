"""The measures of one system on one metric, as arrays in the order of the case ids. Row order is gone from here on."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from math import fsum

import numpy as np
import orjson
import polars as pl
from numpy.typing import NDArray

from scoregate.core.records.measures import NO_ANSWER_REASONS, Metric

Real = NDArray[np.float64]
Whole = NDArray[np.int64]
Mask = NDArray[np.bool_]

ROUNDING = 1e-12
"""Two figures this close, relative to their size, are the same figure."""


def exact_sum(values: Real) -> float:
    """Correctly rounded, so no order of adding can change it."""
    return fsum(np.ascontiguousarray(values).data)


def at_least(value: float, floor: float) -> bool:
    return value >= floor - ROUNDING * max(1, abs(floor))


@dataclass(frozen=True)
class Sample:
    """Measured rows. `case` numbers their cases 0, 1, 2…, and a case's repeats stand together."""

    case: Whole
    numerator: Real
    denominator: Real
    paired: Real

    @property
    def cases(self) -> int:
        return int(self.case[-1]) + 1 if len(self.case) else 0

    def by_case(self, values: Real | Mask) -> Real:
        return np.bincount(self.case, values, self.cases).astype(np.float64)

    def case_means(self, values: Real) -> Real:
        return self.by_case(values) / self.by_case(self.denominator)


@dataclass(frozen=True)
class MetricRows:
    """All rows, the excluded ones too. `index` is the case's place on the roster."""

    metric: Metric
    repeats: int
    rows: pl.DataFrame

    def within(self, cases: Mask | None) -> "MetricRows":
        return self if cases is None else replace(self, rows=self.rows.filter(cases[self.rows["index"].to_numpy()]))

    def of_repeat(self, repeat: int) -> "MetricRows":
        return replace(self, repeats=1, rows=self.rows.filter(pl.col("repeat") == repeat))

    @cached_property
    def measured(self) -> pl.DataFrame:
        return self.rows.filter(pl.col("excluded").is_null())

    @cached_property
    def scorable(self) -> pl.DataFrame:
        """The rows that the gold gives no reason to leave out: those measured, and the missing evidence."""
        excused = pl.col("excluded").cast(pl.String).is_in(self.metric.excuses)
        return self.rows.filter(~excused.fill_null(False))

    @cached_property
    def gaps(self) -> dict[str, int]:
        """The missing evidence, counted by reason."""
        return tally(self.scorable["excluded"])

    def without_stand_ins(self) -> "MetricRows":
        """With a 0 that a convention gave for want of an answer turned back into missing evidence."""
        reason = pl.col("counts").str.extract(f'"({"|".join(sorted(NO_ANSWER_REASONS))})":')
        excluded = pl.col("excluded").cast(pl.String).fill_null(reason)
        return replace(self, rows=self.rows.with_columns(excluded))

    def with_unjudged_as_irrelevant(self) -> "MetricRows":
        if self.metric.judged_share is None:
            return self
        return replace(self, rows=self.rows.with_columns(numerator=pl.coalesce("paired", "numerator")))

    @property
    def sample(self) -> Sample:
        rows = self.measured
        numbers = (rows[name].to_numpy() for name in ("numerator", "denominator", "paired"))
        return Sample(rows["index"].rle_id().to_numpy().astype(np.int64), *numbers)

    @property
    def exclusions(self) -> dict[str, int]:
        return tally(self.rows["excluded"])

    @property
    def counts(self) -> dict[str, int]:
        totals: Counter[str] = Counter()
        for text, rows in tally(self.rows["counts"]).items():
            for name, count in orjson.loads(text).items():
                totals[name] += count * rows
        return {name: count for name, count in sorted(totals.items()) if count}


class Roster:
    """The ids of all cases in play, sorted."""

    def __init__(self, *ids: pl.Series) -> None:
        self.ids = pl.concat([part.rename("case") for part in ids]).unique().sort()
        self._places = self.ids.to_frame().with_row_index()

    def __len__(self) -> int:
        return len(self.ids)

    def mask(self, ids: pl.Series) -> Mask:
        return self.ids.is_in(ids.implode()).to_numpy(writable=True)

    def column(self, measures: pl.DataFrame, system: str, repeats: int, metric: Metric) -> MetricRows:
        rows = measures.lazy().filter(pl.col("metric") == metric.name, pl.col("system") == system)
        placed = rows.join(self._places.lazy(), on="case").sort("index", "repeat")
        kept = placed.select("index", "repeat", "numerator", "denominator", "paired", "excluded", "counts")
        return MetricRows(metric, repeats, kept.collect())


def tally(values: pl.Series) -> dict[str, int]:
    return dict(sorted(values.drop_nulls().value_counts().iter_rows()))
