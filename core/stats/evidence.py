"""All figures of a run, each computed once and only when it is asked for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import polars as pl

from scoregate.core.errors import quoted
from scoregate.core.records.measures import Metric
from scoregate.core.records.report import Comparison, Statistics, Summary
from scoregate.core.records.tables import Cases
from scoregate.core.stats.comparison import compare
from scoregate.core.stats.pairing import Pairing
from scoregate.core.stats.sample import Mask, MetricRows, Roster
from scoregate.core.stats.summary import summarise
from scoregate.core.wording import counted


@dataclass(frozen=True)
class Side:
    """One system's measures, from this run or another. `digests` maps each metric to its scorer's digest."""

    system: str
    repeats: int
    measures: pl.DataFrame
    cases: Cases
    digests: Mapping[str, str]


@dataclass(frozen=True)
class Slices:
    cases: Mapping[str, pl.Series] = field(default_factory=dict)
    min_cases: int = 1
    earlier: Mapping[str, pl.Series] = field(default_factory=dict)
    """The slices of a recorded baseline. A case that has since been removed still counts against its slice."""


@dataclass(eq=False)
class Evidence:
    """A scope is the name of a slice, or None for all cases. Candidates are named by their system."""

    metrics: Mapping[str, Metric]
    sides: list[Side]
    baseline: Side | None
    slices: Slices
    settings: Statistics
    changed: Sequence[str] | pl.Series = ()
    """The cases that are no longer the ones that the baseline answered."""
    unjudged_is_irrelevant: bool = False

    def __post_init__(self) -> None:
        self.candidates = {side.system: side for side in self.sides if side is not self.baseline}
        cases = self.sides[0].cases
        earlier = self.baseline.cases if self.baseline else cases
        self.roster = Roster(cases.ids) if earlier is cases else Roster(cases.ids, earlier.ids)
        self._changed = self.roster.mask(pl.Series(self.changed, dtype=pl.String))
        slices = self.slices
        self._masks: dict[str | None, Mask] = {name: self.roster.mask(ids) for name, ids in slices.cases.items()}
        for name in slices.earlier.keys() & slices.cases.keys():
            self._masks[name] |= self.roster.mask(slices.earlier[name]) & ~self.roster.mask(cases.ids)
        self._columns: dict[tuple[int, str], MetricRows] = {}
        self._summaries: dict[tuple[int, str, str | None], Summary] = {}
        self._pairings: dict[tuple[str, str, str | None], Pairing] = {}
        self._comparisons: dict[tuple[str, str | None], dict[str, Comparison]] = {}

    @cached_property
    def strict(self) -> "Evidence":
        """The same, with the items that the `judged` convention drops counted as not relevant."""
        return replace(self, unjudged_is_irrelevant=True)

    def column(self, side: Side, metric: str, scope: str | None = None) -> MetricRows:
        if (key := (id(side), metric)) not in self._columns:
            column = self.roster.column(side.measures, side.system, side.repeats, self.metrics[metric])
            self._columns[key] = column.with_unjudged_as_irrelevant() if self.unjudged_is_irrelevant else column
        return self._columns[key].within(self._masks.get(scope))

    def baseline_column(self, metric: str, scope: str | None = None) -> MetricRows:
        """As comparisons see it: no candidate gains from a list that the baseline did not give."""
        assert self.baseline is not None
        return self.column(self.baseline, metric, scope).without_stand_ins()

    def summary(self, side: Side, metric: str, scope: str | None = None) -> Summary:
        if (key := (id(side), metric, scope)) not in self._summaries:
            self._summaries[key] = summarise(self.column(side, metric, scope), self.settings, self.too_small(scope))
        return self._summaries[key]

    def too_small(self, scope: str | None) -> str | None:
        if scope is None or (size := len(self.slices.cases.get(scope, ()))) >= self.slices.min_cases:
            return None
        return f"the slice has {counted(size, 'case')}, and min_cases is {self.slices.min_cases}"

    def incomparable(self, system: str, metric: str) -> str | None:
        """Why the baseline cannot be held against a candidate on a metric."""
        if self.baseline is None:
            return "there is no baseline"
        if metric not in self.baseline.digests:
            return f"the baseline has no {quoted(metric, 200)}; record the baseline again with this suite"
        if self.baseline.digests[metric] != self.candidates[system].digests[metric]:
            return "the baseline was scored with other settings (its scorer digest differs); record the baseline again"
        return None

    def pairing(self, system: str, metric: str, scope: str | None = None) -> Pairing:
        if (key := (system, metric, scope)) not in self._pairings:
            columns = self.column(self.candidates[system], metric, scope), self.baseline_column(metric, scope)
            self._pairings[key] = Pairing(*columns, self._changed, self.settings)
        return self._pairings[key]

    def comparison(self, system: str, metric: str, scope: str | None = None) -> Comparison:
        if reason := self.incomparable(system, metric):
            return Comparison(verdict="unknown", reason=reason)
        if (key := (metric, scope)) not in self._comparisons:
            self._comparisons[key] = compare({name: self.pairing(name, metric, scope) for name in self.candidates})
        return self._comparisons[key][system]
