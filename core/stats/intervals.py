"""The interval around a pooled value, and the name of its method."""

from functools import cache
from math import ceil, exp, inf, lgamma, log, sqrt
from statistics import NormalDist

import numpy as np

from scoregate.core.records.measures import Metric
from scoregate.core.records.report import Interval, Statistics
from scoregate.core.stats.precision import Precision
from scoregate.core.stats.reducers import Corrected, Geometric, Mean, Quantile, Reducer
from scoregate.core.stats.resampling import LARGEST_BOOTSTRAP, draws, percentile_interval
from scoregate.core.stats.sample import ROUNDING, Real, Sample, exact_sum

_FEWEST_FOR_A_BOOTSTRAP = 30
_FEWEST_OFF_A_BOUND = 15
_MOST_SKEW = 0.2
"""Of the mean, which is that of the cases over the root of their number."""


def interval_of(reducer: Reducer, settings: Statistics) -> tuple[Interval | None, str | None]:
    interval, method = _unclipped(reducer, settings)
    if interval is None:
        return None, None
    floor, ceiling = reducer.metric.bounds
    low, high = interval
    return (
        None if low is None else min(reducer.value, max(low, -inf if floor is None else floor)),
        None if high is None else max(reducer.value, min(high, inf if ceiling is None else ceiling)),
    ), method


def ends_to_rely_on(reducer: Reducer, settings: Statistics) -> tuple[float, float]:
    """The interval, for a gate that needs each end to hold by itself. One that the cases cannot give is infinite.

    On skewed scores nearly all of the bootstrap's misses are on the side of the tail, which then takes Wilson's end.
    """
    if isinstance(reducer, Geometric):
        lowest, highest = ends_to_rely_on(reducer.logs, settings)
        return exp(lowest), exp(highest)
    interval, method = interval_of(reducer, settings)
    if method == "bootstrap" and reducer.sample.independent < fewest_to_rely_on(reducer.metric, settings.alpha):
        return -inf, inf
    low, high = interval or (None, None)
    low, high = -inf if low is None else low, inf if high is None else high
    if method == "bootstrap" and isinstance(reducer, Mean) and (limits := reducer.metric.limits):
        skew = exact_sum(reducer.influence**3) / exact_sum(reducer.influence**2) ** 1.5
        lower, upper = _wilson_within(limits, reducer, settings.alpha)
        return min(low, lower) if skew < -_MOST_SKEW else low, max(high, upper) if skew > _MOST_SKEW else high
    return low, high


def fewest_to_rely_on(metric: Metric, alpha: float) -> int:
    """Without bounds, nothing says how far off the unseen cases may lie. A quantile needs a case in its far tail."""
    if metric.limits:
        return 1
    usual = max(metric.quantile, 1 - metric.quantile) if metric.quantile else 0.5
    return max(_FEWEST_FOR_A_BOOTSTRAP, ceil(log(alpha / 2) / log(usual)) if usual < 1 else 0)


@cache
def z_score(alpha: float) -> float:
    return NormalDist().inv_cdf(1 - alpha / 2)


def bootstrap_interval(values: Real, centre: float, sample: Sample, alpha: float) -> Interval | None:
    """Clusters are few and unequal, and without the widening their intervals cover too seldom."""
    interval = percentile_interval(values, alpha)
    if interval is None or not sample.of_clusters:
        return interval
    low, high = (None if end is None else centre + (end - centre) * widening(sample) for end in interval)
    return low, high


def widening(sample: Sample) -> float:
    """The bootstrap takes the spread for known. This factor is close to what Student's t would add."""
    count = max(sample.independent, 3)
    return sqrt((count + 2) / (count - 2))


def wilson(share: float, cases: int, alpha: float) -> tuple[float, float]:
    z = z_score(alpha)
    pull = z * z / cases
    centre, reach = share + pull / 2, sqrt(pull * share * (1 - share) + pull * pull / 4)
    return (centre - reach) / (1 + pull) if share > 0 else 0.0, (centre + reach) / (1 + pull) if share < 1 else 1.0


def binomial_chances(trials: int, chance: float) -> Real:
    """The probability of each number of successes."""
    log_factorials = np.array([lgamma(count + 1) for count in range(trials + 1)])
    successes = np.arange(trials + 1)
    ways = log_factorials[-1] - log_factorials - log_factorials[::-1]
    chances: Real = np.exp(ways + successes * log(chance) + successes[::-1] * log(1 - chance))
    return chances


def _unclipped(reducer: Reducer, settings: Statistics) -> tuple[Interval | None, str]:
    cases, limits = reducer.sample.cases, reducer.metric.limits
    if isinstance(reducer, Quantile):
        return _order_statistics(reducer, settings.alpha), "order_statistics"
    if isinstance(reducer, Geometric):
        of_logs, method = _unclipped(reducer.logs, settings)
        low, high = (None if end is None else exp(end) for end in of_logs or (None, None))
        return (low, high), method
    if isinstance(reducer, Corrected):
        return _around(reducer.value, Precision(reducer).variance, settings.alpha), "prediction_powered"
    if limits is not None and _bootstrap_would_overclaim(reducer, limits):
        return _wilson_within(limits, reducer, settings.alpha), "wilson"
    if cases < 2:
        return None, "none"
    if isinstance(reducer, Mean) and cases > LARGEST_BOOTSTRAP:
        return _around(reducer.value, exact_sum(reducer.influence**2), settings.alpha), "normal"
    values = np.concatenate([reducer.resampled(weights) for weights in draws(cases, settings)])
    return bootstrap_interval(values, reducer.value, reducer.sample, settings.alpha), "bootstrap"


def _wilson_within(limits: tuple[float, float], reducer: Reducer, alpha: float) -> tuple[float, float]:
    low, width = limits[0], limits[1] - limits[0]
    lower, upper = wilson(min(max((reducer.value - low) / width, 0), 1), reducer.sample.independent, alpha)
    return low + lower * width, low + upper * width


def _bootstrap_would_overclaim(reducer: Reducer, limits: tuple[float, float]) -> bool:
    sample = reducer.sample
    if sample.independent < _FEWEST_FOR_A_BOOTSTRAP or np.ptp(reducer.case_values) <= ROUNDING:
        return True
    if not isinstance(reducer, Mean):
        return False
    # With 97 of 100 cases at the top, the bootstrap has three cases to learn the spread from.
    off_a_bound = min(int(np.count_nonzero(reducer.case_values != bound)) for bound in limits)
    too_few = off_a_bound < min(_FEWEST_OFF_A_BOUND, sample.cases / 10)
    values = reducer.case_values if sample.of_clusters else sample.numerator / sample.denominator
    return too_few or bool(np.isin(values, limits).all())


def _around(value: float, variance: float, alpha: float) -> Interval:
    reach = z_score(alpha) * sqrt(variance)
    return value - reach, value + reach


def _order_statistics(reducer: Quantile, alpha: float) -> Interval:
    """The ranks between which the true quantile lies, whatever the distribution. n is the independent cases."""
    values, cases = reducer.sample.numerator[reducer.order], reducer.sample.independent
    chances = binomial_chances(cases, reducer.metric.quantile or 0)
    lowest = int((np.cumsum(chances) <= alpha / 2).sum())
    highest = cases + 1 - int((np.cumsum(chances[::-1]) <= alpha / 2).sum())
    rows_a_case = len(values) / cases
    return (
        float(values[int((lowest - 1) * rows_a_case)]) if lowest else None,
        float(values[min(ceil(highest * rows_a_case), len(values)) - 1]) if highest <= cases else None,
    )
