"""`at_least` and `at_most`, and what missing evidence does to them."""

from math import ceil, inf, isfinite
from typing import NamedTuple

from scoregate.core.gates.gaps import Advisor
from scoregate.core.gates.verdicts import Ruling
from scoregate.core.records.measures import Metric
from scoregate.core.records.report import Decision, Statistics
from scoregate.core.stats.filling import filled, reach
from scoregate.core.stats.intervals import ends_to_rely_on
from scoregate.core.stats.reducers import reducer_of
from scoregate.core.stats.sample import MIN_COVERAGE, ROUNDING, MetricRows, at_least
from scoregate.core.stats.summary import why_no_value
from scoregate.core.wording import figure, listed, roughly


class Bar(NamedTuple):
    height: float
    is_floor: bool
    min_coverage: float | None

    def met(self, value: float, rows: MetricRows) -> Ruling:
        """Missing cases are filled with the metric's worst and its best value, and both fillings must agree."""
        if not self._fills(rows):
            return self._too_little(rows) or Ruling("pass" if self._meets(value) else "fail", self._stated(value))
        low, high = reach(rows)
        hardest, easiest = (low, high) if self.is_floor else (high, low)
        even_if = f"even if the missing cases ({listed(rows.gaps)}) all go"
        if self._meets(hardest):
            return Ruling("pass", f"{self._stated(hardest)} {even_if} against it")
        if not self._meets(easiest):
            return Ruling("fail", f"{self._stated(easiest)} {even_if} its way")
        cause, advice = _gaps(rows)
        return Ruling(
            "unknown", f"{cause}, which leaves the value anywhere from {figure(low)} to {figure(high)}; {advice}"
        )

    def met_for_sure(self, rows: MetricRows, settings: Statistics) -> Ruling:
        """The whole interval must be on one side of the bar, however the missing cases are filled."""
        if not self._fills(rows) and (doubt := self._too_little(rows)):
            return doubt
        ends = _ends(rows, settings)
        low, high = ends
        if self._fills(rows):
            low, high = _ends(filled(rows, high=False), settings)[0], _ends(filled(rows, high=True), settings)[1]
        interval = f"the interval from {figure(low)} to {figure(high)}" if isfinite(high - low) else "the open interval"
        interval += f", with the missing cases ({listed(rows.gaps)}) going either way," * self._fills(rows)
        if self._meets(low) == self._meets(high):
            verdict: Decision = "pass" if self._meets(low) else "fail"
            nearest = min(low, high, key=lambda end: abs(end - self.height))
            return Ruling(
                verdict, f"all of {interval} {'meets' if verdict == 'pass' else 'misses'} it ({self._stated(nearest)})"
            )
        steps = _gaps(rows)[1] if self._meets(ends[0]) == self._meets(ends[1]) else self._more_cases(rows, ends)
        return Ruling("unknown", f"{interval} lies on both sides of {figure(self.height)}; {steps}")

    def _more_cases(self, rows: MetricRows, ends: tuple[float, float]) -> str:
        """An interval shrinks with the root of the cases."""
        value = reducer_of(rows.metric, rows.sample).value
        if abs(margin := value - self.height) <= ROUNDING:
            return "the value is right at the bar, so more cases may not decide"
        if not isfinite(factor := ((value - ends[margin < 0]) / margin) ** 2):
            return "more cases would decide"
        return f"about {roughly(ceil(rows.measured.case_count * max(factor, 1.25))):,} cases would decide"

    def _fills(self, rows: MetricRows) -> bool:
        return bool(rows.gaps and self.min_coverage is None and rows.metric.limits)

    def _too_little(self, rows: MetricRows) -> Ruling | None:
        return too_little_coverage(rows.metric, rows.coverage, self.min_coverage, *_gaps(rows))

    def _meets(self, value: float) -> bool:
        if not isfinite(value):
            return (value > 0) == self.is_floor
        return at_least(value, self.height) if self.is_floor else at_least(self.height, value)

    def _stated(self, value: float) -> str:
        signs = (">=", "<") if self.is_floor else ("<=", ">")
        return f" {signs[not self._meets(value)]} ".join(told_apart(value, self.height, self._meets(value)))


def _gaps(rows: MetricRows) -> tuple[str, str]:
    where, advice = Advisor().gaps(rows.metric.name, rows.gaps)
    return f"evidence is missing {where}", advice


def _ends(rows: MetricRows, settings: Statistics) -> tuple[float, float]:
    reducer = reducer_of(rows.metric, rows.units)
    return (-inf, inf) if why_no_value(reducer, {}) else ends_to_rely_on(reducer, settings)


def too_little_coverage(
    metric: Metric, coverage: float, min_coverage: float | None, cause: str, advice: str
) -> Ruling | None:
    needed = MIN_COVERAGE if min_coverage is None else min_coverage
    if at_least(coverage, needed):
        return None
    share, wanted = told_apart(100 * coverage, 100 * needed, False)
    evidence = "cases or ratings" if metric.reducer == "corrected" else "cases"
    return Ruling("unknown", f"{cause}, so only {share}% of the {evidence} count, and it takes {wanted}%; {advice}")


def told_apart(value: float, bar: float, may_look_equal: bool) -> tuple[str, str]:
    """Both as text, with more digits where four would make a miss look like a hit."""
    if may_look_equal or figure(value) != figure(bar):
        return figure(value), figure(bar)
    return f"{value:.13g}", f"{bar:.13g}"
