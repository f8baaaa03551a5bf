"""Tool calls as they are listed in a column or in a message, and the signs of one that is not."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from scoregate.core.errors import InputError, quoted
from scoregate.core.files import strict_json
from scoregate.core.files.cells import Dialect
from scoregate.core.files.columns import kinds
from scoregate.core.files.columns.kinds import listed, wrong
from scoregate.core.files.columns.names import keys
from scoregate.core.records.case import as_text, column_key, dig
from scoregate.core.records.messages import ToolCall

CALL_COLUMNS = keys("tool_call function_call function_calls tool_use tool_uses tool_invocations intermediate_steps")

_NAMES = ("name", "toolName", "tool_name", "tool", "function")
_ARGUMENTS: tuple[str, ...] = (
    "arguments",
    "args",
    "input",
    "input_parameters",
    "inputParameters",
    "parameters",
    "kwargs",
)
_ARGUMENTS += ("params", "tool_input", "toolInput", "rawInput")
_BESIDE_ARGUMENTS = (*_ARGUMENTS, "function", "custom", "output", "result", "metadata")
_FAILED = keys(
    "error failed error_text error_json execution_denied output_error output_denied outcome_failed "
    "outcome_deadline_exceeded"
)
# An item of the Responses API has an id of its own, beside that of its call.
_IDS = ("approval_request_id", "call_id", "tool_call_id", "toolCallId", "tool_use_id", "toolUseId", "id")
_ERRORS = ("error", "errorText", "parse_error")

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
    return calls and [call_in(one).as_record() for one in calls]


def expected_tools(value: Any, dialect: Dialect) -> list[str] | None:
    calls = tool_calls(value, dialect)
    if joined := joined_name(calls or ()):
        raise wrong(joined, "a JSON list of tools")
    return None if calls is None else [call["name"] for call in calls]


def expected_arguments(value: Any, dialect: Dialect) -> list[Any] | None:
    """For each expected tool, with None where it states none."""
    calls = [_flat(one) for one in listed(kinds.unpadded(kinds.structure(value), dialect)) or ()]
    stated = list(map(_arguments, calls))
    for call in (call for call, arguments in zip(calls, stated, strict=True) if arguments is None):
        for key in (key for key, inner in call.items() if inner and isinstance(inner, dict)):
            if key not in _BESIDE_ARGUMENTS:
                raise InputError(f"{quoted(key)} may hold a tool's arguments", "Call it `arguments`, or remove it.")
    return stated if any(one is not None for one in stated) else None


def joined_name(calls: Iterable[dict[str, Any]]) -> str | None:
    """The first name that may stand for several calls, or for another."""
    return next((call["name"] for call in calls if "joined" in call or not _LISTED_NAME.fullmatch(call["name"])), None)


def call_in(given: Any) -> ToolCall:
    call = _flat(given)
    if (name := name_in(call)) is None:
        raise wrong(given, "a tool call with a `name`")
    arguments, result = _arguments(call), first_of(call, "output", "result")
    error = next(filter(None, map(call.get, _ERRORS)), None) or is_marked_as_failed(call) or None
    return ToolCall(
        name, {} if arguments is None else arguments, id_in(call), None if result is None else as_text(result), error
    )


def is_marked_as_failed(entries: Mapping[str, Any]) -> bool:
    """Of a call or its result. One that was denied has failed too."""
    marks = (column_key(str(entries.get(key))) for key in ("status", "state", "outcome", "type"))
    is_denied = entries.get("approve") is False or dig(entries.get("approval"), "approved") is False
    return bool(entries.get("is_error") or entries.get("isError") or is_denied or not _FAILED.isdisjoint(marks))


def name_in(entries: Mapping[str, Any]) -> str | None:
    return name.strip() if isinstance(name := first_of(entries, *_NAMES), str) else None


def id_in(entries: Mapping[str, Any]) -> str | None:
    return None if (found := first_of(entries, *_IDS)) is None else as_text(found)


def first_of(entries: Mapping[str, Any], *names: str) -> Any:
    return next((entries[name] for name in names if entries.get(name) not in (None, "")), None)


def call_within(text: str) -> str | None:
    """The start of what looks like a tool call in a text, or in the JSON of something that is not read."""
    found = _CALL_IN_TEXT.search(text) if any(map(text.lower().__contains__, _CALL_WORDS)) else None
    return found and f"{quoted(text[found.start() :], 60)} looks like a tool call, in a form that is not read"


def _flat(given: Any) -> dict[str, Any]:
    call = given if isinstance(given, dict) else {"name": given}
    inner = call.get("function") or call.get("custom")
    return call | inner if isinstance(inner, dict) else call


def _arguments(call: dict[str, Any]) -> Any:
    if isinstance(arguments := first_of(call, *_ARGUMENTS), str):
        # Broken arguments are a finding about the system, and stay as text.
        with suppress(InputError):
            return strict_json.parse(arguments.encode())
    return arguments
