"""A candidate and the baseline on one metric, case against case."""

from collections import Counter
from functools import cached_property
from math import ceil, comb, log2, sqrt
from typing import Any, Self

import numpy as np
import polars as pl

from scoregate.core.records.measures import CASE_ADDED, CASE_CHANGED, CASE_REMOVED, NO_CLAIMS
from scoregate.core.records.report import Interval, Statistics
from scoregate.core.stats.contrast import Contrast
from scoregate.core.stats.intervals import bootstrap_interval, z_score
from scoregate.core.stats.reducers import Geometric, Mean, Reducer, reducer_of
from scoregate.core.stats.resampling import LARGEST_BOOTSTRAP, draws
from scoregate.core.stats.sample import ROUNDING, Mask, MetricRows, Real, Whole, exact_sum
from scoregate.core.stats.significance import fewest_to_tell, permutation_bound, permutation_p
from scoregate.core.wording import counted


class Pairing(Contrast):
    """A pair is a case that both sides measured, and that is not marked in `changed`, a mask over the roster."""

    def __init__(self, candidate: MetricRows, baseline: MetricRows, changed: Mask, settings: Statistics) -> None:
        super().__init__(candidate, baseline, settings)
        self._changed = changed
        self.paired = ~changed & (self._count(candidate.measured) > 0) & (self._count(baseline.measured) > 0)
        self.pairs = int(self.paired.sum())
        self._ps: dict[int, float] = {}
        self.candidate, self.baseline = (reducer_of(self.metric, c.within(self.paired).units) for c in self._sides)

    @cached_property
    def unknown(self) -> str | None:
        return super().unknown if self.pairs else "no case was measured on both sides"

    @property
    def advice(self) -> str:
        cases_differ = not self.pairs and all(len(side.measured) for side in self._sides)
        return "if the cases differ from run to run, set `statistics: {paired: false}`" * cases_differ

    @cached_property
    def case_values(self) -> tuple[Real, Real]:
        """Of each pair, the candidate's and the baseline's."""
        if self._clusters is None:
            return self.candidate.case_values, self.baseline.case_values
        after, before = (reducer_of(self.metric, side.within(self.paired).sample) for side in self._sides)
        return after.case_values, before.case_values

    @cached_property
    def case_gains(self) -> Real:
        after, before = self.case_values
        same = np.abs(after - before) <= ROUNDING * np.maximum(np.abs(after), np.abs(before))
        return np.where(same, 0, (after - before) * self.metric.sign)

    @property
    def losses(self) -> Whole:
        """The places on the roster where the candidate did worse."""
        return np.flatnonzero(self.paired)[self.case_gains < 0]

    @cached_property
    def differing(self) -> int:
        """Cases or clusters. Two sides can tie on all and still pool differently, as a kappa does if levels shift."""
        differs = self.case_gains != 0
        differing = (
            int(differs.sum()) if self._clusters is None else len(np.unique(self._clusters[self.paired][differs]))
        )
        return differing if differing or not self.delta else self._units

    @property
    def is_identical(self) -> bool:
        return not self.differing

    def too_few(self, alpha: float) -> tuple[str, float] | None:
        if (differing := self.differing) >= (needed := fewest_to_tell(alpha)):
            return None
        few = f"{counted(differing, self._sides[0].unit)} {'differs' if differing == 1 else 'differ'}"
        return f"only {few}, and it takes {needed} to tell", 2.0 ** (1 - differing)

    @property
    def towards_a_loss(self) -> int:
        """A further case can at most halve a one-sided p. So losses that wins outweigh count for less."""
        if self.unknown:
            return 0
        losses = len(self.losses)
        if not losses or not self._swappable or self._clusters is not None or (self._measured_shares < 1).any():
            return losses
        one_sided = self.p() / 2 if self.gain < 0 else 0.5
        return losses if one_sided <= 2.0**-losses else ceil(-log2(one_sided))

    @property
    def size(self) -> str:
        return counted(self.pairs, "case") + f" in {counted(self._units, 'cluster')}" * (self._clusters is not None)

    @property
    def counts(self) -> dict[str, Any]:
        wins, losses = int((self.case_gains > 0).sum()), len(self.losses)
        tally = {"pairs": self.pairs, "wins": wins, "losses": losses, "ties": self.pairs - wins - losses}
        return tally | {"unstable": self.unstable, "noise_floor": self.noise_floor}

    @cached_property
    def due(self) -> int:
        """How many cases should be pairs: those that are scorable on either side, but for those added since."""
        return int((self._scorable & (self._count(self._sides[1]) > 0)).sum())

    @cached_property
    def coverage(self) -> float:
        """The pairs over the cases that are due. A case counts by the measured share of its repeats."""
        return exact_sum(self._measured_shares) / max(self.due, 1)

    @property
    def unmeasured(self) -> float:
        """One missing repeat can turn a whole case."""
        return max(super().unmeasured, self.due - int((self._measured_shares == 1).sum()))

    @cached_property
    def _measured_shares(self) -> Real:
        own, theirs = (
            self._count(side.measured, side.measured.checked) / np.maximum(self._count(side.scorable), 1)
            for side in self._sides
        )
        shares: Real = np.minimum(own, theirs)[self.paired]
        return shares

    @property
    def reachable(self) -> float:
        return self.at_worst.pairs / max(self.due, 1)

    @cached_property
    def shared(self) -> tuple[MetricRows, MetricRows]:
        candidate, baseline = self._sides
        cases = ~self._changed & (self._count(candidate.scorable) > 0) & (self._count(baseline.scorable) > 0)
        return candidate.within(cases), baseline.within(cases)

    @cached_property
    def unshared(self) -> dict[str, int]:
        left = self._count(self.shared[0]) == 0
        rest = self._of(self._sides[0].within(left), self._sides[1].within(left))
        return {reason: count for reason, count in rest.exclusions.items() if reason != CASE_ADDED}

    @cached_property
    def has_shrunk(self) -> Mask:
        """The places on the roster that have lost gold since the baseline was recorded."""
        baseline = self._sides[1]
        return self._count(baseline, baseline.counting(CASE_CHANGED) | baseline.excluded_as(CASE_CHANGED)) > 0

    @cached_property
    def on_whole_gold(self) -> Self:
        if self._changed[self.has_shrunk].all():
            return self
        return type(self)(*self._sides, self._changed | self.has_shrunk, self.settings)

    def _of(self, candidate: MetricRows, baseline: MetricRows) -> Self:
        return type(self)(candidate, baseline, self._changed, self.settings)

    @cached_property
    def exclusions(self) -> dict[str, int]:
        """Why each case that a side should have scored is no pair."""
        if not (left := self._scorable & ~self.paired).any():
            return {}
        reasons = Counter({CASE_CHANGED: int((left & self._changed).sum())})
        left &= ~self._changed
        for side, absent in zip(self._sides, (CASE_REMOVED, CASE_ADDED), strict=True):
            unmeasured = left & (self._count(side.measured) == 0)
            rows = side.within(unmeasured)
            reasons.update(rows.take(np.unique(rows.index, return_index=True)[1]).exclusions)
            reasons[absent] += int((unmeasured & (self._count(side) == 0)).sum())
            left &= ~unmeasured
        return {reason: count for reason, count in sorted(reasons.items()) if count}

    def p(self, tests: int = 1) -> float:
        if tests not in self._ps:
            self._ps[tests] = 1.0 if self.unknown or not self.differing else self._p(tests)
        return self._ps[tests]

    def _p(self, tests: int) -> float:
        if self._swappable:
            return permutation_p(*self._swappable, self.settings.alpha / tests, self.settings.seed)
        deltas = self._deltas[~np.isnan(self._deltas)]
        return min(1.0, 2 * float(min((deltas <= 0).mean(), (deltas >= 0).mean()))) if len(deltas) else 1.0

    @property
    def p_at_most(self) -> float:
        """A bound that needs no draws."""
        return permutation_bound(*self._swappable) if self._swappable and not self.unknown else 1.0

    @cached_property
    def _swappable(self) -> tuple[Real, Real] | None:
        """What each pair adds to the two sides' means, if the metric is one."""
        sides = [side.logs if isinstance(side, Geometric) else side for side in (self.candidate, self.baseline)]
        if not isinstance(sides[0], Mean):
            return None
        candidate, baseline = map(self._contributions, sides, self._sides)
        return candidate, baseline

    @cached_property
    def interval(self) -> Interval | None:
        if self._swappable and np.array_equal(*self._swappable):
            return 0.0, 0.0
        if (variance := self._variance_of_many) is not None:
            return self._around(self.delta, variance)
        return bootstrap_interval(self._deltas, self.delta, self.candidate.sample, self.settings.alpha)

    @cached_property
    def cautious_interval(self) -> Interval | None:
        """With two pseudo-pairs that differ by plus and minus the range, so that a few equal cases prove nothing."""
        if self.metric.limits is None:
            return self.interval
        if (variance := self._variance_of_many) is not None:
            cases = (worth := self.candidate.sample.independent) + 2
            return self._around(self.delta * worth / cases, variance + 2 * (self._range / cases) ** 2)
        # Beside clusters of unequal size, a pseudo-pair weighs as much as one of those that they are worth.
        cases, weight, deltas = self._units + 2, self._units / self.candidate.sample.independent, []
        for weights in draws(cases, self.settings):
            real, up, down = weights[:, :-2], weights[:, -2].astype(int), weights[:, -1].astype(int)
            delta = np.where(up + down == cases, 0, self.candidate.resampled(real) - self.baseline.resampled(real))
            total = delta * (cases - up - down) + self._range * weight * (up - down)
            deltas.append(total / (cases + (weight - 1) * (up + down)))
        return bootstrap_interval(np.concatenate(deltas), self.delta, self.candidate.sample, self.settings.alpha)

    def cases_to_decide(self, limit: float) -> int | None:
        gains = self.case_gains if self._clusters is None else self.candidate.case_values - self.baseline.case_values
        spread = exact_sum((gains - exact_sum(gains) / self._units) ** 2) / self._units
        needs = []
        for margin, padding in ((limit + self.gain, 2 * self._range**2), (-self.gain, 0)):
            if margin > ROUNDING:
                allowed = (margin / z_score(self.settings.alpha)) ** 2
                needs.append((spread + sqrt(spread**2 + 4 * allowed * padding)) / (2 * allowed))
        # A tenth more than the normal approximation says, because the bootstrap's bounds move in whole cases.
        units = max(ceil(1.1 * min(needs)), ceil(1.25 * self._units), 6) if needs else None
        return units and units * self.pairs // self._units

    @property
    def unstable(self) -> int | None:
        """The cases in which either side disagrees with itself."""
        sides = [_outcomes(side) for side in self._sides if side.repeats > 1 and not self.metric.spans_repeats]
        if not sides:
            return None
        return pl.concat([side.filter(pl.col("index").is_duplicated())["index"] for side in sides]).n_unique()

    @property
    def noise_floor(self) -> float | None:
        """How many cases differ between two of the baseline's repeats, on average."""
        baseline = self._sides[1]
        if baseline.repeats == 1 or self.metric.spans_repeats:
            return None
        alike = _outcomes(baseline)["len"].cast(pl.Int64).to_numpy()
        return int((self._count(baseline.measured) ** 2).sum() - (alike**2).sum()) / 2 / comb(baseline.repeats, 2)

    @cached_property
    def _scorable(self) -> Mask:
        """Where the candidate claims nothing, there is nothing to hold against it, unless the case has changed."""
        candidate, baseline = self._sides
        is_silent = self._count(candidate.take(candidate.excluded_as(NO_CLAIMS))) > 0
        is_silent &= self._count(baseline.take(baseline.excluded_as(CASE_CHANGED))) == 0
        return (self._count(candidate.scorable) > 0) | ((self._count(baseline.scorable) > 0) & ~is_silent)

    @property
    def _clusters(self) -> Whole | None:
        return self._sides[0].clusters

    @property
    def _units(self) -> int:
        """How many cases or clusters are resampled."""
        return self.candidate.sample.cases

    @cached_property
    def _deltas(self) -> Real:
        resamples = draws(self._units, self.settings)
        return np.concatenate([self.candidate.resampled(each) - self.baseline.resampled(each) for each in resamples])

    @cached_property
    def _variance_of_many(self) -> float | None:
        if self._units > LARGEST_BOOTSTRAP and isinstance(self.candidate, Mean) and isinstance(self.baseline, Mean):
            return exact_sum((self.candidate.influence - self.baseline.influence) ** 2)
        return None

    def _around(self, centre: float, variance: float) -> Interval:
        reach = z_score(self.settings.alpha) * sqrt(variance)
        return centre - reach, centre + reach

    def _count(self, rows: MetricRows, weights: Real | Mask | None = None) -> Real:
        """How many of these rows each case on the roster has."""
        return np.bincount(rows.index, weights, len(self._changed)).astype(np.float64)

    @staticmethod
    def _contributions(reducer: Reducer, rows: MetricRows) -> Real:
        """Per repeat, so that sides with different numbers of repeats can swap a case."""
        sample = reducer.sample
        sums = np.stack([sample.by_case(sample.numerator), sample.by_case(sample.denominator)], axis=1)
        return sums if rows.metric.spans_repeats else sums / rows.repeats


def _outcomes(side: MetricRows) -> pl.DataFrame:
    """For each case, how many repeats gave each value."""
    rows = side.measured
    outcomes = {
        "index": rows.index,
        "numerator": rows.numerator,
        "denominator": rows.denominator,
        "paired": rows.paired,
    }
    paired = () if side.metric.reducer == "mean" else ("paired",)
    return pl.DataFrame(outcomes).group_by("index", *paired, value=pl.col("numerator") / pl.col("denominator")).len()
