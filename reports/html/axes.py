"""Where a value stands in a drawing."""

from collections.abc import Iterable
from math import ceil, floor, log10
from typing import NamedTuple, Protocol

from scoregate.core.records.measures import Metric
from scoregate.core.records.report import Comparison, Interval


class Estimate(Protocol):
    @property
    def value(self) -> float | None: ...
    @property
    def interval(self) -> Interval | None: ...


class Axis(NamedTuple):
    low: float
    high: float

    def at(self, value: float) -> float:
        """In percent of the axis."""
        return round(100 * min(max((value - self.low) / (self.high - self.low), 0), 1), 2)

    def across(self, interval: Interval) -> tuple[float, float]:
        """An open end reaches the edge."""
        low, high = interval
        return 0 if low is None else self.at(low), 100 if high is None else self.at(high)

    @property
    def labels(self) -> tuple[str, str]:
        return f"{self.low:,.6g}", f"{self.high:,.6g}"


def value_axis(metric: Metric, estimates: Iterable[Estimate | None]) -> Axis:
    """The metric's whole range, so that a small difference looks small."""
    if metric.limits:
        return Axis(*metric.limits)
    ends = [*_reach(estimates), *(bound for bound in metric.bounds if bound is not None)]
    return _within_bounds(_around(ends), metric)


def close_axis(metric: Metric, estimates: Iterable[Estimate]) -> Axis:
    """Just what the estimates need, within the metric's bounds."""
    return _within_bounds(_around(_reach(estimates)), metric)


def change_axis(comparisons: Iterable[Comparison | None]) -> Axis:
    """With 0 in the middle."""
    ends = (end for one in comparisons if one for end in (one.delta, *(one.interval or ())))
    reach = max((abs(end) for end in ends if end), default=1.0)
    return Axis(-reach, reach)


def _within_bounds(axis: Axis, metric: Metric) -> Axis:
    least, most = metric.bounds
    low = axis.low if least is None else max(axis.low, least)
    high = axis.high if most is None else min(axis.high, most)
    return Axis(low, high) if low < high else axis


def _reach(estimates: Iterable[Estimate | None]) -> list[float]:
    return [end for one in estimates if one for end in (one.value, *(one.interval or ())) if end is not None]


def _around(values: list[float]) -> Axis:
    """With round ends."""
    low, high = min(values, default=0.0), max(values, default=1.0)
    if high - low <= 1e-9 * max(abs(high), 1e-9):
        low, high = low - (abs(low) / 10 or 0.1), high + (abs(high) / 10 or 0.1)
    step = 10.0 ** floor(log10(high / 2 - low / 2))
    return Axis(floor(round(low / step, 9)) * step, ceil(round(high / step, 9)) * step)
