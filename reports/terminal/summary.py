"""A report in a screenful. The verdict comes last, where the eye is when the command ends."""

from collections.abc import Mapping

from scoregate.core.records.report import Comparison, Report
from scoregate.core.records.run import JudgeUsage
from scoregate.reports import figures, outline
from scoregate.reports.outline import Contender, Matrix
from scoregate.reports.tables.table import ResultsTable
from scoregate.reports.terminal.screen import STYLE_OF, Row, Screen, Styled
from scoregate.reports.terminal.table import add_block, add_caption, section_style

_VERDICT_INDENT = len("UNKNOWN  ")
_MOST_LEVELS = 16


def print_report(report: Report, judges: Mapping[str, JudgeUsage] | None = None) -> None:
    baseline, candidates = outline.baseline_and_candidates(report)
    with Screen() as screen:
        screen.heading(f"{report.suite}: {outline.scope(report)}")
        if report.beats is None:
            for candidate in candidates:
                _candidate(screen, report, candidate, baseline)
        else:
            _leaderboard(screen, report, baseline)
        if notes := list(filter(None, [outline.uneventful_sentence(report), *outline.usage_sentences(judges or {})])):
            screen.gap()
        for sentence in notes:
            screen.paragraph(sentence, "dim")
        _verdict(screen, report, len(candidates) > 1)


def _candidate(screen: Screen, report: Report, candidate: Contender, baseline: Contender | None) -> None:
    screen.heading(f"{candidate.name} against {baseline.name}" if baseline else candidate.name)
    for number, section in enumerate(outline.sections(outline.tabled_metrics(report))):
        if number:
            screen.gap()
        columns = ["value", f"{figures.level(report)} interval"]
        header = ["base", *columns, "change", ""] if baseline else [*columns, "cases"]
        rows = [_row(report, metric, candidate, baseline) for metric in section.metrics]
        screen.table(Row(section.title, header), rows, baseline is not None, section_style(section))
    for matrix in outline.matrices(report):
        if matrix.system == candidate.name and len(matrix.confusion.levels) <= _MOST_LEVELS:
            _matrix(screen, matrix)


def _leaderboard(screen: Screen, report: Report, baseline: Contender | None) -> None:
    """A recorded baseline is no system of this run, so the findings against it follow the table."""
    table = ResultsTable.of(report)
    add_block(screen, table, table.blocks[0])
    add_caption(screen, table)
    if baseline is None or baseline.name in report.systems:
        return
    screen.heading(f"Against {baseline.name}")
    for system, result in report.systems.items():
        found = (
            (word, [title for name, title in table.titles.items() if result.versus_baseline[name].verdict == word])
            for word in ("worse", "better", "unknown")
        )
        findings = "; ".join(f"{word} on {', '.join(titles)}" for word, titles in found if titles)
        screen.paragraph(f"{system}: {findings or 'no difference is shown'}.")


def comparison_cells(comparison: Comparison) -> list[Styled]:
    style = STYLE_OF.get(comparison.verdict)
    return [Styled(figures.change(comparison.delta), style), Styled(figures.finding(comparison), style or "dim")]


def _row(report: Report, metric: str, candidate: Contender, baseline: Contender | None) -> Row:
    own = candidate.metrics[metric]
    cells = [Styled(figures.number(own.value), "bold"), Styled(figures.span(own.interval), "dim")]
    if baseline is None:
        cells.append(Styled(f"{own.cases:,}"))
    else:
        theirs = baseline.metrics.get(metric)
        before = Styled(figures.number(theirs.value if theirs else None))
        cells = [before, *cells, *comparison_cells(candidate.versus[metric])]
    return Row(_name(metric, report), cells, _note(report, metric, candidate, baseline))


def _note(report: Report, metric: str, candidate: Contender, baseline: Contender | None) -> str:
    own = figures.caveat(candidate.metrics.get(metric))
    lines = [own]
    if baseline is not None:
        theirs = figures.caveat(baseline.metrics.get(metric))
        lines = [own and f"both {own}"] if own == theirs else [own, theirs and f"baseline {theirs}"]
        if candidate.metrics[metric].value is not None:
            lines.append(figures.unpaired(candidate.versus.get(metric)))
    return ". ".join(filter(None, ("; ".join(filter(None, lines)), report.definitions[metric].note)))


def _name(metric: str, report: Report) -> str:
    """A metric that follows from another stands beneath it, and need not repeat its name."""
    parent = next((name for name in report.definitions if metric.startswith(f"{name}/")), None)
    return metric if parent is None else f"  {metric.removeprefix(parent)}"


def _matrix(screen: Screen, matrix: Matrix) -> None:
    levels, counts = matrix.confusion.levels, matrix.confusion.matrix
    screen.gap()
    screen.paragraph(f"{matrix.name}: {matrix.rows} in rows, {matrix.columns} in columns", "dim")
    rows = [Row(level, [f"{count:,}" for count in row]) for level, row in zip(levels, counts, strict=True)]
    screen.table(Row("", levels), rows)


def _verdict(screen: Screen, report: Report, name_systems: bool) -> None:
    verdict, word, sentence = outline.headline(report)
    if verdict == "ungated":
        return
    screen.gap()
    for system, gate in sorted(outline.gates_by_urgency(report), key=lambda pair: pair[1].verdict != "pass"):
        label = Styled(gate.verdict, STYLE_OF[gate.verdict])
        screen.paragraph(f"{system}: {gate.gate}" if name_systems else gate.gate, None, _VERDICT_INDENT, label)
        screen.paragraph(gate.reason, "dim" if gate.verdict == "pass" else None, _VERDICT_INDENT)
    screen.gap()
    screen.paragraph(sentence, "bold", _VERDICT_INDENT, Styled(word.upper(), f"bold {STYLE_OF[verdict]}"))
