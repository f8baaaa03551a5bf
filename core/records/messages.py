"""A message of a conversation, whichever library wrote it down."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from scoregate.core.records.case import as_text

Role = Literal["system", "user", "assistant", "tool"]


@dataclass(slots=True)
class ToolCall:
    name: str
    arguments: Any = field(default_factory=dict)
    id: str | None = None
    result: str | None = None
    """What the tool replied. None until it has."""
    error: Any = None

    def as_record(self) -> dict[str, Any]:
        """As it stands in an output's `tool_calls`."""
        return {"name": self.name, "arguments": self.arguments} | ({"error": self.error} if self.error else {})


@dataclass(slots=True)
class Message:
    """A tool's result stands with its call. Only one whose call is not known is a message of the role `tool`."""

    role: Role
    text: str | None = None
    thinking: str | None = None
    calls: list[ToolCall] = field(default_factory=list)
    attachments: list[str] = field(default_factory=list)
    """Their kinds, such as `image`."""


def labelled_lines(messages: Iterable[Message], *, thinking: bool) -> Iterator[tuple[str, str]]:
    for message in messages:
        if thinking and message.thinking:
            yield "thinking", message.thinking
        if said := " ".join(filter(None, (*(f"[{kind}]" for kind in message.attachments), message.text))):
            yield message.role, said
        for call in message.calls:
            yield "tool call", f"{call.name}({as_text(call.arguments) if call.arguments != {} else ''})"
            if call.error:
                yield "tool error", (call.result or "it failed") if call.error is True else as_text(call.error)
            elif call.result is not None:
                yield "tool result", call.result


def readable(messages: Iterable[Message]) -> str:
    """Further lines of a message are indented, so that none can pass for another speaker's."""
    lines = labelled_lines(messages, thinking=False)
    return "\n".join(f"{label}: " + "\n  ".join(text.splitlines()) for label, text in lines)
