"""What later releases have corrected, so that replay can tell a correction from a run that does not reproduce."""

import re
from typing import NamedTuple

from scoregate.core.gates.gate import Gate
from scoregate.core.records.measures import CASE_ADDED, CASE_CHANGED, CASE_REMOVED, NO_ANSWER_REASONS, UNCHECKED
from scoregate.core.records.report import Report, Summary


class Correction(NamedTuple):
    release: str
    sentence: str
    scorers: frozenset[str] = frozenset()
    """The types of scorer whose scores it can change."""

    def __str__(self) -> str:
        return f"Corrected in {self.release}: {self.sentence}"

    def is_later_than(self, version: str | None) -> bool:
        return version is not None and _numbers(self.release) > _numbers(version)


def _in_1_1(sentence: str, *scorers: str) -> Correction:
    return Correction("1.1.0", sentence, frozenset(scorers))


OF_SCORERS = (
    _in_1_1(
        "a failed call is never a ranking's score, and under `complete` the ranks decide among tied scores",
        "ranking",
    ),
    _in_1_1("a clear verdict is read after thinking, in emphasis, or in JSON with small slips", "judge"),
    _in_1_1("more verdicts are read, and a failed call is never a ranking's score", "relevance_judge"),
    _in_1_1("`number` reads a number whole or not at all", "number"),
    _in_1_1("the label 1.0 equals 1, and `exact` compares objects as JSON values", "exact", "one_of", "classification"),
    _in_1_1("`grounding` takes 1,250 for 1250, and a citation mark for no word", "grounding"),
    _in_1_1("`json` checks `multipleOf` in decimal, and patterns as ECMA-262 has them", "json"),
    _in_1_1("refusals and abstentions are told by better phrases", "must_refuse", "must_comply", "must_abstain"),
    _in_1_1("`column` reads 85% as 0.85", "column"),
    _in_1_1("to `agreement`, a model's column that is empty is missing evidence", "agreement"),
    _in_1_1("a `Verdict` that starts with a number or a word is no valid score", "python"),
    _in_1_1("the graders that `checks` applies were corrected", "checks"),
)
RESCORING = _in_1_1("a recorded baseline is scored again where the scorers or the gold have changed")
STAND_INS = _in_1_1("a 0 for a list that the baseline did not give is missing evidence to a comparison")
MISSING_EVIDENCE = _in_1_1("a gate passes only if it would however the missing evidence had turned out")
ADDED_CASES = _in_1_1("cases added since a recorded baseline are not missing evidence")
UNJUDGED_ITEMS = _in_1_1("under `judged`, a pass must also hold with unjudged items counted as not relevant")
BASELINES_SPLIT = _in_1_1("with --split, a recorded baseline's figures are those of that split")
TUNED_SLOPE = _in_1_1("`corrected` trusts a judge only as far as it follows the ratings")
NOISE = _in_1_1("`within: noise` needs 30 cases without bounds, and a default limit that the baseline could lose")
SLICES = _in_1_1("a case that has left its slice since the baseline, or is no pair, counts against that slice")
SILENT_SYSTEM = _in_1_1("a system that answered no case makes the run unknown")


def of_value(report: Report, metric: str) -> Correction | None:
    return TUNED_SLOPE if metric in report.definitions and report.definitions[metric].reducer == "corrected" else None


def of_comparison(report: Report, metric: str) -> Correction | None:
    """The correction that bears on the comparisons of a metric in a run, given its report under today's rules."""
    summary = _of_the_baseline(report, metric)
    return STAND_INS if summary and not NO_ANSWER_REASONS.isdisjoint(summary.counts) else of_value(report, metric)


def of_gate(report: Report, gate: Gate) -> Correction | None:
    """The same for a gate."""
    metrics = [
        report.definitions[one.metric] for one in gate.family() if one.metric and one.metric in report.definitions
    ]
    for metric in metrics:
        figures = [system.metrics[metric.name] for system in report.systems.values()]
        comparisons = [system.versus_baseline.get(metric.name) for system in report.systems.values()]
        reasons = {reason for figure in (*figures, *comparisons) if figure for reason in figure.excluded}
        if correction := of_comparison(report, metric.name):
            return correction
        if (
            reasons.difference(metric.excuses, (CASE_ADDED, CASE_CHANGED, CASE_REMOVED))
            or any(one.excluded.keys() & metric.excused for one in comparisons if one)
            or any(one.counts.keys() & UNCHECKED for one in (*figures, _of_the_baseline(report, metric.name)) if one)
        ):
            return MISSING_EVIDENCE
        if CASE_ADDED in reasons:
            return ADDED_CASES
        is_worse = any(one and one.verdict == "worse" for one in comparisons)
        if any(one.within == "noise" for one in gate.family()) and (is_worse or not metric.limits):
            return NOISE
    is_recorded = report.baseline and report.baseline.kind == "recorded"
    if is_recorded and any(one.slice or one.slices for one in gate.family()):
        return SLICES
    return UNJUDGED_ITEMS if any(metric.judged_share for metric in metrics) else None


def _of_the_baseline(report: Report, metric: str) -> Summary | None:
    used = report.baseline
    summaries = report.systems[used.name].metrics if used and used.kind == "system" else used and used.metrics
    return (summaries or {}).get(metric)


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d{1,9}", version)[:3]]
