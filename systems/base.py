"""What every live system is: its options, what it may see, and the function that answers one case."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Self

from pydantic import Field, JsonValue

from scoregate.calls.limits import Limits, Policy
from scoregate.calls.views import View, case_view, refuse_shown_gold
from scoregate.core.files.columns import names
from scoregate.core.options import Options
from scoregate.core.records.case import Case
from scoregate.systems.answers import record_of

Answerer = Callable[[View, float], Any]
"""Makes one attempt at a case. It is also given the seconds after which to hang up."""

_HOW_IT_IS_CALLED = {"concurrency", "timeout", "retries", "repeats"}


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
    def policy(self) -> Policy:
        return Policy.of(self)

    def limits(self, concurrency: int) -> Limits:
        return Limits(concurrency)

    @property
    def identity(self) -> dict[str, Any]:
        """What its outputs depend on. When that changes, a resumed run drops them. Only its digest is kept."""
        return self.model_dump(mode="json", exclude=_HOW_IT_IS_CALLED)

    @property
    def settings(self) -> dict[str, Any]:
        """How it was called, for `run.json`. Headers, bodies and prompts are left out, since they may hold secrets."""
        timeout, retries, _ = self.policy
        limits = {"repeats": self.repeats, "timeout": timeout, "retries": retries, "concurrency": self.concurrency}
        return {"endpoint": self.endpoint, **limits, "key_variables": list(self.key_variables)}

    @property
    def key_variables(self) -> tuple[str, ...]:
        """The environment variables that every worker must have."""
        return ()

    def visible(self, case: Case) -> dict[str, Any]:
        turns = {"turns": case.turns} if case.turns and self.takes_turns else {}
        return case_view(case, self.show, reads_gold=False).as_dict() | turns

    @property
    def takes_turns(self) -> bool:
        """One that is shown the column `turns` goes through them itself."""
        return "turns" not in self.show

    @property
    def tells_its_latency(self) -> bool:
        return bool(self.columns.get("latency_ms"))

    @property
    def sought(self) -> dict[str, str]:
        """The paths that a reply may lack, with the option that names each. A record lists those it has `found`."""
        return {path: f"`columns` takes `{field}` from" for field, path in self.columns.items() if path}

    @abstractmethod
    def answerer(self, name: str, repeat_id: str) -> AbstractContextManager[Answerer]:
        """The function that answers a case, on a worker. `repeat_id` is the same for all shards of one repeat."""

    def record(self, answer: Any) -> dict[str, Any]:
        """What the answerer returned, as an output."""
        return record_of(answer, self.columns)
