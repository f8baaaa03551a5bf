"""Getting a live system's outputs: repeat after repeat, and only those that are not stored already."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from math import ceil
from secrets import token_hex

from scoregate.calls.failures import Outage, Streak
from scoregate.core.progress import Notice, Progress, give_warnings
from scoregate.core.store.folder import Folder
from scoregate.core.usercode.pool import Overdue
from scoregate.systems.base import LiveSystem
from scoregate.tasks.engine import Engine
from scoregate.tasks.engine.shards import Shard, fan_out
from scoregate.tasks.produce.answering import Job, ShardOutcome, call_system, service_name
from scoregate.tasks.produce.journal import Journal

_SHARDS_PER_WORKER = 4
_CALLS_PER_SLOT = 4
_LARGEST_SHARD = _MOST_SHARDS = 200
_KILLED_WORKERS = "the call killed every worker that made it"


def produce(
    name: str,
    system: LiveSystem,
    parts: Sequence[int],
    *,
    journal: Journal,
    engine: Engine,
    progress: Progress,
    shard_size: int | None,
) -> None:
    """A service is called from one worker at a time, which keeps its limits. A function runs on all of them."""
    shards, workers = [Shard(part, 0, cases) for part, cases in enumerate(parts) if cases], 1
    if system.endpoint is None:
        workers = engine.workers
        size = shard_size or _shard_size(sum(parts), workers, system.concurrency)
        shards = [shard for whole in shards for shard in whole.cut(size)]
    concurrency = system.concurrency if system.endpoint is None else system.concurrency or 1
    at_once, share = _shares(concurrency, min(workers, len(shards)))
    watch = _Watch(Streak(service_name(name, system)))

    def one_repeat(repeat: int, report_done: Callable[[int], None]) -> None:
        job_for = partial(Job, name, system, repeat, journal=journal, repeat_id=token_hex(8), concurrency=share)
        _, lost = fan_out(engine, call_system, shards, job_for, report_done, at_once=at_once, hear=watch.hear)
        for shard, how in lost.items():
            error = str(Overdue(system.timeout)) if how.was_overdue else _KILLED_WORKERS
            journal.add(repeat, shard, [{"id": case, "error": error} for case in journal.shown(shard)])

    try:
        with progress.stage(f"Calling {name}", sum(parts) * system.repeats) as report_done:
            for index in range(system.repeats):
                one_repeat(index + 1, partial(lambda before, done: report_done(before + done), index * sum(parts)))
        watch.streak.conclude("rejected")
    except Outage:
        for file in watch.failures:
            file.remove()
        raise
    give_warnings(watch.notices)


@dataclass
class _Watch:
    """Follows the streak of failures from shard to shard. Those of an outage are dropped, and so made again."""

    streak: Streak
    failures: list[Folder] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)

    def hear(self, shard: ShardOutcome) -> None:
        if shard.streak.has_answered:
            self.failures = []
        self.failures += filter(None, [shard.failures])
        self.notices += shard.notices
        self.streak.continue_with(shard.streak)


def _shard_size(cases: int, workers: int, concurrency: int | None) -> int:
    balanced = min(ceil(cases / (workers * _SHARDS_PER_WORKER)), _LARGEST_SHARD)
    return max(balanced, ceil(cases / _MOST_SHARDS), _CALLS_PER_SLOT * _shares(concurrency, workers)[1])


def _shares(concurrency: int | None, workers: int) -> tuple[int | None, int]:
    """How many shards may run at once, if that is limited, and how many calls each may have in flight."""
    if concurrency is None:
        return None, 1
    at_once = max(1, min(concurrency, workers))
    return at_once, concurrency // at_once
