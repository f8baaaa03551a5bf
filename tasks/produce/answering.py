"""The step on a worker: puts one shard's cases to a system, and stores the outputs as they come."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import orjson
from msgspec import Struct

from scoregate.calls.dispatch import Call, Dispatch, Ended, Service
from scoregate.calls.failures import CallFailed, Outage, Streak
from scoregate.calls.stragglers import Stragglers
from scoregate.calls.views import live_view
from scoregate.core.errors import RunError
from scoregate.core.progress import Notice, listener, warnings_kept
from scoregate.core.store.folder import Folder
from scoregate.core.usercode.calls import describe
from scoregate.systems.answers import Wanted, fit_for
from scoregate.systems.base import Answerer, LiveSystem
from scoregate.systems.conversation import Conversation
from scoregate.tasks.engine.shards import Shard
from scoregate.tasks.produce.journal import Journal

_stragglers: dict[Journal, Stragglers] = defaultdict(Stragglers)
"""By system and run. A call that has timed out may still run when this process takes the next shard."""


class Job(Struct, frozen=True):
    name: str
    system: LiveSystem
    repeat: int
    shard: Shard
    journal: Journal
    repeat_id: str
    concurrency: int

    def __str__(self) -> str:
        return f"{self.name}, repeat {self.repeat}, cases {self.shard}"

    @property
    def service(self) -> Service:
        system = self.system
        is_remote, is_limited = system.endpoint is not None, system.concurrency is not None
        limits = system.limits(self.concurrency)
        return Service(service_name(self.name, system), limits, is_remote, is_limited, _stragglers[self.journal])


class ShardOutcome(NamedTuple):
    """How a shard ended. `failures` is the file that holds the streak, which may turn out to be part of an outage."""

    streak: Streak
    failures: Folder | None = None
    notices: Sequence[Notice] = ()


def service_name(name: str, system: LiveSystem) -> str:
    return f"the system {name}" + (f" at {system.endpoint}" if system.endpoint else "")


def call_system(job: Job) -> ShardOutcome:
    journal, tell, add = job.journal, listener(), partial(job.journal.add, job.repeat, job.shard)
    answered, shown = set(journal.outputs(job.repeat, job.shard.part, job.shard)), journal.shown(job.shard)
    waiting = {case: line for case, line in shown.items() if case not in answered}
    if not waiting:
        return ShardOutcome(Streak(job.service.name, has_answered=True))
    records: list[dict[str, Any]] = []
    files: list[str] = []

    def store(ended: list[Ended]) -> None:
        if ended:
            records.extend(new := list(map(_record, ended)))
            files.append(add(new))
            tell(len(ended))

    try:
        with warnings_kept() as notices, job.system.answerer(job.name, job.repeat_id) as answer:
            calls = (_Case(job.system, answer, case, line).next_call() for case, line in waiting.items())
            dispatch = Dispatch(job.service, calls, store, tell)
            dispatch.streak.has_answered = len(waiting) < len(shown)
            dispatch.run()
    except Outage:
        raise
    except RunError as error:
        raise RunError(f"System {job.name}: {error}") from None
    if len(files) > 1:
        add(records)
        journal.folder.remove_all(files)
    failures = journal.folder / add(map(_record, dispatch.held)) if dispatch.held else None
    return ShardOutcome(dispatch.streak, failures, notices)


class _Case:
    """The calls for one case: a single one, or one for each of its turns."""

    def __init__(self, system: LiveSystem, answer: Answerer, case: str, line: bytes) -> None:
        self._system, self._answer, self._id, self._line = system, answer, case, line
        turns = orjson.loads(line).get("turns") if system.takes_turns else None
        self._conversation = Conversation(turns) if turns else None
        self._output: dict[str, Any] = {}

    def next_call(self) -> Call:
        turn = orjson.dumps(self._conversation.next_turn if self._conversation else {})

        def send(seconds: float) -> Any:
            """Each attempt gets a case of its own, since a function may change it."""
            return self._answer(live_view(orjson.loads(self._line), self._system.show, orjson.loads(turn)), seconds)

        size = len(turn if self._conversation else self._line)
        return Call(self, send, partial(_read, self._system), self._system.policy, size, sequel=self._hear)

    def record(self, failure: CallFailed | None) -> dict[str, Any]:
        output = {"error": failure.message} if failure else self._output
        if self._conversation and "error" in output:
            output = {"error": f"{self._conversation}: {output['error']}"}
        return output | {"id": self._id}

    def _hear(self, reply: dict[str, Any], seconds: float) -> Call | None:
        if not self._system.tells_its_latency:
            reply["latency_ms"] = round(seconds * 1000, 3)
        if not self._conversation or "error" in (reply := fit_for(Wanted(), reply)):
            self._output = reply
            return None
        self._conversation.hear(reply)
        if not self._conversation.is_over:
            return self.next_call()
        self._output = self._conversation.output()
        return None


def _read(system: LiveSystem, answer: Any) -> dict[str, Any]:
    try:
        return system.record(answer)
    except CallFailed:
        raise
    except Exception as error:
        raise CallFailed(describe(error)) from None


def _record(ended: Ended) -> dict[str, Any]:
    case: _Case = ended.subject
    return case.record(ended.failure)
