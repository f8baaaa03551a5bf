"""`compare` and `history`."""

from collections.abc import Sequence

from scoregate.core.errors import quoted, suggestion
from scoregate.core.records.case import as_text
from scoregate.core.records.run import ChangedCase, PastRun, PastValue, RunDifference, SystemDifference
from scoregate.core.wording import counted
from scoregate.reports import differences, figures, outline
from scoregate.reports.terminal.screen import STYLE_OF, Row, Screen, Styled
from scoregate.reports.terminal.summary import comparison_cells
from scoregate.reports.terminal.table import section_style

_INDENT = 10
_RUNS_SIDE_BY_SIDE = 5
_NO_VALUE = PastValue(value=None, interval=None)


def print_difference(difference: RunDifference) -> None:
    with Screen() as screen:
        screen.heading(f"{difference.after} against {difference.before}")
        for line in differences.circumstances(difference):
            screen.paragraph(line, "yellow", 2, Styled("-"))
        for system in difference.systems:
            screen.heading(differences.title(system))
            for section in outline.sections(differences.compared_metrics(system)):
                header = Row(section.title, ["before", "after", "change", ""])
                screen.table(header, [_compared(system, one) for one in section.metrics], True, section_style(section))
                screen.gap()
            screen.paragraph(differences.changed_cases(system))
            for case in system.changed:
                _changed(screen, system, case)
        screen.heading(differences.conclusion(difference))


def print_history(runs: Sequence[PastRun], metrics: Sequence[str]) -> None:
    """The runs, oldest first; then the named metrics in every run, or else every metric in the last few."""
    if not runs:
        return
    with Screen() as screen:
        screen.heading(f"{runs[0].suite}: {counted(len(runs), 'run')}")
        for index, run in enumerate(runs):
            label = Styled(f"{f'#{index + 1}':<5}{run.verdict}", STYLE_OF[run.verdict])
            screen.paragraph(f"{run.finished[:16].replace('T', ' ')}  {run.id}", None, 14, label)
            for change in run.changes_since(runs[index - 1]) if index else ():
                screen.paragraph(f"* {change}", "yellow", 14)
        names = [f"#{n + 1}" + "*" * bool(n and run.changes_since(runs[n - 1])) for n, run in enumerate(runs)]
        numbered = list(zip(names, runs, strict=True))
        for metric in metrics:
            _one_metric(screen, numbered, metric)
        if not metrics:
            _every_metric(screen, numbered[-_RUNS_SIDE_BY_SIDE:])
        screen.gap()


def _compared(system: SystemDifference, metric: str) -> Row:
    comparison = system.metrics[metric]
    note = figures.unpaired(comparison) if comparison.verdict == "unknown" else figures.exclusions(comparison.excluded)
    cells: list[str | Styled] = [*map(figures.number, system.values[metric]), *comparison_cells(comparison)]
    return Row(metric, cells, note)


def _changed(screen: Screen, system: SystemDifference, case: ChangedCase) -> None:
    screen.heading(case.case)
    if case.input is not None:
        screen.paragraph(differences.excerpt(as_text(case.input)), None, _INDENT, Styled("  input", "dim"))
    for label, parts in (("  before", case.before), ("  after", case.after)):
        screen.paragraph("\n".join(differences.answer(parts)), None, _INDENT, Styled(label, "dim"))
    moves = (f"{metric} {was} -> {now}" for metric, was, now in differences.moves(system, case))
    screen.paragraph("\n".join(moves), None, _INDENT, Styled("  moved", "dim"))


def _one_metric(screen: Screen, runs: Sequence[tuple[str, PastRun]], metric: str) -> None:
    screen.heading(metric)
    systems = list(dict.fromkeys(name for _, run in runs for name, own in run.systems.items() if metric in own))
    if not systems:
        known = dict.fromkeys(name for _, run in runs for own in run.systems.values() for name in own)
        screen.paragraph(f"None of these runs has {quoted(metric)}. {suggestion(metric, known)}", "yellow")
        return
    rows = []
    for name, run in runs:
        values = (run.systems.get(system, {}).get(metric, _NO_VALUE) for system in systems)
        rows.append(Row(name, [f"{figures.number(one.value)} {figures.span(one.interval)}".strip() for one in values]))
    screen.table(Row("run", systems), rows)


def _every_metric(screen: Screen, runs: Sequence[tuple[str, PastRun]]) -> None:
    last = runs[-1][1]
    for system, latest in last.systems.items():
        screen.heading(system)
        for section in outline.sections(name for name in latest if name not in (last.curves or ())):
            rows = []
            for metric in section.metrics:
                values = (run.systems.get(system, {}).get(metric, _NO_VALUE).value for _, run in runs)
                rows.append(Row(metric, list(map(figures.number, values))))
            screen.table(Row(section.title, [name for name, _ in runs]), rows, style=section_style(section))
            screen.gap()
