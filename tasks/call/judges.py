"""Answers the judges' questions: from the cache where it can, and else by calls within the limits of the whole run."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from secrets import token_hex

import polars as pl

from scoregate.calls.cache import ReplyCache
from scoregate.calls.client import hopeless
from scoregate.calls.responses import Failure, excerpt
from scoregate.core.errors import OUT_OF_MEMORY, RunError
from scoregate.core.progress import Progress, log
from scoregate.core.records.run import JudgeUsage
from scoregate.core.store.folder import Folder
from scoregate.scorers.asking import AskingScorer
from scoregate.tasks.admit import CallPlan, admit
from scoregate.tasks.call.lanes import HEARTBEAT, RUNNING, Lane, call_model
from scoregate.tasks.engine import Engine, Inline, Lost, Needs
from scoregate.tasks.mapper import Mapper
from scoregate.tasks.score.judging import IS_OPEN, Cached, Gap, JudgeJob, judge
from scoregate.tasks.score.scoring import Scoring
from scoregate.tasks.shards import Shard

_OFFLINE = "judge_bundle_missing", "the run is offline, and the cache holds no reply"
_OVER_BUDGET = "budget_exhausted", "the run reached `budget.max_calls`"


def hear_judges(
    scoring: Scoring, shards: Sequence[Shard], cache: Folder, offline: bool, engine: Engine, progress: Progress
) -> dict[str, JudgeUsage]:
    """Finishes every shard, and returns what each scorer used."""
    store, parts = ReplyCache(cache), len(scoring.inputs.parts)
    mapper = Mapper.over(parts, engine if parts > 1 and _is_shared(cache, engine) else Inline(), progress)

    def one_round(replies: Mapping[int, Cached]) -> dict[int, pl.DataFrame]:
        jobs = [JudgeJob(scoring, shards[number], source) for number, source in replies.items()]
        heard = mapper.map("Reading replies", judge, jobs) if jobs else []
        return {number: one.requests for number, one in zip(replies, heard, strict=True)}

    requests = one_round(dict.fromkeys(range(len(shards)), Cached(store, otherwise=_OFFLINE if offline else None)))
    plans = admit(scoring.judges, list(requests.values()))
    gaps = _call(scoring, shards, plans, store, engine, progress)
    vanished = "judge_failed", f"the reply is not in {cache}, where a worker put it"
    still_open = {number: rows.filter(IS_OPEN).select("scorer", "key").rows() for number, rows in requests.items()}
    requests |= one_round(
        {
            number: Cached(store, {key: gaps[key] for key in keys if key in gaps}, vanished)
            for number, keys in still_open.items()
            if keys
        }
    )
    outcomes, usage = pl.concat(requests.values()).unique(("scorer", "key"), keep="first", maintain_order=True), {}
    for name, scorer in scoring.judges.items():
        usage[name] = _usage(scorer, plans[name], outcomes.filter(scorer=name))
        _warn(name, usage[name], outcomes.filter(~pl.col("has_reply"), scorer=name))
    return usage


def _is_shared(cache: Folder, engine: Engine) -> bool:
    """A run that makes no call needs no cache that the workers can see."""
    try:
        engine.require(Needs((cache,), ()))
    except RunError:
        return False
    return True


def _call(
    scoring: Scoring,
    shards: Sequence[Shard],
    plans: Mapping[str, CallPlan],
    cache: ReplyCache,
    engine: Engine,
    progress: Progress,
) -> dict[tuple[str, str], Gap]:
    """Scorers take their turns. Returns why requests are left without a reply, by scorer and key."""
    calling = {name: scorer for name, scorer in scoring.judges.items() if plans[name].calls.height}
    if calling:
        if engine.flow_run_id is None:  # A cluster's workers may hold keys that this process does not.
            for scorer in calling.values():
                scorer.check_environment()
        variables = dict.fromkeys(variable for scorer in calling.values() for variable in scorer.key_variables)
        engine.require(Needs((cache.folder, scoring.work), tuple(variables)))
    failures: dict[str, Failure] = {}
    for name, scorer in calling.items():
        calls, folder = plans[name].calls, scoring.work / f"calls-{token_hex(4)}"
        count, proven = min(engine.workers, scorer.concurrency, calls.height), plans[name].cached["has_reply"].any()
        proven |= any(key not in failures for key in plans[name].cached.filter(~pl.col("has_reply"))["key"])
        lanes = [
            Lane(name, scorer, scorer.address, n, count, proven, cache, folder, scoring.work) for n in range(count)
        ]
        with progress.stage(f"Asking {name}", calls.height) as advance:
            failed = _run_lanes(lanes, calls, shards, engine, advance)
            advance(calls.height)
        if not proven:
            _stop_if_all_failed_alike(scorer, list(failed.values()), calls.height)
        failures |= failed
    gaps = {(name, key): ("judge_failed", failure.message) for name in plans for key, failure in failures.items()}
    over_budget = ((name, key) for name, plan in plans.items() for key in plan.left_out.filter(IS_OPEN)["key"])
    return gaps | dict.fromkeys(over_budget, _OVER_BUDGET)


def _run_lanes(
    lanes: Sequence[Lane], calls: pl.DataFrame, shards: Sequence[Shard], engine: Engine, advance: Callable[[int], None]
) -> dict[str, Failure]:
    folder = lanes[0].folder
    try:
        for lane in lanes:
            lane.assign(calls, shards)
        folder.write(RUNNING, b"")
        with _watching(lanes, advance):
            results = [result for _, result in engine.map(call_model, lanes)]
    finally:
        with suppress(RunError):
            folder.remove(RUNNING)
            folder.remove()
    failures: dict[str, Failure] = {}
    for result in results:
        if isinstance(result, Lost):
            raise RunError(f"Workers keep dying on the calls of {lanes[0].name}. {OUT_OF_MEMORY}")
        if result.error:
            raise result.error
        failures |= result.failures
    return failures


@contextmanager
def _watching(lanes: Sequence[Lane], advance: Callable[[int], None]) -> Iterator[None]:
    over = threading.Event()

    def watch() -> None:
        while not over.wait(2 * HEARTBEAT):
            # If the store is really gone, the lanes say so.
            with suppress(RunError):
                advance(sum(lane.done() for lane in lanes))

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        over.set()
        watcher.join()


def _stop_if_all_failed_alike(scorer: AskingScorer, failures: Sequence[Failure], calls: int) -> None:
    """A run may be too small for any one lane to have seen that the endpoint never answers, or always rejects."""
    faults = {failure.fault for failure in failures}
    if len(failures) == calls and (faults == {"silent"} or (faults == {"rejected"} and calls > 1)):
        raise hopeless(scorer, failures[0])


def _usage(scorer: AskingScorer, plan: CallPlan, outcomes: pl.DataFrame) -> JudgeUsage:
    paid = outcomes.filter("has_reply").join(plan.calls, on="key", how="semi")
    given, made = int(paid["input"].sum()), int(paid["output"].sum())
    return JudgeUsage(
        endpoint=scorer.address,
        requests=plan.requests,
        cached=plan.cached.height,
        calls=plan.calls.height,
        failed=plan.calls.height - paid.height,
        input_tokens=given,
        output_tokens=made,
        cost=scorer.price.of(given, made) if scorer.price and not paid["input"].has_nulls() else None,
        answering_models=sorted(filter(None, outcomes["model"].unique())),
    )


def _warn(name: str, usage: JudgeUsage, gaps: pl.DataFrame) -> None:
    by_reason = gaps.group_by("failure", maintain_order=True).agg(pl.len(), pl.col("message").first())
    for reason, count, example in by_reason.iter_rows():
        log.warning(f"Scorer {name}: {count} of {usage.requests} requests have no reply ({reason}): {example}")
    if len(usage.answering_models) > 1:
        log.warning(
            f"Scorer {name}: more than one model answered ({excerpt(', '.join(usage.answering_models))}), so its "
            "scores mix their opinions. Name a dated version in `model`."
        )
