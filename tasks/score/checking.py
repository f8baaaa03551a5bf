"""Holds a shard's measures against what the scorers declared, so that a faulty scorer cannot pass a gate."""

from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np
import polars as pl

from scoregate.core.errors import InputError, RunError, quoted
from scoregate.core.records.measures import ROW_KEY, Metric
from scoregate.scorers.base import Scorers

_MOST_METRICS = 2000
_ROUNDING = 1e-9
_KEY = pl.struct(pl.col("system").to_physical(), "repeat", "case").hash()


def check(by_metric: Mapping[str, pl.DataFrame], keys: pl.DataFrame, scorers: Scorers) -> None:
    """`keys` has a row for each system, repeat and case. Every metric needs the same, with values within its bounds."""
    refuse_endless_names(by_metric)
    declared = [(name, metric) for name, scorer in scorers.items() for metric in scorer.metrics(name, scorers)]
    due = np.sort(keys.select(_KEY).to_series().to_numpy())
    for name in dict.fromkeys([*(metric.name for _, metric in declared if not metric.is_sparse), *by_metric]):
        scorer, metric = next((pair for pair in declared if pair[1].covers(name)), ("", None))
        if metric is None:
            raise RunError(f"A scorer gave rows for {quoted(name, 200)}, which none has declared.")
        rows = by_metric.get(name, keys.clear())
        is_whole = np.array_equal(np.sort(rows.select(_KEY).to_series().to_numpy()), due)
        if fault := (None if is_whole else _wrong_row(rows, keys, metric)) or _wrong_value(rows, metric):
            raise RunError(f"The scorer {scorer} is at fault: {name} has {fault}. No figure was made from it.")


def refuse_endless_names(metrics: Iterable[str]) -> None:
    """Each metric has a row for every case, so names that differ from case to case would fill the memory."""
    names = sorted(metrics)
    for family, count in Counter("/".join(name.split("/")[:2]) + "/" for name in names).items():
        if count > _MOST_METRICS:
            example = max(name for name in names if name.startswith(family))
            raise InputError(
                f"the evidence names more than {_MOST_METRICS:,} metrics under `{family}`, such as {quoted(example)}",
                "Use a fixed set of names, with no ids or times in them.",
            )


def _wrong_row(rows: pl.DataFrame, keys: pl.DataFrame, metric: Metric) -> str | None:
    rows = rows.select(ROW_KEY)
    faults = {
        "more than one row for": rows.filter(rows.is_duplicated()),
        "a row for the unknown": rows.join(keys, on=ROW_KEY, how="anti"),
        "no row for": rows.clear() if metric.is_sparse else keys.join(rows, on=ROW_KEY, how="anti"),
    }
    return next((f"{fault} {_named(found)}" for fault, found in faults.items() if found.height), None)


def _wrong_value(rows: pl.DataFrame, metric: Metric) -> str | None:
    if rows.is_empty():
        return None
    low, high = (0, len(metric.levels or ()) - 1) if metric.has_two_sides else metric.bounds
    numerator, denominator = pl.col("numerator"), pl.col("denominator")
    fits = numerator.is_not_nan() & denominator.is_finite() & (denominator >= 0)
    fits &= True if low is None else numerator >= (low - _ROUNDING * max(1, abs(low))) * denominator
    fits &= True if high is None else numerator <= (high + _ROUNDING * max(1, abs(high))) * denominator
    if (wrong := rows.filter(pl.col("excluded").is_null(), ~fits.fill_null(False))).is_empty():
        return None
    value = wrong.select(numerator / denominator).item(0, 0)
    return f"the value {value} for {_named(wrong)}, and its bounds are {low} and {high}"


def _named(rows: pl.DataFrame) -> str:
    system, repeat, case = rows.select(ROW_KEY).row(0)
    return f"case {quoted(case)} of system {quoted(system)}" + ("" if repeat == 1 else f", repeat {repeat}")
