"""How a scorer that needs a model takes part in a run: it inquires into each case, and settles on the findings."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import polars as pl
from pydantic import Field, model_validator

from scoregate.calls.endpoint import Endpoint
from scoregate.calls.limits import Policy
from scoregate.calls.prices import Budget, Price
from scoregate.calls.rounds import Inquiry, Topic
from scoregate.core.records.dataset import Batch
from scoregate.core.records.measures import Measure
from scoregate.scorers.base import Scorer, Scorers

Measures = Mapping[str, Measure]
"""Those of one case, by metric."""


class Settlement(NamedTuple):
    measures: list[pl.DataFrame]
    exhibits: dict[str, pl.DataFrame]


class AskingScorer(Endpoint, Scorer):
    concurrency: int = Field(16, ge=1, le=1024, description="The most calls in flight at once.")
    batch: bool = Field(False, description="Sends the requests through the Batch API: cheaper, but it may take a day.")
    budget: Budget | None = Field(None, description="A limit on what one run spends.")
    price: Price | None = Field(None, description="Gives the cost of a run, and its estimate in `scoregate check`.")

    operational = frozenset(
        {"base_url", "api_key_env", "api_version", "api", "timeout", "retries", "batch"}
        | {"concurrency", "requests_per_minute", "tokens_per_minute", "budget", "price"}
    )

    @model_validator(mode="after")
    def _a_cost_has_a_price(self) -> Self:
        if self.budget and self.budget.max_cost is not None and not self.price:
            raise ValueError("`budget.max_cost` needs a `price`, such as {input: 0.25, output: 2}")
        return self

    @property
    def policy(self) -> Policy:
        return Policy.of(self)

    @property
    def requests_an_answer(self) -> int:
        """About how many, for sizing shards."""
        return 1

    def cost(self, input_tokens: float, output_tokens: float) -> float | None:
        return self.price.of(input_tokens, output_tokens, in_a_batch=self.batch) if self.price else None

    @abstractmethod
    def inquiries(self, name: str, batch: Batch, scorers: Scorers) -> Iterable[Inquiry]:
        """For each thing to judge, a generator that asks the model and returns a finding."""

    def settle(
        self, name: str, findings: Sequence[tuple[Topic, Any]], batches: Sequence[Batch], scorers: Scorers
    ) -> Settlement:
        """The rows of a shard, once all its inquiries have ended. By default each finding is a case's `Measures`."""
        found: dict[tuple[str, int], dict[str, Measures]] = defaultdict(dict)
        for topic, measures in findings:
            found[topic.system, topic.repeat][topic.case] = measures
        frames = [
            batch.measured(metric, [measures[metric] for measures in cases.values()], list(cases))
            for batch in batches
            if (cases := found.get((batch.system, batch.repeat)))
            for metric in next(iter(cases.values()))
        ]
        return Settlement(frames, {})
