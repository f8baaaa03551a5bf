"""All figures of a run, each computed once and only when it is asked for."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from math import comb

import numpy as np
import polars as pl
from msgspec import Struct

from scoregate.core.errors import quoted
from scoregate.core.records.measures import GOLD_REASONS, Metric
from scoregate.core.records.report import Beats, Comparison, Statistics, Summary
from scoregate.core.stats.comparison import compare, compare_among, compare_slices, wins
from scoregate.core.stats.contrast import Contrast
from scoregate.core.stats.pairing import Pairing
from scoregate.core.stats.rated_pairing import pairing_of
from scoregate.core.stats.roster import Roster
from scoregate.core.stats.sample import MetricRows, Whole
from scoregate.core.stats.shrunk_gold import paired_with_baseline
from scoregate.core.stats.summary import summarise
from scoregate.core.stats.two_samples import TwoSamples
from scoregate.core.wording import counted


class Side(Struct, frozen=True):
    """One system, of this run or another. `digests` maps each of its metrics to its scorer's digest."""

    system: str
    repeats: int
    digests: Mapping[str, str]


@dataclass
class Figures:
    """What has been pooled so far. It can be made a metric at a time, in other processes."""

    summaries: dict[tuple[str, str, str | None], Summary] = field(default_factory=dict)
    """By system, metric and scope."""
    comparisons: dict[tuple[str, str | None], dict[str, Comparison]] = field(default_factory=dict)
    """By metric and scope, and then by candidate."""
    slice_changes: dict[tuple[str, str], dict[str, Comparison]] = field(default_factory=dict)
    """By candidate and metric, and then by slice."""
    beats: dict[str, Beats] = field(default_factory=dict)
    """By metric."""

    def add(self, more: "Figures") -> None:
        self.summaries |= more.summaries
        self.comparisons |= more.comparisons
        self.slice_changes |= more.slice_changes
        self.beats |= more.beats


@dataclass(eq=False)
class Evidence:
    """A scope is the name of a slice, or None for all cases. `read` gives a metric's measures, for all sides."""

    metrics: Mapping[str, Metric]
    sides: list[Side]
    baseline: Side | None
    read: Callable[[str], pl.DataFrame]
    roster: Roster
    settings: Statistics
    figures: Figures = field(default_factory=Figures)
    unjudged_is_irrelevant: bool = False

    def __post_init__(self) -> None:
        self.candidates = {side.system: side for side in self.sides if side is not self.baseline}
        self._rows: dict[str, dict[str, MetricRows]] = {}
        self._contrasts: dict[tuple[str, str, str | None], Contrast] = {}

    @cached_property
    def strict(self) -> "Evidence":
        """The same, with the items that the `judged` convention drops counted as not relevant."""
        return replace(self, figures=Figures(), unjudged_is_irrelevant=True)

    def roster_of(self, side: Side) -> Roster:
        return self.roster.of_baseline if side is self.baseline else self.roster

    def rows(self, side: Side, metric: str, scope: str | None = None) -> MetricRows:
        """As gates and comparisons see them."""
        return self._as_scored(side, metric, self._places(side, scope)).with_unrated_as_gaps()

    def cases_behind(self, side: Side, metric: str, scope: str | None) -> list[pl.Series]:
        """The ids of those that the gold does not excuse, and of those that were measured."""
        ids, places, rows = self.roster_of(side).ids, self._places(side, scope), self.rows(side, metric, scope)
        ids = ids if places is None else ids.gather(places)
        return [
            ids.gather(np.unique(one)) for one in (rows.index[~rows.excluded_as(*GOLD_REASONS)], rows.measured.index)
        ]

    def pairs(self, system: str, metric: str, scope: str | None) -> pl.Series:
        """The ids of the cases that a paired comparison has on both sides."""
        pairing, ids = self.contrast(system, metric, scope), self.roster.ids
        assert isinstance(pairing, Pairing)
        return (ids if scope is None else ids.gather(self.roster.compared_in(scope)[0])).filter(pairing.paired)

    def _places(self, side: Side, scope: str | None) -> Whole | None:
        return None if scope is None else self.roster_of(side).places_in(scope)

    def _as_scored(self, side: Side, metric: str, places: Whole | None) -> MetricRows:
        if metric not in self._rows:
            sides, measures = (*self.candidates.values(), *filter(None, [self.baseline])), self.read(metric)
            placed = {roster: roster.placed(measures) for roster in dict.fromkeys(map(self.roster_of, sides))}
            self._rows[metric] = {
                one.system: MetricRows.of(
                    placed[roster].filter(system=one.system), self.metrics[metric], one.repeats, roster.clusters
                )
                for one, roster in zip(sides, map(self.roster_of, sides), strict=True)
            }
        rows = self._rows[metric][side.system]
        rows = rows if places is None else rows.of_cases(places)
        return rows.with_unjudged_as_irrelevant() if self.unjudged_is_irrelevant else rows

    def baseline_rows(self, metric: str, scope: str | None = None) -> MetricRows:
        """As comparisons see them: no candidate gains from a list that the baseline did not give."""
        assert self.baseline is not None
        return self.rows(self.baseline, metric, scope).without_stand_ins()

    def forget_rows(self) -> None:
        """Frees the memory of all but the figures."""
        self._rows.clear()
        self._contrasts.clear()

    def summary(self, side: Side, metric: str, scope: str | None = None) -> Summary:
        summaries = self.figures.summaries
        if (key := (side.system, metric, scope)) not in summaries:
            rows = self._as_scored(side, metric, self._places(side, scope))
            summaries[key] = summarise(rows, self.settings, self._too_small(side, scope))
        return summaries[key]

    def incomparable(self, system: str, metric: str) -> str | None:
        """Why the baseline cannot be held against a candidate on a metric."""
        if self.baseline is None:
            return "there is no baseline"
        if metric not in self.baseline.digests:
            return f"the baseline has no {quoted(metric, 200)}; record the baseline again with this suite"
        if self.baseline.digests[metric] != self.candidates[system].digests[metric]:
            return "the baseline was scored with other settings (its scorer digest differs); record the baseline again"
        return None

    def contrast(self, system: str, metric: str, scope: str | None = None) -> Contrast:
        if (key := (system, metric, scope)) not in self._contrasts:
            self._contrasts[key] = self._contrast(system, metric, scope)
        return self._contrasts[key]

    def _contrast(self, system: str, metric: str, scope: str | None) -> Contrast:
        assert self.baseline is not None
        side = self.candidates[system]
        if not self.settings.paired:
            return TwoSamples(self.rows(side, metric, scope), self.baseline_rows(metric, scope), self.settings)
        places, changed = (None, self.roster.changed) if scope is None else self.roster.compared_in(scope)
        own, theirs = (self._as_scored(one, metric, places).with_unrated_as_gaps() for one in (side, self.baseline))
        theirs = theirs.without_stand_ins().with_gaps_where_silent(own)
        return paired_with_baseline(own, theirs, changed, self.settings)

    def between(self, system: str, other: str, metric: str) -> Comparison:
        """One candidate against another, on the cases that both have been given."""
        return compare_among(self._pairing(self.candidates[system], self.candidates[other], metric), [])

    def beats(self, metric: str) -> Beats:
        """All pairs of the run's own systems, in the order of their names, so that no other order can matter."""
        if metric not in self.figures.beats:
            sides = sorted(self.sides, key=lambda side: side.system)
            pairs = ((a.system, b.system, self._pairing(a, b, metric)) for a, b in combinations(sides, 2))
            won = wins(pairs, comb(len(sides), 2))
            self.figures.beats[metric] = {
                side.system: sorted(loser for winner, loser in won if winner == side.system) for side in self.sides
            }
        return self.figures.beats[metric]

    def _pairing(self, one: Side, other: Side, metric: str) -> Pairing:
        unchanged = np.zeros_like(self.roster.changed)
        first, second = (self.rows(side, metric).without_stand_ins() for side in (one, other))
        return pairing_of(first, second, unchanged, self.settings)

    def slice_changes(self, system: str, metric: str) -> dict[str, Comparison]:
        """A metric's slices are one family of tests."""
        changes, side = self.figures.slice_changes, self.candidates[system]
        if (key := (system, metric)) not in changes:
            doubts = {
                name: self.incomparable(system, metric) or self._too_small(side, name) for name in self.roster.sizes
            }
            tested = compare_slices({name: self._contrast(system, metric, name) for name in doubts if not doubts[name]})
            changes[key] = {
                name: Comparison(verdict="unknown", reason=doubt) if doubt else tested[name]
                for name, doubt in doubts.items()
            }
        return changes[key]

    def comparison(self, system: str, metric: str, scope: str | None = None) -> Comparison:
        if reason := self.incomparable(system, metric):
            return Comparison(verdict="unknown", reason=reason)
        comparisons = self.figures.comparisons
        if (key := (metric, scope)) not in comparisons:
            comparisons[key] = compare({name: self.contrast(name, metric, scope) for name in self.candidates})
        return comparisons[key][system]

    def _too_small(self, side: Side, scope: str | None) -> str | None:
        if scope is None or (size := self.roster_of(side).sizes.get(scope, 0)) >= self.roster.min_cases:
            return None
        return f"the slice has {counted(size, 'case')}, and min_cases is {self.roster.min_cases}"
