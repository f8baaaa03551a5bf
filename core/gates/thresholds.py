"""`at_least` and `at_most`, and what missing evidence does to them."""

from scoregate.core.gates.gaps import Advisor
from scoregate.core.gates.verdicts import Ruling
from scoregate.core.stats.filling import reach
from scoregate.core.stats.sample import MetricRows, at_least
from scoregate.core.wording import figure, listed

MIN_COVERAGE = 0.95


def threshold(value: float, column: MetricRows, bar: float, is_floor: bool, min_coverage: float | None) -> Ruling:
    """Missing cases are filled with the metric's worst and its best value, and both fillings must agree."""

    def meets(candidate: float) -> bool:
        return at_least(candidate, bar) if is_floor else at_least(bar, candidate)

    def stated(candidate: float) -> str:
        signs = (">=", "<") if is_floor else ("<=", ">")
        return f" {signs[not meets(candidate)]} ".join(told_apart(candidate, bar, meets(candidate)))

    measured, scorable = len(column.measured), len(column.scorable)
    plain = Ruling("pass" if meets(value) else "fail", stated(value))
    if measured == scorable:
        return plain
    where, advice = Advisor().gaps(column.metric.name, column.gaps)
    if min_coverage is not None or column.metric.limits is None:
        return too_little_coverage(measured / scorable, min_coverage, f"evidence is missing {where}", advice) or plain
    low, high = reach(column)
    hardest, easiest = (low, high) if is_floor else (high, low)
    if meets(hardest):
        return Ruling("pass", f"{stated(hardest)} even if the missing cases ({listed(column.gaps)}) all go against it")
    if not meets(easiest):
        return Ruling("fail", f"{stated(easiest)} even if the missing cases ({listed(column.gaps)}) all go its way")
    anywhere = f"anywhere from {figure(low)} to {figure(high)}"
    return Ruling("unknown", f"evidence is missing {where}, which leaves the value {anywhere}; {advice}")


def too_little_coverage(coverage: float, min_coverage: float | None, cause: str, advice: str) -> Ruling | None:
    needed = MIN_COVERAGE if min_coverage is None else min_coverage
    if at_least(coverage, needed):
        return None
    share, wanted = told_apart(100 * coverage, 100 * needed, False)
    return Ruling("unknown", f"{cause}, so only {share}% of the cases count, and it takes {wanted}%; {advice}")


def told_apart(value: float, bar: float, may_look_equal: bool) -> tuple[str, str]:
    """Both as text, with more digits where four would make a miss look like a hit."""
    if may_look_equal or figure(value) != figure(bar):
        return figure(value), figure(bar)
    return f"{value:.13g}", f"{bar:.13g}"
