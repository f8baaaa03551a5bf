"""The change in a corrected mean: the change in the judge's scores, corrected by the change in the ratings."""

from abc import ABC, abstractmethod
from functools import cached_property
from math import erfc, nan, sqrt
from typing import Self

import numpy as np
from msgspec.structs import replace

from scoregate.core.records.report import Interval, Statistics
from scoregate.core.stats.pairing import Pairing
from scoregate.core.stats.precision import Precision
from scoregate.core.stats.reducers import Corrected, levels_to_try
from scoregate.core.stats.sample import ROUNDING, Mask, MetricRows, Real, Sample, Whole

_MOST_SCORES_TRIED_APART = 6


def pairing_of(candidate: MetricRows, baseline: MetricRows, changed: Mask, settings: Statistics) -> Pairing:
    if candidate.metric.reducer != "corrected":
        return Pairing(candidate, baseline, changed, settings)
    own, theirs = (side.measured.index[~np.isnan(side.measured.paired)] for side in (candidate, baseline))
    are_together = 2 * np.count_nonzero(~changed[np.intersect1d(own, theirs)]) >= len(np.union1d(own, theirs)) > 0
    return (RatedTogether if are_together else RatedApart)(candidate, baseline, changed, settings)


class RatedPairing(Pairing, ABC):
    """Its interval and test are the normal ones, from the variances of the corrected means that make the change."""

    @property
    @abstractmethod
    def _precisions(self) -> list[Precision]: ...

    @cached_property
    def coverage(self) -> float:
        candidate, baseline = self.shared
        of_ratings = min(candidate.coverage_of_ratings(baseline), baseline.coverage_of_ratings(candidate))
        return min(super().coverage, of_ratings * self._sample_still_shared)

    @property
    def reachable(self) -> float:
        return min(super().reachable, self._sample_still_shared)

    @cached_property
    def _sample_still_shared(self) -> float:
        """The share of the baseline's rated cases that have been neither changed nor removed."""
        shared, drawn = (rows.take(rows.is_drawn).case_count for rows in (self.shared[1], self._sides[1].scorable))
        return shared / drawn if drawn else 1.0

    @cached_property
    def interval(self) -> Interval | None:
        return self._around(self.delta, sum(one.variance for one in self._precisions))

    @cached_property
    def cautious_interval(self) -> Interval | None:
        return self._around(self.delta, sum(one.cautious_variance for one in self._precisions))

    def cases_to_decide(self, limit: float) -> int | None:
        """That depends on how many of them would be rated."""
        return None

    def _p(self, tests: int) -> float:
        variance = sum(one.variance for one in self._precisions)
        return erfc(abs(self.delta) / sqrt(2 * variance)) if variance else float(not self.delta)


class RatedApart(RatedPairing):
    """The sides were mostly rated on different cases, so each has only its own correction."""

    @cached_property
    def _precisions(self) -> list[Precision]:
        return [Precision(side) for side in (self.candidate, self.baseline) if isinstance(side, Corrected)]


class RatedTogether(RatedPairing):
    """The sides were mostly rated on the same cases, so the change itself is corrected."""

    @cached_property
    def delta(self) -> float:
        return 0.0 if abs(self._change.value) <= ROUNDING * self._range else self._change.value

    @cached_property
    def _precisions(self) -> list[Precision]:
        return [Precision(self._change)]

    def _filled(self, high: bool) -> Self:
        """A missing score of a rated case moves the slope of the change, which neither side shows by itself.

        So each of them in turn takes the level that moves the change most. If they are many, like ratings go together.
        """
        best = super()._filled(high)
        for number, side in enumerate(self.shared if best is not self else ()):
            sample = best._sides[number].sample
            ratings = _by_case(sample)[1][sample.case]
            missed = np.flatnonzero((side.scorable.reason != 0) & ~np.isnan(ratings))
            in_order = missed[np.argsort(ratings[missed], kind="stable")]
            for rows in filter(len, np.array_split(in_order, _MOST_SCORES_TRIED_APART)):
                trials = [best._with_scores(number, rows, level) for level in levels_to_try(self.metric)]
                best = (max if high else min)(best, *trials, key=lambda trial: trial.delta)
        return best

    def _with_scores(self, number: int, rows: Whole, level: float) -> Self:
        sides = list(self._sides)
        numerator = sides[number].numerator.copy()
        numerator[rows] = level * sides[number].denominator[rows]
        sides[number] = replace(sides[number], numerator=numerator)
        return self._of(*sides)

    @cached_property
    def _change(self) -> Corrected:
        """Each pair is a case, which is rated if both of its sides are."""
        after, before = (_by_case(side.within(self.paired).sample) for side in self._sides)
        (scores, ratings), pairs = after - before, np.arange(self.pairs)
        if self._clusters is None:
            return Corrected(self.metric, Sample(pairs, scores, np.ones(self.pairs), ratings))
        cluster = np.unique(self._clusters[self.paired], return_inverse=True)[1]
        order = np.argsort(cluster, kind="stable")
        return Corrected(self.metric, Sample(cluster[order], scores[order], np.ones(self.pairs), ratings[order], order))


def _by_case(sample: Sample) -> Real:
    """The mean scores in one row, and the mean ratings in another."""
    is_rated = ~np.isnan(sample.paired)
    total, rated = sample.by_case(np.where(is_rated, sample.paired, 0)), sample.by_case(is_rated)
    ratings = np.divide(total, rated, out=np.full(sample.cases, nan), where=rated > 0)
    return np.stack([sample.case_means(sample.numerator), ratings])
