"""How the rows of a metric become one value, as they stand or under the bootstrap's weights. NaN means undefined."""

from abc import ABC, abstractmethod
from functools import cached_property
from itertools import product
from math import exp, log, nan

import numpy as np
from msgspec.structs import replace

from scoregate.core.records.measures import Metric
from scoregate.core.stats.resampling import WeightedSum, Weights
from scoregate.core.stats.sample import ROUNDING, Mask, Real, Sample, Whole, exact_sum

FEWEST_FOR_A_SLOPE = 30
_LEAST_FACTOR = 1e-5


class Reducer(ABC):
    undefined = "its divisor is 0"

    def __init__(self, metric: Metric, sample: Sample) -> None:
        self.metric, self.sample = metric, sample

    @abstractmethod
    def resampled(self, weights: Weights) -> Real: ...

    @cached_property
    def value(self) -> float:
        return float(self.resampled(np.ones((1, self.sample.cases), np.uint8))[0])

    def extreme(self, paired: Real, high: bool) -> tuple[Real, Real]:
        """The scores and `paired` values of further rows that would move a bounded value furthest up, or down.

        `paired` has what is known of those rows.
        """
        return np.full(len(paired), (self.metric.limits or (nan, nan))[high]), paired

    @property
    def case_values(self) -> Real:
        """What each case says by itself, so that wins and losses can be counted."""
        return self.sample.case_means(self.sample.numerator)


class Mean(Reducer):
    """The sum of the numerators over the sum of the denominators."""

    @cached_property
    def value(self) -> float:
        whole = exact_sum(self.sample.denominator)
        return exact_sum(self.sample.numerator) / whole if whole else nan

    def resampled(self, weights: Weights) -> Real:
        part, whole = self._sums
        return _ratio(part(weights), whole(weights))

    @cached_property
    def influence(self) -> Real:
        """How far each case pulls the value. The sum of the squares is the value's variance."""
        sample = self.sample
        return sample.by_case(sample.numerator - self.value * sample.denominator) / exact_sum(sample.denominator)

    @cached_property
    def _sums(self) -> tuple[WeightedSum, WeightedSum]:
        sample = self.sample
        return WeightedSum(sample.by_case(sample.numerator)), WeightedSum(sample.by_case(sample.denominator))


class Geometric(Reducer):
    """The geometric mean of shares. As in trec_eval, each counts as at least 0.00001, so that one 0 does not decide."""

    @cached_property
    def logs(self) -> Mean:
        """Intervals and tests are those of this mean. NumPy's own logarithms would differ between processors."""
        weights = self.sample.denominator
        logs = np.array([log(max(share, _LEAST_FACTOR)) for share in (self.sample.numerator / weights).tolist()])
        metric = self.metric.replace(bounds=(log(_LEAST_FACTOR), 0.0), reducer="mean")
        return Mean(metric, replace(self.sample, numerator=logs * weights))

    @cached_property
    def value(self) -> float:
        return exp(self.logs.value)

    def resampled(self, weights: Weights) -> Real:
        return np.array([exp(mean) for mean in self.logs.resampled(weights).tolist()])


class Quantile(Reducer):
    """Nearest rank: the smallest value with at least that share of the rows at or below it."""

    def resampled(self, weights: Weights) -> Real:
        below = np.cumsum(weights[:, self.sample.case[self.order]], axis=1, dtype=np.int64)
        rank = np.ceil(np.round(below[:, -1:] * (self.metric.quantile or 0), 9))
        found: Real = self.sample.numerator[self.order[(below >= rank).argmax(axis=1)]]
        return found

    @cached_property
    def order(self) -> Whole:
        return np.argsort(self.sample.numerator, kind="stable")


class Corrected(Reducer):
    """mean(y) + b·(the mean of all scores − that of the rated cases' scores), where y are the ratings in `paired`.

    This is prediction-powered inference, with the slope b tuned as in PPI++ (Angelopoulos, Duchi and Zrnic 2023).
    """

    undefined = "no scored case has a rating"

    @cached_property
    def is_rated(self) -> Mask:
        return ~np.isnan(self.sample.paired)

    @cached_property
    def rated_cases(self) -> tuple[Real, Real]:
        """The score and the rating of each, over its rated repeats."""
        sample, rated = self.sample, self.is_rated
        case = np.unique((sample.case if sample.member is None else sample.member)[rated], return_inverse=True)[1]
        scores, ratings = (
            np.bincount(case, one[rated]) / np.bincount(case) for one in (sample.numerator, sample.paired)
        )
        return scores, ratings

    @cached_property
    def slope(self) -> float:
        """Cov(score, y) / Var(score), and at least 0. It is 1 while the ratings are too few to tell."""
        scores, ratings = self.rated_cases
        if len(scores) < FEWEST_FOR_A_SLOPE:
            return 1.0
        if np.ptp(scores) <= ROUNDING:
            return 0.0
        scores, ratings = (one - exact_sum(one) / len(one) for one in (scores, ratings))
        return max(exact_sum(scores * ratings) / exact_sum(scores * scores), 0.0)

    @cached_property
    def scores(self) -> Mean:
        return Mean(self.metric, self.sample)

    @cached_property
    def ratings(self) -> Mean:
        return self._over_the_rated(self.sample.paired)

    @cached_property
    def residuals(self) -> Mean:
        return self._over_the_rated(self.sample.paired - self.slope * self.sample.numerator)

    @cached_property
    def value(self) -> float:
        return self.slope * self.scores.value + self.residuals.value

    def resampled(self, weights: Weights) -> Real:
        return self.slope * self.scores.resampled(weights) + self.residuals.resampled(weights)

    def extreme(self, paired: Real, high: bool) -> tuple[Real, Real]:
        """A rated row's score moves the slope too, so several are tried, for the high and the low ratings apart."""
        limits, is_rated = self.metric.limits or (nan, nan), ~np.isnan(paired)
        if not is_rated.any():
            return super().extreme(paired, high)
        fillings = (
            np.where(is_rated, np.where(paired > sum(limits) / 2, *scores), limits[high])
            for scores in product(levels_to_try(self.metric), repeat=2)
        )
        return (max if high else min)(fillings, key=lambda scores: self._with_more(scores, paired).value), paired

    @property
    def case_values(self) -> Real:
        return self.sample.case_means(np.where(self.is_rated, self.sample.paired, self.sample.numerator))

    def _over_the_rated(self, values: Real) -> Mean:
        rated = self.is_rated
        weights = rated.astype(np.float64)
        return Mean(self.metric, replace(self.sample, numerator=np.where(rated, values, 0), denominator=weights))

    def _with_more(self, scores: Real, ratings: Real) -> "Corrected":
        own, more = self.sample, len(scores)
        case, weights = np.append(own.case, own.cases + np.arange(more)), np.append(own.denominator, np.ones(more))
        return Corrected(
            self.metric, Sample(case, np.append(own.numerator, scores), weights, np.append(own.paired, ratings))
        )


class BeyondChance(Reducer):
    """1 − observed / chance disagreement: Cohen's kappa, plain or with quadratic weights, and Krippendorff's alpha."""

    undefined = "chance disagreement is 0, since both sides gave one and the same level throughout"

    def confusion(self, weights: Weights) -> Whole:
        size = len(self.metric.levels or ())
        matrices = np.zeros((len(weights), size * size), np.int64)
        for cell, cases in self._cases_by_cell.items():
            matrices[:, cell] = weights[:, cases].sum(axis=1)
        return matrices.reshape(-1, size, size)

    def resampled(self, weights: Weights) -> Real:
        return self._of_matrices(self.confusion(weights).astype(np.float64))

    def extreme(self, paired: Real, high: bool) -> tuple[Real, Real]:
        """A few rows can move it far, so they go into the matrix: shared in tenths between a cell and its opposite."""
        seen = self.confusion(np.ones((1, self.sample.cases), np.uint8))[0].astype(np.float64)
        cells = np.eye(seen.size).reshape(-1, *seen.shape)
        shares = np.unique(np.round(np.linspace(0, len(paired), 11)))
        fillings = np.concatenate([share * cells + (len(paired) - share) * cells[::-1] for share in shares])
        best = fillings[(np.nanargmax if high else np.nanargmin)(self._of_matrices(seen + fillings))]
        a, b = np.divmod(np.repeat(np.arange(seen.size), best.ravel().astype(np.int64)), len(seen))
        return a.astype(np.float64), b.astype(np.float64)

    def _of_matrices(self, seen: Real) -> Real:
        a, b, pairs = seen.sum(axis=2), seen.sum(axis=1), seen.sum(axis=(1, 2))
        if self.metric.reducer == "alpha":
            # Both sides draw from one pool, without replacement; the ordinal distance is between mid-ranks in it.
            a = b = a + b
            pairs, place = 2 * (2 * pairs - 1), np.cumsum(a, axis=1) - a / 2
        else:
            place = np.arange(seen.shape[1], dtype=np.float64)[None]
        apart = place[:, :, None] - place[:, None, :]
        cost = apart != 0 if self.metric.reducer == "kappa" else apart**2
        by_chance = (a[:, :, None] * b[:, None, :] * cost).sum(axis=(1, 2))
        return 1 - _ratio((seen * cost).sum(axis=(1, 2)) * pairs, by_chance)

    @property
    def case_values(self) -> Real:
        """1 where the sides agree, and 0 where they are at opposite ends."""
        apart = np.abs(self.sample.numerator - self.sample.paired) / max(len(self.metric.levels or ()) - 1, 1)
        return self.sample.case_means(1 - apart)

    @cached_property
    def _cases_by_cell(self) -> dict[int, Whole]:
        cells = (self.sample.numerator * len(self.metric.levels or ()) + self.sample.paired).astype(np.int64)
        return {int(cell): self.sample.case[cells == cell] for cell in np.unique(cells)}


_REDUCERS: dict[str, type[Reducer]] = {
    "mean": Mean,
    "geometric": Geometric,
    "quantile": Quantile,
    "corrected": Corrected,
    "kappa": BeyondChance,
    "qwk": BeyondChance,
    "alpha": BeyondChance,
}


def reducer_of(metric: Metric, sample: Sample) -> Reducer:
    return _REDUCERS[metric.reducer](metric, sample)


def levels_to_try(metric: Metric) -> Real:
    """For a missing score that moves a slope, where the ends of the scale need not move the figure most."""
    return np.linspace(*metric.limits or (nan, nan), 5)


def _ratio(part: Real, whole: Real) -> Real:
    ratios: Real = np.divide(part, whole, out=np.full(len(part), nan), where=whole != 0)
    return ratios
