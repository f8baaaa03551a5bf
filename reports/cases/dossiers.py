"""All that a run knows of a case, as text: for `show` and for the page's case explorer."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from scoregate.core.files.columns.transcripts import Transcript
from scoregate.core.records.case import GOLD_FIELDS, Case, Output, as_text, column_key
from scoregate.core.records.dataset import Batch
from scoregate.core.records.measures import Metric
from scoregate.core.records.messages import labelled_lines
from scoregate.core.records.run import Run
from scoregate.core.records.tables import Outputs
from scoregate.reports import figures, outline
from scoregate.reports.cases.lists import Lister, Listing
from scoregate.reports.cases.standings import edited_cases, measures_with_baseline
from scoregate.reports.text import shortened

_LONGEST_DOCUMENT = 300
_OUTPUT_FIELDS = ("thinking", "tool_calls", "extracted", "probabilities", "evidence", "latency_ms", "ttft_ms", "cost")
_FOLDED_AFTER = {"user": 2000, "assistant": 2000, "tool call": 1000}
_OTHERS_FOLDED_AFTER = 300

Fact = tuple[str, str]
"""A label and its text."""


@dataclass(slots=True)
class ShownOutput:
    """`absence` says why there is no answer."""

    absence: str | None = None
    text: str | None = None
    facts: list[Fact] = field(default_factory=list)
    ranking: Listing | None = None


@dataclass(slots=True)
class Score:
    """One system on one metric. `details` has what the grader or judge said, repeat by repeat."""

    shown: str
    gain: float | None
    shortfall: float | None
    missing: bool
    failed: bool = False
    details: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Dossier:
    """`answers` goes by system and repeat, and `scores` by metric and system. Both follow the report's order."""

    id: str
    input: str | None
    edited: bool
    gold: list[Fact]
    facts: list[Fact]
    slices: list[str]
    scores: list[list[Score | None]]
    answers: list[list[ShownOutput]] = field(default_factory=list)
    documents: list[Fact] = field(default_factory=list)


def dossiers(
    run: Run, ids: pl.Series, metrics: Sequence[str], standing: pl.DataFrame, most_repeats: int | None = None
) -> list[Dossier]:
    """In the order of `ids`. `standing` is the result of `standings` for these metrics."""
    cases, lister, edited = run.dataset.cases.among(ids), Lister.of(run.report), set(edited_cases(run))
    names = [one.name for one in outline.contenders(run.report)]
    slices = {name for system in run.report.systems.values() for name in system.slices}
    slicing = sorted({name.partition("=")[0] for name in slices})
    found = {
        case.id: Dossier(
            id=case.id,
            input=None if case.input is None else as_text(case.input),
            edited=case.id in edited,
            gold=list(_gold(case)),
            facts=_facts_of(case),
            slices=[name for by in slicing for label in case.labels(by) if (name := f"{by}={label}") in slices],
            scores=[[None] * len(names) for _ in metrics],
        )
        for case in cases
    }
    for name in names:
        answers = defaultdict(list)
        for repeat, outputs in enumerate(_outputs_of(run, name)[:most_repeats], 1):
            batch = Batch(name, repeat, cases, outputs.among(ids))
            listings = lister.listings(batch)
            for case, output in zip(found, batch.answers, strict=True):
                answers[case].append(_answer(output, listings.get(case)))
        for case, dossier in found.items():
            dossier.answers.append(answers[case])
    _add_scores(found, run, ids, metrics, names, standing)
    _add_documents(found, run)
    return [found[case] for case in ids]


def _outputs_of(run: Run, name: str) -> Sequence[Outputs]:
    if name in run.dataset.systems:
        return run.dataset.systems[name]
    return next(iter(run.recorded_baseline.dataset.systems.values())) if run.recorded_baseline else ()


def _gold(case: Case) -> Iterator[Fact]:
    yield from (("expected", reference) for reference in case.references)
    gold = {name: getattr(case, name) for name in GOLD_FIELDS if name != "expected"}
    if case.expected_tools and case.expected_arguments:
        calls = zip(case.expected_tools, case.expected_arguments, strict=True)
        gold["expected_tools"] = "\n".join(
            name if given is None else f"{name}({as_text(given)})" for name, given in calls
        )
    yield from _facts(gold)


def _facts_of(case: Case) -> list[Fact]:
    columns = {name: value for name, value in case.columns.items() if not (case.turns and column_key(name) == "turns")}
    turns = [_folded("user", turn)[1] for turn in case.turns or ()]
    numbered = [(f"turn {number}", turn) for number, turn in enumerate(turns, 1)]
    return numbered + _facts({"split": case.split, "source": case.source, **columns})


def _facts(values: Mapping[str, Any]) -> list[Fact]:
    return [(name, as_text(value)) for name, value in values.items() if value is not None]


def _answer(output: Output | None, listing: Listing | None) -> ShownOutput:
    if output is None:
        return ShownOutput("no output")
    absence = f"error: {output.error}" if output.error is not None else "abstained" if output.abstained else None
    facts = [(f"context {number}", text) for number, text in enumerate(output.contexts or (), 1)]
    values = {name: getattr(output, name) for name in _OUTPUT_FIELDS}
    if output.messages:
        transcript = Transcript.of(output.messages)
        facts += [_folded(*line) for line in labelled_lines(transcript.messages, thinking=True)]
        values |= {"messages": output.messages} if transcript.unread else {}
        values |= {"thinking": None} if transcript.answer and transcript.answer.thinking == output.thinking else {}
        values |= {"tool_calls": None} if output.tool_calls == [call.as_record() for call in transcript.calls] else {}
    columns = {name: value for name, value in output.columns.items() if value != output.messages}
    facts += _facts(values) + _facts(columns)
    return ShownOutput(absence, output.text, facts, (listing or Listing()) if output.ranked and not absence else None)


def _folded(label: str, text: str) -> Fact:
    limit = _FOLDED_AFTER.get(label, _OTHERS_FOLDED_AFTER)
    return label, text if len(text) <= 1.2 * limit else f"{text[:limit]}… ({len(text) - limit:,} more characters)"


def _add_scores(
    found: dict[str, Dossier],
    run: Run,
    ids: pl.Series,
    metrics: Sequence[str],
    names: list[str],
    standing: pl.DataFrame,
) -> None:
    row_of, column_of = ({name: index for index, name in enumerate(order)} for order in (metrics, names))
    chosen = pl.col("case").is_in(ids.implode())
    columns = "case", "metric", "system", "value", pl.col("gain", "shortfall").round(9), "missing"
    for case, metric, system, value, *rest in standing.filter(chosen).select(columns).iter_rows():
        score = Score(_shown(value, run.report.definitions[metric]), *rest)
        found[case].scores[row_of[metric]][column_of[system]] = score

    says_more = pl.col("excluded").is_not_null() | pl.col("detail").is_not_null() | ~pl.col("passed")
    rows = measures_with_baseline(run, pl.col("metric").is_in(metrics) & says_more).filter(chosen).sort("repeat")
    repeated = {name for name in names if len(_outputs_of(run, name)) > 1}
    remarks = rows.select("case", "metric", "system", "repeat", "excluded", "passed", "detail").collect()
    for case, metric, system, repeat, excluded, passed, detail in remarks.iter_rows():
        kept = found[case].scores[row_of[metric]][column_of[system]]
        assert kept is not None
        kept.failed |= passed is False
        if said := ": ".join(filter(None, (excluded and f"excluded as {excluded}", detail))):
            kept.details.append(f"repeat {repeat}: {said}" if system in repeated else said)


def _shown(value: float | None, metric: Metric) -> str:
    if value is None:
        return figures.NO_FIGURE
    if not value.is_integer():
        return figures.number(value)
    return metric.levels[int(value)] if metric.levels and 0 <= value < len(metric.levels) else f"{value:,.0f}"


def _add_documents(found: dict[str, Dossier], run: Run) -> None:
    if run.dataset.documents is None:
        return
    items = {case: _items_listed(dossier) for case, dossier in found.items()}
    wanted = pl.Series([item for listed in items.values() for item in listed], dtype=pl.String)
    records = run.dataset.documents.among(wanted).by_id
    texts = {item: shortened(_description(record), _LONGEST_DOCUMENT) for item, record in records.items()}
    for case, listed in items.items():
        found[case].documents = [(item, texts[item]) for item in listed if texts.get(item)]


def _items_listed(dossier: Dossier) -> list[str]:
    rankings = (answer.ranking for answers in dossier.answers for answer in answers if answer.ranking)
    return list(dict.fromkeys(entry[1] for ranking in rankings for entry in ranking.top + ranking.missed))


def _description(document: dict[str, Any]) -> str:
    """Its text, or else its attributes."""
    if text := document.get("text"):
        return as_text(text)
    return ", ".join(f"{name}: {value}" for name, value in _facts(document) if name != "id")
