"""Ingests a suite's files and holds the suite against them. Every refusal comes here or before, ahead of any call."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from scoregate.core.errors import InputError, quoted, suggestion
from scoregate.core.progress import Progress, log
from scoregate.core.records.case import SPLITS
from scoregate.core.records.digesting import dataset_digest
from scoregate.core.store.attempt import Attempt
from scoregate.core.store.inputs import Checksums, Index, StoredInputs
from scoregate.core.store.runs import StoredRun
from scoregate.scorers.doubts import settle
from scoregate.suite.mistakes import Locator
from scoregate.suite.model import Suite
from scoregate.suite.plan import Plan
from scoregate.suite.slicing import slice_names
from scoregate.suite.validation import check_slices
from scoregate.systems.answers import Wanted
from scoregate.systems.registry import LiveSystem
from scoregate.tasks.engine import Engine
from scoregate.tasks.ingest.assembly import AssemblyJob, DocumentSupply, assemble, first_rows
from scoregate.tasks.ingest.dealing import deal
from scoregate.tasks.ingest.joins import require_a_match
from scoregate.tasks.ingest.sources import Choice, InMemory, Sources
from scoregate.tasks.ingest.survey import Survey, refuse_shared_sources
from scoregate.tasks.mapper import Mapper


@dataclass(frozen=True)
class Opened:
    """A suite that is sound in itself. Its files have been found, and read only if they make one part."""

    suite: Suite
    folder: Path
    locator: Locator
    plan: Plan
    live: Mapping[str, LiveSystem]
    sources: Sources
    rows: InMemory | None
    choice: Choice
    parts: int
    recorded_baseline: StoredRun | None


@dataclass(frozen=True)
class Prepared:
    plan: Plan
    inputs: StoredInputs
    files: Checksums
    """Those of the inputs that are written already."""
    ranked_rows: int
    supply: DocumentSupply
    live: Mapping[str, LiveSystem]
    wanted: Wanted
    held_out: str | None
    """The digest of all `final_test` cases, if the run scores any of them."""
    attempt: Attempt


def prepare(opened: Opened, attempt: Attempt, engine: Engine, progress: Progress) -> Prepared:
    suite, locator, choice, parts = opened.suite, opened.locator, opened.choice, opened.parts
    mapper = Mapper.over(parts, engine, progress)
    if opened.rows is None:
        attempt.staged.remove()
    rows = opened.rows or deal(opened.sources, parts, attempt.dealt, mapper)
    plan, baseline = opened.plan, opened.recorded_baseline
    supply = DocumentSupply(rows.documents, baseline.inputs if baseline else None, parts)

    jobs = [
        AssemblyJob(number, rows, choice, supply, plan.scorers, plan.slices, suite.frozen is not None, attempt.staged)
        for number in range(parts)
    ]
    if choice.limit and parts > 1:
        firsts = pl.concat(mapper.map("Finding the first cases", first_rows, jobs)).sort()
        last_row = firsts[choice.limit - 1] if len(firsts) >= choice.limit else None
        jobs = [replace(job, choice=choice._replace(last_row=last_row)) for job in jobs]
    assembled = mapper.map("Joining parts", assemble, jobs)
    surveys = [one.survey for one in assembled]
    wanted = Wanted(*map(any, zip(*(one.wanted for one in surveys), strict=True)))
    _hear(surveys, opened, wanted)

    with locator.blame("slices"):
        known = slice_names(pl.concat(one.slices for one in surveys), plan.slices)
    check_slices(suite, known, rows.sources.case_columns, locator)
    if baseline and choice.limit is not None and choice.limit < baseline.report.cases:
        log.warning("--limit leaves out cases of the baseline. They count as removed, against `min_coverage`.")

    index = Index(
        repeats=rows.sources.repeats | {name: system.repeats for name, system in opened.live.items()},
        parts=[one.cases for one in surveys],
        has_documents=rows.documents is not None,
    )
    inputs = StoredInputs(attempt.staged, index)
    if assembled[0].part:
        inputs.remember(0, assembled[0].part)
    # Of all such cases, so that --limit cannot make old data look new.
    looks = any(one.scores_held_out for one in surveys)
    return Prepared(
        plan=plan,
        inputs=inputs,
        files={file: checksum for one in assembled for file, checksum in one.files.items()},
        ranked_rows=sum(one.ranked_rows for one in surveys),
        supply=supply,
        live=opened.live,
        wanted=wanted,
        held_out=dataset_digest(pl.concat(one.held_out for one in surveys)) if looks else None,
        attempt=attempt,
    )


def _hear(surveys: Sequence[Survey], opened: Opened, wanted: Wanted) -> None:
    """Raises and warns of what the parts have found, the most basic faults first."""
    file, locator = next(iter(opened.sources.readings.values())).name, opened.locator
    for matches in zip(*(one.matches for one in surveys), strict=True):
        require_a_match(matches)
    refuse_shared_sources(surveys, file)
    if wanted.calls and (unread := next((one.unread for one in surveys if one.unread), None)):
        raise unread
    if not any(one.cases for one in surveys):
        split, used = str(opened.choice.split), sorted({split for one in surveys for split in one.splits})
        raise InputError(f"no case is in the split {quoted(split)}", suggestion(split, used or SPLITS), file)
    if (frozen := opened.suite.frozen) is not None:
        both = zip(*(one.digests for one in surveys if one.digests), strict=True)
        if frozen not in (digests := [dataset_digest(pl.concat(parts)) for parts in both]):
            with locator.blame("frozen"):
                cause = f"the cases are frozen as {frozen}, but their digest is now {digests[0]}"
                raise InputError(cause, "Restore the cases or, if the change is meant, put the new digest here.")
    for name in opened.suite.scorers:
        with locator.blame("scorers", name):
            if refusal := next((one.refusals[name] for one in surveys if name in one.refusals), None):
                raise refusal
            settle(doubt for one in surveys for doubt in one.doubts[name])
    settle(doubt for one in surveys for doubt in one.about_outputs)
