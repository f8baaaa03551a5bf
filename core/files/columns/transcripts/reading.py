"""Reads a list of messages. What it does not understand may be a tool call, and is noted as `unread`."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Self

from scoregate.core.errors import InputError, quoted
from scoregate.core.files.columns.kinds import is_nothing, listed
from scoregate.core.files.columns.names import keys
from scoregate.core.files.columns.tool_calls import call_in, call_within, first_of
from scoregate.core.files.columns.transcripts import parts
from scoregate.core.files.columns.transcripts.parts import Attachment, NewStep, Result, Text, Thinking, part_in
from scoregate.core.records.case import as_text, column_key
from scoregate.core.records.messages import Message, Role, ToolCall

_ROLE_NAMES: dict[Role, str] = {
    "system": "system developer",
    "user": "user human",
    "assistant": "assistant ai gpt model ai_message_chunk",
    "tool": "tool function ipython observation",
}
_ROLES = {name: role for role, names in _ROLE_NAMES.items() for name in keys(names)}
_CONTENTS = ("parts", "content", "value")
_CALL_LISTS: dict[str, Callable[[Any], ToolCall]] = {
    **dict.fromkeys(keys("tool_calls function_call tools_called mcp_tools_called tool_invocations"), call_in),
    "invalidtoolcalls": parts.invalid_call_in,
}
_SIGNS_OF_A_CALL = keys("tool_call tool_use arguments args input function").union(_CALL_LISTS)
_NOTE_KEYS = keys(
    "usage usage_metadata token_usage metadata response_metadata provider_specific_fields provider_options annotations "
    "citations logprobs audio images cache_control reasoning reasoning_details thinking_blocks stop_details container "
    "provider_metadata additional_metadata retrieval_context mcp_resources_called mcp_prompts_called extras parsed "
    "experimental_attachments context_management internal tool_call_chunks"
)
_CALL_KEY = re.compile(r"(tool|function|action|recipient|call).*(?<!id)|.*(calls|tools)|arguments|args")


def unwrapped(message: dict[str, Any]) -> dict[str, Any]:
    """LangChain stores a message as `{type, data}`, or as the arguments of its constructor."""
    if isinstance(data := message.get("data"), dict) and message.keys() == {"type", "data"}:
        return {"type": message["type"], **data}
    is_built = message.get("type") == "constructor" and isinstance(message.get("kwargs"), dict)
    if is_built and isinstance(path := message.get("id"), list) and path:
        return {"type": str(path[-1]).removesuffix("Message"), **message["kwargs"]}
    return message


def role_of(message: dict[str, Any]) -> Role | None:
    return _ROLES.get(column_key(str(first_of(message, "role", "type", "from"))))


@dataclass
class Transcript:
    messages: list[Message] = field(default_factory=list)
    calls: list[ToolCall] = field(default_factory=list)
    unread: str | None = None
    """The first thing that is not understood."""

    @classmethod
    def of(cls, messages: Iterable[dict[str, Any]]) -> Self:
        transcript = cls()
        for message in map(unwrapped, messages):
            try:
                transcript._read(message)
            except InputError as error:
                transcript.unread = transcript.unread or error.cause
        return transcript

    @property
    def answer(self) -> Message | None:
        """The last in which the assistant says something, or meets the user with nothing but an empty text."""
        found = None
        for before, one in pairwise([Message("system"), *self.messages]):
            is_its_reply = found is None or (before.role == "user" and not one.calls)
            if one.role == "assistant" and one.text is not None and (is_its_reply or not is_nothing(one.text)):
                found = one
        return found

    @property
    def has_a_stray_result(self) -> bool:
        """One that belongs to no call."""
        return any(one.role == "tool" and one.text for one in self.messages)

    @property
    def turns(self) -> list[str]:
        """What the user has said."""
        return [one.text for one in self.messages if one.role == "user" and one.text]

    def _read(self, message: dict[str, Any]) -> None:
        role, content = role_of(message), _content(message)
        if role == "assistant":
            self._read_reply(message, content)
        elif role is None:
            # An item of the Responses API is a part that stands alone.
            if "role" in message or "type" not in message or isinstance(part_in(message), Text | None):
                self._unknown("message", message)
            else:
                self._read_parts("assistant", [message])
        elif role == "tool" and not any(isinstance(_or_none(part), Result) for part in content):
            self._add_result(parts.result_in({"content": message.get("value") or message.get("parts"), **message}))
        else:
            self._read_parts(role, content)
        # Some logs file a call under the role of the tool or the user.
        if role not in ("assistant", None) and _has_a_call(message, content if role == "tool" else []):
            self._unknown("message", message)

    def _read_reply(self, message: dict[str, Any], content: list[Any]) -> None:
        more = extra if isinstance(extra := message.get("additional_kwargs"), dict) else {}
        if message.get("type") not in (None, "message", "text", "chat") and role_of({"type": message["type"]}) is None:
            self._unknown("message", message)
        lists = [(key, value) for holder in (message, more) for key, value in holder.items() if value]
        known = {*_CONTENTS, "additional_kwargs", *(key for key, _ in lists if column_key(key) in _CALL_LISTS)}
        self._check_keys("message", {key: value for key, value in lists if key not in known})
        first_call = len(self.calls)
        said = self._read_parts("assistant", content)
        if is_nothing(said.text) and isinstance(refusal := message.get("refusal"), str) and refusal:
            said.text = refusal
        if isinstance(thought := first_of(message | more, "reasoning_content", "reasoning", "thinking"), str):
            said.thinking = said.thinking if said.thinking == thought else _joined(thought, said.thinking)
        for key, given in lists:
            if read := _CALL_LISTS.get(column_key(key)):
                # DeepEval lists the tools that have led to a turn's text.
                if (holder := Message("assistant") if column_key(key).endswith("called") else said) is not said:
                    self.messages.insert(-1, holder)
                self._add_calls(holder, map(read, listed(given) or ()), self.calls[first_call:])
        # LangChain keeps the pieces of a streamed call beside the call that they make.
        if message.get("tool_call_chunks") and len(self.calls) == first_call:
            self._unknown("message", {"tool_call_chunks": message["tool_call_chunks"]})

    def _read_parts(self, role: Role, content: list[Any]) -> Message:
        """Returns the last message that they make."""
        said = self._begin(role)
        for given in content:
            match part := _or_none(given):
                case Text(text, entries):
                    said.text = (said.text or "") + text
                    if role == "assistant":
                        self._check_keys("content part", entries)
                case Thinking(text):
                    said.thinking = _joined(said.thinking, text)
                case ToolCall() if role == "assistant":
                    self._add_calls(said, [part], [])
                case Result():
                    self._add_result(part)
                case Attachment(kind):
                    said.attachments.append(kind)
                case NewStep():
                    said = self._begin(role)
                case None if role != "assistant" and not _has_a_call({}, [given]):
                    said.attachments.append(as_text(given))
                case None | ToolCall():
                    self._unknown("content part", given)
                    if isinstance(given, dict) and len(content) == 1 and "type" not in given:
                        said.text = as_text(given)
        if role == "assistant" and said.text:
            self.unread = self.unread or call_within(said.text)
        return said

    def _begin(self, role: Role) -> Message:
        """Thinking that stands alone belongs to what the assistant does next."""
        last = self.messages[-1] if self.messages else None
        if last and last.text is None and not (last.calls or last.attachments):
            if last.role == role:
                return last
            if not last.thinking:
                self.messages.pop()
        self.messages.append(message := Message(role))
        return message

    def _add_calls(self, said: Message, calls: Iterable[ToolCall], listed_before: list[ToolCall]) -> None:
        """LangChain lists one call in several places. But some models use an id again once its call is answered."""
        for call in calls:
            twins = [one for one in listed_before if _is_listed_again(one, call)]
            twins += [
                one
                for one in self.calls
                if call.id and (one.id, one.name, one.arguments) == (call.id, call.name, call.arguments)
                if one.result is None or any(one is own for own in said.calls)
            ]
            if not twins:
                said.calls.append(call)
                self.calls.append(call)
                continue
            twin = twins[0]
            listed_before = [one for one in listed_before if one is not twin]
            twin.arguments, twin.error = twin.arguments or call.arguments, twin.error or call.error
            twin.id, twin.result = twin.id or call.id, twin.result or call.result

    def _add_result(self, result: Result) -> None:
        """A result that names a tool shows that the tool was called, whether or not the call is listed."""
        same_id = [call for call in self.calls if result.id and call.id == result.id]
        alike = [call for call in same_id or self.calls if result.name in (None, call.name)] or same_id
        waiting = [call for call in alike if call.result is None]
        latest = next((one.calls for one in reversed(self.messages) if one.calls), [])
        found = [call for call in waiting if any(call is one for one in latest)] or waiting or same_id[-1:]
        if not found and result.name:
            self._add_calls(self._begin("assistant"), found := [ToolCall(result.name, id=result.id)], [])
        if found:
            found[0].result, found[0].error = result.text, found[0].error or result.error
            return
        self.messages.append(Message("tool", result.text))
        if result.error:
            self.unread = self.unread or f"a tool has failed, but its call is not listed: {quoted(result.text)}"

    def _check_keys(self, what: str, entries: dict[str, Any]) -> None:
        for key, value in entries.items():
            if (name := column_key(key)) in _NOTE_KEYS:
                is_known = "usage" in name or not call_within(as_text(value))
            else:
                is_known = not (isinstance(value, list | dict) or _CALL_KEY.fullmatch(name))
            if value and not is_known:
                self._unknown(what, {key: value})

    def _unknown(self, what: str, value: Any) -> None:
        self.unread = self.unread or f"a {what} of unknown shape may hold a tool call: {quoted(as_text(value))}"


def _content(message: dict[str, Any]) -> list[Any]:
    """Vercel's UI gives the text of the `parts` once more as `content`."""
    found: list[Any] = []
    for content in (message[key] for key in _CONTENTS if message.get(key) is not None):
        if isinstance(content, list | dict):
            found += content or [""] if isinstance(content, list) else [content]
        elif not any(isinstance(part := _or_none(one), Text) and part.text for one in found):
            found.append(as_text(content))
    return found


def _or_none(given: Any) -> parts.Part | None:
    try:
        return part_in(given)
    except InputError:
        return None


def _is_listed_again(earlier: ToolCall, call: ToolCall) -> bool:
    """In another list of the same message. A streamed message has the arguments in only one of them."""
    if earlier.id and call.id:
        is_alike = earlier.arguments == call.arguments or not (earlier.arguments and call.arguments)
        return (earlier.id, earlier.name) == (call.id, call.name) and is_alike
    return (earlier.name, earlier.arguments) == (call.name, call.arguments)


def _has_a_call(message: dict[str, Any], content: list[Any]) -> bool:
    others = [part for part in content if isinstance(part, dict) and not isinstance(_or_none(part), Result)]
    entries = (entry for holder in (message, *others) for entry in holder.items())
    # In Inspect, `function` is the name of the tool that a result comes from.
    names = [key for key, value in entries if value and (key, type(value)) != ("function", str)]
    return any(column_key(str(name)) in _SIGNS_OF_A_CALL for name in (*names, *(part.get("type") for part in others)))


def _joined(*thoughts: str | None) -> str | None:
    return "\n\n".join(filter(None, thoughts)) or None
