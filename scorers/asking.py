"""How a scorer that needs a model takes part in a run: it asks on the workers, and settles once the replies are in."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import polars as pl

from scoregate.core.records.dataset import Batch, Dataset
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
    attachments: dict[str, bytes]


class AskingScorer(Scorer):
    """`measure` gives the rows of the cases that need no question, and `settle` those of the rest."""

    @abstractmethod
    def ask(self, name: str, batch: Batch, scorers: Scorers) -> list[Question]: ...

    @abstractmethod
    def settle(self, name: str, answers: Sequence[Answer], dataset: Dataset, scorers: Scorers) -> Settlement: ...
