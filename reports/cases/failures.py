"""The cases that `--failed-in` takes, and `show --failed` lists."""

import polars as pl

from scoregate.core.records.run import Run
from scoregate.core.store.runs import StoredRun
from scoregate.reports import outline
from scoregate.reports.cases.standings import case_metrics, is_aside, standings


def failed_cases(stored: StoredRun) -> pl.DataFrame:
    """Each `case` with the reasons `why`, by id."""
    parts = (stored.in_memory(stored.part(number, systems=())) for number in stored.inputs.parts)
    faults = pl.concat(map(_faults, parts)).unique().sort("case", "why")
    return faults.group_by("case", maintain_order=True).agg("why")


def _faults(run: Run) -> pl.DataFrame:
    report = run.report
    candidates = [one.name for one in outline.baseline_and_candidates(report)[1]]
    compared = [name for name in case_metrics(report) if not is_aside(report, name)]
    needed = dict.fromkeys([*compared, *outline.decisive_metrics(report), "acceptance_coverage"])
    standing = standings(run, [name for name in needed if name in report.definitions])
    faults = {
        "failed": run.measures.filter(~pl.col("passed")),
        "is worse in": standing.filter(pl.col("gain") < 0, pl.col("metric").is_in(compared)),
        "lacks evidence for": standing.filter("missing"),
    }
    return pl.concat(
        rows.filter(pl.col("system").is_in(candidates), pl.col("case").is_in(run.dataset.cases.ids.implode())).select(
            "case",
            why=pl.format(f"{{}} {fault} {{}}", pl.col("system").cast(pl.String), pl.col("metric").cast(pl.String)),
        )
        for fault, rows in faults.items()
    )
