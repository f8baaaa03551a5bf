"""Ingests a suite's files and holds the suite against them. Every refusal comes here or before, ahead of any call."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import polars as pl
from msgspec import Struct
from msgspec.structs import replace

from scoregate.core.errors import InputError, quoted, suggestion
from scoregate.core.files.rankings import naming_several_systems
from scoregate.core.progress import Progress, log
from scoregate.core.records.case import SPLITS
from scoregate.core.records.digesting import dataset_digest
from scoregate.core.records.report import Report
from scoregate.core.store.attempt import Attempt
from scoregate.core.store.inputs import Checksums, Index, StoredInputs
from scoregate.core.store.runs import StoredRun
from scoregate.core.wording import counted
from scoregate.scorers.base import Scorer
from scoregate.scorers.doubts import settle
from scoregate.suite.mistakes import Locator
from scoregate.suite.model import Suite
from scoregate.suite.narrowing import Narrowing
from scoregate.suite.plan import Plan
from scoregate.suite.slicing import slice_names
from scoregate.suite.validation import check_slices
from scoregate.systems.answers import Wanted
from scoregate.systems.base import LiveSystem
from scoregate.tasks.engine import Engine
from scoregate.tasks.engine.mapper import Mapper
from scoregate.tasks.ingest.assembly import AssemblyJob, DocumentSupply, assemble, first_rows, lowest_keys
from scoregate.tasks.ingest.choice import CaseChoice
from scoregate.tasks.ingest.copied_gold import refuse_copies
from scoregate.tasks.ingest.dealing import deal
from scoregate.tasks.ingest.joins import require_a_match
from scoregate.tasks.ingest.short_rows import short_rows
from scoregate.tasks.ingest.sources import InMemory, Sources
from scoregate.tasks.ingest.stale_outputs import stale_outputs
from scoregate.tasks.ingest.survey import Survey, refuse_shared_sources


class Opened(Struct, frozen=True):
    """A suite that is sound in itself. Its files have been found, and read only if they make one part."""

    suite: Suite
    folder: Path
    locator: Locator
    plan: Plan
    live: Mapping[str, LiveSystem]
    sources: Sources
    rows: InMemory | None
    choice: CaseChoice
    parts: int
    recorded_baseline: StoredRun | None
    required_cases: Sequence[str] = ()
    """Those of the chosen ids that must exist."""
    earlier_outputs: StoredRun | None = None


class Prepared(Struct, frozen=True):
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
    earlier_outputs: StoredRun | None


def prepare(opened: Opened, attempt: Attempt, engine: Engine, progress: Progress) -> Prepared:
    with naming_several_systems(one.beside(opened.folder) for one in opened.suite.output_files):
        return _prepare(opened, attempt, engine, progress)


def _prepare(opened: Opened, attempt: Attempt, engine: Engine, progress: Progress) -> Prepared:
    suite, locator, choice, parts = opened.suite, opened.locator, opened.choice, opened.parts
    mapper = Mapper.over(parts, engine, progress)
    if opened.rows is None:
        attempt.staged.remove()
    rows = opened.rows or deal(opened.sources, parts, attempt.dealt, mapper)
    plan, baseline = opened.plan, opened.recorded_baseline
    supply = DocumentSupply(rows.documents, baseline.inputs if baseline else None, parts)

    jobs = [
        AssemblyJob(number, rows, choice, supply, plan, suite.frozen is not None, attempt.staged)
        for number in range(parts)
    ]
    if choice.sample:
        keys = pl.concat(mapper.map("Drawing the sample", lowest_keys, jobs)).sort()
        choice = choice._replace(sample_cut=keys[choice.sample - 1] if len(keys) > choice.sample else None)
        jobs = [replace(job, choice=choice) for job in jobs]
    if choice.limit and parts > 1:
        firsts = pl.concat(mapper.map("Finding the first cases", first_rows, jobs)).sort()
        last_row = firsts[choice.limit - 1] if len(firsts) >= choice.limit else None
        jobs = [replace(job, choice=choice._replace(last_row=last_row)) for job in jobs]
    assembled = mapper.map("Joining parts", assemble, jobs)
    surveys = [one.survey for one in assembled]
    sizes = [one.cases for one in surveys]
    wanted = Wanted(*map(any, zip(*(one.wanted for one in surveys), strict=True)))
    found = _findings(surveys, opened, rows.sources)
    plan = plan.model_copy(update={"sample_cut": choice.sample_cut, "scorers": _informed(plan, surveys), **found})
    _hear(surveys, opened, wanted)
    if column := plan.statistics.cluster_by:
        with locator.blame("statistics", "cluster_by"):
            _check_clusters(surveys, column, rows.sources.case_columns)

    with locator.blame("slices"):
        known = slice_names(pl.concat(one.slices for one in surveys), plan.slices)
    check_slices(suite, known, rows.sources.case_columns, locator)
    rows.sources.check_case_columns(plan.case_columns, {key for one in surveys for key in one.inner_keys})
    if baseline:
        _warn_of_other_cases(plan, sum(sizes), baseline.report)

    index = Index(
        repeats=rows.sources.repeats | {name: system.repeats for name, system in opened.live.items()},
        parts=sizes,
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
        earlier_outputs=opened.earlier_outputs,
    )


def _findings(surveys: Sequence[Survey], opened: Opened, sources: Sources) -> dict[str, object]:
    """What the plan keeps of the surveys, since the gates need it and the stored inputs do not show it."""
    echoes = (echo for one in surveys for echo in one.echoes)
    return {
        "absent": _absent(surveys, opened) or None,
        "only_named": sum(one.only_named for one in surveys) or None,
        "short_rows": short_rows([one.blanks for one in surveys], _cases_file(opened)) or None,
        "stale_outputs": stale_outputs(echoes, sources.naming_the_input_plainly) or None,
    }


def _informed(plan: Plan, surveys: Sequence[Survey]) -> dict[str, Scorer]:
    scorers = dict(plan.scorers)
    for of_a_side in zip(*(one.notes for one in surveys), strict=True):
        for name in of_a_side[0]:
            scorers[name] = scorers[name].with_notes(pl.concat(notes[name] for notes in of_a_side))
    return scorers


def _absent(surveys: Sequence[Survey], opened: Opened) -> list[str]:
    if (ids := opened.choice.ids) is None:
        return []
    absent, file = sorted(set(ids).difference(*(one.named for one in surveys))), _cases_file(opened)
    for case in set(absent).intersection(opened.required_cases) or absent * (len(absent) == len(ids)):
        raise InputError(
            f"it has no case {quoted(case)}", "`scoregate show RUN --failed` lists ids to choose from.", file
        )
    if absent:
        log.warning("%s no longer has %s of the cases that failed, such as %s.", file, len(absent), quoted(absent[0]))
    return absent


def _check_clusters(surveys: Sequence[Survey], column: str, columns: Iterable[str]) -> None:
    if (lacking := sum(one.without_cluster for one in surveys)) == sum(one.cases for one in surveys):
        raise InputError(f"no case has anything in the column {quoted(column)}", suggestion(column, columns))
    if lacking:
        message = "The column %s is empty for %s. They count as one cluster, which widens the intervals."
        log.warning(message, quoted(column), counted(lacking, "case"))


def _warn_of_other_cases(plan: Plan, cases: int, baseline: Report) -> None:
    if not plan.statistics.paired:
        if plan.limit:
            log.warning("--limit takes the first cases, which may be unlike the others. --sample draws them fairly.")
        return
    if plan.limit and plan.limit < baseline.cases and not plan.partial:
        log.warning("--limit leaves out cases of the baseline. They count as removed, against `min_coverage`.")
    if Narrowing.of(plan, cases).reaches_beyond(Narrowing.of_report(baseline)):
        message = "The baseline is a sample of %s. The others count as missing from it, against `min_coverage`."
        log.warning(message, counted(baseline.cases, "case"))


def _cases_file(opened: Opened) -> str:
    return next(iter(opened.sources.readings.values())).name


def _hear(surveys: Sequence[Survey], opened: Opened, wanted: Wanted) -> None:
    """Raises and warns of what the parts have found, the most basic faults first."""
    file, locator = _cases_file(opened), opened.locator
    for matches in zip(*(one.matches for one in surveys), strict=True):
        require_a_match(matches)
    refuse_shared_sources(surveys, file)
    if wanted.calls and (unread := next((one.unread for one in surveys if one.unread), None)):
        raise unread
    if not any(one.cases for one in surveys):
        split, used = str(opened.choice.split), sorted({split for one in surveys for split in one.splits})
        chosen = "case" if opened.choice.ids is None else "chosen case"
        raise InputError(f"no {chosen} is in the split {quoted(split)}", suggestion(split, used or SPLITS), file)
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
    refuse_copies(likeness for one in surveys for likeness in one.likenesses)
    settle(doubt for one in surveys for doubt in one.about_files)
