"""The cases that the page carries, as JSON for its script."""

from typing import Any, NamedTuple

import orjson
import polars as pl
from markupsafe import Markup

from scoregate.core.records.run import Run
from scoregate.reports import outline
from scoregate.reports.cases.dossiers import Dossier, dossiers
from scoregate.reports.cases.standings import case_metrics, most_telling, standings
from scoregate.reports.text import shortened

MOST_REPEATS = 10

_MOST_CASES, _FEWEST_CASES = 1000, 20
_FEWEST_OF_A_PART = 4
_MOST_PIECES = 20_000
"""Scores and ranked items over all cases kept. They are built in Python, so this bounds the time."""
_PIECES_OF_A_RANKING = 4
_MOST_BYTES = 6_000_000
_MOST_BYTES_A_CASE = 60_000
_CUTS = ((4000, 100), (800, 30), (160, 10))
"""The longest text and the most facts, tried in turn on a case that is too large."""


class Explorer(NamedTuple):
    metrics: list[str]
    kept: int
    repeats_kept: int
    json: Markup


def explorer(run: Run) -> Explorer:
    metrics, everyone = case_metrics(run.report), outline.contenders(run.report)
    standing = standings(run, metrics)
    ids = most_telling(run, standing, _cases_affordable(run, len(metrics)))
    kept, size = [], 0
    for dossier in dossiers(run, ids, metrics, standing, MOST_REPEATS):
        encoded = _encoded(dossier)
        if size + len(encoded) <= _MOST_BYTES:
            kept.append(encoded)
            size += len(encoded)
    systems = [{"name": one.name, "baseline": one.is_baseline} for one in everyone]
    fragments = list(map(orjson.Fragment, kept))
    document = _inert({"systems": systems, "metrics": metrics, "cases": fragments})
    return Explorer(metrics, len(kept), MOST_REPEATS, Markup(document.decode()))


def candidates_for_the_page(part: Run, parts: int) -> pl.Series:
    """Parts are random samples, so thrice its share of each part's most telling cases will hold those of the run."""
    metrics = case_metrics(part.report)
    most = _cases_affordable(part, len(metrics))
    return most_telling(part, standings(part, metrics), min(most, 3 * most // parts + _FEWEST_OF_A_PART))


def _cases_affordable(run: Run, metrics: int) -> int:
    outputs = [one for repeats in run.dataset.systems.values() for one in repeats[:MOST_REPEATS]]
    pieces = sum(1 + metrics + _PIECES_OF_A_RANKING * bool(one.ranked.height) for one in outputs)
    return max(_FEWEST_CASES, min(_MOST_CASES, _MOST_PIECES // pieces))


def _encoded(dossier: Dossier) -> bytes:
    encoded = _inert(dossier)
    for longest, most in _CUTS:
        if len(encoded) <= _MOST_BYTES_A_CASE:
            break
        encoded = _inert(_cut(orjson.loads(encoded), longest, most))
    return encoded


def _cut(value: Any, longest: int, most: int, key: str = "") -> Any:
    if isinstance(value, str):
        return shortened(value, longest)
    if isinstance(value, dict):
        return {name: _cut(inner, longest, most, name) for name, inner in value.items()}
    if isinstance(value, list):
        if key in ("facts", "gold") and len(value) > most:
            value = [*value[:most], ["…", f"and {len(value) - most:,} more"]]
        return [_cut(inner, longest, most) for inner in value]
    return value


def _inert(value: object) -> bytes:
    """JSON that cannot end the script element that holds it, or open a comment there."""
    return orjson.dumps(value).replace(b"<", rb"\u003c")
