"""Markdown for a pull request's comment, in GitHub's dialect."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from scoregate.core.errors import shortened
from scoregate.core.records.case import as_text
from scoregate.core.records.report import Comparison, Report, Summary
from scoregate.core.records.run import JudgeUsage, RunDifference, SystemDifference
from scoregate.reports import differences, figures, outline
from scoregate.reports.outline import Contender
from scoregate.reports.tables.table import GAP_MARK, ResultsTable, ShownCell
from scoregate.reports.text import one_line

_MOST_BYTES = 60_000
"""GitHub refuses a comment of more than 65,536 characters."""
_LONGEST_CELL, _MOST_SLICES = 1000, 5

_MARKS = {"pass": "✅ ", "fail": "❌ ", "unknown": "❓ ", "ungated": ""}
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])")
# GitHub makes mentions, links and emoji of these even when they are escaped, but not in code.
_LIVE = re.compile(r"@[^\W\d]|(?<!\w)@\d|#\d|GH-\d|://|www\.|:[\w+-]+:", re.IGNORECASE)


def render_markdown(report: Report, judges: Mapping[str, JudgeUsage] | None = None) -> str:
    return _document(_report(report, judges or {}), "The rest is in report.html.")


def render_difference(difference: RunDifference) -> str:
    return _document(_difference(difference), "`scoregate compare --json` gives the rest.")


def render_table(table: ResultsTable) -> str:
    """It is not cut, since it is meant for a document."""
    lines = []
    for block in table.blocks:
        rows = (
            [table.letters[system], _text(system), *(_entry(table.entry(block, system, m)) for m in table.metrics)]
            for system in block.cells
        )
        lines += [f"**{_text(block.run)}** ({_text(block.scope)})", ""]
        lines += _table(["", "System", *map(_text, table.titles.values())], "l" * (2 + len(table.metrics)), rows)
    return "\n".join([*lines, "\n\n".join(map(_text, (table.caption(), *table.gaps())))]) + "\n"


def _entry(entry: ShownCell) -> str:
    marks = entry.letters + GAP_MARK * entry.has_gap
    return (f"**{entry.number}**" if entry.is_best else entry.number) + f"<sup>{marks}</sup>" * bool(marks)


def _report(report: Report, judges: Mapping[str, JudgeUsage]) -> Iterator[str]:
    verdict, word, sentence = outline.headline(report)
    yield from (f"## {_MARKS[verdict]}{_text(report.suite)}: {word.lower()}", "")
    yield from (f"**{_text(sentence)}** {_text(outline.scope(report))}.", "")
    if gates := outline.gates_by_urgency(report):
        rows = (
            [_MARKS[gate.verdict] + gate.verdict, _code(system), _code(gate.gate), _text(gate.reason)]
            for system, gate in gates
        )
        yield from _table(["Verdict", "System", "Gate", "Why"], "llll", rows)

    baseline, candidates = outline.baseline_and_candidates(report)
    for section in outline.sections(outline.tabled_metrics(report)):
        yield from (f"### {section.title} metrics", "")
        for candidate in candidates:
            names = [f"{_code(baseline.name)} (baseline)"] if baseline else []
            header = ["Metric", *names, _code(candidate.name), *(["Change", "Finding"] if baseline else [])]
            rows = (_metric_row(report, metric, candidate, baseline) for metric in section.metrics)
            yield from _table(header, "lrrrl" if baseline else "lr", rows)
    if worst := outline.worst_slices(report, _MOST_SLICES):
        yield from ("### The slices that are furthest behind", "")
        rows = ([*map(_code, one[:3]), f"{one.cases:,}", *_comparison(one.change)] for one in worst)
        yield from _table(["System", "Slice", "Metric", "Cases", "Change", "Finding"], "lllrrl", rows)
    if usage := outline.usage_sentences(judges):
        yield from (*(f"- {_text(sentence)}" for sentence in usage), "")
    notes = f"Brackets hold {figures.level(report)} intervals. {outline.uneventful_sentence(report)}"
    yield f"<sub>{_text(notes.strip())}</sub>"


def _metric_row(report: Report, metric: str, candidate: Contender, baseline: Contender | None) -> list[str]:
    definition = report.definitions[metric]
    name = _code(metric) + _small("lower is better" if definition.direction == "lower" else "", definition.note)
    own = _figure(candidate.metrics[metric])
    if baseline is None:
        return [name, own]
    return [name, _figure(baseline.metrics.get(metric)), own, *_comparison(candidate.versus[metric])]


def _figure(summary: Summary | None) -> str:
    if summary is None:
        return _text(figures.caveat(summary))
    return _with_interval(figures.number(summary.value), figures.span(summary.interval)) + _small(
        figures.caveat(summary)
    )


def _comparison(comparison: Comparison) -> list[str]:
    strong = "**" if comparison.verdict in ("better", "worse") else ""
    cases = f"{comparison.wins:,} won, {comparison.losses:,} lost" if comparison.wins or comparison.losses else ""
    differs = comparison.verdict != "identical"
    return [
        _with_interval(figures.change(comparison.delta), figures.span(comparison.interval, "+") if differs else ""),
        strong + figures.finding(comparison) + strong + _small(cases, figures.unpaired(comparison)),
    ]


def _difference(difference: RunDifference) -> Iterator[str]:
    yield from (f"## {_code(difference.after, False)} against {_code(difference.before, False)}", "")
    yield from (f"**{differences.conclusion(difference)}**", "")
    if circumstances := differences.circumstances(difference):
        yield from (*(f"- {_text(line)}" for line in circumstances), "")
    for system in difference.systems:
        yield from (f"### {_text(differences.title(system))}", "")
        for section in outline.sections(differences.compared_metrics(system)):
            rows = (
                [_code(metric), *map(figures.number, system.values[metric]), *_comparison(system.metrics[metric])]
                for metric in section.metrics
            )
            yield from _table([f"{section.title} metric", "Before", "After", "Change", "Finding"], "lrrrl", rows)
        yield from (differences.changed_cases(system), "")
        if system.changed:
            yield from _table(["Case", "Metrics", "Before", "After"], "llll", _changed_rows(system))


def _changed_rows(system: SystemDifference) -> Iterator[list[str]]:
    for case in system.changed:
        asked = "" if case.input is None else differences.excerpt(as_text(case.input))
        moves = (f"{_code(metric)} {was} → {now}" for metric, was, now in differences.moves(system, case))
        answers = ("<br>".join(map(_text, differences.answer(parts))) for parts in (case.before, case.after))
        yield [_code(case.case) + _small(asked), "<br>".join(moves), *answers]


def _document(lines: Iterable[str], where_the_rest_is: str) -> str:
    kept, size = [], 0
    for line in lines:
        if (size := size + len(line.encode()) + 1) > _MOST_BYTES:
            kept += ["", f"*Cut to fit a comment. {where_the_rest_is}*"]
            break
        kept.append(line)
    return "\n".join(kept).strip() + "\n"


def _table(header: Sequence[str], alignment: str, rows: Iterable[Sequence[str]]) -> Iterator[str]:
    rule = [{"l": ":--", "r": "--:"}[side] for side in alignment]
    for cells in (header, rule, *rows):
        yield f"| {' | '.join(cells)} |"
    yield ""


def _with_interval(value: str, interval: str) -> str:
    return f"{value} <sub>{interval}</sub>" if interval else value


def _small(*lines: str | None) -> str:
    return "".join(f"<br><sub>{_text(line)}</sub>" for line in lines if line)


def _text(text: str) -> str:
    words = shortened(one_line(text), _LONGEST_CELL).split()
    return " ".join(_code(word) if _LIVE.search(word) else _MARKUP.sub(r"\\\g<0>", word) for word in words)


def _code(text: str, in_a_table: bool = True) -> str:
    text = shortened(one_line(text), _LONGEST_CELL).strip() or " "
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " if "`" in text else ""
    return fence + padding + (text.replace("|", r"\|") if in_a_table else text) + padding + fence
