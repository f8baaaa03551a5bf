"""Tool calls, and the transcripts that hold them."""

from contextlib import suppress
from typing import Any

from scoregate.core.errors import InputError
from scoregate.core.files import kinds, strict_json
from scoregate.core.files.cells import Dialect
from scoregate.core.files.kinds import is_nothing, listed, wrong
from scoregate.core.records.case import as_text

_ASSISTANTS = ("assistant", "ai", "gpt", "model")


def tool_calls(value: Any, dialect: Dialect) -> list[dict[str, Any]] | None:
    calls = listed(kinds.unpadded(value, dialect))
    return calls and [_call(one) for one in calls]


def expected_tools(value: Any, dialect: Dialect) -> list[str] | None:
    calls = tool_calls(value, dialect)
    return None if calls is None else [call["name"] for call in calls]


def _call(given: Any) -> dict[str, Any]:
    if isinstance(given, str) and "," in given:
        raise wrong(given, "a JSON list of tools")
    call = given if isinstance(given, dict) else {"name": given}
    if isinstance(call.get("function"), dict):
        call = call | call["function"]
    name = call.get("name") or call.get("tool") or call.get("function")
    if not isinstance(name, str):
        raise wrong(given, "a tool call with a `name`")
    keys = ("arguments", "args", "input", "input_parameters", "inputParameters", "parameters", "kwargs")
    arguments: Any = next((call[key] for key in keys if call.get(key) not in (None, "")), {})
    if isinstance(arguments, str):
        # Broken arguments are a finding about the system, and stay as text.
        with suppress(InputError):
            arguments = strict_json.parse(arguments.encode())
    return {"name": name.strip(), "arguments": arguments} | ({"error": call["error"]} if call.get("error") else {})


def read_transcript(output: dict[str, Any]) -> None:
    """Gives an output the text and the calls of its `messages`, where it has none of its own."""
    said, calls = None, []
    for message in output["messages"]:
        role = message.get("role") or message.get("type") or message.get("from")
        if str(role).casefold() not in _ASSISTANTS:
            continue
        content = message.get("content", message.get("value"))
        if isinstance(content, list):
            parts = [part if isinstance(part, dict) else {"text": part} for part in content]
            calls += [part for part in parts if part.get("type") == "tool_use"]
            content = "".join(part["text"] for part in parts if isinstance(part.get("text"), str))
        content = content or message.get("refusal") or content
        if content is not None and (said is None or not is_nothing(content)):
            said = as_text(content)
        calls += listed(message.get("tool_calls") or message.get("function_call")) or []
    if said is not None:
        output.setdefault("text", said)
    if "tool_calls" not in output:
        output["tool_calls"] = [_call(one) for one in calls]
