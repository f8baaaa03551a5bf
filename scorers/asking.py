"""How a scorer that needs a model takes part in a run: it asks about a shard, and settles once the replies are in."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import polars as pl
from pydantic import Field

from scoregate.calls.endpoint import Endpoint
from scoregate.core.options import Options
from scoregate.core.records.dataset import Batch
from scoregate.scorers.base import Scorer, Scorers


class Question(NamedTuple):
    """One request on behalf of one score. It holds no endpoint, so replay can rebuild it anywhere."""

    system: str
    repeat: int
    case: str
    item: str | None
    sample: int
    subject: str
    """The digest of what is judged."""
    request: str
    """The body of the chat completion, as canonical JSON."""


class Answer(NamedTuple):
    """A question with the raw reply, or else with the reason, such as `judge_failed`, why there is none."""

    question: Question
    reply: dict[str, Any] | None
    failure: str | None = None
    message: str | None = None


class Settlement(NamedTuple):
    measures: list[pl.DataFrame]
    exhibits: dict[str, pl.DataFrame]


class Budget(Options):
    """What one run may spend."""

    max_calls: int = Field(
        ge=0, description="New requests, not counting their retries. The rest are `unscored:budget_exhausted`."
    )


class Price(Options):
    """The price of a million tokens, in any one currency."""

    input: float = Field(ge=0, description="For a million tokens of prompt.")
    output: float = Field(ge=0, description="For a million tokens of reply.")

    def of(self, input_tokens: float, output_tokens: float) -> float:
        return (input_tokens * self.input + output_tokens * self.output) / 1e6


class AskingScorer(Endpoint, Scorer):
    """`measure` gives the rows of the cases that need no question, and `settle` those of the rest."""

    concurrency: int = Field(16, ge=1, le=1024, description="Calls in flight at once, over all workers.")
    requests_per_minute: float | None = Field(
        None, ge=0.01, description="Spaces all attempts evenly, over all workers."
    )
    budget: Budget | None = Field(None, description="A limit on the new calls of one run.")
    price: Price | None = Field(None, description="Gives the cost in `run.json` and in `scoregate check`.")

    operational = frozenset(
        {"base_url", "api_key_env", "api_version", "timeout", "retries"}
        | {"concurrency", "requests_per_minute", "budget", "price"}
    )

    @abstractmethod
    def ask(self, name: str, batch: Batch, scorers: Scorers) -> list[Question]: ...

    @abstractmethod
    def settle(
        self, name: str, answers: Sequence[Answer], batches: Sequence[Batch], scorers: Scorers
    ) -> Settlement: ...
