"""How each case stands against the baseline and against the best score. This orders cases, and is never a figure."""

from collections.abc import Sequence

import polars as pl

from scoregate.core.records.measures import CASE_ADDED, CASE_CHANGED, CASE_REMOVED, GOLD_REASONS, NOT_RATED
from scoregate.core.records.report import Report
from scoregate.core.records.run import Run
from scoregate.core.records.tables import Cases, ids_without
from scoregate.reports import outline

SECOND_SIDE = 128
"""Where two sides give a level each, `levels` holds the first's plus this many times the second's."""

_ROUNDING = 1e-9
_STATES = pl.Schema({"case": pl.String, "state": pl.String})


def case_metrics(report: Report) -> list[str]:
    """Those that say something of a single case, and any that a gate or a confusion matrix leads to."""
    led_to = {*outline.decisive_metrics(report), *(matrix.metric for matrix in outline.matrices(report))}
    quiet = outline.uneventful(report)
    return [
        name
        for name, metric in report.definitions.items()
        if name in led_to or (metric.reducer == "mean" and name not in quiet and metric.role == "main")
    ]


def is_aside(report: Report, name: str) -> bool:
    """Latency and cost move in every case, and kappa repeats another metric. They count only when asked for."""
    metric = report.definitions[name]
    return metric.reducer != "mean" or not (metric.limits or report.scorer_of(name))


def measures_with_baseline(run: Run, rows: pl.Expr) -> pl.LazyFrame:
    """Some rows of the measures. Those of a recorded baseline go by the baseline's name."""
    parts = [run.measures.lazy().filter(rows)]
    if run.baseline_measures is not None and run.report.baseline:
        name = pl.lit(run.report.baseline.name, pl.Categorical())
        parts.append(run.baseline_measures.lazy().filter(rows).with_columns(system=name))
    return pl.concat(parts)


def states(run: Run) -> pl.DataFrame:
    """The cases that were `changed`, `removed` or `added` since a recorded baseline.

    Where the sides are not paired, a case that the baseline did not have as it stands is `other`.
    """
    if run.recorded_baseline is None:
        return _STATES.to_frame()
    report, own, earlier = run.report, run.dataset.cases, run.recorded_baseline.dataset.cases
    compared = (one for system in report.systems.values() for one in system.versus_baseline.values())
    reasons, found = {reason for one in compared for reason in one.excluded}, {}
    new = ids_without(own.ids, earlier.ids)
    if not report.statistics.paired:
        found["other"] = pl.concat([own.reworded_since(earlier), new])
    if CASE_CHANGED in reasons:
        found["changed"] = own.reworded_since(earlier)
    if CASE_ADDED in reasons:
        found["added"] = new
    # Which of the baseline's cases a sample or a choice of cases would have taken, the report does not say.
    if CASE_REMOVED in reasons and not (report.sample or report.partial):
        gone = earlier.among(ids_without(earlier.ids, own.ids))
        found["removed"] = pl.Series([case.id for case in gone if report.split in (None, case.split)], dtype=pl.String)
    frames = (ids.to_frame("case").with_columns(state=pl.lit(state)) for state, ids in found.items())
    return pl.concat([_STATES.to_frame(), *frames])


def listed_cases(run: Run) -> Cases:
    """The run's own, and then those that it should have had."""
    own, removed = run.dataset.cases, states(run).filter(state="removed")["case"]
    if run.recorded_baseline is None or removed.is_empty():
        return own
    gone = run.recorded_baseline.dataset.cases.among(removed)
    return Cases(pl.concat([own.table, gone.table], how="diagonal_relaxed"), pl.concat([own.judgments, gone.judgments]))


def slice_members(cases: Cases, report: Report) -> pl.DataFrame:
    return cases.members(sorted({name.partition("=")[0] for name in outline.slice_sizes(report)})).drop("column")


def standings(run: Run, metrics: Sequence[str]) -> pl.DataFrame:
    """A row for each system, metric and case, with its `value` and `levels`, and whether it `failed` or is `missing`.

    `shortfall` is the distance from the best score, and a candidate's `gain` the step from the baseline, both as a
    share of the metric's range.
    """
    report, (baseline, candidates) = run.report, outline.baseline_and_candidates(run.report)
    values = _values(run, metrics, baseline.name if baseline else None).collect()
    values = values.with_columns(shortfall=_shortfall(report, metrics), gain=pl.lit(None, pl.Float64))
    if baseline is None:
        return values
    before, *others = (values.filter(system=one.name) for one in (baseline, *candidates))
    comparable = before
    if run.recorded_baseline:
        since = states(run)
        is_lost = pl.col("case").is_in(since.filter(pl.col("state") != "other")["case"].implode())
        is_pair = pl.col("case").is_in(run.dataset.cases.ids.implode()) & ~pl.col("case").is_in(since["case"].implode())
        before = before.filter(is_pair | is_lost)
        before = before.with_columns(missing=pl.col("missing") | (is_lost & pl.col("value").is_not_null()))
        compared = (pair for system in report.systems.values() for pair in system.versus_baseline.items())
        comparable = before.filter(is_pair, pl.col("metric").is_in([name for name, one in compared if one.pairs]))
    return pl.concat([before, *(_with_gains(own, comparable) for own in others)])


def totals(standing: pl.LazyFrame, report: Report, metric: str | None, system: str | None) -> pl.LazyFrame:
    """By case, over one metric and system or over all. What the baseline lacks is missing to every candidate."""
    baseline, candidates = outline.baseline_and_candidates(report)
    metrics = [metric] if metric else [name for name in case_metrics(report) if not is_aside(report, name)]
    is_own = pl.col("system").is_in([system] if system else [one.name for one in candidates])
    is_baseline = pl.col("system") == baseline.name if baseline else pl.lit(False)
    rows = standing.filter(pl.col("metric").is_in(metrics), is_own | is_baseline).select(
        "case",
        "missing",
        loss=(-pl.col("gain")).clip(0),
        win=pl.col("gain").clip(0),
        shortfall=pl.when(is_own).then("shortfall"),
        measured=is_own & pl.col("value").is_not_null(),
        failed=is_own & pl.col("failed"),
    )
    # Rounded, so that the order of adding cannot decide between equal cases.
    return rows.group_by("case").agg(
        pl.col("missing", "measured", "failed").sum(), pl.col("loss", "win", "shortfall").sum().round(9)
    )


def _with_gains(own: pl.DataFrame, baseline: pl.DataFrame) -> pl.DataFrame:
    # The systems of one run mostly have their rows in the same order, which spares the join.
    key = ("metric", "case")
    if not own.select(key).equals(baseline.select(key)):
        baseline = own.select(key).join(baseline.drop("levels"), on=key, how="left", maintain_order="left")
    gain = pl.lit(baseline["shortfall"]) - pl.col("shortfall")
    return own.with_columns(gain=pl.when(gain.abs() > _ROUNDING).then(gain))


def _values(run: Run, metrics: Sequence[str], baseline: str | None) -> pl.LazyFrame:
    name, numerator, paired, excluded = map(pl.col, ("metric", "numerator", "paired", "excluded"))
    missing, score, level = excluded.is_not_null() & ~excluded.is_in(GOLD_REASONS), numerator, numerator
    for metric in map(run.report.definitions.__getitem__, metrics):
        is_it = name == metric.name
        if metric.excused:
            missing &= ~(is_it & excluded.is_in(metric.excused))
        if metric.reducer == "corrected":
            score = pl.when(is_it & excluded.is_null()).then(pl.coalesce(paired, numerator)).otherwise(score)
        if metric.has_two_sides:
            score = (
                pl.when(is_it).then(1 - (numerator - paired).abs() / (len(metric.levels or "ab") - 1)).otherwise(score)
            )
            level = pl.when(is_it).then(numerator + SECOND_SIDE * paired).otherwise(level)
    # As in the comparisons, no candidate gains from an answer that the baseline did not give.
    stands_in = (pl.col("system") == (baseline or "")) & (
        _counts("missing_output") | ((name == "coverage") & (numerator == 0))
    )
    has_levels = name.is_in([one for one in metrics if run.report.definitions[one].levels])
    rows = measures_with_baseline(run, name.is_in(metrics)).select(
        *("system", "metric", "case", "repeat"),
        pl.when(~stands_in).then(score).alias("numerator"),
        pl.when(~stands_in).then("denominator"),
        missing=missing | stands_in | _counts(NOT_RATED),
        failed=~pl.col("passed").fill_null(True),
        levels=pl.when(has_levels).then(level).cast(pl.UInt16, strict=False),
    )
    reports = [one.report for one in (run, run.recorded_baseline) if one]
    if any(system.repeats > 1 for report in reports for system in report.systems.values()):
        sums = pl.col("numerator", "denominator").sum(), pl.col("missing", "failed").any()
        rows = rows.group_by("system", "metric", "case").agg(*sums, pl.col("levels").sort_by("repeat"))
    else:
        rows = rows.with_columns(pl.concat_list("levels"))
    value = (numerator / pl.col("denominator")).fill_nan(None)
    return rows.select("system", "metric", "case", "missing", "failed", "levels", value=value)


def _counts(what: str) -> pl.Expr:
    return pl.col("counts").str.contains(f'"{what}"', literal=True).fill_null(False)


def _shortfall(report: Report, metrics: Sequence[str]) -> pl.Expr:
    """A metric without a range is squeezed into one, around the size of its figures."""
    shortfall, value = pl.lit(None, pl.Float64), pl.col("value")
    for metric in map(report.definitions.__getitem__, metrics):
        if limits := (0, 1) if metric.has_two_sides else metric.limits:
            share = ((value - limits[0]) / (limits[1] - limits[0])).clip(0, 1)
        else:
            usual = max(abs(system.metrics[metric.name].value or 0) for system in report.systems.values()) or 1.0
            share = value.sign() * (1 - usual / (value.abs() + usual))
        shortfall = (
            pl.when(pl.col("metric") == metric.name).then(1 - share if metric.sign > 0 else share).otherwise(shortfall)
        )
    return shortfall
