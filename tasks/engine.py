"""What runs the steps. The pipeline is the same whether that is this process or Prefect on Dask."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol, Self, TypeVar

from scoregate.core.errors import OUT_OF_MEMORY, RunError
from scoregate.core.progress import Progress
from scoregate.core.store.folder import Folder

Job = TypeVar("Job")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Lost:
    """In place of a result: the job killed every worker that took it."""


@dataclass(frozen=True)
class Needs:
    """What every worker must have before any work is handed out."""

    folders: tuple[Folder, ...]
    variables: tuple[str, ...]


class Engine(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def flow_run_id(self) -> str | None: ...

    @property
    def workers(self) -> int:
        """How many jobs can run at once."""

    def require(self, needs: Needs) -> None:
        """Raises a `RunError` that says which worker lacks what."""

    def sees(self, files: Mapping[str, int]) -> bool:
        """Whether every worker finds these files, at these sizes."""

    def map(
        self, step: Callable[[Job], Result], jobs: Sequence[Job], at_once: int | None = None
    ) -> Iterator[tuple[Job, Result | Lost]]:
        """Runs the step for each job on the workers, and yields them as they finish. A step's error is raised here.

        A step may run twice, so it must be idempotent. `str(job)` names its task.
        """

    def call(self, step: Callable[[Job], Result], job: Job) -> Result:
        """Runs one step in this process. Its job and result are never copied."""


class Inline:
    """Runs every step here, one after another."""

    name = "inline"
    flow_run_id = None
    workers = 1

    def require(self, needs: Needs) -> None:
        """The one worker is this process, which reports what it lacks as it goes."""

    def sees(self, files: Mapping[str, int]) -> bool:
        return True

    def map(
        self, step: Callable[[Job], Result], jobs: Sequence[Job], at_once: int | None = None
    ) -> Iterator[tuple[Job, Result | Lost]]:
        return ((job, step(job)) for job in jobs)

    def call(self, step: Callable[[Job], Result], job: Job) -> Result:
        return step(job)


@dataclass(frozen=True)
class Mapper:
    """Runs the steps that hold no user's code, and so have no reason to kill a worker."""

    engine: Engine = field(default_factory=Inline)
    progress: Progress = field(default_factory=Progress)

    @classmethod
    def over(cls, parts: int, engine: Engine, progress: Progress) -> Self:
        """With one part they run here and in silence, since a task would cost more than it shares out."""
        return cls(engine, progress) if parts > 1 else cls()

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
