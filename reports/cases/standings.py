"""How each case stands against the baseline and against the best score. This orders cases, and is never a figure."""

import re
from collections.abc import Sequence

import polars as pl

from scoregate.core.records.measures import GOLD_REASONS
from scoregate.core.records.report import Report
from scoregate.core.records.run import Run
from scoregate.core.stats.evidence import changed_cases
from scoregate.reports import outline

# Metrics that repeat another one's verdict on a case, or that say nothing of one answer's worth.
_SECONDARY = re.compile(
    r"cost_per_1000|classification/.+/reliability/.+"
    r"|(model/)?(rubric/[^/]+/.+|ranking/.+/(judged|short)@\d+|agreement/.+/(adjacent|mean_abs_diff))"
)
_ROUNDING = 1e-9

# Of every ten cases kept, how many are taken from the top of each order.
_SHARES = {"loss": 5, "missing": 1, "shortfall": 2, "win": 2}


def case_metrics(report: Report) -> list[str]:
    decisive, quiet = outline.decisive_metrics(report), outline.uneventful(report)
    return [
        name
        for name, metric in report.definitions.items()
        if metric.reducer == "mean" and name not in quiet and (name in decisive or not _SECONDARY.fullmatch(name))
    ]


def measures_with_baseline(run: Run, rows: pl.Expr) -> pl.LazyFrame:
    """Some rows of the measures. Those of a recorded baseline go by the baseline's name."""
    parts = [run.measures.lazy().filter(rows)]
    if run.recorded_baseline and run.report.baseline:
        name = pl.lit(run.report.baseline.name, pl.Categorical())
        parts.append(run.recorded_baseline.measures.lazy().filter(rows).with_columns(system=name))
    return pl.concat(parts)


def standings(run: Run, metrics: Sequence[str], rows: pl.Expr | None = None) -> pl.DataFrame:
    """A row for each system, metric and case, with the `value` over its repeats and whether evidence is `missing`.

    For candidates, `gain` is the step from the baseline and `shortfall` the distance from the best score, both as a
    share of the metric's range, or of the range that is seen where it has none.
    """
    report = run.report
    wanted = pl.col("metric").is_in(metrics)
    values = _values(run, measures_with_baseline(run, wanted if rows is None else wanted & rows)).collect()
    values = values.join(_scales(report, metrics, values), on="metric")
    worth = (pl.col("value") - pl.col("best")) * pl.col("step")
    values = values.select("system", "metric", "case", "value", "missing", shortfall=(-worth).clip(0, 1))

    baseline, _ = outline.baseline_and_candidates(report)
    if baseline is None:
        return values.with_columns(gain=pl.lit(None, pl.Float64))
    is_baseline = pl.col("system") == baseline.name
    theirs = values.filter(is_baseline)
    before = theirs.select("metric", "case", before="shortfall")
    if run.recorded_baseline is not None:
        before = before.filter(_comparable(run))
    gain = pl.col("before") - pl.col("shortfall")
    ours = values.filter(~is_baseline).join(before, on=("metric", "case"), how="left")
    ours = ours.with_columns(gain=pl.when(gain.abs() > _ROUNDING).then(gain)).drop("before")
    return pl.concat([ours, theirs.with_columns(shortfall=None, gain=None)], how="vertical_relaxed")


def most_telling(run: Run, standing: pl.DataFrame, most: int) -> pl.Series:
    """Ids, so mixed that any first part of them holds regressions, gaps, low scores and gains in their shares."""
    ids = run.dataset.cases.ids
    loss, win = (-pl.col("gain")).clip(0), pl.col("gain").clip(0)
    notable = standing.lazy().filter(pl.col("missing") | (pl.col("shortfall") > 0) | pl.col("gain").is_not_null())
    if run.recorded_baseline is not None:
        notable = notable.filter(pl.col("case").is_in(ids.implode()))
    # Rounded, so that the order of adding cannot decide between equal cases.
    totals = notable.group_by("case").agg(
        pl.col("missing").sum(), pl.col("shortfall").sum().round(9), loss=loss.sum().round(9), win=win.sum().round(9)
    )
    found = totals.collect()
    queues = [
        found.filter(pl.col(order) > 0)
        .bottom_k(most, by=(order, "case"), reverse=(True, False))
        .sort(order, "case", descending=(True, False))
        .select("case", turn=pl.int_range(pl.len()) / share)
        for order, share in _SHARES.items()
    ]
    telling = pl.concat(queues).sort("turn", maintain_order=True)["case"]
    return pl.concat([telling, ids.head(most)]).unique(maintain_order=True).head(most)


def _values(run: Run, measures: pl.LazyFrame) -> pl.LazyFrame:
    missing = pl.col("excluded").is_not_null() & ~pl.col("excluded").is_in(GOLD_REASONS)
    for name, metric in run.report.definitions.items():
        if metric.excused:
            missing &= ~((pl.col("metric") == name) & pl.col("excluded").is_in(metric.excused))
    rows = measures.select("system", "metric", "case", "numerator", "denominator", missing=missing)
    reports = [one.report for one in (run, run.recorded_baseline) if one]
    if any(system.repeats > 1 for report in reports for system in report.systems.values()):
        sums = pl.col("numerator", "denominator").sum(), pl.col("missing").any()
        rows = rows.group_by("system", "metric", "case").agg(sums)
    value = (pl.col("numerator") / pl.col("denominator")).fill_nan(None)
    return rows.select("system", "metric", "case", "missing", value=value)


def _scales(report: Report, metrics: Sequence[str], values: pl.DataFrame) -> pl.DataFrame:
    """Each metric's `best` value, and the `step` that turns a rise of 1 into a share of its range."""
    rows = []
    for name in metrics:
        metric = report.definitions[name]
        if (limits := metric.limits) is None:
            seen = values.filter(pl.col("metric") == name, pl.col("value").is_finite())["value"].to_numpy()
            limits = (seen.min(), seen.max()) if len(seen) else (0.0, 1.0)
        low, high = limits
        rows.append((name, high if metric.sign > 0 else low, metric.sign / (high - low or 1)))
    return pl.DataFrame(rows, {"metric": pl.Categorical(), "best": pl.Float64, "step": pl.Float64}, orient="row")


def edited_cases(run: Run) -> pl.Series:
    """The ids whose input or gold is not what the recorded baseline had."""
    compared = (one for system in run.report.systems.values() for one in system.versus_baseline.values())
    if run.recorded_baseline is None or not any("case_changed" in one.excluded for one in compared):
        return run.dataset.cases.ids.clear()
    return changed_cases(run.recorded_baseline.dataset.cases, run.dataset.cases)


def _comparable(run: Run) -> pl.Expr:
    """The rows that the report's comparison paired: the same case, scored by the same rules."""
    compared = (pair for system in run.report.systems.values() for pair in system.versus_baseline.items())
    paired = [metric for metric, comparison in compared if comparison.pairs]
    return pl.col("metric").is_in(paired) & ~pl.col("case").is_in(edited_cases(run).implode())
