"""How figures are written, the same in every report."""

from collections.abc import Iterator, Mapping

from scoregate.core.records.measures import CASE_ADDED, CASE_CHANGED, NOT_RATED
from scoregate.core.records.report import Comparison, Interval, Report, Summary
from scoregate.core.wording import counted, listed

NO_FIGURE = "-"

# A baseline's 0 for a missing output is in its value, but in no comparison.
_ONLY_IN_A_COMPARISON = (CASE_CHANGED, CASE_ADDED, "missing_output")


def number(value: float | None, decimals: int = 4, sign: str = "") -> str:
    """Four decimals as in trec_eval, fewer as the number grows. Nothing but 0 is written as 0."""
    if value is None:
        return NO_FIGURE
    size = abs(value)
    if size < 1e-12:
        return f"{0:.{decimals}f}"
    if size < 0.5 * 10**-decimals or size >= 1e9:
        return f"{value:{sign}.1e}"
    places = decimals if size < 10 else 2 if size < 100 else 1 if size < 1000 else 0
    return f"{value:{sign},.{places}f}"


def change(delta: float | None) -> str:
    return number(delta, sign="+")


def span(interval: Interval | None, sign: str = "") -> str:
    """A bound that the cases are too few to give is a question mark."""
    if interval is None:
        return ""
    low, high = ("?" if bound is None else number(bound, 3, sign) for bound in interval)
    return f"[{low}, {high}]"


def level(report: Report) -> str:
    return f"{report.statistics.level * 100:g}%"


def finding(comparison: Comparison) -> str:
    return comparison.verdict.replace("_", " ")


def exclusions(excluded: Mapping[str, int]) -> str:
    return f"excluded: {listed(dict(excluded))}" if excluded else ""


def caveat(summary: Summary | None) -> str:
    """What must stand beside a figure: why there is none, and which cases it leaves out."""
    if summary is None:
        return "not reported"
    left_out = "" if summary.unknown and listed(summary.excluded) in summary.unknown else exclusions(summary.excluded)
    return "; ".join(filter(None, (summary.unknown and f"unknown: {summary.unknown}", left_out, *_counted(summary))))


def _counted(summary: Summary) -> Iterator[str]:
    if zeros := summary.counts.get("missing_output"):
        yield f"{zeros:,} missing_output, counted as 0"
    if ratings := summary.ratings:
        yield f"with the judge, {counted(ratings.cases, 'rated case')} count as {ratings.worth:,}"
    if awaited := summary.counts.get(NOT_RATED):
        yield f"no label yet for {counted(awaited, 'answer')} in the sample"


def unpaired(comparison: Comparison | None) -> str:
    """What a comparison lacks that the caveats of its two figures do not tell."""
    if comparison is None:
        return ""
    if comparison.verdict == "unknown":
        return f"not compared: {comparison.reason}"
    others = {reason: count for reason, count in comparison.excluded.items() if reason in _ONLY_IN_A_COMPARISON}
    return f"not compared: {listed(others)}" if others else ""
