"""Puts several jobs into one task, since a task costs about as much as the work on a part."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial, update_wrapper
from math import ceil
from typing import Generic

from msgspec import Struct

from scoregate.tasks.engine import Engine, Inline, Job, Lost, Needs, Result, ignore

MOST_JOBS_A_TASK = 16

_SMALLEST_SHARE = 1 / 16
"""Of a worker's jobs. Smaller groups would cost more as tasks than they save by evening out the end."""


class _Group(Struct, Generic[Job], frozen=True):
    jobs: Sequence[Job]

    def __str__(self) -> str:
        return str(self.jobs[0]) + f", and {len(self.jobs) - 1} more" * (len(self.jobs) > 1)


class _Grouping(Struct, frozen=True):
    engine: Engine
    most: int

    def map(
        self,
        step: Callable[[Job], Result],
        jobs: Sequence[Job],
        at_once: int | None = None,
        advance: Callable[[Job, int], None] = ignore,
    ) -> Iterator[tuple[Job, Result | Lost]]:
        """The jobs of a group that kills its worker run again singly, so that only the one at fault is lost.

        Only those that run singly tell how far they have got.
        """
        suspects: list[Job] = []
        for group, results in self.engine.map(update_wrapper(partial(_each, step), step), self._groups(jobs), at_once):
            if not isinstance(results, Lost):
                yield from zip(group.jobs, results, strict=True)
            elif len(group.jobs) == 1:
                yield group.jobs[0], results
            else:
                suspects += group.jobs
        yield from self.engine.map(step, suspects, at_once, advance)

    def _groups(self, jobs: Sequence[Job]) -> list[_Group[Job]]:
        """They shrink towards the end, so that the workers finish together."""
        groups, start = [], 0
        while start < len(jobs):
            shared_out = max((len(jobs) - start) / 2, len(jobs) * _SMALLEST_SHARE)
            size = min(self.most, ceil(shared_out / self.workers))
            groups.append(_Group(jobs[start : start + size]))
            start += size
        return groups

    @property
    def name(self) -> str:
        return self.engine.name

    @property
    def flow_run_id(self) -> str | None:
        return self.engine.flow_run_id

    @property
    def workers(self) -> int:
        return self.engine.workers

    def require(self, needs: Needs) -> None:
        self.engine.require(needs)

    def call(self, step: Callable[[Job], Result], job: Job) -> Result:
        return self.engine.call(step, job)


def grouping(engine: Engine, most: int = MOST_JOBS_A_TASK) -> Engine:
    """The same engine, with up to `most` jobs in a task. They run in turn, so a task needs no more memory."""
    return engine if most < 2 or isinstance(engine, Inline) else _Grouping(engine, most)


def _each(step: Callable[[Job], Result], group: _Group[Job]) -> list[Result]:
    return [step(job) for job in group.jobs]
