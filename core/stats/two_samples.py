"""A candidate and the baseline as two independent samples.

Each side's own interval says how far its value may be off in each direction. The interval of the difference adds these
in squares (Newcombe 1998; Zou and Donner 2008), and p is the level at which it would just reach 0.
"""

from collections import Counter
from functools import cached_property
from math import ceil, erfc, hypot, inf, isfinite, sqrt
from typing import Any, NamedTuple, Self

from scoregate.core.records.report import Interval, Statistics
from scoregate.core.stats.contrast import Contrast
from scoregate.core.stats.intervals import interval_of, widening, z_score
from scoregate.core.stats.reducers import Reducer, reducer_of
from scoregate.core.stats.sample import ROUNDING, MetricRows
from scoregate.core.wording import counted

_FEWEST_ON_A_SIDE = 6


class _Reach(NamedTuple):
    down: float
    up: float


class TwoSamples(Contrast):
    def __init__(self, candidate: MetricRows, baseline: MetricRows, settings: Statistics) -> None:
        super().__init__(candidate, baseline, settings)
        self.candidate, self.baseline = (reducer_of(self.metric, side.units) for side in self._sides)

    @cached_property
    def unknown(self) -> str | None:
        sides = {"candidate": self.candidate, "baseline": self.baseline}
        empty = [name for name, side in sides.items() if not side.sample.cases]
        return f"no case was measured on the {empty[0]}'s side" if empty else super().unknown

    def p(self, tests: int = 1) -> float:
        if self.unknown or not self.delta or self.too_few(self.settings.alpha):
            return 1.0
        towards_zero = _of_the_difference(*self._reaches)[self.delta < 0]
        return erfc(z_score(self.settings.alpha) * abs(self.delta) / towards_zero / sqrt(2)) if towards_zero else 0.0

    @property
    def interval(self) -> Interval | None:
        return None if self.too_few(self.settings.alpha) else self._around(*self._reaches)

    @property
    def cautious_interval(self) -> Interval | None:
        return None if self.too_few(self.settings.alpha) else self._around(*self._cautious_reaches)

    def cases_to_decide(self, limit: float) -> int | None:
        """Of the candidate's, with the baseline as it is. None where the baseline is too small for any number."""
        if self.too_few(self.settings.alpha):
            return None
        (own, theirs), worse = self._cautious_reaches, self.metric.sign < 0
        ways = (limit + self.gain, own[worse], theirs[not worse]), (-self.gain, own[not worse], theirs[worse])
        factors = [mine**2 / (margin**2 - fixed**2) for margin, mine, fixed in ways if margin > fixed + ROUNDING]
        least = min(factors, default=inf)
        return ceil(self._cases[0] * max(1.1 * least, 1.25)) if isfinite(least) else None

    def too_few(self, alpha: float) -> tuple[str, float] | None:
        if (fewest := min(self.candidate.sample.independent, self.baseline.sample.independent)) >= _FEWEST_ON_A_SIDE:
            return None
        return (
            f"one side has only {counted(fewest, self._sides[0].unit)}, and it takes {_FEWEST_ON_A_SIDE} to tell",
            1,
        )

    @property
    def towards_a_loss(self) -> int:
        return min(self._cases)

    @property
    def size(self) -> str:
        clusters = f", in {self.candidate.sample.cases:,} and {self.baseline.sample.cases:,} clusters"
        own, theirs = self._cases
        return f"{counted(own, 'case')} against {theirs:,}" + clusters * (self._sides[0].clusters is not None)

    @property
    def counts(self) -> dict[str, Any]:
        return {"samples": self._cases}

    @property
    def due(self) -> int:
        return self._sides[1].scorable.case_count

    @property
    def coverage(self) -> float:
        return min(side.coverage for side in self._sides)

    @property
    def unmeasured(self) -> float:
        return max((1 - side.coverage) * len(side.scorable) / side.repeats for side in self._sides) if self.due else 0

    @property
    def reachable(self) -> float:
        return 1.0

    @property
    def exclusions(self) -> dict[str, int]:
        return dict(sorted(sum((Counter(side.gaps) for side in self._sides), Counter[str]()).items()))

    @property
    def shared(self) -> tuple[MetricRows, MetricRows]:
        return self._sides

    def _of(self, candidate: MetricRows, baseline: MetricRows) -> Self:
        return type(self)(candidate, baseline, self.settings)

    @cached_property
    def _cases(self) -> tuple[int, int]:
        return self._sides[0].measured.case_count, self._sides[1].measured.case_count

    @cached_property
    def _intervals(self) -> list[tuple[Reducer, _Reach, str | None]]:
        found = []
        for side in self.candidate, self.baseline:
            interval, method = interval_of(side, self.settings)
            low, high = interval or (None, None)
            factor = widening(side.sample) if method == "bootstrap" and not side.sample.of_clusters else 1
            down, up = (inf if end is None else abs(side.value - end) * factor for end in (low, high))
            found.append((side, _Reach(down, up), method))
        return found

    @property
    def _reaches(self) -> list[_Reach]:
        return [reach for _, reach, _ in self._intervals]

    @property
    def _cautious_reaches(self) -> list[_Reach]:
        """With two pseudo-cases, a range away on either side. Wilson's interval needs none."""
        reaches = []
        for side, reach, method in self._intervals:
            pseudo = z_score(self.settings.alpha) * sqrt(2) * self._range / (side.sample.independent + 2)
            reaches.append(reach if method == "wilson" else _Reach(*(hypot(one, pseudo) for one in reach)))
        return reaches

    def _around(self, *reaches: _Reach) -> Interval:
        down, up = _of_the_difference(*reaches)
        return self.delta - down if isfinite(down) else None, self.delta + up if isfinite(up) else None


def _of_the_difference(candidate: _Reach, baseline: _Reach) -> _Reach:
    return _Reach(hypot(candidate.down, baseline.up), hypot(candidate.up, baseline.down))
