"""Fans out the steps that hold no user's code, and so have no reason to kill a worker."""

from collections.abc import Callable, Sequence
from typing import Self

from msgspec import Struct, field

from scoregate.core.errors import OUT_OF_MEMORY, RunError
from scoregate.core.progress import Progress
from scoregate.tasks.engine import Engine, Inline, Job, Lost, Result
from scoregate.tasks.engine.grouping import grouping


class Mapper(Struct, frozen=True):
    engine: Engine = field(default_factory=Inline)
    progress: Progress = field(default_factory=Progress)

    @classmethod
    def over(cls, parts: int, engine: Engine, progress: Progress) -> Self:
        """With one part they run here and in silence, since a task would cost more than it shares out."""
        return cls(grouping(engine), progress) if parts > 1 else cls()

    def map(self, label: str, step: Callable[[Job], Result], jobs: Sequence[Job]) -> list[Result]:
        """The results, in the order of the jobs."""
        results: dict[int, Result] = {}
        with self.progress.stage(label, len(jobs)) as report_done:
            for job, result in self.engine.map(step, jobs):
                if isinstance(result, Lost):
                    raise RunError(f"Workers keep dying in the step {step.__name__}, on {job}. {OUT_OF_MEMORY}")
                results[id(job)] = result
                report_done(len(results))
        return [results[id(job)] for job in jobs]
