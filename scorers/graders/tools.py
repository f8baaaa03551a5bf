"""Graders of the tools that an agent called."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, Literal

from pydantic import Field

from scoregate.core.errors import quoted
from scoregate.core.files.columns.wrappers import last_reply
from scoregate.core.records.case import Output
from scoregate.core.records.tables import Cases, Outputs
from scoregate.core.records.verdict import Unscored
from scoregate.scorers.base import InputPart, Scorers
from scoregate.scorers.doubts import Doubt
from scoregate.scorers.graders.base import (
    MISSING_OUTPUT,
    PASSED,
    Grade,
    Grader,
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
        if output.tool_calls is None and output.text is None and not last_reply(output.messages or []):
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

    A transcript's own mark of a failed call counts as its `error`, but what a tool replied is not interpreted.
    An answer without `tool_calls` made no calls.
    """

    type: Literal["tool_misuse"] = "tool_misuse"
    deny: tuple[str, ...] = Field((), description="The exact names of the tools that must not be called.")

    def grade_calls(self, calls: Calls, gold: None) -> Grade:
        if denied := [call["name"] for call in calls if call["name"] in self.deny]:
            return self.failed(f"called {listed(denied)}")
        broken = [call["name"] for call in calls if call.get("error")]
        return self.failed(f"an error from {listed(broken)}") if broken else PASSED


def _records_calls(outputs: Outputs) -> bool:
    return any(output.tool_calls is not None or output.messages is not None for output in outputs)
