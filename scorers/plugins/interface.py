"""The classes that the author of a plugin sees. They are public, so they know nothing of how a run works."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal

from pydantic import ConfigDict, Field
from pydantic.dataclasses import dataclass

from scoregate.core.options import Options
from scoregate.core.records.verdict import Unscored, Verdict


@dataclass(frozen=True, config=ConfigDict(allow_inf_nan=False, extra="forbid"))
class Metric:
    """A figure that is the mean of one number for each answer. A bound of None is open.

    A `secondary` metric has its row in every report, but no part in the search for the cases that got worse.
    """

    name: Annotated[str, Field(pattern=r"^\w[\w@.+-]{0,79}$")]
    direction: Literal["higher", "lower"] = Field("higher", kw_only=True)
    bounds: tuple[float | None, float | None] = Field((0.0, 1.0), kw_only=True)
    secondary: bool = Field(False, kw_only=True)

    def __post_init__(self) -> None:
        low, high = self.bounds
        if low is not None and high is not None and low >= high:
            raise ValueError("`bounds` must run from a lower to a higher number")


class Extension(Options, ABC):
    """Its annotated attributes are its options in a suite."""

    needs: ClassVar[Sequence[str]] = ("output.text",)
    """What it cannot do without, such as `case.expected`. It is not asked where one of these is absent."""
    by_model: ClassVar[bool] = False
    """Whether a model gives the scores. Its metrics' names then start with `model/`."""


class Grader(Extension):
    """Gives each answer one score from 0 to 1, reported as `rubric/<name>`."""

    @abstractmethod
    def grade(self, case: Any, output: Any) -> bool | float | Verdict | Unscored:
        """A bare number passes only at 1. A `Verdict` can pass with less."""


class Scorer(Extension):
    """Gives each answer a number for each of its metrics, reported as `<type>/<name>/<metric>`."""

    @abstractmethod
    def metrics(self) -> Sequence[Metric]:
        """They may depend on the options."""

    @abstractmethod
    def measure(self, case: Any, output: Any) -> Mapping[str, float | Unscored] | Unscored:
        """By the name of the metric."""
