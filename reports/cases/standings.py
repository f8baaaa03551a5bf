"""How each case stands against the baseline and against the best score. This orders cases, and is never a figure."""

from collections.abc import Sequence

import polars as pl

from scoregate.core.records.measures import GOLD_REASONS
from scoregate.core.records.report import Report
from scoregate.core.records.run import Run
from scoregate.reports import outline

_ROUNDING = 1e-9

# Of every ten cases kept, how many are taken from the top of each order.
_SHARES = {"loss": 5, "missing": 1, "shortfall": 2, "win": 2}


def case_metrics(report: Report) -> list[str]:
    decisive, quiet = outline.decisive_metrics(report), outline.uneventful(report)
    return [
        name
        for name, metric in report.definitions.items()
        if metric.reducer == "mean"
        and name not in quiet
        and (name in decisive or not outline.SECONDARY.fullmatch(name))
    ]


def measures_with_baseline(run: Run, rows: pl.Expr) -> pl.LazyFrame:
    """Some rows of the measures. Those of a recorded baseline go by the baseline's name."""
    parts = [run.measures.lazy().filter(rows)]
    if run.baseline_measures is not None and run.report.baseline:
        name = pl.lit(run.report.baseline.name, pl.Categorical())
        parts.append(run.baseline_measures.lazy().filter(rows).with_columns(system=name))
    return pl.concat(parts)


def standings(run: Run, metrics: Sequence[str]) -> pl.DataFrame:
    """A row for each system, metric and case, with the `value` over its repeats and whether evidence is `missing`.

    For candidates, `gain` is the step from the baseline and `shortfall` the distance from the best score, both as a
    share of the metric's range, or of the range that is seen where it has none.
    """
    report = run.report
    values = _values(run, measures_with_baseline(run, pl.col("metric").is_in(metrics))).collect()
    best, step = _scales(report, metrics, values)
    values = values.with_columns(shortfall=((best - pl.col("value")) * step).clip(0, 1), gain=pl.lit(None, pl.Float64))

    baseline, candidates = outline.baseline_and_candidates(report)
    if baseline is None:
        return values
    before, *others = (values.filter(system=one.name) for one in (baseline, *candidates))
    comparable = before.filter(_comparable(run)) if run.recorded_baseline else before
    unranked = before.with_columns(shortfall=pl.lit(None, pl.Float64))
    return pl.concat([unranked, *(_with_gains(own, comparable) for own in others)])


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


def _with_gains(own: pl.DataFrame, baseline: pl.DataFrame) -> pl.DataFrame:
    # The systems of one run mostly have their rows in the same order, which spares the join.
    key = ("metric", "case")
    if not own.select(key).equals(baseline.select(key)):
        baseline = own.select(key).join(baseline, on=key, how="left", maintain_order="left")
    gain = pl.lit(baseline["shortfall"]) - pl.col("shortfall")
    return own.with_columns(gain=pl.when(gain.abs() > _ROUNDING).then(gain))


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


def _scales(report: Report, metrics: Sequence[str], values: pl.DataFrame) -> tuple[pl.Expr, pl.Expr]:
    """For each row, its metric's best value, and the factor that turns a rise of 1 into a share of its range."""
    best, step = {}, {}
    for name in metrics:
        metric = report.definitions[name]
        if (limits := metric.limits) is None:
            seen = values.filter(pl.col("metric") == name, pl.col("value").is_finite())["value"].to_numpy()
            limits = (seen.min(), seen.max()) if len(seen) else (0.0, 1.0)
        low, high = limits
        best[name], step[name] = float(high if metric.sign > 0 else low), metric.sign / float(high - low or 1)
    if not metrics:
        return pl.lit(None, pl.Float64), pl.lit(None, pl.Float64)
    names = pl.col("metric")
    return names.replace_strict(best, return_dtype=pl.Float64), names.replace_strict(step, return_dtype=pl.Float64)


def edited_cases(run: Run) -> pl.Series:
    """The ids whose input is not what the recorded baseline had."""
    compared = (one for system in run.report.systems.values() for one in system.versus_baseline.values())
    may_differ = not run.report.statistics.paired or any("case_changed" in one.excluded for one in compared)
    if run.recorded_baseline is None or not may_differ:
        return run.dataset.cases.ids.clear()
    return run.dataset.cases.reworded_since(run.recorded_baseline.dataset.cases)


def _comparable(run: Run) -> pl.Expr:
    """The rows that the report's comparison paired: the same case, scored by the same rules."""
    compared = (pair for system in run.report.systems.values() for pair in system.versus_baseline.items())
    paired = [metric for metric, comparison in compared if comparison.pairs]
    return pl.col("metric").is_in(paired) & ~pl.col("case").is_in(edited_cases(run).implode())
