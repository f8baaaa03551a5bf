"""The one table of measures, and the declaration of a metric. All statistics and gates read only these."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from operator import attrgetter
from typing import Any, Literal, Self

import numpy as np
import orjson
import polars as pl
from msgspec import Struct

MEASURES = pl.Schema(
    {
        "system": pl.Categorical(),
        "repeat": pl.UInt16(),
        "case": pl.String(),
        "metric": pl.Categorical(),
        "numerator": pl.Float64(),
        "denominator": pl.Float64(),
        "excluded": pl.Categorical(),
        "passed": pl.Boolean(),
        "paired": pl.Float64(),
        "counts": pl.String(),
        "detail": pl.String(),
    }
)
NO_MEASURES = MEASURES.to_frame()
ROW_KEY = ("system", "repeat", "case")

GOLD_REASONS = frozenset({"no_gold", "no_relevant", "no_reference", "out_of_scope"})
NO_ANSWER_REASONS = frozenset({"missing_output", "system_error", "not_a_ranking"})
CASE_CHANGED = "case_changed"
"""Excludes a recorded baseline's row. As a count, it marks one that was scored on gold that has shrunk since."""
CASE_ADDED = "case_added"
CASE_REMOVED = "case_removed"
NO_CLAIMS = "no_claims"
NOT_RATED = "not_rated"
"""Counts an answer that has no usable label, though people were asked about its case."""
UNCHECKED = ("type_mismatch", "unknown_attribute")
"""Count the items that a constraint could not check. Under `share_at_k`, `paired` has the share of the others."""
PARTLY_CHECKED = "partly_checked"
MODEL_PREFIX = "model/"

Direction = Literal["higher", "lower"]
Role = Literal["main", "secondary", "curve"]
Reducer = Literal["mean", "geometric", "quantile", "kappa", "qwk", "alpha", "corrected"]


class Measure(Struct, frozen=True, gc=False):
    """One metric on one case: a numerator and denominator, or the reason why there are none."""

    numerator: float | None
    denominator: float | None = 1.0
    excluded: str | None = None
    passed: bool | None = None
    paired: float | None = None
    counts: Mapping[str, int] | None = None
    detail: str | None = None


def exclusion(reason: str, detail: str | None = None, counts: Mapping[str, int] | None = None) -> Measure:
    return Measure(None, None, reason, None, None, counts, detail)


@dataclass(frozen=True)
class Metric:
    """What a scorer declares about a metric. It is a dataclass, and no struct, since pydantic keeps it in reports."""

    name: str
    direction: Direction = "higher"
    bounds: tuple[float | None, float | None] = (0.0, 1.0)
    reducer: Reducer = "mean"
    quantile: float | None = None
    levels: tuple[str, ...] | None = None
    """The names of the values 0, 1, 2…, where they are levels of a scale."""
    excused: tuple[str, ...] = ()
    """Exclusions that, like those in the gold, are not missing evidence."""
    judged_share: str | None = None
    """Set where unjudged items are dropped, to the metric that says how few were.

    Each row's `paired` is then its value with those items counted as not relevant.
    """
    sources: tuple[str, ...] = ()
    """Other scorers whose scores enter it. Their settings and their opacity count as its own."""
    spans_repeats: bool = False
    """One value is made from all of a case's repeats, so single repeats say nothing."""
    optional: bool = False
    """Left out of the report where no case of any system was measured."""
    note: str | None = None
    role: Role = "main"
    """A secondary metric repeats another's verdict on a case, or says nothing of one answer's worth.

    Those of a curve make their scorer's reliability diagram, and come in pairs: a bin's confidence, then its accuracy.
    """
    routine: bool = False
    """It is expected to be perfect, and gets a row only where it is not."""

    @property
    def derivation(self) -> Literal["model", "deterministic"]:
        return "model" if self.name.startswith(MODEL_PREFIX) else "deterministic"

    @property
    def is_sparse(self) -> bool:
        """Only the data tells whether the run has it, so a shard need not give it every row."""
        return self.optional

    @property
    def has_two_sides(self) -> bool:
        """A row holds the levels that two raters gave, and the bounds are those of their agreement."""
        return self.reducer in ("kappa", "qwk", "alpha")

    @property
    def limits(self) -> tuple[float, float] | None:
        """Both bounds, where the metric has both."""
        low, high = self.bounds
        return None if low is None or high is None else (low, high)

    @property
    def excuses(self) -> list[str]:
        """The exclusions that are not missing evidence."""
        return [*GOLD_REASONS, *self.excused]

    @property
    def sign(self) -> int:
        return 1 if self.direction == "higher" else -1

    def covers(self, name: str) -> bool:
        return name == self.name

    def replace(self, **changes: Any) -> Self:
        return replace(self, **changes)


class MetricPattern(Metric):
    """Stands for many metrics. Each `*` in its name is a part that only the data can tell."""

    @property
    def is_sparse(self) -> bool:
        return True

    def covers(self, name: str) -> bool:
        return re.fullmatch(".+".join(map(re.escape, self.name.split("*"))), name, re.DOTALL) is not None


def secondary(metrics: Iterable[Metric]) -> list[Metric]:
    return [metric.replace(role="secondary") for metric in metrics]


def measure_columns(measures: Sequence[Measure]) -> dict[str, pl.Series]:
    # Most rows are one of a few shared objects, such as a plain pass, and each of those is converted only once.
    identities = np.fromiter(map(id, measures), np.uint64, len(measures))
    _, firsts, places = np.unique(identities, return_index=True, return_inverse=True)
    distinct, columns = list(map(measures.__getitem__, firsts.tolist())), {}
    for name in Measure.__struct_fields__:
        values = list(map(attrgetter(name), distinct))
        if values.count(None) == len(values):
            continue
        if name == "counts":
            values = [orjson.dumps(counts).decode() if counts else None for counts in values]
        kind = pl.String() if name == "excluded" else MEASURES[name]
        columns[name] = pl.Series(values, dtype=kind, strict=False).gather(places)
    return columns


def measure_frame(
    system: str, repeat: int, cases: pl.Series, metric: str, columns: Mapping[str, pl.Series]
) -> pl.DataFrame:
    """The rows of one metric for one system and repeat."""
    frame = with_all_columns({"case": cases, **columns}, system=system, repeat=repeat, metric=metric)
    return conformed(frame) if frame["excluded"].count() else frame


def with_all_columns(given: Mapping[str, pl.Series], **shared: str | int) -> pl.DataFrame:
    """The others have their `shared` value in every row, or else none."""
    return pl.DataFrame(
        [
            given[name].cast(kind).alias(name) if name in given else _filled(name, shared.get(name), len(given["case"]))
            for name, kind in MEASURES.items()
        ]
    )


@lru_cache(maxsize=64)
def _filled(column: str, value: str | int | None, length: int) -> pl.Series:
    return pl.Series(column, [value], MEASURES[column]).new_from_index(0, length)


def conformed(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame in the table's schema: absent columns are null, and an excluded row holds no score."""
    present = set(frame.columns)

    def column(name: str) -> pl.Expr:
        value = (pl.col(name) if name in present else pl.lit(None)).cast(MEASURES[name])
        if name in ("numerator", "denominator", "passed") and present >= {name, "excluded"}:
            value = pl.when(pl.col("excluded").is_null()).then(value)
        return value.alias(name)

    return frame.with_columns(map(column, MEASURES)).select(MEASURES.names())


def stacked(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat([NO_MEASURES, *frames])


def rows_of(measures: pl.DataFrame, metric: str) -> pl.DataFrame:
    return measures.filter(pl.col("metric") == metric)
