"""Tool calls, and the transcripts that hold them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from scoregate.core.errors import InputError, quoted
from scoregate.core.files import strict_json
from scoregate.core.files.cells import Dialect
from scoregate.core.files.columns import kinds
from scoregate.core.files.columns.kinds import is_nothing, listed, wrong
from scoregate.core.files.columns.names import keys
from scoregate.core.records.case import as_text, column_key

ASSISTANTS = ("assistant", "ai", "gpt", "model")
TEXT_PARTS = ("text", "output_text", "input_text", "refusal")
THINKING_PARTS = ("thinking", "reasoning", "redacted_thinking")

# Whatever these lists do not name may hold a call.
_OTHER_ROLES = keys("user human system developer tool function ipython observation reasoning function_call_output")
_OTHER_PARTS = keys(
    "image image_url input_image audio input_audio video file input_file document source step_start tool_result"
)
_CALL_HOLDERS = keys("tool_call tool_calls function_call tool_use tool_invocations function arguments args input")
_NOTE_KEYS = keys(
    "usage usage_metadata token_usage metadata response_metadata provider_specific_fields provider_options annotations "
    "citations logprobs audio images cache_control reasoning reasoning_details thinking_blocks stop_details"
)
CALL_COLUMNS = keys("tool_call function_call function_calls tool_use tool_uses tool_invocations intermediate_steps")
_CALL_KEY = re.compile(r"(tool|function|action|recipient|call).*(?<!id)|.*(calls|tools)|arguments|args")
_CALL_IN_TEXT = re.compile(
    r"""<tool_call>|<function[=_]|<invoke\ |\[TOOL_CALLS\]|<\|python_tag\|>|\bto=functions\.
    |["']function["']:\s*\{\s*["'](name|arguments)["']
    |["']type["']:\ ?["']((function|mcp|computer|\w+_search)_call|\w*tool[_-](use|call|invocation))["']
    |["'](\w*tool_?(calls?|use|invocations)|function_?calls?|intermediate_steps)["']:\ ?(\[\s*[^\]\s]|\{\s*["'])""",
    re.VERBOSE | re.IGNORECASE,
)
_CALL_WORDS = ("tool", "function", "_call", "<invoke", "python_tag", "intermediate_steps")
_LONE_NAME = re.compile(r"[\w.:@-]*")
_LISTED_NAME = re.compile(r"[\w.:@/ '#$-]*")


def tool_calls(value: Any, dialect: Dialect) -> list[dict[str, Any]] | None:
    """Text that may be several names is marked `joined`, since it matters only to a suite that reads calls."""
    given = kinds.structure(kinds.unpadded(value, dialect))
    if isinstance(given, str) and not _LONE_NAME.fullmatch(given.strip()):
        return [{"name": given.strip(), "arguments": {}, "joined": True}]
    calls = listed(given)
    return calls and [_call(one) for one in calls]


def expected_tools(value: Any, dialect: Dialect) -> list[str] | None:
    calls = tool_calls(value, dialect)
    if joined := joined_name(calls or ()):
        raise wrong(joined, "a JSON list of tools")
    return None if calls is None else [call["name"] for call in calls]


def joined_name(calls: Iterable[dict[str, Any]]) -> str | None:
    """The first name that may stand for several calls, or for another."""
    return next((call["name"] for call in calls if "joined" in call or not _LISTED_NAME.fullmatch(call["name"])), None)


def _call(given: Any) -> dict[str, Any]:
    call = given if isinstance(given, dict) else {"name": given}
    if isinstance(call.get("function"), dict):
        call = call | call["function"]
    name = call.get("name") or call.get("tool") or call.get("function")
    if not isinstance(name, str):
        raise wrong(given, "a tool call with a `name`")
    places = ("arguments", "args", "input", "input_parameters", "inputParameters", "parameters", "kwargs")
    arguments: Any = next((call[key] for key in places if call.get(key) not in (None, "")), {})
    if isinstance(arguments, str):
        # Broken arguments are a finding about the system, and stay as text.
        with suppress(InputError):
            arguments = strict_json.parse(arguments.encode())
    return {"name": name.strip(), "arguments": arguments} | ({"error": call["error"]} if call.get("error") else {})


def call_within(text: str) -> str | None:
    """The start of what looks like a tool call in a text, or in the JSON of something that is not read."""
    found = _CALL_IN_TEXT.search(text) if any(map(text.lower().__contains__, _CALL_WORDS)) else None
    return found and f"{quoted(text[found.start() :], 60)} looks like a tool call, in a form that is not read"


def role_of(message: dict[str, Any]) -> str:
    return str(message.get("role") or message.get("type") or message.get("from")).casefold()


@dataclass
class Transcript:
    """The last thing that the assistant said, with the thinking behind it, and all its calls."""

    text: str | None = None
    thinking: str | None = None
    calls: list[dict[str, Any]] = field(default_factory=list)
    unread: str | None = None
    """The first thing that is not understood, and so may be a further call."""

    @classmethod
    def of(cls, messages: list[dict[str, Any]]) -> "Transcript":
        transcript = cls()
        for message in messages:
            if (role := role_of(message)) in ASSISTANTS:
                transcript._read_message(message)
            elif role == "function_call" and "name" in message:  # An item of the Responses API
                transcript._read_calls([message])
            elif column_key(role) not in _OTHER_ROLES or _has_a_call(message):
                transcript._unknown("message", message)
        return transcript

    def _read_message(self, message: dict[str, Any]) -> None:
        more = extra if isinstance(extra := message.get("additional_kwargs"), dict) else {}
        source = next((key for key in ("content", "value", "parts") if message.get(key) is not None), "content")
        if str(message.get("type") or "message").casefold() not in ("message", "text", *ASSISTANTS):
            self._unknown("message", message)
        self._check_keys("message", {key: value for key, value in (message | more).items() if key != source})
        content = message.get(source)
        thoughts = [(message | more).get(key) for key in ("reasoning_content", "reasoning", "thinking")]
        calls: list[Any] = []
        if isinstance(content, list):
            content = "".join(self._read_part(part, thoughts, calls) for part in content)
        elif isinstance(content, dict):
            content = self._read_part(content, thoughts, calls) or content
        content = content or message.get("refusal") or content
        if content is not None and (self.text is None or not is_nothing(content)):
            self.text = as_text(content)
            self.thinking = "\n\n".join(one for one in thoughts if isinstance(one, str) and one) or None
        self._read_calls(calls, message, more)
        if isinstance(content, str) and not self.unread:
            self.unread = call_within(content)

    def _read_part(self, part: Any, thoughts: list[Any], calls: list[Any]) -> str:
        """Returns what it adds to the text."""
        if not isinstance(part, dict):
            part = {"text": part} if isinstance(part, str | None) else {"value": part}
        kind = part.get("type") or ("text" if part.get("text") is not None else None)
        if kind in THINKING_PARTS or (kind == "text" and part.get("thought") is True):
            thoughts.append(part.get(kind) or part.get("text"))
            return ""
        if kind == "tool_use":
            calls.append(part)
        elif kind in TEXT_PARTS:
            self._check_keys("content part", part)
        elif column_key(str(kind)) not in _OTHER_PARTS:
            self._unknown("content part", part)
        return next((part[key] for key in ("text", "refusal") if isinstance(part.get(key), str)), "")

    def _read_calls(self, calls: list[Any], *holders: dict[str, Any]) -> None:
        """LangChain gives one call in several places, under one id."""
        try:
            for holder in holders:
                seen = [call["id"] for call in calls if isinstance(call, dict) and call.get("id")]
                given = listed(holder.get("tool_calls") or holder.get("function_call") or None) or []
                calls += [one for one in given if not (isinstance(one, dict) and one.get("id") in seen)]
            self.calls += [_call(one) for one in calls]
        except InputError as error:
            self.unread = self.unread or error.cause

    def _check_keys(self, what: str, entries: dict[str, Any]) -> None:
        for key, value in entries.items():
            if not value or (key in ("tool_calls", "function_call", "additional_kwargs") and what == "message"):
                continue
            name = column_key(key)
            if name in _NOTE_KEYS:
                is_known = "usage" in name or not call_within(as_text(value))
            else:
                is_known = not (isinstance(value, list | dict) or _CALL_KEY.fullmatch(name))
            if not is_known:
                self._unknown(what, {key: value})

    def _unknown(self, what: str, value: Any) -> None:
        self.unread = self.unread or f"a {what} of unknown shape may hold a tool call: {quoted(as_text(value))}"


def _has_a_call(message: dict[str, Any]) -> bool:
    """Some logs file a call under the role of the tool or the user."""
    parts = message.get("content") or message.get("parts")
    holders = [message, *(part for part in parts if isinstance(part, dict))] if isinstance(parts, list) else [message]
    names = (name for holder in holders for name in (holder.get("type"), *filter(holder.get, holder)))
    return any(column_key(str(name)) in _CALL_HOLDERS for name in names)
