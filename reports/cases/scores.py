"""A case's scores as they are shown, with what the graders and judges said."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

import polars as pl

from scoregate.core.records.measures import Metric
from scoregate.core.records.report import Report
from scoregate.core.records.run import Run
from scoregate.reports import figures, outline
from scoregate.reports.cases.standings import SECOND_SIDE, measures_with_baseline

_MOST_LEVELS_NAMED = 6
_LABELLED_LINES = {
    "claims": re.compile(r"(supported|unsupported|contradicted): (.*)"),
    "pairwise": re.compile(r"(Shown \w+, [\w ]+)\. ?(.*)"),
}

Fact = tuple[str, str]
"""A label and its text."""


@dataclass(slots=True)
class ShownScore:
    """One system on one metric. `cells` are its places in a confusion matrix, as "row-column"."""

    shown: str
    gain: float | None
    shortfall: float | None
    missing: bool
    failed: bool
    cells: list[str]
    details: list[Fact] = field(default_factory=list)


Scores = list[list[ShownScore | None]]
"""By metric and system, in the report's order."""


def scores_of(report: Report, ids: pl.Series, metrics: Sequence[str], standing: pl.DataFrame) -> dict[str, Scores]:
    """`standing` is the result of `standings` for these metrics."""
    row_of, column_of = _places(report, metrics)
    found: dict[str, Scores] = {case: [[None] * len(column_of) for _ in metrics] for case in ids}
    columns = "case", "metric", "system", "value", "levels", pl.col("gain", "shortfall").round(9), "missing", "failed"
    rows = standing.filter(pl.col("case").is_in(ids.implode())).select(columns)
    for case, name, system, value, levels, gain, shortfall, missing, failed in rows.iter_rows():
        metric = report.definitions[name]
        pairs = [divmod(level, SECOND_SIDE)[::-1] for level in levels or () if level is not None]
        cells = [f"{first}-{second}" for first, second in pairs] if metric.has_two_sides else []
        found[case][row_of[name]][column_of[system]] = ShownScore(
            _shown(value, pairs, metric), gain, shortfall, missing, failed, cells
        )
    return found


def add_details(found: dict[str, Scores], run: Run, metrics: Sequence[str], shown_elsewhere: Collection[str]) -> None:
    report, (row_of, column_of) = run.report, _places(run.report, metrics)
    says_more = pl.col("excluded").is_not_null() | (
        pl.col("detail").is_not_null() & ~pl.col("metric").is_in(shown_elsewhere)
    )
    rows = measures_with_baseline(run, pl.col("metric").is_in(metrics) & says_more & pl.col("case").is_in(list(found)))
    repeated = {name for name in column_of if len(run.outputs_of(name)) > 1}
    lines = {name: _LABELLED_LINES.get(one.config["type"]) for one in report.scorers.values() for name in one.metrics}
    remarks = rows.sort("repeat").select("case", "metric", "system", "repeat", "excluded", "detail").collect()
    for case, metric, system, repeat, excluded, detail in remarks.iter_rows():
        if score := found[case][row_of[metric]][column_of[system]]:
            said = ": ".join(filter(None, (excluded and f"excluded as {excluded}", detail)))
            for label, text in _labelled(said, None if excluded else lines.get(metric)):
                score.details.append((label, f"repeat {repeat}: {text}" if system in repeated else text))


def _places(report: Report, metrics: Sequence[str]) -> tuple[dict[str, int], dict[str, int]]:
    systems = (one.name for one in outline.contenders(report))
    return {name: row for row, name in enumerate(metrics)}, {name: column for column, name in enumerate(systems)}


def _labelled(detail: str, line: re.Pattern[str] | None) -> Iterator[Fact]:
    """Each claim with its verdict, or each order of a pair with its outcome."""
    for text in detail.splitlines() if line else [detail]:
        yield (parts[1], parts[2]) if line and (parts := line.fullmatch(text)) else ("", text)


def _shown(value: float | None, levels: Sequence[tuple[int, int]], metric: Metric) -> str:
    if value is None:
        return figures.NO_FIGURE
    if not (levels and metric.levels):
        return f"{value:,.0f}" if value.is_integer() else figures.number(value)
    names = [" against ".join(metric.levels[side] for side in pair[: 1 + metric.has_two_sides]) for pair in levels]
    if len(set(names)) == 1:
        return names[0]
    if len(names) <= _MOST_LEVELS_NAMED:
        return ", ".join(names)
    return ", ".join(f"{len(list(alike))} × {name}" for name, alike in groupby(sorted(names)))
