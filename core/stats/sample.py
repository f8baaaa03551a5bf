"""The measures of one system on one metric, as arrays in the order of the case ids. Row order is gone from here on."""

from collections import Counter
from collections.abc import Iterator, Set
from functools import cached_property
from math import fsum
from typing import Any, Self

import numpy as np
import orjson
import polars as pl
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from scoregate.core.records.measures import NO_ANSWER_REASONS, NOT_RATED, PARTLY_CHECKED, UNCHECKED, Metric

Real = NDArray[np.float64]
Whole = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

ROUNDING = 1e-12
"""Two figures this close, relative to their size, are the same figure."""

MIN_COVERAGE = 0.95
"""The share of the cases that a win, a selection or a gate with no `min_coverage` of its own must rest on."""

_BY_ROW = ("index", "repeat", "numerator", "denominator", "paired", "reason", "counted")


def exact_sum(values: Real) -> float:
    """Correctly rounded, so no order of adding can change it."""
    return fsum(np.ascontiguousarray(values).data)


def at_least(value: float, floor: float) -> bool:
    return value >= floor - ROUNDING * max(1, abs(floor))


class Sample(Struct, frozen=True, dict=True):
    """Measured rows. `case` numbers their cases 0, 1, 2…, and a case's repeats stand together.

    In a sample of clusters, each cluster takes the place of a case, and `member` tells its cases apart.
    """

    case: Whole
    numerator: Real
    denominator: Real
    paired: Real
    member: Whole | None = None

    @property
    def of_clusters(self) -> bool:
        return self.member is not None

    @property
    def cases(self) -> int:
        return int(self.case[-1]) + 1 if len(self.case) else 0

    @cached_property
    def independent(self) -> int:
        """How many cases of equal weight it is worth (Kish 1965): one large cluster and ten small ones are few."""
        if not (self.of_clusters and self.cases):
            return self.cases
        sizes = np.bincount(self.case)
        return round(len(self.case) ** 2 / int((sizes * sizes).sum()))

    def by_case(self, values: Real | Mask) -> Real:
        return np.bincount(self.case, values, self.cases).astype(np.float64)

    def case_means(self, values: Real) -> Real:
        return self.by_case(values) / self.by_case(self.denominator)


class MetricRows(Struct, frozen=True, dict=True):
    """All rows, the excluded ones too, by case and then by repeat. `index` is the case's place on the roster.

    `reason` and `counted` point into `reasons` and `count_sets`. 0 stands for a measured row, and for no counts.
    """

    metric: Metric
    repeats: int
    index: Whole
    repeat: Whole
    numerator: Real
    denominator: Real
    paired: Real
    reason: Whole
    counted: Whole
    reasons: tuple[str, ...]
    count_sets: tuple[dict[str, int], ...]
    clusters: Whole | None = None
    """That of each place on the roster."""

    @classmethod
    def of(cls, rows: pl.DataFrame, metric: Metric, repeats: int, clusters: Whole | None = None) -> Self:
        """From measures in that order, with their `index`."""
        (reason, reasons), (counted, texts) = _coded(rows["excluded"]), _coded(rows["counts"])
        arrays = (rows[name].to_numpy() for name in ("index", "repeat", "numerator", "denominator", "paired"))
        counts = tuple(orjson.loads(text or "{}") for text in texts)
        return cls(metric, repeats, *arrays, reason, counted, reasons, counts, clusters)  # type: ignore[call-arg, arg-type]

    def __len__(self) -> int:
        return len(self.index)

    def take(self, rows: Mask | Whole) -> "MetricRows":
        return replace(self, **{name: getattr(self, name)[rows] for name in _BY_ROW})

    def within(self, cases: Mask) -> "MetricRows":
        return self if cases.all() else self.take(cases[self.index])

    def of_cases(self, cases: Whole) -> "MetricRows":
        """For sorted places, which then make the whole roster. So a slice costs only as much as it is large."""
        firsts = self.index.searchsorted(cases)
        lengths = self.index.searchsorted(cases, "right") - firsts
        rows = self.take(np.repeat(firsts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum()))
        clusters = None if self.clusters is None else self.clusters[cases]
        return replace(rows, index=np.repeat(np.arange(len(cases)), lengths), clusters=clusters)

    def by_repeat(self) -> Iterator["MetricRows"]:
        order = np.argsort(self.repeat, kind="stable")
        ends = self.repeat[order].searchsorted(np.arange(1, self.repeats), "right")
        return (replace(self.take(rows), repeats=1) for rows in np.split(order, ends))

    @cached_property
    def measured(self) -> "MetricRows":
        return self.take(self.reason == 0)

    @cached_property
    def scorable(self) -> "MetricRows":
        """The rows that the gold gives no reason to leave out: those measured, and the missing evidence."""
        return self.take(~self.excluded_as(*self.metric.excuses))

    @cached_property
    def gaps(self) -> dict[str, int]:
        """The missing evidence, counted by reason."""
        gaps = {reason: count for reason, count in self.exclusions.items() if reason not in self.metric.excuses}
        return gaps | ({PARTLY_CHECKED: partly} if (partly := int(np.count_nonzero(self.checked < 1))) else {})

    @cached_property
    def checked(self) -> Real:
        """How much of each row's evidence its value rests on. It is 1 but where a constraint met unknown items."""
        shares, has_one = np.ones(len(self)), ~np.isnan(self.paired)
        if has_one.any():
            has_one &= self.counting(*UNCHECKED)
            shares[has_one] = self.paired[has_one]
        return shares

    def with_unchecked_items_at(self, level: float) -> "MetricRows":
        if PARTLY_CHECKED not in self.gaps:
            return self
        numerator = self.numerator * self.checked + level * (1 - self.checked)
        return replace(self, numerator=numerator, paired=np.full(len(self), np.nan))

    @property
    def coverage(self) -> float:
        of_rows = exact_sum(self.measured.checked) / max(len(self.scorable), 1)
        return min(of_rows, self.coverage_of_ratings()) if self.metric.reducer == "corrected" else of_rows

    def coverage_of_ratings(self, beside: "MetricRows | None" = None) -> float:
        """A corrected mean rests on its few ratings, so a lost one counts against those and not against all rows.

        One is also lost where a row is missing that the other side of a pairing has rated.
        """
        rows = self.scorable
        is_due = rows.is_drawn if beside is None else rows.is_drawn | rows.missing_where_rated(beside)
        there = np.count_nonzero(~np.isnan(rows.measured.paired))
        return there / np.count_nonzero(is_due) if is_due.any() else 1.0

    def missing_where_rated(self, beside: "MetricRows") -> Mask:
        """The excluded rows whose case and repeat the other side of a pairing has rated. Extra repeats begin again."""
        repeats = min(self.repeats, beside.repeats)
        own, theirs = (side.index.astype(np.int64) * repeats + side.repeat % repeats for side in (self, beside))
        mask: Mask = (self.reason != 0) & np.isin(own, theirs[~np.isnan(beside.paired)])
        return mask

    @property
    def is_drawn(self) -> Mask:
        """For a corrected mean: the rows that have a rating, or await one."""
        return ~np.isnan(self.paired) | self.counting(NOT_RATED)

    def without_stand_ins(self) -> "MetricRows":
        """With a 0 that a convention gave for want of an answer turned back into missing evidence."""
        return self.with_gaps_for(NO_ANSWER_REASONS, self.reason == 0)

    def with_gaps_where_silent(self, beside: "MetricRows") -> "MetricRows":
        """For a baseline: where it alone abstained or claimed nothing, the candidate could err unseen.

        So the metric's own excuses end for those cases, and for those since removed. Its other such rows are left out.
        """
        if not self.metric.excused:
            return self
        is_excused = np.isin(self.index, np.setdiff1d(beside.index, beside.scorable.index))
        is_exposed = ~is_excused & ~np.isin(self.index, self.scorable.index)
        rows = self.take(is_exposed | ~self.excluded_as(*self.metric.excused))
        return replace(rows, metric=self.metric.replace(excused=()))

    def with_unrated_as_gaps(self) -> "MetricRows":
        """Labels outlast a run only where the answer stays the same. Those are no fair sample of the new answers."""
        is_awaited = any(NOT_RATED in one for one in self.count_sets)
        return self.with_gaps_for({NOT_RATED}, ~self.excluded_as(*self.gaps)) if is_awaited else self

    def with_gaps_for(self, counted: Set[str], among: Mask) -> "MetricRows":
        """The rows that count one of these are excluded under it."""
        reasons = tuple(dict.fromkeys([*self.reasons, *sorted(counted)]))
        new = np.array([reasons.index(min(counted & one.keys(), default="")) for one in self.count_sets])[self.counted]
        return replace(self, reason=np.where(among & (new > 0), new, self.reason), reasons=reasons)

    def excluded_as(self, *reasons: str) -> Mask:
        mask: Mask = np.array([reason in reasons for reason in self.reasons])[self.reason]
        return mask

    def counting(self, *names: str) -> Mask:
        mask: Mask = np.array([not counts.keys().isdisjoint(names) for counts in self.count_sets])[self.counted]
        return mask

    def with_unjudged_as_irrelevant(self) -> "MetricRows":
        if self.metric.judged_share is None:
            return self
        return replace(self, numerator=np.where(np.isnan(self.paired), self.numerator, self.paired))

    @property
    def sample(self) -> Sample:
        rows = self.measured if self.exclusions else self
        case = np.zeros(len(rows), np.int64)
        np.cumsum(rows.index[1:] != rows.index[:-1], out=case[1:])
        return Sample(case, rows.numerator, rows.denominator, rows.paired)

    @property
    def units(self) -> Sample:
        """The sample by what is independent, and so is resampled: clusters where there are any, or else cases."""
        if self.clusters is None:
            return self.sample
        cluster = np.unique(self.clusters[self.measured.index], return_inverse=True)[1]
        if cluster.max(initial=-1) + 1 == self.measured.case_count:
            return self.sample
        rows = self.measured.take(order := np.argsort(cluster, kind="stable"))
        return Sample(cluster[order], rows.numerator, rows.denominator, rows.paired, rows.index)

    @property
    def unit(self) -> str:
        return "case" if self.clusters is None else "cluster"

    @property
    def case_count(self) -> int:
        return int(np.count_nonzero(np.diff(self.index))) + bool(len(self))

    @cached_property
    def exclusions(self) -> dict[str, int]:
        return dict(sorted((self.reasons[code], count) for code, count in _tally(self.reason)))

    @property
    def counts(self) -> dict[str, int]:
        totals: Counter[str] = Counter()
        for code, rows in _tally(self.counted):
            for name, count in self.count_sets[code].items():
                totals[name] += count * rows
        return {name: count for name, count in sorted(totals.items()) if count}


def _coded(values: pl.Series) -> tuple[Whole, tuple[str, ...]]:
    """Each value as its place among the distinct ones, which start with "" for null."""
    if not values.count():
        return np.zeros(len(values), np.int32), ("",)
    texts = values.cast(pl.String).fill_null("")
    distinct = ("", *texts.filter(texts != "").unique().sort())
    return texts.cast(pl.Enum(distinct)).to_physical().to_numpy(), distinct


def _tally(codes: Whole) -> list[tuple[int, int]]:
    """How often each code but 0 stands."""
    return [(code, count) for code, count in enumerate(np.bincount(codes).tolist()) if code and count]
