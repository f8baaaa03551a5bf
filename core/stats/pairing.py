"""A candidate and the baseline on one metric, case against case."""

from collections import Counter
from functools import cached_property
from math import ceil, comb, sqrt

import numpy as np
import polars as pl

from scoregate.core.records.measures import NO_CLAIMS
from scoregate.core.records.report import Interval, Statistics
from scoregate.core.stats.filling import filled
from scoregate.core.stats.intervals import z_score
from scoregate.core.stats.reducers import Mean, Reducer, reducer_of
from scoregate.core.stats.resampling import LARGEST_BOOTSTRAP, draws, percentile_interval
from scoregate.core.stats.sample import ROUNDING, Mask, MetricRows, Real, exact_sum
from scoregate.core.stats.significance import permutation_p
from scoregate.core.stats.summary import why_no_value


class Pairing:
    """A pair is a case that both sides measured, and that is not marked in `changed`, a mask over the roster."""

    def __init__(self, candidate: MetricRows, baseline: MetricRows, changed: Mask, settings: Statistics) -> None:
        self.metric, self.settings = candidate.metric, settings
        self._columns, self._changed = (candidate, baseline), changed
        self.paired = ~changed & (self._count(candidate.measured) > 0) & (self._count(baseline.measured) > 0)
        self.pairs = int(self.paired.sum())
        self._ps: dict[int, float] = {}
        self.candidate, self.baseline = (reducer_of(self.metric, c.within(self.paired).sample) for c in self._columns)

    @cached_property
    def unknown(self) -> str | None:
        if not self.pairs:
            return "no case was measured on both sides"
        return why_no_value(self.candidate, {}) or why_no_value(self.baseline, {})

    @cached_property
    def delta(self) -> float:
        delta = self.candidate.value - self.baseline.value
        return 0.0 if abs(delta) <= ROUNDING * abs(self.baseline.value) else delta

    @property
    def gain(self) -> float:
        """`delta`, with the sign that makes more better."""
        return self.delta * self.metric.sign

    @cached_property
    def case_gains(self) -> Real:
        after, before = self.candidate.case_values, self.baseline.case_values
        same = np.abs(after - before) <= ROUNDING * np.maximum(np.abs(after), np.abs(before))
        return np.where(same, 0, (after - before) * self.metric.sign)

    @property
    def differing(self) -> int:
        """Two sides can tie on every case and still pool differently, as a kappa does when the levels shift."""
        differing = int(np.count_nonzero(self.case_gains))
        return differing if differing or not self.delta else self.pairs

    @cached_property
    def due(self) -> int:
        """How many cases should be pairs: those that are scorable on either side, but for those added since."""
        return int((self._scorable & (self._count(self._columns[1]) > 0)).sum())

    @cached_property
    def coverage(self) -> float:
        """The pairs over the cases that are due. A case counts by the measured share of its repeats."""
        shares = [self._count(side.measured) / np.maximum(self._count(side.scorable), 1) for side in self._columns]
        return exact_sum(np.minimum(shares[0], shares[1])[self.paired]) / max(self.due, 1)

    @cached_property
    def shared(self) -> tuple[MetricRows, MetricRows]:
        """The candidate's and the baseline's rows of the cases that would be pairs if no evidence were missing."""
        candidate, baseline = self._columns
        cases = ~self._changed & (self._count(candidate.scorable) > 0) & (self._count(baseline.scorable) > 0)
        return candidate.within(cases), baseline.within(cases)

    @cached_property
    def unshared(self) -> dict[str, int]:
        """Why the other cases that are due can be no pairs, whatever is measured."""
        left = self._count(self.shared[0]) == 0
        rest = Pairing(self._columns[0].within(left), self._columns[1].within(left), self._changed, self.settings)
        return {reason: count for reason, count in rest.exclusions.items() if reason != "case_added"}

    @property
    def has_gaps(self) -> bool:
        return any(side.gaps for side in self._columns) and any(side.gaps for side in self.shared)

    @cached_property
    def at_worst(self) -> "Pairing":
        """With the candidate's missing values at their worst, and the baseline's at their best."""
        return self._filled(high=self.metric.sign < 0)

    @cached_property
    def at_best(self) -> "Pairing":
        return self._filled(high=self.metric.sign > 0)

    def _filled(self, high: bool) -> "Pairing":
        if self.metric.limits is None or not self.has_gaps:
            return self
        candidate, baseline = self.shared
        return Pairing(filled(candidate, high=high), filled(baseline, high=not high), self._changed, self.settings)

    @cached_property
    def exclusions(self) -> dict[str, int]:
        """Why each case that a side should have scored is no pair."""
        left = self._scorable & ~self.paired
        reasons = Counter({"case_changed": int((left & self._changed).sum())})
        left &= ~self._changed
        for side, absent in zip(self._columns, ("case_removed", "case_added"), strict=True):
            unmeasured = left & (self._count(side.measured) == 0)
            rows = side.within(unmeasured)
            reasons.update(rows.take(np.unique(rows.index, return_index=True)[1]).exclusions)
            reasons[absent] += int((unmeasured & (self._count(side) == 0)).sum())
            left &= ~unmeasured
        return {reason: count for reason, count in sorted(reasons.items()) if count}

    def p(self, tests: int = 1) -> float:
        """`tests` is how many tests will share alpha."""
        if tests not in self._ps:
            self._ps[tests] = 1.0 if self.unknown or not self.differing else self._p(tests)
        return self._ps[tests]

    def _p(self, tests: int) -> float:
        if isinstance(self.candidate, Mean):
            candidate, baseline = map(self._contributions, (self.candidate, self.baseline), self._columns)
            return permutation_p(candidate, baseline, self.settings.alpha / tests, self.settings.seed)
        deltas = self._deltas[~np.isnan(self._deltas)]
        return min(1.0, 2 * float(min((deltas <= 0).mean(), (deltas >= 0).mean()))) if len(deltas) else 1.0

    @cached_property
    def interval(self) -> Interval | None:
        if (variance := self._variance_of_many) is not None:
            return self._around(self.delta, variance)
        return percentile_interval(self._deltas, self.settings.alpha)

    @cached_property
    def cautious_interval(self) -> Interval | None:
        """With two pseudo-pairs that differ by plus and minus the range, so that a few equal cases prove nothing."""
        if self.metric.limits is None:
            return self.interval
        cases = self.pairs + 2
        if (variance := self._variance_of_many) is not None:
            return self._around(self.delta * self.pairs / cases, variance + 2 * (self._range / cases) ** 2)
        deltas = []
        for weights in draws(cases, self.settings):
            real, up, down = weights[:, :-2], weights[:, -2].astype(int), weights[:, -1].astype(int)
            delta = np.where(up + down == cases, 0, self.candidate.resampled(real) - self.baseline.resampled(real))
            deltas.append((delta * (cases - up - down) + self._range * (up - down)) / cases)
        return percentile_interval(np.concatenate(deltas), self.settings.alpha)

    def worst_loss(self, interval: Interval | None) -> float | None:
        """The largest loss that an interval of `delta` allows; negative where it shows a gain."""
        end = None if interval is None else interval[0 if self.metric.sign > 0 else 1]
        return None if end is None else -end * self.metric.sign

    def cases_to_decide(self, limit: float) -> int | None:
        """About how many pairs like these would rule out a loss above `limit`, or else prove this one."""
        spread = exact_sum((self.case_gains - exact_sum(self.case_gains) / self.pairs) ** 2) / self.pairs
        needs = []
        for margin, padding in ((limit + self.gain, 2 * self._range**2), (-self.gain, 0)):
            if margin > ROUNDING:
                allowed = (margin / z_score(self.settings.alpha)) ** 2
                needs.append((spread + sqrt(spread**2 + 4 * allowed * padding)) / (2 * allowed))
        # A tenth more than the normal approximation says, because the bootstrap's bounds move in whole cases.
        return max(ceil(1.1 * min(needs)), ceil(1.25 * self.pairs), 6) if needs else None

    @property
    def unstable(self) -> int | None:
        """The cases in which either side disagrees with itself."""
        sides = [_outcomes(side) for side in self._columns if side.repeats > 1 and not self.metric.spans_repeats]
        if not sides:
            return None
        return pl.concat([side.filter(pl.col("index").is_duplicated())["index"] for side in sides]).n_unique()

    @property
    def noise_floor(self) -> float | None:
        """How many cases differ between two of the baseline's repeats, on average."""
        baseline = self._columns[1]
        if baseline.repeats == 1 or self.metric.spans_repeats:
            return None
        alike = _outcomes(baseline)["len"].cast(pl.Int64).to_numpy()
        return int((self._count(baseline.measured) ** 2).sum() - (alike**2).sum()) / 2 / comb(baseline.repeats, 2)

    @cached_property
    def _scorable(self) -> Mask:
        """Where the candidate claims nothing, there is nothing to hold against it."""
        candidate, baseline = self._columns
        is_silent = self._count(candidate.take(np.isin(candidate.reasons, NO_CLAIMS)[candidate.reason])) > 0
        return (self._count(candidate.scorable) > 0) | ((self._count(baseline.scorable) > 0) & ~is_silent)

    @property
    def _range(self) -> float:
        low, high = self.metric.limits or (0, 0)
        return high - low

    @cached_property
    def _deltas(self) -> Real:
        resamples = draws(self.pairs, self.settings)
        return np.concatenate([self.candidate.resampled(each) - self.baseline.resampled(each) for each in resamples])

    @cached_property
    def _variance_of_many(self) -> float | None:
        if self.pairs > LARGEST_BOOTSTRAP and isinstance(self.candidate, Mean) and isinstance(self.baseline, Mean):
            return exact_sum((self.candidate.influence - self.baseline.influence) ** 2)
        return None

    def _around(self, centre: float, variance: float) -> Interval:
        reach = z_score(self.settings.alpha) * sqrt(variance)
        return centre - reach, centre + reach

    def _count(self, rows: MetricRows) -> Real:
        """How many of these rows each case on the roster has."""
        return np.bincount(rows.index, minlength=len(self._changed)).astype(np.float64)

    @staticmethod
    def _contributions(reducer: Reducer, column: MetricRows) -> Real:
        """Per repeat, so that sides with different numbers of repeats can swap a case."""
        sample = reducer.sample
        sums = np.stack([sample.by_case(sample.numerator), sample.by_case(sample.denominator)], axis=1)
        return sums if column.metric.spans_repeats else sums / column.repeats


def _outcomes(column: MetricRows) -> pl.DataFrame:
    """For each case, how many repeats gave each value."""
    rows = column.measured
    outcomes = {
        "index": rows.index,
        "numerator": rows.numerator,
        "denominator": rows.denominator,
        "paired": rows.paired,
    }
    paired = () if column.metric.reducer == "mean" else ("paired",)
    return pl.DataFrame(outcomes).group_by("index", *paired, value=pl.col("numerator") / pl.col("denominator")).len()
