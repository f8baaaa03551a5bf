"""From the rows that the scorers gave to every metric's checked rows, and to the metrics that a report has."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict

import polars as pl

from scoregate.core.records.dataset import Dataset
from scoregate.core.records.measures import MEASURES, ROW_KEY, Metric, MetricPattern, conformed, rows_of, stacked
from scoregate.core.records.tables import Cases
from scoregate.scorers.base import Scorers
from scoregate.tasks.score.checking import check, refuse_endless_names

Metrics = Mapping[str, Sequence[Metric]]
"""By scorer."""


def completed(scored: pl.DataFrame, dataset: Dataset, scorers: Scorers) -> dict[str, pl.DataFrame]:
    """The checked rows of each metric: those that were scored, those that follow, and those that are out of scope."""
    by_metric = split_by_metric(with_rows_out_of_scope(with_derived_rows(scored, scorers), scorers, dataset.cases))
    answers = [(system, repeat + 1) for system, repeats in dataset.repeats.items() for repeat in range(repeats)]
    keys = pl.DataFrame(answers, {name: MEASURES[name] for name in ("system", "repeat")}, orient="row")
    check(by_metric, keys.join(dataset.cases.ids.to_frame("case"), how="cross"), scorers)
    return by_metric


def measured(by_metric: Mapping[str, pl.DataFrame]) -> dict[str, bool]:
    return {metric: bool(rows["excluded"].null_count()) for metric, rows in by_metric.items()}


def reported_metrics(scorers: Scorers, found: Mapping[str, bool]) -> Metrics:
    """Each scorer's metrics, with the names that the data gave in place of its `*`s."""
    refuse_endless_names(found)
    metrics: dict[str, list[Metric]] = {}
    taken: set[str] = set()
    for name, scorer in scorers.items():
        metrics[name] = []
        for declared in scorer.metrics(name, scorers):
            for metric in (
                sorted(filter(declared.covers, found)) if isinstance(declared, MetricPattern) else [declared.name]
            ):
                if metric not in taken and (found.get(metric) or not declared.optional):
                    metrics[name].append(Metric(**asdict(declared.replace(name=metric))))
                taken.add(metric)
    return metrics


def with_derived_rows(measures: pl.DataFrame, scorers: Scorers) -> pl.DataFrame:
    for name, scorer in scorers.items():
        if scorer.combines:
            own = pl.col("metric").is_in([metric.name for metric in scorer.metrics(name, scorers)])
            measures = stacked([measures.filter(~own), *scorer.combine(name, measures, scorers)])
    derived = (frame for name, scorer in scorers.items() for frame in scorer.derive(name, measures, scorers))
    return stacked([measures, *derived])


def with_rows_out_of_scope(measures: pl.DataFrame, scorers: Scorers, cases: Cases) -> pl.DataFrame:
    for key, scorer in scorers.items():
        if scorer.only is not None:
            is_outside = ~pl.col("case").is_in(scorer.ids_in_scope(cases).implode())
            names = [one.name for one in scorer.metrics(key, scorers) if not isinstance(one, MetricPattern)]
            keys = rows_of(measures, "coverage").filter(is_outside).select(*ROW_KEY, excluded=pl.lit("out_of_scope"))
            inside = measures.filter(~(is_outside & pl.col("metric").is_in(names)))
            measures = stacked([inside, *(conformed(keys.with_columns(metric=pl.lit(name))) for name in names)])
    return measures


def split_by_metric(measures: pl.DataFrame) -> dict[str, pl.DataFrame]:
    return {str(metric): rows for (metric,), rows in measures.partition_by("metric", as_dict=True).items()}
