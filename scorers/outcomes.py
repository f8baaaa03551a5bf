"""What is reported for every system, whatever its scorers: coverage, latency and cost."""

from collections.abc import Callable
from operator import attrgetter
from typing import Literal

import polars as pl

from scoregate.core.records.case import Output, why_unanswered
from scoregate.core.records.dataset import Batch
from scoregate.core.records.measures import ROW_KEY, Measure, Metric, conformed, exclusion
from scoregate.scorers.base import Scorer, Scorers

OUTCOMES = "(outcomes)"
"""Its key among a run's scorers, which no scorer in a suite can have."""

_YES, _NO = Measure(1.0), Measure(0.0)
_CUT_OFF = Measure(1.0, counts={"cut_off": 1})
_TIMES, _LATENCY_QUANTILES = ("latency_ms", "ttft_ms"), (0.5, 0.95)


class Outcomes(Scorer):
    """Latency and cost get rows only where some output carries them, and never if they are turned off."""

    type: Literal["outcomes"] = "outcomes"
    latency: bool = True
    cost: bool = True

    def metrics(self, name: str, scorers: Scorers) -> list[Metric]:
        latencies = [
            Metric(f"{field}/p{q}", "lower", (0.0, None), "quantile", q, optional=True)
            for field in _TIMES
            for q in _LATENCY_QUANTILES
        ]
        cost = Metric("cost_per_1000", "lower", (0.0, None), optional=True, role="secondary")
        return [Metric("coverage", routine=True), Metric("acceptance_coverage", routine=True), *latencies, cost]

    def measure(self, name: str, batch: Batch) -> list[pl.DataFrame]:
        outputs = batch.answers
        columns = {
            "coverage": [_covered(output) for output in outputs],
            "acceptance_coverage": [_accepted(output) for output in outputs],
        }
        for field in _TIMES if self.latency else ():
            if _any_carries(batch, field):
                latencies = [_carried(output, field, 1, "no_latency") for output in outputs]
                columns |= {f"{field}/p{q}": latencies for q in _LATENCY_QUANTILES}
        if self.cost and _any_carries(batch, "cost"):
            columns["cost_per_1000"] = [_carried(output, "cost", 1000, "no_cost") for output in outputs]
        return [batch.measured(metric, measures) for metric, measures in columns.items()]

    def absent_rows(self, metric: str, rows_of: Callable[[str], pl.DataFrame]) -> list[pl.DataFrame]:
        if metric.endswith("coverage"):
            return []
        absent = rows_of("acceptance_coverage").join(rows_of(metric), on=ROW_KEY, how="anti")
        reason = pl.col("excluded").cast(pl.String).fill_null("no_cost" if metric == "cost_per_1000" else "no_latency")
        return [conformed(absent.select(*ROW_KEY, reason, metric=pl.lit(metric)))]


def _covered(output: Output | None) -> Measure:
    if output is None or output.error is not None:
        return _NO
    return _CUT_OFF if output.cut_off else _YES


def _accepted(output: Output | None) -> Measure:
    reason = why_unanswered(output)
    return _YES if reason is None else _NO if reason == "abstained" else exclusion(reason)


def _any_carries(batch: Batch, field: str) -> bool:
    values = list(map(attrgetter(field), filter(None, batch.answers)))
    return values.count(None) < len(values)


def _carried(output: Output | None, field: str, factor: int, absent: str) -> Measure:
    if (reason := why_unanswered(output)) and reason != "abstained":
        return exclusion(reason)
    value = getattr(output, field)
    return exclusion(absent) if value is None else Measure(value * factor)
