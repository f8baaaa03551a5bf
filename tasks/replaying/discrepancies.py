"""Names where a replayed run differs from the kept one."""

from collections.abc import Iterator
from math import isclose
from typing import Any

import polars as pl

from scoregate.core.errors import quoted
from scoregate.core.records.measures import ROW_KEY
from scoregate.core.store.frames import read_table
from scoregate.core.store.runs import StoredRun

_SAME_VALUE = 1e-9
_MOST_CASES = 200
_RESULTS = ("value", "delta", "verdict", "ranked")


Path = tuple[str, ...]


def differing_results(old: Any, new: Any) -> dict[Path, str]:
    """Every value and verdict that the old report has, and the new one lacks or gives otherwise, by its keys."""
    now = dict(_results(new))
    return {
        path: f"report.json: {' '.join(path)} was {before}, and is now {now.get(path, 'absent')}"
        for path, before in _results(old)
        if path not in now or not _same(before, now[path])
    }


def differing_cases(old: StoredRun, new: StoredRun, *conditions: pl.Expr) -> list[str]:
    def outcomes(run: StoredRun, file: str) -> pl.DataFrame:
        measures = read_table(run.folder, file, *conditions)
        value = (pl.col("numerator") / pl.col("denominator")).round(9).cast(pl.String)
        return measures.select(*ROW_KEY, "metric", outcome=pl.coalesce(pl.col("excluded").cast(pl.String), value))

    parts = (outcomes(old, file).join(outcomes(new, file), on=(*ROW_KEY, "metric")) for file in old.measure_files())
    changed = pl.concat(both.filter(pl.col("outcome") != pl.col("outcome_right")) for both in parts)
    changed = changed.sort("system", "case", "repeat", "metric")
    lines = [
        f"system {quoted(system)}, case {quoted(case)}: {metric} was {before}, and is now {after}"
        for system, _, case, metric, before, after in changed.head(_MOST_CASES).iter_rows()
    ]
    return lines + [f"and {changed.height - _MOST_CASES:,} more measures"] * (changed.height > _MOST_CASES)


def _results(node: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    children = node.items() if isinstance(node, dict) else enumerate(node, 1) if isinstance(node, list) else ()
    for key, child in children:
        if key in _RESULTS and not isinstance(child, dict):
            yield (*path, key), child
        elif path or key not in ("scorers", "definitions"):
            yield from _results(child, (*path, str(key)))


def _same(before: Any, after: Any) -> bool:
    if isinstance(before, int | float) and isinstance(after, int | float):
        return isclose(before, after, rel_tol=_SAME_VALUE, abs_tol=_SAME_VALUE)
    return bool(before == after)
