"""What a table of systems by metrics holds, whatever it is written as."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import count, product
from string import ascii_lowercase
from typing import Any, NamedTuple, Self

from msgspec import Struct

from scoregate.core.records.measures import Metric
from scoregate.core.records.report import Beats, Interval, Report, Statistics, Summary
from scoregate.core.stats.sample import MIN_COVERAGE, at_least
from scoregate.core.stats.summary import is_thin
from scoregate.reports import figures, outline

MEAN = "mean"
GAP_MARK = "†"


class Cell(NamedTuple):
    """`gap` says what evidence the value lacks, or why there is no value."""

    value: float | None = None
    interval: Interval | None = None
    beats: Sequence[str] = ()
    gap: str = ""
    is_thin: bool = False
    """It rests on too few of its cases to count as the best."""


class Block(NamedTuple):
    """One run, or the mean of several. `cells` go by system and metric."""

    run: str
    scope: str
    cells: Mapping[str, Mapping[str, Cell]]
    statistics: Statistics | None = None
    """Those of its tests, if it has any."""

    @classmethod
    def of(cls, run: str, report: Report, metrics: Sequence[str], beats: Mapping[str, Beats]) -> Self:
        cells = {
            system: {
                name: _cell(result.metrics[name], report.definitions[name], beats.get(name, {}).get(system, ()))
                for name in metrics
                if name in result.metrics
            }
            for system, result in report.systems.items()
        }
        scope = outline.cases_scored(report) + ", a partial run" * bool(report.partial)
        return cls(run, scope, cells, report.statistics if beats and len(cells) > 1 else None)


class ShownCell(NamedTuple):
    """A cell as it is shown."""

    number: str
    is_best: bool
    letters: str
    has_gap: bool


class ResultsTable(Struct, frozen=True, dict=True):
    metrics: Mapping[str, Metric]
    blocks: Sequence[Block]

    @classmethod
    def of(cls, report: Report) -> Self:
        """For a report that has its `beats`."""
        names = outline.tabled_metrics(report)
        metrics = {name: report.definitions[name] for name in names}
        return cls(metrics, [Block.of(report.suite, report, names, report.beats or {})])

    @cached_property
    def letters(self) -> dict[str, str]:
        """A system keeps its letter through all blocks."""
        labels = ("".join(one) for length in count(1) for one in product(ascii_lowercase, repeat=length))
        systems = dict.fromkeys(system for block in self.blocks for system in block.cells)
        return dict(zip(systems, labels, strict=False))

    @cached_property
    def titles(self) -> dict[str, str]:
        """A ranking metric goes without its scorer's name, where there is only one such scorer."""
        parts = {name: name.removeprefix("model/").split("/") for name in self.metrics}
        scorers = {"/".join(one[:2]) + "/" for one in parts.values() if one[0] == "ranking"}
        return {name: name.replace(min(scorers), "", 1) if len(scorers) == 1 else name for name in self.metrics}

    def entry(self, block: Block, system: str, metric: str) -> ShownCell:
        cell, sign = block.cells[system].get(metric, Cell()), self.metrics[metric].sign
        values = [one[metric].value for one in block.cells.values() if metric in one and not one[metric].is_thin]
        known = [value * sign for value in values if value is not None]
        is_best = cell.value is not None and not cell.is_thin and at_least(cell.value * sign, max(known))
        beaten = [letter for name, letter in self.letters.items() if name in cell.beats]
        letters = ("," if len(self.letters) > len(ascii_lowercase) else "").join(beaten)
        return ShownCell(
            figures.number(cell.value), is_best and not at_least(min(known), max(known)), letters, bool(cell.gap)
        )

    def caption(self, best: str = "bold", shown: Sequence[str] = ()) -> str:
        """`shown` are the metrics that it stands under, if not all."""
        sentences = [f"The best value is {best}."]
        if lower := [self.titles[name] for name in shown or self.metrics if self.metrics[name].direction == "lower"]:
            sentences.append(f"Lower is better for {', '.join(lower)}.")
        if tested := [block.statistics for block in self.blocks if block.statistics]:
            means = all(metric.reducer in ("mean", "geometric") for metric in self.metrics.values())
            test = "permutation test" + " (for a figure that is no plain mean, its own paired test)" * (not means)
            units = " or ".join(dict.fromkeys("clusters" if one.cluster_by else "cases" for one in tested))
            alphas = " or ".join(dict.fromkeys(f"{one.alpha:g}" for one in tested))
            sentences.append(
                f"Letters name the systems that a value beats, by a two-sided paired {test} over {units}, at "
                f"p < {alphas} under Holm's correction for all pairs of systems within a metric and run."
            )
        elif len(self.letters) > 1:
            sentences.append("The pairs of systems are not tested here.")
        if self.blocks[-1].run == MEAN and len(self.blocks) > 1:
            sentences.append("The mean weighs all runs alike, and is not tested.")
        if any(self.gaps()):
            least = f"{MIN_COVERAGE:.0%}"
            sentences.append(f"{GAP_MARK} marks missing evidence; a letter needs both values for {least} of the cases.")
        return " ".join(sentences)

    def gaps(self) -> Iterator[str]:
        """A sentence for each system and gap, which names its metrics unless all have it."""
        for block in self.blocks:
            for system, cells in block.cells.items():
                for gap in dict.fromkeys(cell.gap for cell in cells.values() if cell.gap):
                    metrics = [self.titles[name] for name, cell in cells.items() if cell.gap == gap]
                    where = f" in {block.run}" * (len(self.blocks) > 1)
                    which = f", on {', '.join(metrics)}" * (len(metrics) < len(cells))
                    yield f"{GAP_MARK} {system}{where}{which}: {gap}."

    def rows(self) -> list[dict[str, Any]]:
        return [
            {"run": block.run, "system": system, "metric": metric, "value": cell.value, "interval": cell.interval}
            | {"beats": list(cell.beats)}
            | ({"gap": cell.gap} if cell.gap else {})
            for block in self.blocks
            for system, cells in block.cells.items()
            for metric, cell in cells.items()
        ]


def _cell(summary: Summary, metric: Metric, beats: Sequence[str]) -> Cell:
    """What the gold leaves out is the same for all systems, and so is no gap."""
    gaps = {reason: cases for reason, cases in summary.excluded.items() if reason not in metric.excuses}
    caveat = figures.caveat(summary.model_copy(update={"excluded": gaps, "ratings": None}))
    return Cell(summary.value, summary.interval, beats, caveat, is_thin(summary, metric))
