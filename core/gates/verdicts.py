"""A verdict with its reason, and how verdicts combine. Unknown never passes."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from scoregate.core.records.report import Decision

_MOST_REASONS = 3


class Ruling(NamedTuple):
    verdict: Decision
    reason: str


def worst(verdicts: Iterable[Decision]) -> Decision:
    found = set(verdicts)
    return "fail" if "fail" in found else "unknown" if "unknown" in found else "pass"


def best(verdicts: Iterable[Decision]) -> Decision:
    found = set(verdicts)
    return "pass" if "pass" in found else "unknown" if "unknown" in found else "fail"


def all_of(rulings: Sequence[Ruling]) -> Ruling:
    return _because(worst(ruling.verdict for ruling in rulings), rulings)


def any_of(rulings: Sequence[Ruling]) -> Ruling:
    return _because(best(ruling.verdict for ruling in rulings), rulings)


def _because(verdict: Decision, rulings: Sequence[Ruling]) -> Ruling:
    reasons = list(dict.fromkeys(ruling.reason for ruling in rulings if ruling.verdict == verdict))
    more = [f"and {len(reasons) - _MOST_REASONS} more"] if len(reasons) > _MOST_REASONS else []
    return Ruling(verdict, "; ".join(reasons[:_MOST_REASONS] + more))
