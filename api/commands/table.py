"""`scoregate table`: systems by metrics, with a block for each run."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import PurePath
from statistics import fmean

import polars as pl

from scoregate.core.errors import InputError, quoted, suggestion
from scoregate.core.progress import log
from scoregate.core.records.measures import Metric
from scoregate.core.records.report import Beats
from scoregate.core.stats.evidence import Evidence
from scoregate.core.stats.roster import Roster
from scoregate.core.store.runs import StoredRun
from scoregate.core.store.store import Store
from scoregate.core.wording import counted
from scoregate.reports import outline
from scoregate.reports.tables.table import MEAN, Block, Cell, ResultsTable
from scoregate.scorers.ranking.names import parse_names
from scoregate.suite.plan import SliceBy
from scoregate.suite.slicing import entries_of
from scoregate.tasks.assess import scorer_digests, side_of


def table(names: Sequence[str], asked: Sequence[str], store: str | None) -> ResultsTable:
    runs = _opened(names, Store.at(store))
    known = {name: metric for run in runs.values() for name, metric in run.report.definitions.items()}
    chosen = [name for spelling in asked for name in _meant(spelling, known)] or _usual_metrics(runs)
    metrics = {name: known[name] for section in outline.sections(chosen) for name in section.metrics}
    blocks = [Block.of(label, run.report, list(metrics), _beats(run, metrics)) for label, run in runs.items()]
    if len(blocks) > 1:
        _warn_of_other_settings(runs, metrics)
        if any(all(system in block.cells for block in blocks) for system in blocks[0].cells):
            blocks.append(_mean(blocks, metrics))
    return ResultsTable(metrics, blocks)


def _opened(names: Sequence[str], store: Store) -> dict[str, StoredRun]:
    """Each under the last part of its name, unless that would make two alike."""
    short = [PurePath(name).name or name for name in names]
    runs: dict[str, StoredRun] = {}
    for name, label in zip(names, short, strict=True):
        run, label = store.open(name), label if short.count(label) == 1 else name
        if any(run.location == other.location for other in runs.values()):
            raise InputError("this run is given twice, and would count twice in the mean", "Give it once.", name)
        runs[f"./{label}" if label == MEAN else label] = run
    return runs


def _usual_metrics(runs: Mapping[str, StoredRun]) -> list[str]:
    names = (
        name
        for run in runs.values()
        for name in outline.tabled_metrics(run.report)
        if name in outline.leading_metrics(run.report) or name == "cost_per_1000"
    )
    return list(dict.fromkeys(names))


def _meant(spelling: str, known: Mapping[str, Metric]) -> list[str]:
    """A metric goes by its whole name or by its end, and a ranking metric by any of its spellings."""
    if spelling in known:
        return [spelling]
    (start, slash, end), endings = spelling.rpartition("/"), [spelling]
    with suppress(ValueError):
        endings = [f"{start}{slash}{name}" for name in parse_names(end)]
    meant = []
    for ending in endings:
        found = [name for name in known if f"/{name}".endswith((f"/{ending}", f"/{spelling}"))]
        found = [name for name in found if known[name].derivation != "model"] or found
        if not found:
            raise InputError(f"no run has the metric {quoted(spelling)}", suggestion(spelling, known))
        if len(found) > 1:
            raise InputError(f"{quoted(spelling)} could be {' or '.join(found)}", "Give the whole name.")
        meant += found
    return meant


def _beats(run: StoredRun, metrics: Mapping[str, Metric]) -> dict[str, Beats]:
    """From the report, or else from the measures: a run of two systems has not kept them."""
    report, kept = run.report, run.report.beats or {}
    wanted = [name for name in metrics if name in report.definitions]
    if len(report.systems) == 1 or kept.keys() >= set(wanted):
        return kept
    entries = [entries_of(run.inputs.cases(number), SliceBy(), report.statistics) for number in run.inputs.parts]

    def read(metric: str) -> pl.DataFrame:
        return run.measures_where(pl.col("metric") == metric)

    sides = [side_of(report, system) for system in report.systems]
    evidence = Evidence(report.definitions, sides, None, read, Roster(entries), report.statistics)
    for name in wanted:
        evidence.beats(name)
        evidence.forget_rows()
    return evidence.figures.beats


def _mean(blocks: Sequence[Block], metrics: Mapping[str, Metric]) -> Block:
    """Only where every run has a value: the runs that are left may be the easy ones."""

    def cell(system: str, metric: str) -> Cell:
        cells = {block.run: block.cells.get(system, {}).get(metric, Cell()) for block in blocks}
        if lacking := [run for run, one in cells.items() if one.value is None]:
            return Cell(gap=f"no value in {', '.join(lacking)}")
        partial = [run for run, one in cells.items() if one.gap]
        gap = f"evidence is missing in {', '.join(partial)}" * bool(partial)
        return Cell(
            fmean(one.value or 0 for one in cells.values()), gap=gap, is_thin=any(one.is_thin for one in cells.values())
        )

    systems = dict.fromkeys(system for block in blocks for system in block.cells)
    return Block(MEAN, counted(len(blocks), "run"), {one: {m: cell(one, m) for m in metrics} for one in systems})


def _warn_of_other_settings(runs: Mapping[str, StoredRun], metrics: Mapping[str, Metric]) -> None:
    digests = [scorer_digests(run.report.definitions, run.report.scorers) for run in runs.values()]
    if differing := [name for name in metrics if len({one[name] for one in digests if name in one}) > 1]:
        log.warning("The runs were scored with different settings for %s.", ", ".join(differing))
