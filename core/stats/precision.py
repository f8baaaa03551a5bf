"""How precise a corrected mean is, and how many ratings alone would be as precise."""

from functools import cached_property

import numpy as np
from msgspec import Struct

from scoregate.core.records.report import Ratings
from scoregate.core.stats.reducers import FEWEST_FOR_A_SLOPE, Corrected, Mean
from scoregate.core.stats.sample import ROUNDING, exact_sum

_FEWEST_SURPRISES = 15


class Precision(Struct, frozen=True, dict=True):
    corrected: Corrected

    @property
    def variance(self) -> float:
        return self.cautious_variance if self._would_overclaim else self._plain

    @property
    def cautious_variance(self) -> float:
        return self._padded(self._plain)

    @property
    def ratings(self) -> Ratings:
        alone, rated = self._of(self.corrected.ratings), len(self.corrected.rated_cases[0])
        alone = self._padded(alone) if self._would_overclaim else alone
        worth = round(rated * alone / self.variance) if self.variance else rated
        return Ratings(cases=rated, worth=worth, slope=self.corrected.slope)

    @cached_property
    def _plain(self) -> float:
        """Var(r)/n + (Var(y) − Var(r))/N, where n of N cases have a rating y, and r = y − b·score."""
        corrected, sample = self.corrected, self.corrected.sample
        if sample.of_clusters:
            # The rated cases need not be whole clusters, so each cluster's pull on both means is summed.
            pulls = corrected.residuals.influence + corrected.slope * corrected.scores.influence
            return exact_sum(pulls**2) * (self._units + 2) / max(self._units - 2, 1)
        residuals, ratings = self._of(corrected.residuals), self._of(corrected.ratings)
        return residuals + (ratings - residuals) * self._units / sample.cases

    @cached_property
    def _would_overclaim(self) -> bool:
        """If the judge matched all but 2 of 40 ratings, those 2 are all that its errors can be learnt from."""
        scores, ratings = self.corrected.rated_cases
        unlike_the_judge = np.count_nonzero(np.abs(ratings - scores) > ROUNDING)
        unlike_the_others = len(ratings) - np.unique(ratings, return_counts=True)[1].max()
        return bool(self._units < FEWEST_FOR_A_SLOPE or min(unlike_the_judge, unlike_the_others) < _FEWEST_SURPRISES)

    @cached_property
    def _units(self) -> int:
        """How many cases or clusters are rated. Clusters of unequal size count as fewer."""
        sample = self.corrected.sample
        return min(int(np.count_nonzero(sample.by_case(self.corrected.is_rated))), sample.independent)

    def _of(self, mean: Mean) -> float:
        return exact_sum(mean.influence**2) * self._units / max(self._units - 1, 1)

    def _padded(self, variance: float) -> float:
        """With two pseudo-ratings that are off by plus and minus the whole range."""
        (low, high), rated = self.corrected.metric.limits or (0, 0), self._units
        return (variance * rated * (rated - 1) + 2 * (high - low) ** 2) / (rated * (rated + 1))
