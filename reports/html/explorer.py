"""What the case explorer's script is told of a run, and the cases that `report.html` carries for it."""

from typing import Any, NamedTuple

import orjson
import polars as pl

from scoregate.core.errors import shortened
from scoregate.core.records.report import Report
from scoregate.core.records.run import Run
from scoregate.reports import outline
from scoregate.reports.cases.dossiers import STATES, Dossier, dossiers
from scoregate.reports.cases.lists import listers
from scoregate.reports.cases.search import LOOK_ALIKES
from scoregate.reports.cases.standings import case_metrics, is_aside, listed_cases, standings
from scoregate.reports.cases.telling import most_telling
from scoregate.reports.html.templates import inert_json

_MOST_CASES, _FEWEST_CASES = 1000, 20
_FEWEST_OF_A_PART = 4
_MOST_REPEATS = 10
_MOST_PIECES = 20_000
"""Scores and ranked items over all cases kept. They are built in Python, so this bounds the time."""
_PIECES_OF_A_RANKING = 4
_MOST_BYTES = 6_000_000
_BYTES_A_CASE = 15_000, 60_000
"""A case is cut at its share of the page, but within these."""
_LONGEST_DOCUMENT = 300
_CUTS = ((4000, 100), (800, 30), (160, 10))
"""The longest text and the most facts or turns, tried in turn on a case that is too large."""


class Explorer(NamedTuple):
    """In the viewer, which has all cases and repeats, `kept` and `repeats_kept` are None."""

    metrics: list[str]
    data: dict[str, Any]
    kept: int | None = None
    repeats_kept: int | None = None

    @classmethod
    def of(cls, report: Report) -> "Explorer":
        metrics, views = case_metrics(report), listers(report)
        cuts = {
            name: {"view": number, "cut": cut} for number, view in enumerate(views) for name, cut in view.cuts.items()
        }
        described = (
            {
                "name": name,
                "aside": is_aside(report, name),
                "levels": report.definitions[name].levels,
                **cuts.get(name, {}),
            }
            for name in metrics
        )
        data = {
            "systems": [{"name": one.name, "baseline": one.is_baseline} for one in outline.contenders(report)],
            "metrics": list(described),
            "views": [view.name for view in views],
            "slices": list(outline.slice_sizes(report)),
            "states": STATES,
        }
        return cls(metrics, data)


def kept_cases(run: Run) -> Explorer:
    explorer = Explorer.of(run.report)
    standing = standings(run, explorer.metrics)
    ids = most_telling(run, standing, _cases_affordable(run, len(explorer.metrics)))
    room = min(max(_MOST_BYTES // max(len(ids), 1), _BYTES_A_CASE[0]), _BYTES_A_CASE[1])
    kept, own, size = [], 0, 0
    for dossier in dossiers(run, ids, explorer.metrics, standing, _MOST_REPEATS):
        encoded = _encoded(dossier, room)
        if size + len(encoded) <= _MOST_BYTES:
            kept.append(orjson.Fragment(encoded))
            own, size = own + (dossier.state != "removed"), size + len(encoded)
    data = explorer.data | {"cases": kept, "hasAll": own == run.report.cases, "lookAlikes": LOOK_ALIKES}
    return Explorer(explorer.metrics, data, own, _MOST_REPEATS)


def candidates_for_the_page(part: Run, parts: int) -> pl.Series:
    """Parts are random samples, so thrice its share of each part's most telling cases will hold those of the run."""
    metrics = case_metrics(part.report)
    most = _cases_affordable(part, len(metrics))
    ids, share = listed_cases(part).ids, min(most, 3 * most // parts + _FEWEST_OF_A_PART)
    return ids if len(ids) <= share else most_telling(part, standings(part, metrics), share)


def _cases_affordable(run: Run, metrics: int) -> int:
    outputs = [one for repeats in run.dataset.systems.values() for one in repeats[:_MOST_REPEATS]]
    rankings = _PIECES_OF_A_RANKING * len(listers(run.report))
    pieces = sum(1 + metrics + rankings * bool(one.ranked.height) for one in outputs)
    return max(_FEWEST_CASES, min(_MOST_CASES, _MOST_PIECES // pieces))


def _encoded(dossier: Dossier, room: int) -> bytes:
    """One that has lost any text is marked as `cut`."""
    has_long_documents = any(len(text) > _LONGEST_DOCUMENT for _, text in dossier.documents)
    dossier.documents = [(item, shortened(text, _LONGEST_DOCUMENT)) for item, text in dossier.documents]
    whole = {name: getattr(dossier, name) for name in dossier.__slots__}
    encoded = inert_json(whole | {"cut": has_long_documents})
    for longest, most in _CUTS:
        if len(encoded) <= room:
            break
        encoded = inert_json(_cut(orjson.loads(encoded), longest, most) | {"cut": True})
    return encoded


def _cut(value: Any, longest: int, most: int, key: str = "") -> Any:
    if isinstance(value, str):
        return value if key == "id" else shortened(value, longest)
    if isinstance(value, dict):
        return {name: _cut(inner, longest, most, name) for name, inner in value.items()}
    if isinstance(value, list) and key != "slices":
        if key in ("facts", "gold", "turns") and len(value) > most:
            value = [*value[: most // 2], ["…", f"and {len(value) - most:,} more"], *value[-most // 2 :]]
        return [_cut(inner, longest, most) for inner in value]
    return value
