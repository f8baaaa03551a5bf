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
from scoregate.scorers.asking import Answer
from scoregate.scorers.base import Scorer, Scorers
from scoregate.scorers.outcomes import OUTCOMES, Outcomes
from scoregate.tasks.assess import assess
from scoregate.tasks.evaluation import Plan
from scoregate.tasks.score import asking


@dataclass(frozen=True)
class AggregateJob:
    plan: Plan
    dataset: Dataset
    measures: pl.DataFrame
    answers: Mapping[str, Sequence[Answer]]
    recorded_baseline: Run | None = None

    def __str__(self) -> str:
        return self.plan.name


class Aggregated(NamedTuple):
    run: Run
    attachments: dict[str, bytes]


def aggregate(job: AggregateJob) -> Aggregated:
    plan, dataset = job.plan, job.dataset
    scorers = {**plan.scorers, OUTCOMES: Outcomes()}
    settled = [one.settle(name, job.answers[name], dataset, scorers) for name, one in asking(scorers).items()]
    measures = stacked([job.measures, *(frame for one in settled for frame in one.measures)])
    measures = stacked([measures, *(f for name, one in scorers.items() for f in one.derive(name, measures, scorers))])

    metrics = _reported_metrics(scorers, measures)
    for name, scorer in scorers.items():
        measures = _with_rows_out_of_scope(measures, scorer, metrics[name], dataset)
    reported = [metric for own in metrics.values() for metric in own]
    measures = _reconciled(measures, reported, dataset)

    identities = {name: _identity(scorer, metrics[name], scorers) for name, scorer in plan.scorers.items()}
    report = assess(plan, dataset, measures, reported, identities, job.recorded_baseline)
    attachments = {path: content for one in settled for path, content in one.attachments.items()}
    return Aggregated(Run(report, measures, dataset, job.recorded_baseline), attachments)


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


def _with_rows_out_of_scope(
    measures: pl.DataFrame, scorer: Scorer, metrics: list[Metric], dataset: Dataset
) -> pl.DataFrame:
    if scorer.only is None:
        return measures
    is_outside = ~pl.col("case").is_in(scorer.ids_in_scope(dataset.cases).implode())
    names = [metric.name for metric in metrics]
    keys = rows_of(measures, "coverage").filter(is_outside).select(*ROW_KEY, excluded=pl.lit("out_of_scope"))
    inside = measures.filter(~(is_outside & pl.col("metric").is_in(names)))
    return stacked([inside, *(conformed(keys.with_columns(metric=pl.lit(name))) for name in names)])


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
