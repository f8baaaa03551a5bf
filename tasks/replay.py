"""Recomputes a run from its folder alone, and says what came out differently. It changes nothing there."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

import orjson
import polars as pl

from scoregate.core.errors import InputError
from scoregate.core.progress import Progress, log
from scoregate.core.records.dataset import Dataset
from scoregate.core.records.measures import stacked
from scoregate.core.records.report import Report
from scoregate.core.records.run import Manifest, Run
from scoregate.core.store.folder import Folder
from scoregate.core.store.runs import (
    MANIFEST,
    MEASURES,
    REPORT,
    RESCORED,
    read_baseline,
    read_dataset,
    read_manifest,
    read_table,
    required,
)
from scoregate.core.store.store import Store, new_id
from scoregate.core.usercode.code import start_afresh
from scoregate.core.versions import our_version
from scoregate.scorers.base import LoadContext
from scoregate.scorers.outcomes import OUTCOMES, Outcomes
from scoregate.scorers.rubric import RubricScorer
from scoregate.suite.plan import Plan
from scoregate.tasks.aggregate import AggregateJob, aggregate
from scoregate.tasks.bundles import answers_from_bundles
from scoregate.tasks.engine import Engine, Needs
from scoregate.tasks.publish import PLAN, bundles_file
from scoregate.tasks.replaying.across_releases import changes_since
from scoregate.tasks.replaying.corrections import RESCORING
from scoregate.tasks.replaying.discrepancies import differing_cases, differing_results
from scoregate.tasks.rescoring import Rescoring
from scoregate.tasks.score import fitting_shard_size, score_with_baseline

_EVIDENCE = ("inputs/", "bundles/", REPORT, MEASURES, RESCORED)


@dataclass(frozen=True)
class RunToReplay:
    """A finished run's folder, and what is wrong with its files."""

    folder: Folder
    manifest: Manifest
    checksum: str
    faults: list[str]
    rescore: bool

    @property
    def scratch(self) -> Folder:
        """Beside the run, where workers that see the run can see it too."""
        return Folder(f"{self.folder.location.rpartition('/')[0]}/.replay-{new_id()}")


@dataclass(frozen=True)
class Replayed:
    kept: RunToReplay
    run: Run | None
    """The run as it came out this time; None where its inputs are too damaged to score."""
    differences: list[str]
    corrections: Mapping[str, list[str]] = field(default_factory=dict)
    """What a later release has corrected, with what that changes. It is no failure to reproduce."""

    @property
    def reproduced(self) -> bool:
        return not self.differences

    def corrections_in_words(self) -> list[str]:
        return ["\n  ".join([f"{correction}. That changes:", *lines]) for correction, lines in self.corrections.items()]

    @property
    def report(self) -> Report | None:
        return self.run.report if self.run else None


def open_for_replay(
    run: str, store: str | None = None, *, rescore: bool = False, expect: str | None = None
) -> RunToReplay:
    folder = Store.at(store).locate(run)
    manifest, checksum = read_manifest(folder), sha256(folder.read(MANIFEST) or b"").hexdigest()
    faults = []
    if expect is not None and expect.strip().lower().removeprefix("sha256:") != checksum:
        faults.append(f"{MANIFEST}: its digest is sha256:{checksum}, not the expected one")
    for name, recorded in manifest.files.items():
        content = None if ".." in name.split("/") else folder.read(name)
        if content is None or sha256(content).hexdigest() != recorded:
            fault = f"{name}: {'it is missing' if content is None else 'it has changed since the run'}"
            # A rendering is no evidence, and may be left behind, unless the whole folder is being vouched for.
            if name.startswith(_EVIDENCE) or expect is not None:
                faults.append(fault)
            else:
                log.warning("%s. Replay does not read it.", fault)
    return RunToReplay(folder, manifest, f"sha256:{checksum}", faults, rescore)


def replay(kept: RunToReplay, engine: Engine, progress: Progress, work: Folder | None = None) -> Replayed:
    try:
        plan, dataset = required(kept.folder, PLAN, Plan), read_dataset(kept.folder)
        measures, baseline = read_table(kept.folder, MEASURES), read_baseline(kept.folder)
        rescored = read_table(kept.folder, RESCORED) if RESCORED in kept.manifest.files else None
        _require_whole_records(kept, dataset)
    except InputError as error:
        if not kept.faults:
            raise
        return Replayed(kept, None, [*kept.faults, str(error)])

    theirs = {name: one for name, one in plan.scorers.items() if one.runs_user_code and isinstance(one, RubricScorer)}
    if kept.rescore:
        start_afresh()
        context = LoadContext(Path(kept.manifest.suite_folder), plan.scorers, dataset, dataset)
        if not context.folder.is_dir():
            context = replace(context, folder=Path.cwd())
        scorers = plan.scorers | {name: scorer.resolve(name, context) for name, scorer in theirs.items()}
        plan, theirs = plan.model_copy(update={"scorers": scorers}), {}
    is_theirs = pl.col("metric").is_in([one.score_metric(name) for name, one in theirs.items()])
    kept_scores = [rows.filter(is_theirs) for rows in (measures, rescored) if rows is not None]
    report, written_by = _kept_report(kept), kept.manifest.versions.get("scoregate")
    knew_rescoring = not RESCORING.is_later_than(written_by)
    rescoring = None
    if baseline is not None:
        rescoring = Rescoring.of(str(plan.baseline), baseline, dataset, plan.scorers, reread=knew_rescoring)
    with _scratch(work) as folder:
        engine.require(Needs((folder,), ()))
        size = fitting_shard_size(dataset, plan.scorers if kept.rescore else {}, engine.workers)
        scorers = plan.scorers | {OUTCOMES: Outcomes.of(dataset)}
        scored = score_with_baseline(dataset, rescoring, scorers, folder, engine, progress, size, frozenset(theirs))

    answers, differences = {}, list(kept.faults)
    for name, questions in scored.questions.items():
        if not knew_rescoring:
            questions = [question for question in questions if question.system in dataset.systems]
        stored = report.scorers.get(name) if report else None
        file, digest = bundles_file(name), stored.digest if stored else plan.scorers[name].digest(plan.scorers)
        answers[name], faults = answers_from_bundles(file, kept.folder.read(file), questions, digest)
        differences += faults
    job = AggregateJob(plan, dataset, stacked([scored.measures, *kept_scores]), answers, rescoring)
    run = replace(engine.call(aggregate, job).run, location=str(kept.folder))

    if report is None:
        return Replayed(kept, run, [*differences, f"{REPORT}: it is no report"])
    if written_by == our_version():
        return Replayed(kept, run, differences + _differences_in_bytes(kept, measures, run))
    log.warning("Written by scoregate %s and replayed by %s: comparing values.", written_by, our_version())
    changes = changes_since(Run(report, measures, dataset, baseline, rescored_baseline=rescored), run, plan, written_by)
    corrections = {str(correction): lines for correction, lines in changes.items() if correction}
    return Replayed(kept, run, differences + changes.get(None, []), corrections)


def _kept_report(kept: RunToReplay) -> Report | None:
    try:
        return required(kept.folder, REPORT, Report)
    except InputError:
        return None


def _differences_in_bytes(kept: RunToReplay, measures: pl.DataFrame, run: Run) -> list[str]:
    old, new = kept.folder.read(REPORT) or b"", run.report.to_json()
    if old == new:
        return []
    results = list(differing_results(orjson.loads(old), orjson.loads(new)).values())
    results = results or [f"{REPORT}: its bytes differ, though no value or verdict does"]
    return results + differing_cases(measures, run.measures)


def _require_whole_records(kept: RunToReplay, dataset: Dataset) -> None:
    """Edited inputs are scored, so that the cases can be named, but only while they are still records."""
    if not any(fault.startswith("inputs/") for fault in kept.faults):
        return
    try:
        whole = all(
            batch.pairs and batch.outputs.ids.is_in(batch.cases.ids.implode()).all() for batch in dataset.batches()
        )
    except (TypeError, ValueError):
        whole = False
    if not whole or dataset.cases.ids.is_duplicated().any():
        raise InputError("the cases and outputs no longer fit together", "Restore them from a copy.", "inputs/")


@contextmanager
def _scratch(work: Folder | None) -> Iterator[Folder]:
    with TemporaryDirectory(prefix="scoregate-replay-") as temporary:
        folder = work or Folder.at(temporary)
        try:
            yield folder
        finally:
            folder.remove()
