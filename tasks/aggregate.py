"""The last task: it completes the table of measures, then pools, compares and gates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import polars as pl

from scoregate.core.errors import RunError
from scoregate.core.records.dataset import Dataset
from scoregate.core.records.measures import ROW_KEY, Metric, conformed, rows_of, stacked
from scoregate.core.records.report import ScorerIdentity
from scoregate.core.records.run import Run
from scoregate.core.records.tables import Cases
from scoregate.scorers.asking import Answer
from scoregate.scorers.base import Scorer, Scorers
from scoregate.scorers.outcomes import OUTCOMES, Outcomes
from scoregate.suite.plan import Plan
from scoregate.tasks.assess import Recorded, assess
from scoregate.tasks.rescoring import Rescoring
from scoregate.tasks.score import asking

Metrics = Mapping[str, list[Metric]]
"""By scorer."""


@dataclass(frozen=True)
class AggregateJob:
    plan: Plan
    dataset: Dataset
    measures: pl.DataFrame
    """Those of a recorded baseline that was scored again stand under its name."""
    answers: Mapping[str, Sequence[Answer]]
    rescoring: Rescoring | None = None

    def __str__(self) -> str:
        return self.plan.name


class Aggregated(NamedTuple):
    run: Run
    attachments: dict[str, bytes]


def aggregate(job: AggregateJob) -> Aggregated:
    plan, dataset, rescoring = job.plan, job.dataset, job.rescoring
    scorers = {**plan.scorers, OUTCOMES: Outcomes()}
    settled = []
    for name, scorer in asking(scorers).items():
        batches = (*dataset.batches(), *(rescoring.batches(name) if rescoring else ()))
        settled.append(scorer.settle(name, job.answers[name], list(map(scorer.scoped, batches)), scorers))
    scored = stacked([job.measures, *(frame for one in settled for frame in one.measures)])
    is_ours = pl.col("system").is_in(list(dataset.systems))
    measures = scored.filter(is_ours) if rescoring else scored
    measures = stacked([measures, _derived(measures, scorers)])

    metrics = _reported_metrics(scorers, measures)
    reported = [metric for own in metrics.values() for metric in own]
    measures = _reconciled(_with_rows_out_of_scope(measures, scorers, metrics, dataset.cases), reported, dataset)

    baseline = rescored = None
    if rescoring:
        if rescoring.due:
            rescored = _rescored(rescoring, scored.filter(~is_ours), scorers, metrics)
        baseline = Recorded(rescoring.recorded, rescoring.reworded, rescored, list(rescoring.due))
    identities = {name: _identity(scorer, metrics[name], scorers) for name, scorer in plan.scorers.items()}
    report = assess(plan, dataset, measures, reported, identities, baseline)
    attachments = {path: content for one in settled for path, content in one.attachments.items()}
    run = Run(report, measures, dataset, baseline.run if baseline else None, rescored_baseline=rescored)
    return Aggregated(run, attachments)


def _derived(measures: pl.DataFrame, scorers: Scorers) -> pl.DataFrame:
    return stacked(frame for name, scorer in scorers.items() for frame in scorer.derive(name, measures, scorers))


def _rescored(rescoring: Rescoring, new: pl.DataFrame, scorers: Scorers, metrics: Metrics) -> pl.DataFrame:
    rows = stacked([rescoring.still_valid(metrics), new])
    rows = stacked([rows, _derived(rows, scorers)]).unique((*ROW_KEY, "metric"), keep="last", maintain_order=True)
    return rescoring.completed(_with_rows_out_of_scope(rows, scorers, metrics, rescoring.pairs.cases), metrics, scorers)


def _reported_metrics(scorers: Scorers, measures: pl.DataFrame) -> dict[str, list[Metric]]:
    """Each scorer's metrics, with the names that the data gave in place of its `*`s."""
    measured = measures.lazy().group_by("metric").agg(pl.len() > pl.col("excluded").count())
    found = dict(measured.collect(engine="streaming").iter_rows())
    metrics: dict[str, list[Metric]] = {}
    taken: set[str] = set()
    for name, scorer in scorers.items():
        metrics[name] = []
        for declared in scorer.metrics(name, scorers):
            for metric in sorted(filter(declared.covers, found)) if "*" in declared.name else [declared.name]:
                if metric not in taken and (found.get(metric) or not declared.optional):
                    metrics[name].append(replace(declared, name=metric))
                taken.add(metric)
    return metrics


def _with_rows_out_of_scope(measures: pl.DataFrame, scorers: Scorers, metrics: Metrics, cases: Cases) -> pl.DataFrame:
    for key, scorer in scorers.items():
        if scorer.only is not None:
            is_outside = ~pl.col("case").is_in(scorer.ids_in_scope(cases).implode())
            names = [metric.name for metric in metrics[key]]
            keys = rows_of(measures, "coverage").filter(is_outside).select(*ROW_KEY, excluded=pl.lit("out_of_scope"))
            inside = measures.filter(~(is_outside & pl.col("metric").is_in(names)))
            measures = stacked([inside, *(conformed(keys.with_columns(metric=pl.lit(name))) for name in names)])
    return measures


def _reconciled(measures: pl.DataFrame, metrics: list[Metric], dataset: Dataset) -> pl.DataFrame:
    """Only the reported metrics, and proof that no case was lost or counted twice on its way here."""
    names = [metric.name for metric in metrics]
    rows = {
        (system, metric): count for system, metric, count in measures.group_by("system", "metric").len().iter_rows()
    }
    for system, repeats in dataset.repeats.items():
        for name in names:
            if (count := rows.get((system, name), 0)) != (due := repeats * len(dataset.cases)):
                raise RunError(
                    f"{name} has {count:,} rows for {system}, and {due:,} are due. This is a fault in scoregate."
                )
    return (
        measures if len(rows) == len(names) * len(dataset.systems) else measures.filter(pl.col("metric").is_in(names))
    )


def _identity(scorer: Scorer, metrics: list[Metric], scorers: Scorers) -> ScorerIdentity:
    return ScorerIdentity(
        digest=scorer.digest(scorers),
        config=scorer.config(scorers),
        opaque=scorer.opaque,
        metrics=[metric.name for metric in metrics],
    )
