"""Recomputes a run from its folder alone, and says what came out differently. It changes nothing there."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

import orjson
import polars as pl
from msgspec import Struct, field
from msgspec.structs import replace

from scoregate.core.errors import InputError
from scoregate.core.progress import Progress, log
from scoregate.core.records.report import Report
from scoregate.core.records.run import Manifest
from scoregate.core.store.documents import required
from scoregate.core.store.folder import Folder
from scoregate.core.store.frames import read_table
from scoregate.core.store.inputs import StoredInputs
from scoregate.core.store.runs import (
    MANIFEST,
    MEASURES,
    PLAN,
    REPORT,
    RESCORED,
    StoredRun,
    altered_files,
    measure_tables,
    measures_file,
    read_manifest,
)
from scoregate.core.store.store import Store, new_id
from scoregate.core.usercode.code import start_afresh
from scoregate.core.versions import our_version
from scoregate.scorers.base import LoadContext
from scoregate.suite.plan import Plan
from scoregate.tasks.aggregate import AggregateJob, aggregate
from scoregate.tasks.engine import Engine, Needs
from scoregate.tasks.engine.mapper import Mapper
from scoregate.tasks.pool import Scored, pool_all
from scoregate.tasks.replaying.across_releases import changes_since
from scoregate.tasks.replaying.bundled import Bundled, deal_bundles
from scoregate.tasks.replaying.corrections import RESCORING
from scoregate.tasks.replaying.discrepancies import differing_cases, differing_results
from scoregate.tasks.score.bundles import bundles_file
from scoregate.tasks.score.judging import JudgeJob, judge
from scoregate.tasks.score.measuring import fitting_shard_size, score_all
from scoregate.tasks.score.rescoring import RecordedBaseline
from scoregate.tasks.score.scoring import KeptScores, Scoring
from scoregate.tasks.write import WriteJob, write_measures

_EVIDENCE = ("inputs/", "bundles/", REPORT, MEASURES, RESCORED)


class RunToReplay(Struct, frozen=True):
    """A finished run's folder, and what is wrong with its files."""

    folder: Folder
    manifest: Manifest
    checksum: str
    faults: list[str]
    rescore: bool

    @property
    def written_by(self) -> str | None:
        return self.manifest.versions.get("scoregate")

    @property
    def scratch(self) -> Folder:
        """Beside the run, where workers that see the run can see it too."""
        return Folder(f"{self.folder.location.rpartition('/')[0]}/.replay-{new_id()}")


class Replayed(Struct, frozen=True):
    kept: RunToReplay
    report: Report | None
    """As it came out this time; None where the inputs are too damaged to score."""
    differences: list[str]
    corrections: Mapping[str, list[str]] = field(default_factory=dict)
    """What a later release has corrected, with what that changes. It is no failure to reproduce."""
    measures: Sequence[bytes] = ()
    """As Parquet, if they were asked for."""

    @property
    def reproduced(self) -> bool:
        return not self.differences

    def corrections_in_words(self) -> list[str]:
        return ["\n  ".join([f"{correction}. That changes:", *lines]) for correction, lines in self.corrections.items()]


def open_for_replay(
    run: str, store: str | None = None, *, rescore: bool = False, expect: str | None = None
) -> RunToReplay:
    folder = Store.at(store).locate(run)
    manifest, checksum = read_manifest(folder), sha256(folder.read(MANIFEST) or b"").hexdigest()
    faults = []
    if expect is not None and expect.strip().lower().removeprefix("sha256:") != checksum:
        faults.append(f"{MANIFEST}: its digest is sha256:{checksum}, not the expected one")
    for name, fault in altered_files(folder, manifest.files):
        # A rendering is no evidence, and may be left behind, unless the whole folder is being vouched for.
        if name.startswith(_EVIDENCE) or expect is not None:
            faults.append(f"{name}: {fault}")
        else:
            log.warning("%s: %s. Replay does not read it.", name, fault)
    return RunToReplay(folder, manifest, f"sha256:{checksum}", faults, rescore)


def replay(
    kept: RunToReplay, engine: Engine, progress: Progress, work: Folder | None = None, *, with_measures: bool = False
) -> Replayed:
    try:
        plan, inputs = required(kept.folder, PLAN, Plan), StoredInputs.at(kept.folder)
        restored = {name: scorer.restored(name, kept.folder) for name, scorer in plan.scorers.items()}
        plan, baseline = plan.model_copy(update={"scorers": restored}), StoredRun.baseline_in(kept.folder)
        _require_whole_records(kept, inputs, baseline)
    except InputError as error:
        if not kept.faults:
            raise
        return Replayed(kept, None, [*kept.faults, str(error)])

    report = _kept_report(kept)
    with _scratch(work) as folder:
        engine.require(Needs((folder,), ()))
        new, problems = _recomputed(kept, _scoring(kept, plan, inputs, baseline, folder), report, engine, progress)
        replayed = Replayed(
            kept, new.report, kept.faults + problems, {}, new.packed_measures() if with_measures else ()
        )
        if report is None:
            return replace(replayed, differences=[*replayed.differences, f"{REPORT}: it is no report"])
        old = StoredRun(report, inputs, kept.folder, baseline)
        if kept.written_by == our_version():
            return replace(replayed, differences=replayed.differences + _differences_in_bytes(old, new))
        log.warning("Written by scoregate %s and replayed by %s: comparing values.", kept.written_by, our_version())
        changes = changes_since(old, new, plan, kept.written_by)
    corrections = {str(correction): lines for correction, lines in changes.items() if correction}
    return replace(replayed, differences=replayed.differences + changes.get(None, []), corrections=corrections)


def _scoring(kept: RunToReplay, plan: Plan, inputs: StoredInputs, recorded: StoredRun | None, work: Folder) -> Scoring:
    theirs = {name: one for name, one in plan.scorers.items() if one.runs_user_code}
    scores = None
    if kept.rescore:
        start_afresh()
        folder = Path(kept.manifest.suite_folder)
        context = LoadContext(
            folder if folder.is_dir() else Path.cwd(),
            plan.scorers,
            lambda: inputs.dealt(0, 1).dataset(inputs.repeats),
            Store(work),
        )
        resolved = {name: scorer.resolve(name, context) for name, scorer in theirs.items()}
        plan = plan.model_copy(update={"scorers": plan.scorers | resolved})
    elif theirs:
        metrics = [metric for name, one in theirs.items() for metric in one.measured_metrics(name, plan.scorers)]
        scores = KeptScores(list(theirs), metrics, _tables(kept, inputs))
    reread = not RESCORING.is_later_than(kept.written_by)
    baseline = RecordedBaseline.of(str(plan.baseline), recorded, plan.scorers, reread) if recorded else None
    return Scoring(plan, inputs, baseline, work, scores)


def _recomputed(
    kept: RunToReplay, scoring: Scoring, report: Report | None, engine: Engine, progress: Progress
) -> tuple[StoredRun, list[str]]:
    """The steps of a run, with the bundles in place of the judges. Also returns what is wrong with those."""
    inputs, scorers, problems = scoring.inputs, scoring.plan.scorers, []
    running = {name: one for name, one in scorers.items() if kept.rescore or not one.runs_user_code}
    size = fitting_shard_size(inputs.index, 0, running, engine.workers)
    shards, mapper = score_all(scoring, size, engine, progress), Mapper.over(len(inputs.parts), engine, progress)
    if scoring.judges:
        digests = {name: one.digest(scorers) for name, one in scoring.judges.items()}
        bundles = Bundled(
            digests | {name: one.digest for name, one in (report.scorers if report else {}).items()},
            {name for name in digests if bundles_file(name, 0) in kept.manifest.files},
            has_baseline=not RESCORING.is_later_than(kept.written_by),
        )
        if spanning := bundles.to_deal(scoring):
            mapper.map("Dealing bundles", deal_bundles, spanning)
        heard = mapper.map("Reading bundles", judge, [JudgeJob(scoring, shard, bundles) for shard in shards])
        problems = [problem for one in heard for problem in one.problems]
    scored = Scored.of(scoring, shards)
    anew = engine.call(aggregate, AggregateJob(scored, pool_all(scored, engine, progress), sum(inputs.index.parts)))
    run = StoredRun(anew, inputs, scoring.work, scoring.baseline.run if scoring.baseline else None)
    mapper.map("Writing measures", write_measures, [WriteJob(scored, run, number) for number in inputs.parts])
    return run, problems


def _tables(kept: RunToReplay, inputs: StoredInputs) -> list[str]:
    return measure_tables(measures_file(RESCORED, 0, len(inputs.parts)) in kept.manifest.files)


def _kept_report(kept: RunToReplay) -> Report | None:
    try:
        return required(kept.folder, REPORT, Report)
    except InputError:
        return None


def _differences_in_bytes(old: StoredRun, new: StoredRun) -> list[str]:
    before, after = old.folder.read(REPORT) or b"", new.report.to_json()
    if before == after:
        return []
    results = list(differing_results(orjson.loads(before), orjson.loads(after)).values())
    results = results or [f"{REPORT}: its bytes differ, though no value or verdict does"]
    return results + differing_cases(old, new)


def _require_whole_records(kept: RunToReplay, inputs: StoredInputs, baseline: StoredRun | None) -> None:
    """Edited evidence is scored, so that the cases can be named, but only while it is still records and tables."""
    for number in inputs.parts if kept.faults else ():
        for table in _tables(kept, inputs):
            read_table(kept.folder, measures_file(table, number, len(inputs.parts)))
        if baseline:
            baseline.part(number, len(inputs.parts))
        try:
            dataset = inputs.part(number).dataset(inputs.repeats)
            ids = dataset.cases.ids
            whole = len(ids) == ids.n_unique() == inputs.index.parts[number] and all(
                len(batch.pairs) == len(ids) and batch.outputs.ids.is_in(ids.implode()).all()
                for batch in dataset.batches()
            )
        except (TypeError, ValueError, pl.exceptions.PolarsError):
            whole = False
        if not whole:
            raise InputError("the cases and outputs no longer fit together", "Restore them from a copy.", "inputs/")


@contextmanager
def _scratch(work: Folder | None) -> Iterator[Folder]:
    with TemporaryDirectory(prefix="scoregate-replay-") as temporary:
        folder = work or Folder.at(temporary)
        try:
            yield folder
        finally:
            folder.remove()
