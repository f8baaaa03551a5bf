"""The step on a worker: all admitted calls to some endpoints, each within its own limits and all at the same time."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import polars as pl
from msgspec import Struct

from scoregate.calls import wire
from scoregate.calls.batches import Batches
from scoregate.calls.cache import CacheWriter, ReplyCache
from scoregate.calls.client import ModelClient
from scoregate.calls.dispatch import Call, Dispatch, Ended, Service
from scoregate.calls.failures import CallFailed, Streak
from scoregate.calls.limits import Limits
from scoregate.calls.replies import Reply
from scoregate.calls.rounds import Answer
from scoregate.core.errors import RunError
from scoregate.core.progress import listener
from scoregate.core.store.folder import Folder
from scoregate.core.usercode.calls import call_each
from scoregate.scorers.asking import AskingScorer
from scoregate.tasks.call.ledger import Ledger
from scoregate.tasks.engine.shards import Shard
from scoregate.tasks.score.judging import OUTCOMES, open_requests, outcome_row


class Callers(NamedTuple):
    """The judges that share an endpoint and a model, and so their limits."""

    judges: Mapping[str, AskingScorer]
    address: str
    is_rerun: bool
    """Whether the cache had replies for them before this attempt made a call."""


class Lane(Struct, frozen=True):
    endpoints: Sequence[Callers]
    ledger: Ledger
    entry: str
    shards: Sequence[Shard]
    work: Folder
    """Where the shards have put the texts of their requests."""
    cache: ReplyCache

    def __str__(self) -> str:
        return ", ".join(name for callers in self.endpoints for name in callers.judges)


class LaneResult(NamedTuple):
    """The replies are in the cache. An error travels as a result, so that the failed calls are still counted."""

    outcomes: pl.DataFrame
    streaks: Sequence[Streak]
    error: RunError | None


def call_model(lane: Lane) -> LaneResult:
    """Makes the lane's calls that the cache cannot answer, so a lane that runs twice pays once."""
    calling = _Calling(lane)
    served = call_each(calling.serve, [(one,) for one in lane.endpoints], math.inf, len(lane.endpoints))
    if not (calling.error is None or isinstance(calling.error, RunError)):
        raise calling.error
    outcomes = pl.DataFrame(calling.outcomes, OUTCOMES, orient="row")
    return LaneResult(outcomes, [one.value for one in served if one.value], calling.error)


class _Calling:
    def __init__(self, lane: Lane) -> None:
        self.outcomes: list[tuple[Any, ...]] = []
        self.error: BaseException | None = None
        """The first, which stops the calls to all endpoints."""
        self._lane, self._tell, self._writer = lane, listener(), CacheWriter(lane.cache)
        self._admitted = lane.ledger.entry(lane.entry)

    def serve(self, callers: Callers) -> Streak:
        try:
            with ExitStack() as stack:
                clients = {}
                for name, judge in callers.judges.items():
                    if judge.address != callers.address:
                        cause = f"A worker would call {judge.address}, not {callers.address}."
                        raise RunError(f"{cause} Give all the same environment.")
                    clients[name] = stack.enter_context(ModelClient(judge))
                is_batch = any(judge.batch for judge in callers.judges.values())
                return self._in_batches(callers, clients) if is_batch else self._one_by_one(callers, clients)
        except BaseException as error:
            self.error = self.error or error
            raise

    def _one_by_one(self, callers: Callers, clients: Mapping[str, ModelClient]) -> Streak:
        calls = (
            self._call(judge, clients[name], group)
            for name, judge in callers.judges.items()
            for group in wire.groups(judge.wire, self._unanswered(name))
        )
        limits = Limits.strictest(judge.limits(judge.concurrency) for judge in callers.judges.values())
        dispatch = Dispatch(Service(next(iter(clients.values())).name, limits), calls, self._hear, self._tell)
        dispatch.streak.is_rerun = callers.is_rerun
        try:
            dispatch.run()
        finally:
            self._enter(dispatch.held)
        self._writer.pack()
        return dispatch.streak

    def _call(self, judge: AskingScorer, client: ModelClient, requests: dict[str, str]) -> Call:
        bodies = list(requests.values())

        def keep(reply: Reply) -> dict[str, Reply]:
            replies = dict(zip(requests, wire.split(judge.wire, reply, bodies), strict=True))
            for key, own in replies.items():
                self._writer.put(key, own)
            return replies

        def halves() -> list[Call]:
            pairs = list(requests.items())
            return [self._call(judge, client, dict(pairs[side::2])) for side in (0, 1) if len(pairs) > 1]

        send = partial(client.send, wire.joined(judge.wire, bodies))
        return Call(requests, send, keep, judge.policy, sum(map(len, bodies)), halves)

    def _hear(self, ended: list[Ended]) -> None:
        self._enter(ended)
        self._stop_with_the_others()

    def _enter(self, ended: list[Ended]) -> None:
        for requests, replies, failure, _ in ended:
            for key, request in requests.items():
                self.outcomes.append(
                    outcome_row(key, len(request), _failed(failure) if failure else Answer(replies[key]))
                )
        if ended:
            self._tell(sum(len(one.subject) for one in ended))

    def _in_batches(self, callers: Callers, clients: Mapping[str, ModelClient]) -> Streak:
        ((name, judge),), told = callers.judges.items(), 0
        lengths = {key: len(request) for key, request in self._unanswered(name)}
        streak = Streak(clients[name].name, is_rerun=callers.is_rerun)

        def keep(replies: dict[str, Reply]) -> None:
            self._lane.cache.put_all(replies)
            self.outcomes += [outcome_row(key, lengths.get(key, 0), Answer(one)) for key, one in replies.items()]

        def watch(done: int) -> None:
            nonlocal told
            if done > told:
                self._tell(done - told)
                told = done
            self._stop_with_the_others()

        batches = Batches(clients[name], judge.policy, self._lane.ledger.folder / name, keep, watch, self._tell)
        failures = batches.answer(lengths, partial(self._unanswered, name))
        self.outcomes += [outcome_row(key, 0, _failed(failure)) for key, failure in failures.items()]
        if len(failures) < len(lengths):
            streak.answer(len(failures))  # All lines were sent at once, so any reply shows that the service works.
        for place, failure in enumerate(failures.values()):
            streak.fail(place, failure)
        return streak

    def _stop_with_the_others(self) -> None:
        if self.error:
            raise RunError("The calls were stopped.")

    def _unanswered(self, judge: str, only: Collection[str] | None = None) -> Iterator[tuple[str, str]]:
        """Keys with their requests. Only one shard's texts are held at a time."""
        lane = self._lane
        for number, admitted in self._admitted.filter(scorer=judge).group_by("shard").agg("key").sort("shard").rows():
            if keys := [key for key in admitted if only is None or key in only]:
                cached, requests = lane.cache.found(keys), open_requests(lane.work, lane.shards[number])
                self.outcomes += [outcome_row(key, len(requests[key]), Answer(one)) for key, one in cached.items()]
                yield from ((key, requests[key]) for key in keys if key not in cached)


def _failed(failure: CallFailed) -> Answer:
    return Answer(None, "judge_failed", failure.message)
