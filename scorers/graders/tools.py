"""Graders of the tools that an agent called."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, Literal

from pydantic import Field

from scoregate.core.errors import quoted
from scoregate.core.records.case import Case, Output
from scoregate.core.records.tables import Cases, Outputs
from scoregate.core.records.verdict import Unscored
from scoregate.scorers.base import InputPart, Scorers
from scoregate.scorers.doubts import Doubt
from scoregate.scorers.graders.base import (
    MISSING_OUTPUT,
    NO_REFERENCE,
    PASSED,
    Grade,
    Grader,
    PartialCredit,
    listed,
)

Calls = Sequence[dict[str, Any]]


class ToolGrader(Grader):
    @abstractmethod
    def grade_calls(self, calls: Calls, gold: Any) -> Grade: ...

    def reads(self, field: str, cases: Cases) -> bool:
        return field == "tool_calls"

    def grade(self, output: Output, gold: Any) -> Grade:
        if output.unread is not None:
            return Unscored("unscored:unread_calls", output.unread)
        if output.tool_calls is None and output.text is None and output.messages is None:
            return MISSING_OUTPUT
        return self.grade_calls(output.tool_calls or (), gold)

    def inspect(self, name: str, part: InputPart, scorers: Scorers) -> Iterable[Doubt]:
        for system, repeats in part.as_read.systems.items():
            if repeats:
                yield Doubt.unless(
                    any(map(_records_calls, repeats)),
                    f"No output of {quoted(system)} has `tool_calls` or `messages`, so {quoted(name)} sees no calls.",
                )


class ToolMisuse(ToolGrader):
    """Passes when no call is to a tool in `deny`, and no call has `error` set.

    What a tool replied is not interpreted. An answer without `tool_calls` made no calls.
    """

    type: Literal["tool_misuse"] = "tool_misuse"
    deny: tuple[str, ...] = Field((), description="The exact names of the tools that must not be called.")

    def grade_calls(self, calls: Calls, gold: None) -> Grade:
        if denied := [call["name"] for call in calls if call["name"] in self.deny]:
            return self.failed(f"called {listed(denied)}")
        broken = [call["name"] for call in calls if call.get("error")]
        return self.failed(f"an error from {listed(broken)}") if broken else PASSED


class Trajectory(PartialCredit, ToolGrader):
    """Scores the longest common subsequence of the called tools and the expected ones, over the expected count.

    An empty list of expected tools is `no_reference`, but with `allow_extra: false` it means that none may be called.
    """

    type: Literal["trajectory"] = "trajectory"
    expected: tuple[str, ...] | None = Field(
        None, description="The tools to be called, in order, in place of the case's `expected_tools`."
    )
    allow_extra: bool = Field(True, description="With `false`, the score is over the longer of the two sequences.")

    def gold(self, case: Case) -> Any:
        expected = case.expected_tools if self.expected is None else self.expected
        return NO_REFERENCE if expected is None or (self.allow_extra and not expected) else expected

    def grade_calls(self, calls: Calls, gold: Sequence[str]) -> Grade:
        called = [call["name"] for call in calls]
        common = _longest_common_length(called, gold)
        length = len(gold) if self.allow_extra else max(len(gold), len(called))
        if common == length:
            return PASSED
        return self.scored(common / length, f"{common} of {length} in order; called {listed(called) or 'nothing'}")


def _longest_common_length(called: Sequence[str], expected: Sequence[str]) -> int:
    lengths = [0] * (len(expected) + 1)
    for tool in called:
        before = lengths.copy()
        for index, wanted in enumerate(expected):
            lengths[index + 1] = before[index] + 1 if tool == wanted else max(before[index + 1], lengths[index])
    return lengths[-1]


def _records_calls(outputs: Outputs) -> bool:
    return any(output.tool_calls is not None or output.messages is not None for output in outputs)
