"""What calls cost, and what a run may spend on them."""

from typing import Self

from pydantic import Field, model_validator

from scoregate.core.options import Options


class Price(Options):
    """The price of a million tokens, in any one currency."""

    input: float = Field(ge=0, description="For a million tokens of prompt.")
    output: float = Field(ge=0, description="For a million tokens of reply, thinking included.")
    batch: float = Field(0.5, ge=0, description="What a call through the Batch API costs, as a share of that.")

    def of(self, input_tokens: float, output_tokens: float, *, in_a_batch: bool = False) -> float:
        return (input_tokens * self.input + output_tokens * self.output) / 1e6 * (self.batch if in_a_batch else 1)


class Budget(Options):
    """What one run may spend, however often it is resumed. The cases beyond it are `unscored:budget_exhausted`."""

    max_calls: int | None = Field(None, ge=0, description="New requests, not counting their retries.")
    max_cost: float | None = Field(None, ge=0, description="Their cost, by `price`.")

    @model_validator(mode="after")
    def _sets_a_limit(self) -> Self:
        if self.max_calls is None and self.max_cost is None:
            raise ValueError("give `max_calls` or `max_cost`")
        return self
