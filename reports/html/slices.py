"""The slices that the page has room for."""

from math import inf
from typing import NamedTuple

from scoregate.core.records.report import Comparison, Summary
from scoregate.core.records.run import Run
from scoregate.reports import outline
from scoregate.reports.html.axes import Axis, value_axis

_MOST_FIGURES = 2000
_FEWEST_SLICES = 10


class SliceRow(NamedTuple):
    name: str
    cases: int
    summaries: list[Summary | None]
    changes: list[Comparison | None]


class SliceTable(NamedTuple):
    axis: Axis
    rows: list[SliceRow]


class SliceTables(NamedTuple):
    """`by_metric` starts with the metrics that gates read. It may leave out the best slices, and then other metrics."""

    slices: int
    by_metric: dict[str, SliceTable]
    metrics_left_out: int


def slice_tables(run: Run) -> SliceTables | None:
    report = run.report
    sizes = {name: one.cases for name, one in next(iter(report.systems.values())).slices.items()}
    if not sizes:
        return None
    everyone = outline.contenders(report)
    recorded = next(iter(run.recorded_baseline.report.systems.values())).slices if run.recorded_baseline else {}
    recorded = (report.baseline and report.baseline.slices) or recorded
    sliced = [report.systems[one.name].slices if one.name in report.systems else recorded for one in everyone]
    metrics = list(dict.fromkeys(outline.decisive_metrics(report) + outline.tabled_metrics(report)))
    rows_in_all = _MOST_FIGURES // len(everyone)
    rows_each = min(len(sizes), max(rows_in_all // len(metrics), _FEWEST_SLICES))

    def table(metric: str) -> SliceTable:
        definition = report.definitions[metric]

        def worth(row: SliceRow) -> tuple[bool, float]:
            own = (one for one, contender in zip(row.summaries, everyone, strict=True) if not contender.is_baseline)
            is_worse = any(one and one.verdict == "worse" for one in row.changes)
            return not is_worse, min(
                (definition.sign * one.value for one in own if one and one.value is not None), default=inf
            )

        rows = [
            SliceRow(
                name,
                cases,
                [own[name].metrics.get(metric) if name in own else None for own in sliced],
                [(own[name].versus_baseline or {}).get(metric) if name in own else None for own in sliced],
            )
            for name, cases in sizes.items()
        ]
        rows = rows if len(rows) <= rows_each else sorted(rows, key=worth)[:rows_each]
        return SliceTable(value_axis(definition, (one for row in rows for one in row.summaries)), rows)

    shown = metrics[: max(rows_in_all // rows_each, 1)]
    return SliceTables(len(sizes), {metric: table(metric) for metric in shown}, len(metrics) - len(shown))
