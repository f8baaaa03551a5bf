"""The path of a run after `load`: ingest, produce, score, call the judges, pool, aggregate, publish."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from time import monotonic

from scoregate.core.errors import RunError
from scoregate.core.progress import Progress
from scoregate.core.store.inputs import write_part
from scoregate.core.store.runs import StoredRun
from scoregate.core.store.store import Look
from scoregate.scorers.asking import AskingScorer
from scoregate.systems.base import LiveSystem
from scoregate.tasks.aggregate import AggregateJob, aggregate
from scoregate.tasks.call.judges import hear_judges
from scoregate.tasks.engine import Engine, Needs
from scoregate.tasks.load import Loaded
from scoregate.tasks.pool import Scored, pool_all
from scoregate.tasks.prepare import Prepared, prepare
from scoregate.tasks.produce.live import add_live_outputs
from scoregate.tasks.publish import RunDetails, publish
from scoregate.tasks.score.measuring import fitting_shard_size, score_all
from scoregate.tasks.score.rescoring import RecordedBaseline
from scoregate.tasks.score.scoring import Scoring


def execute(loaded: Loaded, engine: Engine, progress: Progress) -> StoredRun:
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
    shard_size = attempt.begin(request.shard_size or fitting)
    with timed("produce"):
        if prepared.live:
            files = add_live_outputs(prepared, request.shard_size, engine, progress)
        else:
            files = prepared.files or write_part(inputs.folder, 0, inputs.part(0))
        prepared = replace(prepared, files=files)
        attempt.dealt.remove()
    with timed("score"):
        scoring = scoring_of(loaded, prepared)
        shards = score_all(scoring, shard_size, engine, progress)
    with timed("call"):
        usage = hear_judges(scoring, shards, loaded.cache, request.offline, engine, progress) if scoring.judges else {}
    with timed("aggregate"):
        if prepared.held_out is not None:
            looks = loaded.store.count_look(Look(run=attempt.start.id, suite=plan.name, held_out=prepared.held_out))
            scoring = replace(scoring, plan=plan.model_copy(update={"looks": looks}))
        scored = Scored.of(scoring, shards)
        report = engine.call(
            aggregate, AggregateJob(scored, pool_all(scored, engine, progress), sum(inputs.index.parts))
        )
    return publish(loaded, prepared, scored, report, RunDetails(engine, shard_size, usage, seconds), progress)


def scoring_of(loaded: Loaded, prepared: Prepared) -> Scoring:
    plan, recorded = prepared.plan, loaded.opened.recorded_baseline
    baseline = RecordedBaseline.of(str(plan.baseline), recorded, plan.scorers) if recorded else None
    return Scoring(plan, prepared.inputs, baseline, prepared.attempt.work / "score")


def _prepared(loaded: Loaded, engine: Engine, progress: Progress) -> Prepared:
    """The workers are checked before they read anything. A run that is refused leaves nothing in the store."""
    opened, attempt = loaded.opened, loaded.attempt
    judges = (
        one for one in opened.plan.scorers.values() if isinstance(one, AskingScorer) and not loaded.request.offline
    )
    callers: tuple[LiveSystem | AskingScorer, ...] = (*opened.live.values(), *judges)
    try:
        engine.require(
            Needs((attempt.work,), tuple(dict.fromkeys(key for one in callers for key in one.key_variables)))
        )
        return loaded.prepared or prepare(opened, attempt, engine, progress)
    except BaseException:
        with suppress(RunError):
            attempt.discard_unless_begun()
        raise
