"""Stores a shard's completed measures, with all else that the later steps need of its cases."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import orjson
import polars as pl

from scoregate.core.progress import Notice, warnings_kept
from scoregate.core.records.measures import ROW_KEY, stacked
from scoregate.core.store.frames import pack
from scoregate.scorers.base import Scorers
from scoregate.suite.slicing import compared_cases, entries_of
from scoregate.tasks.score.compact import compact_tables
from scoregate.tasks.score.completing import (
    completed,
    measured,
    split_by_metric,
    with_derived_rows,
    with_rows_out_of_scope,
)
from scoregate.tasks.score.lost_cases import LostCases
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
        for metric, rows in split_by_metric(_of_the_baseline(rescoring, scored.filter(~is_own), plan.scorers)).items():
            by_metric[metric] = stacked([by_metric.get(metric, rows.clear()), rows])
        earlier = compared_cases(rescoring.recorded.dataset.cases, dataset.cases, plan)
        entries = entries_of(dataset.cases, plan.slices, plan.statistics, earlier, rescoring.reworded)
    else:
        entries = entries_of(dataset.cases, plan.slices, plan.statistics)
    for name, scorer in plan.scorers.items():
        exhibits = scorer.exhibits(name, dataset, rescoring.recorded.dataset if rescoring else None)
        tables |= {f"exhibits/{name}/{kind}": rows for kind, rows in exhibits.items()}
    everything = {
        "tally": pl.DataFrame({"json": [orjson.dumps(tuple(tally))]}),
        **entries.tables(),
        "cases": dataset.cases.table.select("id", "row", dataset.cases.digests),
        **compact_tables(by_metric),
    }
    scoring.work.write(material.shard.file(FINISHED), pack(everything | tables))


def _of_the_baseline(rescoring: Rescoring, new: pl.DataFrame, scorers: Scorers) -> pl.DataFrame:
    """Where nothing is due, these are the rows that it has kept."""
    with warnings_kept():
        rows = with_derived_rows(_last(stacked([rescoring.still_valid(scorers), new])), scorers)
    return LostCases(rescoring, scorers).added_to(with_rows_out_of_scope(_last(rows), scorers, rescoring.pairs.cases))


def _last(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.unique((*ROW_KEY, "metric"), keep="last", maintain_order=True)
