"""All that a run knows of a case, as text: for `show` and for the case explorer."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from scoregate.core.errors import shortened
from scoregate.core.files.columns.conversations import are_messages, recorded_messages
from scoregate.core.files.columns.transcripts import Transcript
from scoregate.core.records.case import GOLD_FIELDS, Case, Output, as_text, column_key
from scoregate.core.records.dataset import Batch
from scoregate.core.records.messages import labelled_lines
from scoregate.core.records.run import Run
from scoregate.core.records.tables import description
from scoregate.core.store.folder import Folder
from scoregate.reports import outline
from scoregate.reports.cases.lists import Listing, listers
from scoregate.reports.cases.scores import Fact, Scores, add_details, scores_of
from scoregate.reports.cases.standings import listed_cases, slice_members, states

STATES = {
    "changed": "This case was edited after the baseline was recorded, and is not compared.",
    "removed": "The baseline has this case, and the run has not.",
    "added": "This case was added after the baseline was recorded.",
}

_LONGEST_TITLE = 200
_OUTPUT_FIELDS = ("thinking", "tool_calls", "extracted", "probabilities", "evidence", "latency_ms", "ttft_ms", "cost")


@dataclass(slots=True)
class ShownOutput:
    """`absence` says why there is no answer. `rankings` has the list as each of the `listers` sees it."""

    absence: str | None = None
    text: str | None = None
    turns: list[Fact] = field(default_factory=list)
    facts: list[Fact] = field(default_factory=list)
    rankings: list[Listing] = field(default_factory=list)


@dataclass(slots=True)
class Dossier:
    """`answers` goes by system and repeat. An input that is a conversation stands in `turns`."""

    id: str
    title: str
    state: str | None
    scores: Scores
    input: str | None
    turns: list[Fact]
    gold: list[Fact]
    facts: list[Fact]
    slices: list[str]
    answers: list[list[ShownOutput]] = field(default_factory=list)
    documents: list[Fact] = field(default_factory=list)


def dossiers(
    run: Run,
    ids: pl.Series,
    metrics: Sequence[str],
    standing: pl.DataFrame,
    most_repeats: int | None = None,
    most_below: int = 10,
) -> list[Dossier]:
    """In the order of `ids`, for those that the run has. `standing` is the result of `standings` for these metrics."""
    report, cases, state = run.report, listed_cases(run).among(ids), dict(states(run).iter_rows())
    scores, views = scores_of(report, cases.ids, metrics, standing), listers(report, Folder.at(run.location))
    add_details(scores, run, metrics, [view.graded_in for view in views if view.graded_in])
    slices = dict(slice_members(cases, report).sort("slice").group_by("case").agg("slice").iter_rows())
    found = {
        case.id: Dossier(
            case.id,
            title_of(case),
            state.get(case.id) if state.get(case.id) in STATES else None,
            scores[case.id],
            *_asked(case),
            gold=list(_gold(case)),
            facts=_facts_of(case),
            slices=slices.get(case.id, []),
        )
        for case in cases
    }
    grades = [view.grades(run, ids) for view in views]
    for contender in outline.contenders(report):
        answers = defaultdict(list)
        for repeat, outputs in enumerate(run.outputs_of(contender.name)[:most_repeats], 1):
            batch = Batch(contender.name, repeat, cases, outputs.among(cases.ids))
            listings = [view.listings(batch, own, most_below) for view, own in zip(views, grades, strict=True)]
            for case, output in zip(found, batch.answers, strict=True):
                answers[case].append(_answer(output, [one[case] for one in listings]))
        for case, dossier in found.items():
            never_saw_it = contender.name not in report.systems and state.get(case) in ("added", "other")
            dossier.answers.append([] if never_saw_it else answers[case])
    _add_documents(found, run)
    return [found[case] for case in ids if case in found]


def title_of(case: Case) -> str:
    """The start of the input, or of the last thing that the user said."""
    text, turns = _asked(case)
    return shortened(next((said for role, said in reversed(turns) if role == "user"), text or ""), _LONGEST_TITLE)


def _asked(case: Case) -> tuple[str | None, list[Fact]]:
    if are_messages(case.input) and not (transcript := Transcript.of(case.input)).unread:
        return None, list(labelled_lines(transcript.messages, thinking=True))
    return None if case.input is None else as_text(case.input), [("user", turn) for turn in case.turns or ()]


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
    return _facts({"split": case.split, "source": case.source, **columns})


def _facts(values: Mapping[str, Any]) -> list[Fact]:
    return [(name, as_text(value)) for name, value in values.items() if value is not None]


def _answer(output: Output | None, listings: list[Listing]) -> ShownOutput:
    if output is None:
        return ShownOutput("no output")
    absence = f"error: {output.error}" if output.error is not None else "abstained" if output.abstained else None
    facts = [(f"context {number}", text) for number, text in enumerate(output.contexts or (), 1)]
    values, turns = {name: getattr(output, name) for name in _OUTPUT_FIELDS}, []
    messages = recorded_messages(output.messages, output.wrapped)
    if output.messages or len(messages) > 1:
        transcript = Transcript.of(messages)
        turns = list(labelled_lines(transcript.messages, thinking=True))
        values |= {"messages": messages} if transcript.unread else {}
        values |= {"thinking": None} if transcript.answer and transcript.answer.thinking == output.thinking else {}
        values |= {"tool_calls": None} if output.tool_calls == [call.as_record() for call in transcript.calls] else {}
    columns = {name: value for name, value in output.columns.items() if value != output.messages}
    facts += _facts(values) + _facts(columns)
    return ShownOutput(absence, output.text, turns, facts, listings if output.ranked and not absence else [])


def _add_documents(found: dict[str, Dossier], run: Run) -> None:
    catalogues = [one.dataset.documents for one in (run.recorded_baseline, run) if one and one.dataset.documents]
    if not catalogues:
        return
    items = {case: _items_listed(dossier) for case, dossier in found.items()}
    wanted = pl.Series([item for listed in items.values() for item in listed], dtype=pl.String)
    texts = {item: description(record) for one in catalogues for item, record in one.among(wanted).by_id.items()}
    for case, listed in items.items():
        found[case].documents = [(item, texts[item]) for item in listed if texts.get(item)]


def _items_listed(dossier: Dossier) -> list[str]:
    rankings = (ranking for answers in dossier.answers for answer in answers for ranking in answer.rankings)
    return list(dict.fromkeys(entry[1] for ranking in rankings for entry in ranking.top + ranking.below))
