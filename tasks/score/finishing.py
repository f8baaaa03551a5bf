"""Completes a shard's measures, checks them, and stores them with all else that the later steps need of its cases."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import orjson
import polars as pl

from scoregate.core.progress import Notice, warnings_kept
from scoregate.core.records.dataset import Dataset
from scoregate.core.records.measures import MEASURES, ROW_KEY, MetricPattern, conformed, rows_of, stacked
from scoregate.core.records.tables import Cases
from scoregate.core.store.frames import pack
from scoregate.scorers.base import Scorers
from scoregate.suite.slicing import compared_cases, entries_of
from scoregate.tasks.score.checking import check
from scoregate.tasks.score.rescoring import Rescoring
from scoregate.tasks.score.scoring import Material, Scoring

FINISHED = "out"


class Tally(NamedTuple):
    """What the process that runs the flow hears of a shard."""

    metrics: dict[str, bool]
    """Whether each was measured in any case."""
    rescored: list[str]
    bundle_bytes: dict[str, int]
    notices: list[Notice]


def finish(
    scoring: Scoring,
    material: Material,
    scored: pl.DataFrame,
    tables: Mapping[str, pl.DataFrame] | None = None,
    notices: Sequence[Notice] = (),
) -> None:
    """`scored` has the rows that the scorers gave, those for a recorded baseline under its name."""
    dataset, rescoring, plan, tables = material.dataset, material.rescoring, scoring.plan, dict(tables or {})
    is_own = pl.col("system").is_in(list(dataset.systems))
    with warnings_kept() as given:
        by_metric = completed(scored.filter(is_own) if rescoring else scored, dataset, scoring.scorers)
    tally = Tally(
        measured(by_metric),
        list(rescoring.due) if rescoring else [],
        {name: int(tables[f"bundles/{name}"]["line"].bin.size().sum()) for name in scoring.judges},
        [*notices, *given],
    )
    if rescoring:
        for metric, rows in _by_metric(_of_the_baseline(rescoring, scored.filter(~is_own), plan.scorers)).items():
            by_metric[metric] = stacked([by_metric.get(metric, rows.clear()), rows])
        earlier = compared_cases(rescoring.recorded.dataset.cases, dataset.cases, plan)
        entries = entries_of(dataset.cases, plan.slices, plan.statistics, earlier, rescoring.reworded)
    else:
        entries = entries_of(dataset.cases, plan.slices, plan.statistics)
    for name, scorer in plan.scorers.items():
        exhibits = scorer.exhibits(name, dataset, rescoring.pairs if rescoring else None)
        tables |= {f"exhibits/{name}/{kind}": rows for kind, rows in exhibits.items()}
    everything = {
        "tally": pl.DataFrame({"json": [orjson.dumps(tuple(tally))]}),
        **entries.tables(),
        "cases": dataset.cases.table.select("id", "row", dataset.cases.digests),
        **{f"measures/{metric}": rows for metric, rows in by_metric.items()},
    }
    scoring.work.write(material.shard.file(FINISHED), pack(everything | tables))


def completed(scored: pl.DataFrame, dataset: Dataset, scorers: Scorers) -> dict[str, pl.DataFrame]:
    """The checked rows of each metric: those that were scored, those that follow, and those that are out of scope."""
    by_metric = _by_metric(_with_rows_out_of_scope(_with_derived_rows(scored, scorers), scorers, dataset.cases))
    answers = [(system, repeat + 1) for system, repeats in dataset.repeats.items() for repeat in range(repeats)]
    keys = pl.DataFrame(answers, {name: MEASURES[name] for name in ("system", "repeat")}, orient="row")
    check(by_metric, keys.join(dataset.cases.ids.to_frame("case"), how="cross"), scorers)
    return by_metric


def measured(by_metric: Mapping[str, pl.DataFrame]) -> dict[str, bool]:
    return {metric: bool(rows["excluded"].null_count()) for metric, rows in by_metric.items()}


def _of_the_baseline(rescoring: Rescoring, new: pl.DataFrame, scorers: Scorers) -> pl.DataFrame:
    """Where nothing is due, these are the rows that it has kept."""
    with warnings_kept():
        rows = _with_derived_rows(_last(stacked([rescoring.still_valid(scorers), new])), scorers)
    return rescoring.completed(_with_rows_out_of_scope(_last(rows), scorers, rescoring.pairs.cases), scorers)


def _last(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.unique((*ROW_KEY, "metric"), keep="last", maintain_order=True)


def _with_derived_rows(measures: pl.DataFrame, scorers: Scorers) -> pl.DataFrame:
    for name, scorer in scorers.items():
        if scorer.combines:
            own = pl.col("metric").is_in([metric.name for metric in scorer.metrics(name, scorers)])
            measures = stacked([measures.filter(~own), *scorer.combine(name, measures, scorers)])
    derived = (frame for name, scorer in scorers.items() for frame in scorer.derive(name, measures, scorers))
    return stacked([measures, *derived])


def _with_rows_out_of_scope(measures: pl.DataFrame, scorers: Scorers, cases: Cases) -> pl.DataFrame:
    for key, scorer in scorers.items():
        if scorer.only is not None:
            is_outside = ~pl.col("case").is_in(scorer.ids_in_scope(cases).implode())
            names = [one.name for one in scorer.metrics(key, scorers) if not isinstance(one, MetricPattern)]
            keys = rows_of(measures, "coverage").filter(is_outside).select(*ROW_KEY, excluded=pl.lit("out_of_scope"))
            inside = measures.filter(~(is_outside & pl.col("metric").is_in(names)))
            measures = stacked([inside, *(conformed(keys.with_columns(metric=pl.lit(name))) for name in names)])
    return measures


def _by_metric(measures: pl.DataFrame) -> dict[str, pl.DataFrame]:
    return {str(metric): rows for (metric,), rows in measures.partition_by("metric", as_dict=True).items()}
