"""What every rendering of a report says, and in which order."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from math import inf
from typing import Literal, NamedTuple

from msgspec import Struct, field

from scoregate.core.records.measures import MODEL_PREFIX
from scoregate.core.records.report import Comparison, Confusion, Decision, GateResult, Place, Report, Selection, Summary
from scoregate.core.records.run import JudgeUsage
from scoregate.core.wording import counted, figure, money

_URGENCY = {"fail": 0, "unknown": 1, "pass": 2}


class Contender(Struct, frozen=True):
    """A system of the run, or the recorded baseline."""

    name: str
    is_baseline: bool
    metrics: Mapping[str, Summary]
    versus: Mapping[str, Comparison] = field(default_factory=dict)


class Headline(NamedTuple):
    verdict: Decision | Literal["ungated"]
    word: str
    sentence: str


class Section(NamedTuple):
    title: str
    by_model: bool
    metrics: list[str]


class Matrix(NamedTuple):
    """A confusion matrix, with the names of the sides in its rows and its columns."""

    name: str
    metric: str
    system: str
    rows: str
    columns: str
    confusion: Confusion


class SliceChange(NamedTuple):
    system: str
    slice: str
    metric: str
    cases: int
    change: Comparison


def contenders(report: Report) -> list[Contender]:
    """The baseline first, then the others as declared."""
    used = report.baseline
    own = used.name if used and used.kind == "system" else None
    found = [Contender(name, name == own, one.metrics, one.versus_baseline) for name, one in report.systems.items()]
    if used and used.kind == "recorded":
        found.append(Contender(used.name, True, used.metrics or {}))
    return sorted(found, key=lambda one: not one.is_baseline)


def baseline_and_candidates(report: Report) -> tuple[Contender | None, list[Contender]]:
    first, *others = contenders(report)
    return (first, others) if first.is_baseline and others else (None, [first, *others])


def headline(report: Report) -> Headline:
    whole, cases = _headline(report), counted(report.cases, "chosen case")
    return whole._replace(sentence=f"{whole.sentence} This is a partial run, of {cases}.") if report.partial else whole


def _headline(report: Report) -> Headline:
    tally = Counter(gate.verdict for system in report.systems.values() for gate in system.gates)
    word, total = {"pass": "Passed", "fail": "Failed", "unknown": "Unknown"}[report.verdict], tally.total()
    if silent := [name for name, system in report.systems.items() if system.unknown]:
        return Headline(report.verdict, word, f"No case was answered by {', '.join(silent)}.")
    if report.selection is not None:
        return Headline(report.verdict, word, _choice(report))
    if not total:
        return Headline("ungated", "No gates", "Nothing was required of these figures.")
    count = tally[report.verdict]
    gates = "The gate" if total == 1 else f"All {total:,} gates" if count == total else f"{count} of {total:,} gates"
    endings = {
        "pass": "passed",
        "fail": f"failed, and {tally['unknown']} could not be decided" if tally["unknown"] else "failed",
        "unknown": "could not be decided, and unknown never passes",
    }
    gates = f"The {total:,} gates" if report.verdict == "unknown" and count == total > 1 else gates
    return Headline(report.verdict, word, f"{gates} {endings[report.verdict]}.")


def cases_scored(report: Report) -> str:
    parts = ["a sample of " * bool(report.sample) + counted(report.cases, "case")]
    if column := report.statistics.cluster_by:
        parts.append(f"clustered by {column}")
    if (repeats := max(system.repeats for system in report.systems.values())) > 1:
        alike = all(system.repeats == repeats for system in report.systems.values())
        parts.append(f"{'' if alike else 'up to '}{repeats} repeats")
    parts += [f"--{flag} {value}" for flag, value in (("split", report.split), ("limit", report.limit)) if value]
    return ", ".join(parts)


def scope(report: Report) -> str:
    parts = [cases_scored(report)]
    if len(conventions := {one.config.get("convention") for one in report.scorers.values()} - {None}) == 1:
        parts.append(f"convention {conventions.pop()}")
    if used := report.baseline:
        how = {"system": "", "recorded": " (recorded)", "absent": " (not in the store)"}[used.kind]
        if used.rescored:
            how = f" (recorded, and scored again by {', '.join(used.rescored)})"
        parts.append(f"baseline {used.name}{how}" + ", not paired" * (not report.statistics.paired))
    if report.outputs_from:
        parts.append(f"with outputs from {report.outputs_from}")
    return ", ".join(parts)


def gates_by_urgency(report: Report) -> list[tuple[str, GateResult]]:
    """Each with its system: failed ones first, then unknown ones."""
    return sorted(report.rulings(), key=lambda pair: _URGENCY[pair[1].verdict])


def troubled_places(report: Report) -> list[tuple[str, Place]]:
    """Where a gate failed or is unknown, each with its system, the most urgent first."""
    gates = ((system, gate) for system, gate in gates_by_urgency(report) if gate.verdict != "pass")
    places = ((system, place) for system, gate in gates for place in gate.places if place.metric in report.definitions)
    return list(dict.fromkeys(places))


def slice_sizes(report: Report) -> dict[str, int]:
    return {name: one.cases for name, one in next(iter(report.systems.values())).slices.items()}


def decisive_metrics(report: Report) -> list[str]:
    """Those that a gate or the selection reads, the most urgent first."""
    named = [place.metric for _, gate in gates_by_urgency(report) for place in gate.places]
    named += report.selection.rank_by if report.selection else []
    return [name for name in dict.fromkeys(named) if name in report.definitions]


def uneventful(report: Report) -> dict[str, float]:
    """Coverage and the like, where every system has the best value in every case. They need no row."""
    decisive, everyone, found = decisive_metrics(report), contenders(report), {}
    for name, metric in report.definitions.items():
        if metric.routine and name not in decisive:
            best, summaries = float(metric.direction == "higher"), (one.metrics.get(name) for one in everyone)
            if all(summary and summary.value == best and not summary.excluded for summary in summaries):
                found[name] = best
    return found if len(found) < len(report.definitions) else {}


def uneventful_sentence(report: Report) -> str:
    found = uneventful(report)
    groups = ((value, ", ".join(name for name in found if found[name] == value)) for value in (1, 0))
    return " ".join(f"Always {value}: {names}." for value, names in groups if names)


def worst_slices(report: Report, most: int) -> list[SliceChange]:
    """Those that are behind the baseline: proven losses first, then the gates' metrics, then the largest loss."""
    decisive, metrics = decisive_metrics(report), leading_metrics(report)
    behind = [
        SliceChange(system, name, metric, one.cases, change)
        for system, result in report.systems.items()
        for name, one in result.slices.items()
        for metric, change in (one.versus_baseline or {}).items()
        if metric in metrics and (change.delta or 0) * report.definitions[metric].sign < 0
    ]

    def urgency(one: SliceChange) -> tuple[bool, bool, float]:
        low, high = report.definitions[one.metric].limits or (0, inf)
        return one.change.verdict != "worse", one.metric not in decisive, -abs(one.change.delta or 0) / (high - low)

    return sorted(behind, key=urgency)[:most]


def usage_sentences(judges: Mapping[str, JudgeUsage]) -> list[str]:
    """What each judge asked for and cost."""
    sentences = []
    for name, used in judges.items():
        calls = counted(used.calls, "call") + f" ({used.failed:,} failed)" * bool(used.failed)
        cost = f"cost {money(used.cost)}" if used.cost is not None else "cost unknown" if used.calls else "no cost"
        tokens = [counted(total, "token")] if (total := used.input_tokens + used.output_tokens) else []
        sentences.append(f"Judge {name}: {', '.join([calls, f'{used.cached:,} from the cache', *tokens, cost])}.")
    return sentences


def tabled_metrics(report: Report) -> list[str]:
    """Reliability bins make a curve, so they get a row only when a gate reads them."""
    decisive, quiet = decisive_metrics(report), uneventful(report)
    shown = (name for name, metric in report.definitions.items() if name in decisive or metric.role != "curve")
    return [name for name in shown if name not in quiet]


def leading_metrics(report: Report) -> list[str]:
    """The tabled ones, less the secondary ones that no gate reads."""
    decisive = decisive_metrics(report)
    return [name for name in tabled_metrics(report) if name in decisive or report.definitions[name].role == "main"]


def sections(metrics: Iterable[str]) -> list[Section]:
    """A model's opinion stays apart, and comes last."""
    both = Section("Deterministic", False, []), Section("Model-judged", True, [])
    for name in metrics:
        both[name.startswith(MODEL_PREFIX)].metrics.append(name)
    return [section for section in both if section.metrics]


def matrices(report: Report) -> list[Matrix]:
    """Kappa, its weighted form and alpha all carry the same matrix, which is given once."""
    found: dict[tuple[str, str], Matrix] = {}
    for system, result in report.systems.items():
        for metric, summary in result.metrics.items():
            if summary.confusion and summary.cases:
                name, scorer = metric.rpartition("/")[0], report.scorer_of(metric)
                sides = scorer.config if scorer else {}
                if sides.get("type") == "labels":
                    sides = {"a": "one rater", "b": "another"}
                rows, columns = sides.get("a", "the first file"), sides.get("b", system)
                found.setdefault((name, system), Matrix(name, metric, system, rows, columns, summary.confusion))
    return list(found.values())


def _choice(report: Report) -> str:
    assert report.selection is not None
    ranked, unranked, by = report.selection.ranked, report.selection.unranked, ", ".join(report.selection.rank_by)
    undecided = [name for name, system in report.systems.items() if system.verdict == "unknown"]
    parts = []
    if undecided:
        parts.append(f"No choice can be made while these are unknown: {', '.join(undecided)}.")
    if ranked:
        then = f", then {', '.join(ranked[1:])}" if ranked[1:] else ""
        parts.append(f"Of those that passed, {ranked[0]} is first by {by}{then}.")
        parts += _doubts_about_the_winner(report, report.selection)
    if unranked:
        parts.append(f"Passed, but with no value to rank by: {', '.join(unranked)}.")
    return " ".join(parts) or "No candidate passed its gates."


def _doubts_about_the_winner(report: Report, selection: Selection) -> Iterator[str]:
    winner, metric = selection.ranked[0], selection.rank_by[0]
    versus = report.systems[winner].versus_baseline.get(metric)
    if versus and versus.delta and versus.delta * report.definitions[metric].sign < 0:
        yield f"It is behind the baseline by {figure(abs(versus.delta))}."
    if (lead := selection.lead) and lead.verdict != "better":
        rival = selection.ranked[1]
        yield f"Its lead over {rival} is no more than noise." if lead.delta else f"It ties with {rival}."
