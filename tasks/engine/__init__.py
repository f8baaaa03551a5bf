"""What runs the steps. The pipeline is the same whether that is this process or Prefect on Dask."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Protocol, TypeVar

from msgspec import Struct
from msgspec.structs import astuple

from scoregate.core.errors import RunError
from scoregate.core.progress import News, log, news_going_to
from scoregate.core.store.folder import Folder

Job = TypeVar("Job")
Result = TypeVar("Result")


class Lost(Struct, frozen=True):
    """In place of a result: the job killed every worker that took it."""

    was_overdue: bool = False
    """Its worker was killed, since users' code held the interpreter past its `timeout`."""


class Needs(Struct, frozen=True):
    """What every worker must have before any work is handed out."""

    folders: tuple[Folder, ...] = ()
    variables: tuple[str, ...] = ()
    files: tuple[tuple[str, int], ...] = ()
    """With their sizes."""

    def __or__(self, other: "Needs") -> "Needs":
        both = zip(astuple(self), astuple(other), strict=True)
        return Needs(*(tuple(dict.fromkeys(own + theirs)) for own, theirs in both))


def ignore(job: object, done: int) -> None:
    pass


def pass_on(advance: Callable[[Job, int], None], job: Job, news: News) -> None:
    if isinstance(news, str):
        log.warning("%s", news)
    else:
        advance(job, news)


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

    def map(
        self,
        step: Callable[[Job], Result],
        jobs: Sequence[Job],
        at_once: int | None = None,
        advance: Callable[[Job, int], None] = ignore,
    ) -> Iterator[tuple[Job, Result | Lost]]:
        """Runs the step for each job on the workers, and yields them as they finish. A step's error is raised here.

        A step may run twice, so it must be idempotent. `str(job)` names its task. `advance` hears how many more
        things a job has done, if its step tells.
        """

    def call(self, step: Callable[[Job], Result], job: Job) -> Result:
        """Runs one step in this process. Its job and result are never copied."""


def meets(engine: Engine, needs: Needs) -> bool:
    """For what the workers can do without."""
    try:
        engine.require(needs)
    except RunError:
        return False
    return True


class Inline:
    """Runs every step here, one after another."""

    name = "inline"
    flow_run_id = None
    workers = 1

    def require(self, needs: Needs) -> None:
        """The one worker is this process, which reports what it lacks as it goes."""

    def map(
        self,
        step: Callable[[Job], Result],
        jobs: Sequence[Job],
        at_once: int | None = None,
        advance: Callable[[Job, int], None] = ignore,
    ) -> Iterator[tuple[Job, Result | Lost]]:
        for job in jobs:
            with news_going_to(partial(pass_on, advance, job)):
                result = step(job)
            yield job, result

    def call(self, step: Callable[[Job], Result], job: Job) -> Result:
        return step(job)
