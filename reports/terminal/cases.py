"""`show RUN CASE`, `show RUN --failed` and `rank --per-case`."""

from collections.abc import Iterable, Sequence
from itertools import islice

import polars as pl

from scoregate.core.errors import InputError, quoted, shortened, suggestion
from scoregate.core.records.run import Run
from scoregate.core.store.runs import StoredRun
from scoregate.core.wording import counted
from scoregate.reports import figures, outline
from scoregate.reports.cases.dossiers import STATES, ShownOutput, dossiers
from scoregate.reports.cases.failures import failed_cases
from scoregate.reports.cases.lists import ListedItem, listers
from scoregate.reports.cases.scores import Fact, ShownScore
from scoregate.reports.cases.standings import case_metrics, standings
from scoregate.reports.terminal.screen import Row, Screen, Styled
from scoregate.reports.terminal.table import section_style
from scoregate.reports.text import one_line

_INDENT = 14
_MOST_IDS_SEARCHED = 5000
_LONGEST_DOCUMENT = 300
_FOLDED_AFTER = {"user": 2000, "assistant": 2000, "tool call": 1000}
_OTHERS_FOLDED_AFTER, _LONGEST_COLUMN = 300, 2000
_MARK_STYLES = {"relevant": "green", "not relevant": "dim", "unjudged": "yellow", "missed": "red"}


def print_case(stored: StoredRun, case: str) -> None:
    run = stored.in_memory(stored.excerpt(pl.Series([case])))
    metrics = case_metrics(run.report)
    if not (found := dossiers(run, pl.Series([case]), metrics, standings(run, metrics))):
        ids = (one for number in stored.inputs.parts for one in stored.inputs.cases(number).ids)
        hint = suggestion(case, islice(ids, _MOST_IDS_SEARCHED))
        raise InputError(f"it has no case {quoted(case)}", hint, run.location)
    dossier, views = found[0], [view.name for view in listers(run.report)]
    with Screen() as screen:
        screen.heading(f"Case {case}")
        _facts(screen, [("input", dossier.input)] if dossier.input is not None else [])
        _facts(screen, [*map(_folded, dossier.turns), *dossier.gold, *_without_bulk(dossier.facts)])
        if dossier.state:
            screen.paragraph(STATES[dossier.state], "yellow")
        for column, contender in enumerate(outline.contenders(run.report)):
            name, answers = contender.name + " (baseline)" * contender.is_baseline, dossier.answers[column]
            for repeat, answer in enumerate(answers, 1):
                screen.heading(f"{name}, repeat {repeat}" if len(answers) > 1 else name)
                _answer(screen, answer, dict(dossier.documents), views)
            scores = {
                metric: score for metric, row in zip(metrics, dossier.scores, strict=True) if (score := row[column])
            }
            for section in outline.sections(scores):
                screen.gap()
                screen.paragraph(section.title, section_style(section))
                _scores(screen, [(metric, scores[metric]) for metric in section.metrics])


def print_failed(stored: StoredRun) -> None:
    failed = failed_cases(stored)
    with Screen() as screen:
        screen.heading(f"{failed.height:,} of {counted(stored.report.cases, 'case')} failed")
        indent = min(max(map(len, failed["case"]), default=0) + 2, screen.width // 2)
        for case, reasons in failed.iter_rows():
            screen.paragraph("; ".join(reasons), "dim", indent, Styled(case))


def print_cases(run: Run) -> None:
    """A row for each case, in the order of the gold. An excluded case has its reason in place of a value."""
    metrics = case_metrics(run.report)
    rows = run.measures.filter(pl.col("metric").is_in(metrics))
    columns = "system", "case", "metric", pl.col("numerator") / pl.col("denominator"), "excluded"
    cells = {
        (system, case, metric): Styled(excluded, "yellow") if excluded else figures.number(value)
        for system, case, metric, value, excluded in rows.select(columns).iter_rows()
    }
    header, ids = Row("case", [metric.rpartition("/")[2] for metric in metrics]), run.dataset.cases.ids.to_list()
    with Screen() as screen:
        for system in run.report.systems:
            screen.heading(f"{system}, case by case")
            table = [Row(case, [cells.get((system, case, m), figures.NO_FIGURE) for m in metrics]) for case in ids]
            screen.table(header, table)
        screen.gap()


def _facts(screen: Screen, facts: Iterable[Fact]) -> None:
    for label, text in facts:
        screen.paragraph(text, None, _INDENT, Styled(label, "dim"))


def _without_bulk(facts: Iterable[Fact]) -> list[Fact]:
    return [_folded(fact, _LONGEST_COLUMN) for fact in facts]


def _folded(fact: Fact, usual: int = _OTHERS_FOLDED_AFTER) -> Fact:
    role, text = fact
    limit = _FOLDED_AFTER.get(role, usual)
    return role, text if len(text) <= 1.2 * limit else f"{text[:limit]}… ({len(text) - limit:,} more characters)"


def _answer(screen: Screen, answer: ShownOutput, documents: dict[str, str], views: Sequence[str]) -> None:
    if answer.absence:
        screen.paragraph(answer.absence, "red")
    _facts(screen, [("text", answer.text or "(an empty answer)")] if answer.text is not None else [])
    _facts(screen, [*map(_folded, answer.turns), *_without_bulk(answer.facts)])
    for view, ranking in zip(views, answer.rankings, strict=False):
        size = f"the top {len(ranking.top)} of {ranking.length:,}" if ranking.top else "(empty)"
        _facts(screen, [("ranking", size + f", for {view}" * (len(views) > 1))])
        for entry in ranking.top + ranking.below:
            _entry(screen, entry, documents)
        listed = sum(mark in ("relevant", "missed") for _, _, mark, *_ in ranking.top + ranking.below)
        if more := ranking.relevant - listed:
            screen.paragraph(f"and {counted(more, 'more relevant item')}", "dim", indent=6)


def _entry(screen: Screen, entry: ListedItem, documents: dict[str, str]) -> None:
    rank, item, mark, grade, words = entry
    label = f"{rank or figures.NO_FIGURE:>4}  {mark}" + ("" if grade is None else f" ({grade:g})")
    indent = len("1000  not relevant (0)  ")
    screen.paragraph(item, None, indent, Styled(label, _MARK_STYLES[mark]))
    if text := documents.get(item):
        screen.paragraph(shortened(one_line(text), _LONGEST_DOCUMENT), "dim", indent)
    if words is not None:
        screen.paragraph(f"Graded by the model. {words}", "magenta", indent)


def _scores(screen: Screen, scores: Sequence[tuple[str, ShownScore]]) -> None:
    indent = min(max(len(metric) for metric, _ in scores) + 2, screen.width // 2)
    for metric, score in scores:
        moved = "" if score.gain is None else "better" if score.gain > 0 else "worse"
        words = ", ".join(filter(None, (score.shown, "failed" * score.failed, moved and f"{moved} than the baseline")))
        style = "red" if score.failed or moved == "worse" else "green" if moved else None
        screen.paragraph(words, style, indent, Styled(metric))
        for detail in score.details:
            screen.paragraph(": ".join(filter(None, detail)), "dim", indent=2)
