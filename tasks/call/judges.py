"""Answers the judges' questions: from the cache where it can, and else by calls within the limits of the whole run."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from secrets import token_hex

from scoregate.calls.cache import ReplyCache
from scoregate.calls.client import hopeless
from scoregate.calls.responses import Failure, Reply, excerpt
from scoregate.core.errors import RunError
from scoregate.core.progress import Progress, log
from scoregate.core.records.run import JudgeUsage
from scoregate.core.store.folder import Folder
from scoregate.scorers.asking import Answer, AskingScorer, Question
from scoregate.tasks.admit import CallEstimate, CallPlan, Replies, plan_calls
from scoregate.tasks.call.lanes import HEARTBEAT, RUNNING, Lane, call_model
from scoregate.tasks.engine import Engine, Lost, Needs

__all__ = ["CallEstimate", "answer_questions", "estimate_calls"]

_OFFLINE = "judge_bundle_missing", "the run is offline, and the cache holds no reply"
_OVER_BUDGET = "budget_exhausted", "the run reached `budget.max_calls`"


def estimate_calls(
    scorers: Mapping[str, AskingScorer], questions: Mapping[str, list[Question]], *, cache: Folder
) -> dict[str, CallEstimate]:
    """What a run would ask for now. Makes no call."""
    plans, replies = plan_calls(scorers, questions, ReplyCache(cache), offline=False)
    return {name: plan.estimate(scorers[name], replies) for name, plan in plans.items()}


def answer_questions(
    scorers: Mapping[str, AskingScorer],
    questions: Mapping[str, list[Question]],
    *,
    cache: Folder,
    work: Folder,
    offline: bool,
    engine: Engine,
    progress: Progress,
) -> tuple[dict[str, list[Answer]], dict[str, JudgeUsage]]:
    """An answer for each question, in their order, and what each scorer used. Scorers take their turns."""
    store = ReplyCache(cache)
    plans, replies = plan_calls(scorers, questions, store, offline)
    if calling := [scorers[name] for name, plan in plans.items() if plan.calls]:
        if engine.flow_run_id is None:  # A cluster's workers may hold keys that this process does not.
            for scorer in calling:
                scorer.check_environment()
        variables = dict.fromkeys(variable for scorer in calling for variable in scorer.key_variables)
        engine.require(Needs((cache, work), tuple(variables)))

    answers, usage = {}, {}
    failures: dict[str, Failure] = {}
    for name, plan in plans.items():
        scorer = scorers[name]
        if plan.calls:
            count, folder = min(engine.workers, scorer.concurrency, len(plan.calls)), work / f"calls-{token_hex(4)}"
            proven = any(key in replies for key in plan.cached)
            lanes = [Lane(name, scorer, scorer.address, n, count, proven, store, folder) for n in range(count)]
            with progress.stage(f"Asking {name}", len(plan.calls)) as advance:
                failed = _run_lanes(lanes, plan.calls, engine, advance)
                advance(len(plan.calls))
            if not proven:
                _stop_if_all_failed_alike(scorer, list(failed.values()), len(plan.calls))
            replies |= store.found(list(plan.calls))
            vanished = Failure(f"the reply is not in {cache}, where a worker put it")
            failures |= {key: failed.get(key, vanished) for key in plan.calls if key not in replies}

        gaps = dict.fromkeys(plan.left_out, _OFFLINE if offline else _OVER_BUDGET)
        gaps |= {key: ("judge_failed", failures[key].message) for key in plan.keys if key in failures}
        answers[name] = [
            Answer(question, None, *gaps[key]) if key in gaps else Answer(question, replies[key])
            for question, key in zip(questions.get(name, ()), plan.keys, strict=True)
        ]
        usage[name] = _usage(scorer, plan, replies)
        _warn(name, usage[name], list(gaps.values()))
    return answers, usage


def _run_lanes(
    lanes: Sequence[Lane], requests: dict[str, str], engine: Engine, advance: Callable[[int], None]
) -> dict[str, Failure]:
    folder = lanes[0].folder
    try:
        for lane in lanes:
            lane.assign(requests)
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
            raise RunError(f"Workers keep dying on the calls of {lanes[0].name}. Check their memory, and run again.")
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


def _usage(scorer: AskingScorer, plan: CallPlan, replies: Replies) -> JudgeUsage:
    paid = [Reply(replies[key]).tokens for key in plan.calls if key in replies]
    counted = [tokens for tokens in paid if tokens]
    given, made = sum(tokens[0] for tokens in counted), sum(tokens[1] for tokens in counted)
    models = {Reply(replies[key]).model for key in (*plan.cached, *plan.calls) if key in replies}
    return JudgeUsage(
        endpoint=scorer.address,
        requests=plan.requests,
        cached=len(plan.cached),
        calls=len(plan.calls),
        failed=len(plan.calls) - len(paid),
        input_tokens=given,
        output_tokens=made,
        cost=scorer.price.of(given, made) if scorer.price and len(counted) == len(paid) else None,
        answering_models=sorted(filter(None, models)),
    )


def _warn(name: str, usage: JudgeUsage, gaps: Sequence[tuple[str, str]]) -> None:
    reasons = [reason for reason, _ in gaps]
    for reason, example in dict(reversed(gaps)).items():
        share = f"{reasons.count(reason)} of {usage.requests}"
        log.warning(f"Scorer {name}: {share} requests have no reply ({reason}): {example}")
    if len(usage.answering_models) > 1:
        log.warning(
            f"Scorer {name}: more than one model answered ({excerpt(', '.join(usage.answering_models))}), so its "
            "scores mix their opinions. Name a dated version in `model`."
        )
