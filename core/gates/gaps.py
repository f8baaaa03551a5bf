"""Says which side lacks evidence, and what would supply it."""

from collections.abc import Mapping

from msgspec import Struct

from scoregate.core.records.measures import (
    CASE_CHANGED,
    CASE_REMOVED,
    GOLD_REASONS,
    NO_CLAIMS,
    NOT_RATED,
    PARTLY_CHECKED,
)
from scoregate.core.wording import listed

_RECORD_AGAIN = "record the baseline again"
_MEND_THE_SYSTEM = "mend the system"
_MEND_THE_SCORER = "mend the scorer"
_ADVICE = {
    "unscored:judge_bundle_missing": "run without --offline",
    "unscored:budget_exhausted": "raise the judge's `budget`",
    "unscored:judge_failed": "check the judge's endpoint and run again",
    "unscored:judge_unresolved": "mend the judge so that it gives verdicts",
    "unscored:nothing_to_judge": "give every query and document its text",
    "unscored:scores_missing": "supply the missing scores",
    "unscored:unread_calls": _MEND_THE_SYSTEM,
    "unscored:member_missing": "give the panel's judges the same `only` and the same gold",
    NOT_RATED: "label every answer in the queue, as far as the last that has a label",
    "no_judged_items": "judge more items",
    "no_checked_items": "give the items their attributes",
    "unknown_attribute": "give the items their attributes",
    PARTLY_CHECKED: "give every item the attribute, of the same kind as the reference",
    "type_mismatch": "give the attribute and the reference the same kind",
    "too_few_repeats": "run more repeats",
    "no_baseline_answer": f"mend the baseline, or {_RECORD_AGAIN}",
    CASE_CHANGED: _RECORD_AGAIN,
    CASE_REMOVED: f"score all of the baseline's cases, with no --limit, or {_RECORD_AGAIN}",
    **dict.fromkeys(GOLD_REASONS, f"give those cases their gold back, or {_RECORD_AGAIN}"),
}
_WHERE_THE_BASELINE_IS_SILENT = {
    NO_CLAIMS: "read the candidate's claims in those cases, or gate with `at_least`",
    "abstained": "read the candidate's answers in those cases, or gate with a fixed bar",
}


class Advisor(Struct, frozen=True):
    """`rescored` holds the metrics on which this run scored a recorded baseline again; None if it is not recorded."""

    rescored: frozenset[str] | None = None
    narrowed_by: str | None = None
    """The option with which a recorded baseline's run left out cases that this one has."""

    def gaps(self, metric: str, candidate: Mapping[str, int], baseline: Mapping[str, int] = {}) -> tuple[str, str]:
        """Where the gaps are, and what to do about them."""
        sides = {"the candidate": candidate, "the baseline": baseline}
        where = " and ".join(f"on {side}'s side ({listed(gaps)})" for side, gaps in sides.items() if gaps)
        steps = [*map(advice, candidate), *(self._for_the_baseline(metric, reason) for reason in baseline)]
        return where, ", and ".join(dict.fromkeys(steps))

    def _for_the_baseline(self, metric: str, reason: str) -> str:
        if reason in _WHERE_THE_BASELINE_IS_SILENT:
            return _WHERE_THE_BASELINE_IS_SILENT[reason]
        step = advice(reason)
        if self.rescored is None:
            return f"{_MEND_THE_SYSTEM} that is the baseline" if step == _MEND_THE_SYSTEM else step
        lies_in_the_outputs = step == _MEND_THE_SYSTEM or reason in ("too_few_repeats", "unscored:scores_missing")
        return step if metric in self.rescored and not lies_in_the_outputs else _RECORD_AGAIN


def advice(reason: str) -> str:
    return _ADVICE.get(reason, _MEND_THE_SCORER if reason.startswith("unscored:") else _MEND_THE_SYSTEM)
