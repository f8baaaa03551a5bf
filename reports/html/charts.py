"""The points of the reliability curves, the trend, and quality against cost."""

from collections.abc import Mapping, Sequence
from itertools import pairwise, product
from typing import NamedTuple

from scoregate.core.records.report import Interval, Report
from scoregate.core.records.run import PastRun, PastValue
from scoregate.core.wording import counted
from scoregate.reports import figures, outline
from scoregate.reports.html.axes import Axis, close_axis, value_axis
from scoregate.reports.tables.table import ResultsTable

RUNS_IN_A_TREND = 30

_MOST_TRENDS, _MOST_QUALITIES = 9, 3
_COSTS = ("cost_per_1000", "latency_ms/p0.5")
_UNIT = Axis(0, 1)


class Point(NamedTuple):
    """Places are in percent, from the left and from the top."""

    x: float
    y: float
    whisker: tuple[float, float] | None
    label: str
    tag: str = ""
    """Written beside it."""


class Line(NamedTuple):
    """`system` is the index among the contenders, which gives the colour. A None breaks the line."""

    system: int
    points: list[Point | None]

    @property
    def segments(self) -> list[tuple[Point, Point]]:
        return [(one, other) for one, other in pairwise(self.points) if one and other]


class Chart(NamedTuple):
    title: str
    axis: Axis
    lines: list[Line]
    series: Mapping[str, list[PastValue | None]] = {}
    """Of a trend: each system's figure in each run."""


class TradeOff(NamedTuple):
    """A metric of quality upwards, and one of cost or latency along."""

    chart: Chart
    cost: str
    along: Axis


class Break(NamedTuple):
    """A run whose figures do not mean what the previous run's did."""

    x: float
    run: str
    changes: list[str]


class Trend(NamedTuple):
    labels: list[str]
    breaks: list[Break]
    charts: dict[str, Chart]


def reliability_charts(report: Report) -> list[Chart]:
    everyone, charts = list(enumerate(outline.contenders(report))), []
    for name, scorer in report.scorers.items():
        points = [metric for metric in scorer.metrics if report.definitions[metric].role == "curve"]
        if bins := list(zip(points[::2], points[1::2], strict=True)):
            charts.append(Chart(name, _UNIT, [Line(index, _calibration(one, bins)) for index, one in everyone]))
    return charts


def trade_offs(report: Report) -> list[TradeOff]:
    """For the first metrics of quality, the gates' before the others."""
    names = dict.fromkeys(outline.decisive_metrics(report) + outline.tabled_metrics(report))
    qualities = [name for name in names if report.scorer_of(name) and report.definitions[name].role == "main"]
    colours = {one.name: index for index, one in enumerate(outline.contenders(report))}
    letters, found = ResultsTable.of(report).letters if report.beats is not None else {}, []
    for quality, cost in product(qualities[:_MOST_QUALITIES], filter(report.definitions.__contains__, _COSTS)):
        pairs = {name: (one.metrics[quality], one.metrics[cost]) for name, one in report.systems.items()}
        pairs = {name: pair for name, pair in pairs.items() if None not in (pair[0].value, pair[1].value)}
        if len(pairs) < 2:
            continue
        up = close_axis(report.definitions[quality], (gain for gain, _ in pairs.values()))
        along, lines = value_axis(report.definitions[cost], (price for _, price in pairs.values())), []
        for name, (gain, price) in pairs.items():
            label = f"{name}: {cost} {figures.number(price.value)}, {quality}"
            point = _point(along.at(price.value or 0), up, gain.value, gain.interval, label)
            lines.append(Line(colours[name], [point and point._replace(tag=letters.get(name, ""))]))
        found.append(TradeOff(Chart(quality, up, lines), cost, along))
    return found


def trend(report: Report, runs: Sequence[PastRun], last_label: str = "", most: int = _MOST_TRENDS) -> Trend | None:
    """For the metrics that the report's gates read, and then its others."""
    if len(runs) < 2:
        return None
    labels = [run.finished[:16].replace("T", " ") for run in runs]
    labels[-1] = last_label or labels[-1]
    places = Axis(-0.5, len(runs) - 0.5)
    breaks = [
        Break(places.at(index + 0.5), labels[index + 1], changes)
        for index, (earlier, later) in enumerate(pairwise(runs))
        if (changes := later.changes_since(earlier))
    ]
    systems = {one.name: index for index, one in enumerate(outline.contenders(report)) if one.name in report.systems}
    charts: dict[str, Chart] = {}
    for metric in dict.fromkeys(outline.decisive_metrics(report) + outline.tabled_metrics(report)):
        series = {name: [run.systems.get(name, {}).get(metric) for run in runs] for name in systems}
        if len(charts) == most or not any(one and one.value is not None for s in series.values() for one in s[:-1]):
            continue
        axis = close_axis(report.definitions[metric], (one for values in series.values() for one in values if one))
        lines = []
        for order, (name, values) in enumerate(series.items()):
            # Systems stand a little apart, so that their intervals do not hide each other.
            shift = (order - (len(series) - 1) / 2) * min(0.5 / len(series), 0.02 * len(runs))
            points = [
                _point(places.at(at + shift), axis, one.value, one.interval, f"{name}, {labels[at]}:") if one else None
                for at, one in enumerate(values)
            ]
            lines.append(Line(systems[name], points))
        charts[metric] = Chart(metric, axis, lines, series)
    return Trend(labels, breaks, charts) if charts else None


def _calibration(contender: outline.Contender, bins: list[tuple[str, str]]) -> list[Point | None]:
    points = []
    for metrics in bins:
        confidence, accuracy = map(contender.metrics.get, metrics)
        if confidence and accuracy and confidence.value is not None:
            size, sure = counted(accuracy.cases, "case"), figures.number(confidence.value)
            label = f"{contender.name}, {size}: confidence {sure}, accuracy"
            points.append(_point(_UNIT.at(confidence.value), _UNIT, accuracy.value, accuracy.interval, label))
    return points


def _point(x: float, axis: Axis, value: float | None, interval: Interval | None, label: str) -> Point | None:
    if value is None:
        return None
    downwards = Axis(axis.high, axis.low)
    whisker = downwards.across((interval[1], interval[0])) if interval else None
    return Point(x, downwards.at(value), whisker, f"{label} {figures.number(value)} {figures.span(interval)}".strip())
