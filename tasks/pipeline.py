"""The path of a run after `load`: produce, score, call the judges, aggregate, publish."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from time import monotonic

from scoregate.core.progress import Progress
from scoregate.core.records.dataset import Dataset
from scoregate.core.records.run import Run
from scoregate.core.store.attempt import Staging
from scoregate.core.store.runs import input_files
from scoregate.core.store.store import Look
from scoregate.scorers.outcomes import OUTCOMES, Outcomes
from scoregate.suite.warnings import warn_of_outputs
from scoregate.tasks.aggregate import AggregateJob, aggregate
from scoregate.tasks.call.judges import answer_questions
from scoregate.tasks.engine import Engine, Needs
from scoregate.tasks.load import Loaded
from scoregate.tasks.produce.outputs import produce
from scoregate.tasks.publish import RunDetails, publish
from scoregate.tasks.score import asking, fitting_shard_size, score_with_baseline


def execute(loaded: Loaded, engine: Engine, progress: Progress) -> Run:
    with loaded.attempt.staging() as staging:
        return _steps(loaded, engine, progress, staging)


def _steps(loaded: Loaded, engine: Engine, progress: Progress, staging: Staging) -> Run:
    plan, request, attempt, work = loaded.plan, loaded.request, loaded.attempt, loaded.attempt.work
    seconds, rescoring = {"load": loaded.seconds}, loaded.rescoring

    @contextmanager
    def timed(step: str) -> Iterator[None]:
        started = monotonic()
        yield
        seconds[step] = monotonic() - started

    shard_size = attempt.begin(request.shard_size or fitting_shard_size(loaded.dataset, plan.scorers, engine.workers))
    judges = () if request.offline else asking(plan.scorers).values()
    keys = (*(system.key_variables for system in loaded.live.values()), *(judge.key_variables for judge in judges))
    engine.require(Needs((work,), tuple(dict.fromkeys(name for names in keys for name in names))))
    with timed("produce"):
        dataset = _with_live_outputs(loaded, engine, progress)
        dataset = dataset.without_unused_documents(rescoring.pairs if rescoring else None)
    staging.add(input_files(dataset, rescoring.recorded if rescoring else None))
    with timed("score"), dataset.cases.digested_meanwhile():
        scorers = {**plan.scorers, OUTCOMES: Outcomes.of(dataset)}
        measures, questions = score_with_baseline(
            dataset, rescoring, scorers, work / "score", engine, progress, shard_size
        )
    with timed("call"):
        answers, usage = answer_questions(
            asking(plan.scorers),
            questions,
            cache=loaded.cache,
            work=work / "calls",
            offline=request.offline,
            engine=engine,
            progress=progress,
        )
    with timed("aggregate"):
        if loaded.held_out is not None:
            looks = loaded.store.count_look(Look(run=attempt.start.id, suite=plan.name, held_out=loaded.held_out))
            plan = plan.model_copy(update={"looks": looks})
        aggregated = engine.call(aggregate, AggregateJob(plan, dataset, measures, answers, rescoring))
    return publish(loaded, plan, aggregated, answers, RunDetails(engine, shard_size, usage, seconds), staging)


def _with_live_outputs(loaded: Loaded, engine: Engine, progress: Progress) -> Dataset:
    dataset, size = loaded.dataset, loaded.request.shard_size
    systems = dict(dataset.systems)
    for number, (name, system) in enumerate(loaded.live.items(), 1):
        work = loaded.attempt.work / f"produce/{number}"
        systems[name] = produce(
            name, system, dataset.cases, work=work, engine=engine, progress=progress, shard_size=size
        )
    warn_of_outputs(replace(dataset, systems={name: systems[name] for name in loaded.live}), loaded.plan.scorers)
    return replace(dataset, systems=systems)
