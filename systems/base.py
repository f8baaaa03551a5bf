"""What every live system is: its options, what it may see, and the function that answers one case."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

from pydantic import Field, JsonValue, PrivateAttr

from scoregate.core.errors import quoted
from scoregate.core.files.columns import names
from scoregate.core.options import Options
from scoregate.core.records.case import Case
from scoregate.scorers.views import HiddenField, case_view, refuse_shown_gold

Answerer = Callable[["VisibleCase"], Any]


class CallFailed(Exception):
    """A failure whose message is the case's whole `error`. `wait` is the least pause before another try."""

    def __init__(self, message: str, retry: bool = False, wait: float = 0.0) -> None:
        super().__init__(message)
        self.retry, self.wait = retry, wait


class VisibleCase(dict[str, Any]):
    """A dict that gives None for what is visible but absent, and says why anything else is not there."""

    absent: tuple[str, ...] = ()

    def __missing__(self, name: str) -> None:
        if name not in self.absent:
            raise HiddenField(
                f"{quoted(name)} is hidden: a live system has no `reads_gold`, "
                "and sees only id, input, requested and the columns in its `show`"
            )


class ReadRecord(dict[str, Any]):
    """An answer that its system has already made into an output record."""


class Wanted(NamedTuple):
    """What the suite's scorers read of an output, which decides whether an odd answer is an error."""

    calls: bool = False
    columns: bool = False


class LiveSystem(Options, ABC):
    repeats: int = Field(1, ge=1, le=1000, description="How often every case is put to the system.")
    timeout: float = Field(60, gt=0, description="Seconds for one call; past them, the case has an `error`.")
    retries: int = Field(0, ge=0, le=20, description="Further tries of a call that failed, after a growing pause.")
    concurrency: int | None = Field(8, ge=1, le=1024, description="The most calls at once, over all workers.")
    show: tuple[str, ...] = Field((), description="Columns that it sees besides `id`, `input` and `requested`.")
    columns: dict[str, str | None] = Field(
        {}, description="Maps an output field to a key or dotted path in its answer."
    )
    about: dict[str, JsonValue] = Field({}, description="Its build or settings. They are copied into the report.")

    has_own_client: ClassVar[bool] = False
    """Its client times and retries each attempt, and raises a `RunError` where no call can succeed."""

    _wanted: Wanted = PrivateAttr(Wanted())

    @property
    def wanted(self) -> Wanted:
        return self._wanted

    def wanting(self, wanted: Wanted) -> Self:
        system = self.model_copy()
        system._wanted = wanted
        return system

    def resolve(self, folder: Path) -> Self:
        """Refuses a system that cannot be called, and returns it ready to be sent to the workers."""
        names.check_fields(self.columns, names.OUTPUT)
        refuse_shown_gold(self.show, False, "Drop it: a live system has no `reads_gold`, and never sees gold.")
        return self

    @property
    def endpoint(self) -> str | None:
        """Where it is reached, without credentials."""
        return None

    @property
    def settings(self) -> dict[str, Any]:
        """How it was called, for `run.json`. Headers, bodies and prompts are left out, since they may hold secrets."""
        limits = self.model_dump(include={"repeats", "timeout", "retries", "concurrency"})
        return {"endpoint": self.endpoint, **limits, "key_variables": list(self.key_variables)}

    @property
    def key_variables(self) -> tuple[str, ...]:
        """The environment variables that every worker must have."""
        return ()

    @property
    def visible_names(self) -> list[str]:
        return ["id", "input", "requested", *(path.partition(".")[0] for path in self.show)]

    def visible(self, case: Case) -> dict[str, Any]:
        return case_view(case, self.show, reads_gold=False).as_dict()

    @abstractmethod
    def answerer(self, repeat_id: str) -> AbstractContextManager[Answerer]:
        """The function that answers a case, on a worker. `repeat_id` is the same for all shards of one repeat."""
