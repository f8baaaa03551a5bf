"""The path of a run after `load`: ingest, produce, score, call the judges, pool, aggregate, publish."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

from msgspec.structs import replace

from scoregate.core.digests import bare, digest
from scoregate.core.errors import quoted
from scoregate.core.progress import Progress, log
from scoregate.core.store.attempt import Attempt
from scoregate.core.store.folder import Folder
from scoregate.core.store.inputs import write_part
from scoregate.core.store.progress import posted
from scoregate.core.store.runs import StoredRun
from scoregate.core.store.store import Look
from scoregate.core.versions import our_version
from scoregate.core.wording import to_the_minute
from scoregate.scorers.asking import AskingScorer
from scoregate.systems.base import LiveSystem
from scoregate.tasks.aggregate import AggregateJob, aggregate
from scoregate.tasks.engine import Engine, Needs
from scoregate.tasks.load import Loaded
from scoregate.tasks.pool import Scored, pool_all
from scoregate.tasks.prepare import Prepared, prepare
from scoregate.tasks.publish import RunDetails, Staged, publish, stage
from scoregate.tasks.score.measuring import fitting_shard_size, score_all
from scoregate.tasks.score.rescoring import RecordedBaseline
from scoregate.tasks.score.scoring import Scoring


def execute(loaded: Loaded, engine: Engine, progress: Progress) -> StoredRun:
    """A run is not stopped once its folder is ready to be moved into place."""
    attempt, stopper = loaded.attempt, loaded.stopper
    if not loaded.request.resume and (earlier := [one for one in attempt.overtakes if not one.is_overtaken]):
        _mention(earlier[-1])
    with attempt.held(on_loss=stopper.stop):
        with stopper.watching(), posted(progress, attempt.work) as progress:
            staged = _staged(loaded, engine, progress)
        return publish(staged, attempt, loaded.store)


def _staged(loaded: Loaded, engine: Engine, progress: Progress) -> Staged:
    request, seconds = loaded.request, {"load": loaded.seconds}

    @contextmanager
    def timed(step: str) -> Iterator[None]:
        started = monotonic()
        yield
        seconds[step] = seconds.get(step, 0) + monotonic() - started

    with timed("load"):
        prepared = _prepared(loaded, engine, progress)
    plan, inputs, attempt = prepared.plan, prepared.inputs, prepared.attempt
    fitting = fitting_shard_size(inputs.index, prepared.ranked_rows, plan.scorers, engine.workers)
    shard_size = attempt.begin(request.shard_size, fitting)
    with timed("produce"):
        if prepared.live:
            from scoregate.tasks.produce.live import add_live_outputs

            files = add_live_outputs(prepared, request.shard_size, engine, progress)
        else:
            files = prepared.files or write_part(inputs.folder, 0, inputs.part(0))
        prepared = replace(prepared, files=files)
        attempt.dealt.remove()
    with timed("score"):
        scoring = scoring_of(loaded, prepared)
        shards = score_all(scoring, shard_size, engine, progress)
    with timed("call"):
        usage = {}
        if scoring.judges:
            from scoregate.tasks.call.judges import hear_judges
            from scoregate.tasks.call.ledger import Ledger

            ledger = Ledger(attempt.work / "calls")
            usage = hear_judges(scoring, shards, loaded.cache, ledger, request.offline, engine, progress)
    with timed("aggregate"):
        if prepared.held_out is not None:
            looks = loaded.store.count_look(Look(run=attempt.start.id, suite=plan.name, held_out=prepared.held_out))
            scoring = replace(scoring, plan=plan.model_copy(update={"looks": looks}))
        scored = Scored.of(scoring, shards)
        report = engine.call(
            aggregate, AggregateJob(scored, pool_all(scored, engine, progress), sum(inputs.index.parts))
        )
    for name, scorer in plan.scorers.items():
        for system, result in report.systems.items():
            for warning in scorer.warnings(name, result.metrics):
                log.warning("Scorer %s, on the system %s: %s", name, quoted(system), warning)
    return stage(loaded, prepared, scored, report, RunDetails(engine, shard_size, usage, seconds), progress)


def scoring_of(loaded: Loaded, prepared: Prepared) -> Scoring:
    """Each result lies under the digest of what it depends on, so a resumed run finds only those that still hold."""
    plan, recorded = prepared.plan, loaded.opened.recorded_baseline
    baseline = RecordedBaseline.of(str(plan.baseline), recorded, plan.scorers) if recorded else None
    inputs = [list(prepared.inputs.repeats), prepared.files, plan.baseline, recorded and recorded.location]
    inputs += [plan.model_dump(include={"split", "sample_cut", "partial", "absent", "statistics"})]

    def folder(*rules: object) -> Folder:
        return prepared.attempt.work / "score" / bare(digest("scoregate.work/5", [our_version(), inputs, *rules]))

    scorers = {name: [name, *one.dependencies(name, plan.scorers)] for name, one in plan.scorers.items()}
    own = {name: folder(scorers[name]) for name, one in plan.scorers.items() if one.runs_user_code}
    return Scoring(plan, prepared.inputs, baseline, folder(plan.slices.by, *scorers.values()), user_scores=own)


def _prepared(loaded: Loaded, engine: Engine, progress: Progress) -> Prepared:
    """The workers are checked before they read anything."""
    opened, attempt = loaded.opened, loaded.attempt
    judges = (
        one for one in opened.plan.scorers.values() if isinstance(one, AskingScorer) and not loaded.request.offline
    )
    callers: tuple[LiveSystem | AskingScorer, ...] = (*opened.live.values(), *judges)
    engine.require(Needs((attempt.work,), tuple(dict.fromkeys(key for one in callers for key in one.key_variables))))
    return loaded.prepared or prepare(opened, attempt, engine, progress)


def _mention(unfinished: Attempt) -> None:
    if lease := unfinished.holder:
        log.warning("Another run of this suite is still going, as %s.", lease)
    else:
        began = to_the_minute(unfinished.start.started)
        log.warning(
            "The run in %s, of %s, is unfinished. This one starts afresh; --resume would continue that one.",
            unfinished.out,
            began,
        )
