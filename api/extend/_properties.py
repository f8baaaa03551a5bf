"""What must hold for any scorer, ours or a plugin's."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from math import isfinite
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

import scoregate
from scoregate.core.errors import NotReproduced
from scoregate.core.records.measures import ROW_KEY, Metric
from scoregate.core.records.report import Report, Summary
from scoregate.scorers.pluggable.program import FAULTS

Records = Sequence[Mapping[str, Any]]

_SCORER, _GIVEN = "checked", "the outputs as given"
_EMPTY, _FAILED = "outputs that hold nothing", "failed calls"
_ODD_TEXTS = {"empty texts": "", "blank texts": " \n", "odd texts": "\u202eß İ 😀 {{ 1e999 }} \\ " * 500}


def check_scorer(scorer: Mapping[str, Any], cases: Records, outputs: Records) -> None:
    """Runs a scorer, given as in a suite, on a few cases and outputs with ids, and on damaged copies of them.

    Raises an AssertionError that lists each property that does not hold.
    """
    with TemporaryDirectory(prefix="scoregate-check-") as store:

        def scored(cases: Records, systems: Mapping[str, Records], shard_size: int | None = None) -> "scoregate.Report":
            suite = {"cases": cases, "systems": systems, "scorers": {_SCORER: scorer}, "statistics": {"resamples": 100}}
            return scoregate.run(suite, inline=True, store=store, shard_size=shard_size)

        given = scored(cases, {_GIVEN: outputs})
        reports = [given, *(scored(cases, {name: damaged}) for name, damaged in _damaged(outputs).items())]
        for key in _fields(cases):
            reports.append(scored(_without(key, cases), {f"cases without `{key}`": outputs}))
        faults = [fault for report in reports for fault in _faults(report)]
        if scored(cases[::-1], {_GIVEN: outputs[::-1]}, shard_size=1) != given:
            faults.append("the order of the cases, or the size of the shards, changes the report")
        try:
            scoregate.replay(str(given.folder), rescore=True)
        except NotReproduced as error:
            faults.append(f"scoring again gives other scores: {error.differences[-1]}")
    if faults:
        raise AssertionError("\n".join(faults))


def broken_figures(report: Report, measures: pl.DataFrame, metrics: Collection[str]) -> Iterator[str]:
    """Of these metrics, overall and in every slice."""
    if measures.filter(pl.col("metric").is_in(metrics)).select(*ROW_KEY, "metric").is_duplicated().any():
        yield "a case has two rows for one metric"
    for name, system in report.systems.items():
        parts = [(system.metrics, report.cases), *((one.metrics, one.cases) for one in system.slices.values())]
        for summaries, cases in parts:
            for metric in (one for one in metrics if one in summaries):
                for fault in _broken(summaries[metric], report.definitions[metric], cases * system.repeats):
                    yield f"on {name}, {metric} {fault}"


def _broken(summary: Summary, metric: Metric, answers: int) -> Iterator[str]:
    def are_in_bounds(*numbers: float | None) -> bool:
        known = [one for one in (metric.bounds[0], *numbers, metric.bounds[1]) if one is not None]
        return all(map(isfinite, known)) and known == sorted(known)

    if summary.cases + sum(summary.excluded.values()) != answers:
        yield "has measured and excluded cases that do not add up to all"
    if not (are_in_bounds(summary.value) and are_in_bounds(*summary.interval or ())):
        yield "leaves its bounds"
    if (summary.value is None) != bool(summary.unknown) or not (summary.cases or summary.value is None):
        yield "must have a value from some cases, or else say why it has none"


def _faults(report: "scoregate.Report") -> Iterator[str]:
    ((name, system),), metrics = report.systems.items(), report.scorers[_SCORER].metrics
    yield from broken_figures(report, report.measures, metrics)
    for case, detail in report.measures.filter(pl.col("excluded").is_in(FAULTS))["case", "detail"].head(1).iter_rows():
        yield f"on {name}, case {case!r} could not be scored: {detail}. Return `Unscored`, or add to `needs`."
    measured = [metric for metric in metrics if system.metrics[metric].cases]
    if name == _GIVEN and not measured:
        yield f"on {name}, no case was measured"
    if name in (_EMPTY, _FAILED) and measured:
        yield f"on {name}, {measured[0]} has a value. Missing evidence must never be a number."


def _damaged(outputs: Records) -> dict[str, Records]:
    # A record with nothing but an id would be refused as a file of the wrong kind.
    timed = [{"latency_ms": 1, **one} for one in outputs]
    return {
        _EMPTY: [{"id": one["id"], "latency_ms": 1} for one in outputs],
        _FAILED: [{**one, "error": "down"} for one in outputs],
        **{
            name: [{**one, "text": text} for one in outputs]
            for name, text in _ODD_TEXTS.items()
            if "text" in _fields(outputs)
        },
        **{f"outputs without `{key}`": _without(key, timed) for key in _fields(outputs) if key != "latency_ms"},
    }


def _fields(records: Records) -> list[str]:
    return sorted({key for record in records for key in record} - {"id"})


def _without(key: str, records: Records) -> Records:
    return [{name: value for name, value in record.items() if name != key} for record in records]
