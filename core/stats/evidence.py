"""All figures of a run, each computed once and only when it is asked for."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl

from scoregate.core.errors import quoted
from scoregate.core.records.measures import Metric
from scoregate.core.records.report import Comparison, Statistics, Summary
from scoregate.core.records.tables import Cases
from scoregate.core.stats.comparison import compare
from scoregate.core.stats.pairing import Pairing
from scoregate.core.stats.sample import Column, Mask, Roster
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
    """The slices of a recorded baseline. A case that has since been removed is still owed by its slice."""


class Evidence:
    """A scope is the name of a slice, or None for all cases. Candidates are named by their system."""

    def __init__(
        self,
        metrics: Mapping[str, Metric],
        candidates: list[Side],
        baseline: Side | None,
        slices: Slices,
        settings: Statistics,
    ) -> None:
        self.metrics, self.baseline, self.slices, self.settings = metrics, baseline, slices, settings
        self.candidates = {side.system: side for side in candidates}
        cases = (candidates[0] if candidates else baseline).cases  # type: ignore[union-attr]
        earlier = baseline.cases if baseline else cases
        self.roster = Roster(cases.ids) if earlier is cases else Roster(cases.ids, earlier.ids)
        self._changed = self.roster.mask(changed_cases(earlier, cases))
        self._masks: dict[str | None, Mask] = {name: self.roster.mask(ids) for name, ids in slices.cases.items()}
        for name in slices.earlier.keys() & slices.cases.keys():
            self._masks[name] = self._masks[name] | self.roster.mask(slices.earlier[name]) & ~self.roster.mask(
                cases.ids
            )
        self._columns: dict[tuple[int, str], Column] = {}
        self._summaries: dict[tuple[int, str, str | None], Summary] = {}
        self._pairings: dict[tuple[str, str, str | None], Pairing] = {}
        self._comparisons: dict[tuple[str, str | None], dict[str, Comparison]] = {}

    def column(self, side: Side, metric: str, scope: str | None = None) -> Column:
        if (key := (id(side), metric)) not in self._columns:
            self._columns[key] = self.roster.column(side.measures, side.system, side.repeats, self.metrics[metric])
        return self._columns[key].within(self._masks.get(scope))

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
            return f"the baseline has no {quoted(metric, 200)}; record it again with this suite"
        if self.baseline.digests[metric] != self.candidates[system].digests[metric]:
            return "the baseline was scored with other settings (its scorer digest differs); record it again"
        return None

    def pairing(self, system: str, metric: str, scope: str | None = None) -> Pairing:
        assert self.baseline is not None
        if (key := (system, metric, scope)) not in self._pairings:
            columns = (self.column(side, metric, scope) for side in (self.candidates[system], self.baseline))
            self._pairings[key] = Pairing(next(columns), next(columns), self._changed, self.settings)
        return self._pairings[key]

    def comparison(self, system: str, metric: str, scope: str | None = None) -> Comparison:
        if reason := self.incomparable(system, metric):
            return Comparison(verdict="unknown", reason=reason)
        if (key := (metric, scope)) not in self._comparisons:
            self._comparisons[key] = compare({name: self.pairing(name, metric, scope) for name in self.candidates})
        return self._comparisons[key][system]


def changed_cases(before: Cases, after: Cases) -> pl.Series:
    """The ids that both have, with different digests."""
    if before is after:
        return before.ids.clear()
    both = pl.DataFrame([before.ids, before.digests]).join(pl.DataFrame([after.ids, after.digests]), on="id")
    return both.filter(pl.col("digest") != pl.col("digest_right"))["id"].sort()
