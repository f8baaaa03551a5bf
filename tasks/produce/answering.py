"""The step on a worker: puts one shard's cases to a system, and stores the outputs as they come."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import orjson

from scoregate.calls.dispatch import Call, Dispatch, Ended, Service
from scoregate.calls.failures import CallFailed, Outage, Streak
from scoregate.calls.stragglers import Stragglers
from scoregate.calls.views import live_view
from scoregate.core.errors import RunError
from scoregate.core.progress import Notice, listener, warnings_kept
from scoregate.core.store.folder import Folder
from scoregate.core.usercode.calls import describe
from scoregate.systems.base import Answerer, LiveSystem
from scoregate.tasks.produce.journal import Journal
from scoregate.tasks.shards import Shard

_stragglers: dict[Journal, Stragglers] = defaultdict(Stragglers)
"""By system and run. A call that has timed out may still run when this process takes the next shard."""


@dataclass(frozen=True)
class Job:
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


class Answered(NamedTuple):
    """How a shard ended. `failures` is the file that holds the streak, which may turn out to be part of an outage."""

    streak: Streak
    failures: Folder | None = None
    notices: Sequence[Notice] = ()


def service_name(name: str, system: LiveSystem) -> str:
    return f"the system {name}" + (f" at {system.endpoint}" if system.endpoint else "")


def call_system(job: Job) -> Answered:
    journal, tell, add = job.journal, listener(), partial(job.journal.add, job.repeat, job.shard)
    answered, shown = set(journal.outputs(job.repeat, job.shard.part, job.shard)), journal.shown(job.shard)
    waiting = {case: line for case, line in shown.items() if case not in answered}
    if not waiting:
        return Answered(Streak(job.service.name, has_answered=True))
    records: list[dict[str, Any]] = []
    files: list[str] = []

    def store(ended: list[Ended]) -> None:
        if ended:
            records.extend(new := list(map(_record, ended)))
            files.append(add(new))
            tell(len(ended))

    try:
        with warnings_kept() as notices, job.system.answerer(job.name, job.repeat_id) as answer:
            calls = (_call(job.system, answer, case, line) for case, line in waiting.items())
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
    return Answered(dispatch.streak, failures, notices)


def _call(system: LiveSystem, answer: Answerer, case: str, line: bytes) -> Call:
    def send(seconds: float) -> Any:
        """Each attempt gets a case of its own, since a function may change it."""
        return answer(live_view(orjson.loads(line), system.show), seconds)

    return Call(case, send, partial(_read, system), system.policy, len(line))


def _read(system: LiveSystem, answer: Any) -> dict[str, Any]:
    try:
        return system.record(answer)
    except CallFailed:
        raise
    except Exception as error:
        raise CallFailed(describe(error)) from None


def _record(ended: Ended) -> dict[str, Any]:
    if ended.failure:
        return {"id": ended.subject, "error": ended.failure.message}
    return {**ended.value, "id": ended.subject, "latency_ms": round(ended.seconds * 1000, 3)}
