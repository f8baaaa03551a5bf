"""The slices that the page has room for."""

from math import inf
from typing import NamedTuple

from scoregate.core.records.report import Comparison, Decision, Place, Report, Summary
from scoregate.reports import outline
from scoregate.reports.html.axes import Axis, value_axis

_MOST_FIGURES = 2000
_FEWEST_SLICES = 10


class SliceRow(NamedTuple):
    name: str
    cases: int
    summaries: list[Summary | None]
    changes: list[Comparison | None]
    verdict: Decision | None
    """That of a gate which does not hold here."""


class SliceTable(NamedTuple):
    axis: Axis
    rows: list[SliceRow]


class SliceTables(NamedTuple):
    """`by_metric` starts with the metrics that gates read. It may leave out the best slices, and then other metrics."""

    slices: int
    by_metric: dict[str, SliceTable]
    metrics_left_out: int


def slice_tables(report: Report, of_the_baseline: Report | None) -> SliceTables | None:
    if not (sizes := outline.slice_sizes(report)):
        return None
    everyone = outline.contenders(report)
    recorded = next(iter(of_the_baseline.systems.values())).slices if of_the_baseline else {}
    recorded = (report.baseline and report.baseline.slices) or recorded
    sliced = [report.systems[one.name].slices if one.name in report.systems else recorded for one in everyone]
    metrics = list(dict.fromkeys(outline.decisive_metrics(report) + outline.tabled_metrics(report)))
    rows_in_all = _MOST_FIGURES // len(everyone)
    rows_each = min(len(sizes), max(rows_in_all // len(metrics), _FEWEST_SLICES))

    gates = [gate for _, gate in outline.gates_by_urgency(report) if gate.verdict != "pass"]
    troubled = {place: gate.verdict for gate in reversed(gates) for place in gate.places}

    def table(metric: str) -> SliceTable:
        definition = report.definitions[metric]

        def worth(row: SliceRow) -> tuple[bool, bool, float]:
            own = (one for one, contender in zip(row.summaries, everyone, strict=True) if not contender.is_baseline)
            is_worse = any(one and one.verdict == "worse" for one in row.changes)
            return (
                row.verdict is None,
                not is_worse,
                min((definition.sign * one.value for one in own if one and one.value is not None), default=inf),
            )

        rows = [
            SliceRow(
                name,
                cases,
                [own[name].metrics.get(metric) if name in own else None for own in sliced],
                [(own[name].versus_baseline or {}).get(metric) if name in own else None for own in sliced],
                troubled.get(Place(metric=metric, slice=name)),
            )
            for name, cases in sizes.items()
        ]
        rows = sorted(rows, key=worth if len(rows) > rows_each else lambda row: worth(row)[:2])[:rows_each]
        return SliceTable(value_axis(definition, (one for row in rows for one in row.summaries)), rows)

    shown = metrics[: max(rows_in_all // rows_each, 1)]
    return SliceTables(len(sizes), {metric: table(metric) for metric in shown}, len(metrics) - len(shown))
