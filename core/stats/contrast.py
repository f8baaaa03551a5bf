"""A candidate against the baseline on one metric: what findings and gates ask, whether or not the cases are paired."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, Self

from scoregate.core.records.report import Interval, Statistics
from scoregate.core.stats.filling import filled
from scoregate.core.stats.reducers import Reducer
from scoregate.core.stats.sample import ROUNDING, MetricRows
from scoregate.core.stats.summary import why_no_value


class Contrast(ABC):
    """`candidate` and `baseline` pool the cases that are compared, by cluster where there are clusters."""

    candidate: Reducer
    baseline: Reducer

    def __init__(self, candidate: MetricRows, baseline: MetricRows, settings: Statistics) -> None:
        self.metric, self.settings, self._sides = candidate.metric, settings, (candidate, baseline)

    @cached_property
    def unknown(self) -> str | None:
        return why_no_value(self.candidate, {}) or why_no_value(self.baseline, {})

    @property
    def advice(self) -> str:
        """What might make it known."""
        return ""

    @cached_property
    def delta(self) -> float:
        delta = self.candidate.value - self.baseline.value
        return 0.0 if abs(delta) <= ROUNDING * abs(self.baseline.value) else delta

    @property
    def gain(self) -> float:
        """`delta`, with the sign that makes more better."""
        return self.delta * self.metric.sign

    @abstractmethod
    def p(self, tests: int = 1) -> float:
        """`tests` is how many tests will share alpha."""

    @property
    @abstractmethod
    def interval(self) -> Interval | None: ...

    @property
    @abstractmethod
    def cautious_interval(self) -> Interval | None:
        """One in which a few equal cases prove nothing."""

    def worst_loss(self, interval: Interval | None) -> float | None:
        """The largest loss that an interval of `delta` allows; negative where it shows a gain."""
        end = None if interval is None else interval[0 if self.metric.sign > 0 else 1]
        return None if end is None else -end * self.metric.sign

    @abstractmethod
    def cases_to_decide(self, limit: float) -> int | None:
        """About how many cases like these would rule out a loss above `limit`, or else prove this one."""

    @property
    def is_identical(self) -> bool:
        return False

    @abstractmethod
    def too_few(self, alpha: float) -> tuple[str, float] | None:
        """Why no outcome of so few cases could have a p below alpha, and the least that it could have."""

    @property
    @abstractmethod
    def towards_a_loss(self) -> int:
        """How many of the cases that it takes to prove a loss are there already."""

    @property
    @abstractmethod
    def size(self) -> str:
        """What is compared, in words."""

    @property
    @abstractmethod
    def counts(self) -> dict[str, Any]:
        """Its own fields of a `Comparison`."""

    @property
    @abstractmethod
    def due(self) -> int:
        """How many of the baseline's cases should be compared."""

    @property
    @abstractmethod
    def coverage(self) -> float: ...

    @property
    def unmeasured(self) -> float:
        """How many cases `coverage` lacks."""
        return self.due * (1 - self.coverage)

    @property
    @abstractmethod
    def reachable(self) -> float:
        """The coverage if no evidence were missing."""

    @property
    @abstractmethod
    def exclusions(self) -> dict[str, int]: ...

    @property
    @abstractmethod
    def shared(self) -> tuple[MetricRows, MetricRows]:
        """The candidate's and the baseline's rows of the cases that would be compared if no evidence were missing."""

    @property
    def unshared(self) -> dict[str, int]:
        """Why the other cases that are due cannot be, whatever is measured."""
        return {}

    @property
    def on_whole_gold(self) -> Self:
        """Without the cases whose gold has shrunk, which can prove a loss but cannot rule one out."""
        return self

    @property
    def has_gaps(self) -> bool:
        return any(side.gaps for side in self._sides) and any(side.gaps for side in self.shared)

    @cached_property
    def at_worst(self) -> Self:
        """With the candidate's missing values at their worst, and the baseline's at their best."""
        return self._filled(high=self.metric.sign < 0)

    @cached_property
    def at_best(self) -> Self:
        return self._filled(high=self.metric.sign > 0)

    def _filled(self, high: bool) -> Self:
        if self.metric.limits is None or not self.has_gaps:
            return self
        candidate, baseline = self.shared
        own, theirs = self.shared if self.settings.paired else (None, None)
        return self._of(filled(candidate, high=high, beside=theirs), filled(baseline, high=not high, beside=own))

    @abstractmethod
    def _of(self, candidate: MetricRows, baseline: MetricRows) -> Self: ...

    @property
    def _range(self) -> float:
        low, high = self.metric.limits or (0, 0)
        return high - low
