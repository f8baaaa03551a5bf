"""`scoregate rank`: the ranking scorer without a suite, fed a block of queries at a time so that memory stays flat."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import polars as pl

from scoregate.core.errors import InputError
from scoregate.core.files import Source, read_documents, scan_outputs
from scoregate.core.files.rankings import naming_several_systems
from scoregate.core.files.reading import Reading
from scoregate.core.progress import Progress
from scoregate.core.records.dataset import Batch, Dataset
from scoregate.core.records.measures import stacked
from scoregate.core.records.run import Run
from scoregate.core.records.tables import RECORDS, Cases, Outputs, ids_without
from scoregate.core.store.folder import Folder
from scoregate.scorers.base import InputPart, Scorers
from scoregate.scorers.doubts import Doubt, settle
from scoregate.scorers.outcomes import OUTCOMES, Outcomes
from scoregate.scorers.ranking import refusals
from scoregate.scorers.ranking.scorer import Ranking
from scoregate.scorers.ranking.trace import Trace, trace_files
from scoregate.suite.mistakes import Locator
from scoregate.suite.plan import Plan
from scoregate.suite.warnings import unjudged_run
from scoregate.tasks.assess import Basis, assess_in_memory
from scoregate.tasks.ingest.joins import Match, require_a_match
from scoregate.tasks.ingest.sources import CASES, JUDGMENTS, InMemory, Sources
from scoregate.tasks.score.completing import completed, measured, reported_metrics

SCORER = "main"

_SUFFIXES = re.compile(r"(?<=.)(\.(run|trec|res|txt|[ct]sv|jsonl?|parquet|xlsx|gz|bz2|xz|zst|zip))+$", re.IGNORECASE)
_NO_OUTPUTS = RECORDS.to_frame()


class _Block(NamedTuple):
    ids: pl.Series
    measures: list[pl.DataFrame]
    trace: Trace | None
    has_lists: bool
    doubts: list[Doubt]


class Inputs(NamedTuple):
    """With several runs, the first is the baseline."""

    judgments: Source
    runs: Mapping[str, Source]
    queries: Source | None = None
    documents: Source | None = None

    @property
    def baseline(self) -> str | None:
        return next(iter(self.runs)) if len(self.runs) > 1 else None


def ranking_scorer(**options: Any) -> Ranking:
    return Locator().validated(Ranking, {"convention": "trec"} | {k: v for k, v in options.items() if v is not None})


def rank(
    inputs: Inputs, scorer: Ranking, trace: str | None, out: str | None, overwrite: bool, *, figures_only: bool = False
) -> Run:
    """The result has all measures, and the cases without their outputs.

    With `figures_only` the report need not identify its dataset, which takes a digest of every query's judgments.
    """
    if out is not None:
        return _kept(inputs, scorer, trace, out, overwrite)
    with naming_several_systems(inputs.runs.values()):
        return _streamed(inputs, scorer, trace, figures_only)


def _streamed(inputs: Inputs, scorer: Ranking, trace: str | None, figures_only: bool) -> Run:
    scorer, runs = scorer.loaded(Path.cwd()), inputs.runs
    cases = _judged_cases(inputs.judgments, inputs.queries)
    gold, catalogue = Dataset(cases, {}), read_documents(inputs.documents) if inputs.documents else None
    doubts = scorer.inspect(SCORER, InputPart(gold, gold, catalogue), {})
    items = refusals.require_complete_judgments(cases, catalogue) if scorer.convention == "complete" else None
    cases, tracing = cases.among(cases.ids), trace is not None

    blocks = [block for name, run in runs.items() for block in _scan(name, run, cases, scorer, items, tracing)]
    settle([*doubts, *(doubt for block in blocks for doubt in block.doubts)])
    if trace is not None:
        for file, content in trace_files([block.trace for block in blocks if block.trace], cases.ids).items():
            Folder.at(trace).write(file, content)

    plan = Plan.model_construct(name="rank", scorers={SCORER: scorer}, baseline=inputs.baseline)
    dataset = Dataset(cases, {name: [Outputs(_NO_OUTPUTS)] for name in runs})
    scorers: Scorers = {SCORER: scorer, OUTCOMES: Outcomes()}
    by_metric = completed(stacked(frame for block in blocks for frame in block.measures), dataset, scorers)
    basis = Basis.of(plan, dataset.repeats, reported_metrics(scorers, measured(by_metric)))
    report = assess_in_memory(basis, by_metric, cases.ids, "" if figures_only else cases.digest)
    return Run(report, stacked(by_metric.values()), dataset)


def _kept(inputs: Inputs, scorer: Ranking, trace: str | None, out: str, overwrite: bool) -> Run:
    """A run of a suite like any other, but in a store of its own, so that it leaves nothing but its folder."""
    from scoregate.commands.run import run_suite
    from scoregate.tasks.load import RunRequest

    sources = {"judgments": inputs.judgments, "cases": inputs.queries, "documents": inputs.documents}
    suite = {name: source for name, source in sources.items() if source} | {
        "name": "rank",
        "systems": dict(inputs.runs),
        "baseline": inputs.baseline,
        "scorers": {SCORER: scorer.model_copy(update={"trace": trace is not None})},
    }
    with TemporaryDirectory(prefix="scoregate-") as store:
        request = RunRequest(suite, out, overwrite, store)
        stored = run_suite(request, inline=True, workers=None, dask=None, progress=Progress())
    for file in (traced := stored.folder / "trace").names():
        Folder.at(str(trace)).write(file, traced.chunks(file))
    return Run(stored.report, stored.measures_where(), Dataset(stored.inputs.cases(0, 1), {}), location=stored.location)


def _judged_cases(judgments: Source, queries: Source | None) -> Cases:
    readings = {JUDGMENTS: Reading.of(judgments, "judgments")} | (
        {CASES: Reading.of(queries, "cases")} if queries else {}
    )
    dataset, matches = InMemory.read(Sources(readings, {})).joined(0)
    for match in matches:
        require_a_match([match])
    return dataset.cases


def named_after_files(sources: Sequence[Source], for_a_table: bool = False) -> dict[str, Source]:
    """By file name; by path where names repeat; with a number where paths do too. A table needs no suffixes."""
    files = [Path(source.name).name if source.data is None else "run" for source in sources]
    if for_a_table and len(set(bare := [_SUFFIXES.sub("", file) for file in files])) == len(set(files)):
        files = bare
    paths = [
        source.path or file if files.count(file) > 1 else file for source, file in zip(sources, files, strict=True)
    ]
    seen: Counter[str] = Counter()
    named = {}
    for path, source in zip(paths, sources, strict=True):
        seen[path] += 1
        named[path if seen[path] == 1 else f"{path} ({seen[path]})"] = source
    return named


def _scan(
    system: str, run: Source, cases: Cases, scorer: Ranking, items: pl.Series | None, tracing: bool
) -> list[_Block]:
    outcomes = Outcomes(latency=False, cost=False)
    doubts: list[Doubt] = []

    def scored(part: Cases, outputs: Outputs) -> _Block:
        batch = Batch(system, 1, part, outputs.among(part.ids))
        scorer.refuse_bad_lists(rows := scorer.rows(batch))
        measures = [*scorer.frames(SCORER, rows), *outcomes.measure(OUTCOMES, batch)]
        trace = scorer.traced(batch, system) if tracing else None
        return _Block(outputs.ids, measures, trace, outputs.has_lists, scorer.inspect_lists(outputs))

    def visit(outputs: Outputs) -> _Block:
        if items is not None:
            refusals.require_complete_lists(cases, outputs, items)
        part = cases.among(outputs.ids)
        if all(doubt.message for doubt in doubts):
            doubts.extend(unjudged_run(part, [outputs], run.name))
        return scored(part, outputs)

    blocks = scan_outputs(run, visit, ranks=items is not None)
    if not any(block.has_lists for block in blocks):
        raise InputError("it holds no ranking", "Give a TREC run, or outputs that have `ranking`.", run.name)
    listed = pl.concat([block.ids for block in blocks])
    require_a_match([Match.of(listed, cases.ids, run.name, "query")])
    settle(doubts)
    unlisted = cases.among(ids_without(cases.ids, listed))
    return [*blocks, scored(unlisted, Outputs(_NO_OUTPUTS, file=run.name))] if len(unlisted) else blocks


def values_by_case(run: Run) -> dict[str, dict[str, dict[str, float | None]]]:
    """By system, case and metric; None where the case is excluded."""
    values: dict[str, dict[str, dict[str, float | None]]] = {system: {} for system in run.report.systems}
    rows = run.measures.select("system", "case", "metric", pl.col("numerator") / pl.col("denominator"))
    for system, case, metric, value in rows.sort("case", maintain_order=True).iter_rows():
        values[system].setdefault(case, {})[metric] = value
    return values
