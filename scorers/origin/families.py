"""The five families of origin metrics, each as what one case adds to them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from scoregate.core.errors import quoted
from scoregate.core.records.case import Case, Output, as_text
from scoregate.core.records.measures import Direction, Measure, exclusion
from scoregate.scorers.equality import same
from scoregate.scorers.origin.evidence import Screening, Step, TextField

FamilyName = Literal["text_backstop", "extraction", "screening", "corroboration", "acquisition_tier"]
Added = Iterator[tuple[str, Measure]]

NO_EVIDENCE = exclusion("no_evidence")


class Family(NamedTuple):
    part: str
    """The part of the evidence that it reads."""
    adds: Callable[[Any, Case, Output], Added]
    directions: Mapping[str, Direction]
    """Its metrics, in the report's order."""
    whole: Callable[[str], str | None] = lambda metric: None
    """For a metric that is one slice of another, that other: a case without the slice adds 0 over its denominator."""


def _text_backstop(fields: Mapping[str, TextField], case: Case, output: Output) -> Added:
    if not fields:
        return
    backstops = [one for one in fields.values() if one.origin == "backstop"]
    produced = sum(one.origin in ("generated", "repaired") for one in fields.values())
    yield "backstop_rate", Measure(len(backstops), len(fields))
    for reason, count in Counter(one.reason for one in backstops if one.reason).items():
        yield f"backstop_rate/{reason}", Measure(count, len(fields))
    yield "partial_rate", Measure(float(0 < produced < len(fields)))
    yield "full_backstop_rate", Measure(float(bool(backstops) and not produced))


def _extraction(origins: Mapping[str, str], case: Case, output: Output) -> Added:
    gold, extracted = case.fields or {}, output.extracted or {}
    for field in filter(None, gold.keys() - extracted.keys()):
        yield f"{field}/accuracy", NO_EVIDENCE
    for field in filter(None, extracted):
        value = extracted[field]
        yield f"{field}/absence_rate", Measure(float(value is None))
        if value is None:
            yield f"{field}/accuracy", exclusion("absent")
        elif field in gold:
            yield f"{field}/accuracy", _accuracy(value, gold[field], origins.get(field) == "fallback")


def _accuracy(value: Any, gold: Any, fallback: bool) -> Measure:
    right = same(value, gold)
    detail = None if right else f"expected {quoted(as_text(gold))}, got {quoted(as_text(value))}"
    if right is None:
        return exclusion("type_mismatch", detail)
    counts = {"origin:fallback" if fallback else "origin:extracted": 1}
    return Measure(float(right), passed=right, counts=counts, detail=detail)


def _screening(screenings: Sequence[Screening], case: Case, output: Output) -> Added:
    verdicts = defaultdict(list)
    for one in screenings:
        verdicts[one.screener].append(one.verdict)
    for screener, given in verdicts.items():
        decided = len(given) - given.count("empty")
        yield f"{screener}/block_rate", _rate(given.count("blocked"), decided)
        yield f"{screener}/unavailable_rate", _rate(given.count("unavailable"), decided)


def _corroboration(hints: Sequence[str], case: Case, output: Output) -> Added:
    counts = Counter(hints)
    yield "hint_disagreement_rate", _rate(counts["contradicted"], counts["contradicted"] + counts["corroborated"])


def _acquisition_tier(steps: Mapping[str, Step], case: Case, output: Output) -> Added:
    for name, step in steps.items():
        yield f"{name}/exhausted", Measure(float(bool(step.exhausted)))
        if step.tier is not None:
            yield f"{name}/tier/{int(step.tier)}", Measure(1.0)


def _rate(count: int, total: int) -> Measure:
    return Measure(count, total) if total else NO_EVIDENCE


FAMILIES: dict[FamilyName, Family] = {
    "text_backstop": Family(
        "text",
        _text_backstop,
        dict.fromkeys(("backstop_rate", "backstop_rate/*", "partial_rate", "full_backstop_rate"), "lower"),
        lambda metric: "backstop_rate" if metric.startswith("backstop_rate/") else None,
    ),
    "extraction": Family("extraction", _extraction, {"*/accuracy": "higher", "*/absence_rate": "lower"}),
    "screening": Family("screening", _screening, {"*/block_rate": "lower", "*/unavailable_rate": "lower"}),
    "corroboration": Family("corroboration", _corroboration, {"hint_disagreement_rate": "lower"}),
    "acquisition_tier": Family(
        "acquisition",
        _acquisition_tier,
        {"*/exhausted": "lower", "*/tier/0": "higher", "*/tier/*": "lower"},
        lambda metric: None if metric.endswith("/exhausted") else f"{metric.rpartition('/tier/')[0]}/exhausted",
    ),
}
