"""What is reported for every system, whatever its scorers: coverage, latency and cost."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import polars as pl

from scoregate.core.records.case import Output, why_unanswered
from scoregate.core.records.dataset import Batch
from scoregate.core.records.measures import ROW_KEY, Measure, Metric, conformed, exclusion
from scoregate.scorers.base import Scorers
from scoregate.scorers.by_answer import AnswerScorer, Measuring

OUTCOMES = "(outcomes)"
"""Its key among a run's scorers, which no scorer in a suite can have."""

_YES, _NO = Measure(1.0), Measure(0.0)
_CUT_OFF = Measure(1.0, counts={"cut_off": 1})
_TIMES, _LATENCY_QUANTILES = ("latency_ms", "ttft_ms"), (0.5, 0.95)


class Outcomes(AnswerScorer):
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

    def measurings(self, name: str, batch: Batch) -> dict[str, Measuring]:
        found = {"coverage": _of_outputs(_covered), "acceptance_coverage": _of_outputs(_accepted)}
        for field in _TIMES if self.latency else ():
            if _any_carries(batch, field):
                latencies = _of_outputs(partial(_carried, field, 1, "no_latency"))
                found |= {f"{field}/p{q}": latencies for q in _LATENCY_QUANTILES}
        if self.cost and _any_carries(batch, "cost"):
            found["cost_per_1000"] = _of_outputs(partial(_carried, "cost", 1000, "no_cost"))
        return found

    def absent_rows(self, metric: str, rows_of: Callable[[str], pl.DataFrame]) -> list[pl.DataFrame]:
        if metric.endswith("coverage"):
            return []
        absent = rows_of("acceptance_coverage").join(rows_of(metric), on=ROW_KEY, how="anti")
        reason = pl.col("excluded").cast(pl.String).fill_null("no_cost" if metric == "cost_per_1000" else "no_latency")
        return [conformed(absent.select(*ROW_KEY, reason, metric=pl.lit(metric)))]


def _of_outputs(measure: Callable[[Output | None], Measure]) -> Measuring:
    return lambda cases, outputs: [measure(output) for output in outputs]


def _covered(output: Output | None) -> Measure:
    if output is None or output.error is not None:
        return _NO
    return _CUT_OFF if output.cut_off else _YES


def _accepted(output: Output | None) -> Measure:
    reason = why_unanswered(output)
    return _YES if reason is None else _NO if reason == "abstained" else exclusion(reason)


def _any_carries(batch: Batch, field: str) -> bool:
    return any(getattr(output, field) is not None for output in batch.outputs.naming(field))


def _carried(field: str, factor: int, absent: str, output: Output | None) -> Measure:
    if (reason := why_unanswered(output)) and reason != "abstained":
        return exclusion(reason)
    value = getattr(output, field)
    return exclusion(absent) if value is None else Measure(value * factor)
