"""Fans a step out over shards of cases, so that a case that crashes its worker costs only itself."""

from collections import Counter
from collections.abc import Callable
from math import ceil

from msgspec import Struct

from scoregate.core.progress import log
from scoregate.tasks.engine import Engine, Job, Lost, Result

_PARTS_OF_A_LOST_SHARD = 16


class Shard(Struct, frozen=True, order=True):
    """The cases of one part, from `start` up to `stop`."""

    part: int
    start: int
    stop: int

    def __len__(self) -> int:
        return self.stop - self.start

    def __str__(self) -> str:
        return f"{self.start + 1}-{self.stop}" + f" of part {self.part + 1}" * bool(self.part)

    def file(self, kind: str) -> str:
        return f"{self}.{kind}".replace(" ", "-")

    def cut(self, size: int) -> list["Shard"]:
        return [Shard(self.part, start, min(start + size, self.stop)) for start in range(self.start, self.stop, size)]


def fan_out(
    engine: Engine,
    step: Callable[[Job], Result],
    shards: list[Shard],
    prepare: Callable[[Shard], Job | None],
    report_done: Callable[[int], None],
    *,
    at_once: int | None = None,
    hear: Callable[[Result], None] = lambda result: None,
) -> tuple[list[Shard], dict[Shard, Lost]]:
    """Returns the shards that finished, in order, and the single cases that killed every worker they met.

    `prepare` returns a shard's job, or None if its result is there already. `hear` is given each job's result.
    """
    finished: list[Shard] = []
    lost: dict[Shard, Lost] = {}
    done, under_way, was_split = 0, Counter[int](), False

    def advance(job: Job, more: int) -> None:
        under_way[id(job)] += more
        report_done(done + under_way.total())

    while shards:
        prepared = [(shard, prepare(shard)) for shard in shards]
        finished += [shard for shard, job in prepared if job is None]
        done += sum(len(shard) for shard, job in prepared if job is None)
        shard_of, shards = {id(job): shard for shard, job in prepared}, []
        for job, result in engine.map(step, [job for _, job in prepared if job is not None], at_once, advance):
            shard = shard_of[id(job)]
            del under_way[id(job)]
            if not isinstance(result, Lost):
                hear(result)
                finished.append(shard)
            elif len(shard) > 1:
                if not was_split:
                    _warn_of(result, shard)
                was_split = True
                shards += shard.cut(ceil(len(shard) / _PARTS_OF_A_LOST_SHARD))
                continue
            else:
                lost[shard] = result
            done += len(shard)
            report_done(done + under_way.total())
    return sorted(finished), lost


def _warn_of(loss: Lost, shard: Shard) -> None:
    what = "held its worker past a `timeout`" if loss.was_overdue else "killed its worker"
    mend = "If your own code does that on every case, stop the run and mend it."
    log.warning("The work on the cases %s has %s. It is tried again in smaller pieces. %s", shard, what, mend)
