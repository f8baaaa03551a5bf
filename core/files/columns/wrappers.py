"""The shapes in which providers and other tools wrap an answer."""

from typing import Any, NamedTuple

from scoregate.core.files.columns.tool_calls import CALL_COLUMNS
from scoregate.core.files.columns.transcripts.reading import role_of, unwrapped
from scoregate.core.records.case import as_text, column_key, dig

_ENDINGS = ("finish_reason", "stop_reason", "done_reason")
_PARTS_WITH_TEXT = ("text", "output_text", "input_text", "refusal", "thinking", "reasoning", "redacted_thinking")
_OF_AN_ERROR = {"error", "type", "request_id"}


class Wrapper(NamedTuple):
    messages: list[dict[str, Any]]
    ending: Any = None
    """The finish reason, where one is given."""
    error: Any = None


def wrapper_in(value: Any) -> Wrapper | None:
    """A completion, a message, content parts or `{output, tokenUsage}`, as messages. None for any other value."""
    if isinstance(value, list):
        if not all(isinstance(one, dict) for one in value):
            return None
        if any(map(_is_message, value)):
            return Wrapper(value, _ending_of_message(value[-1]))
        return Wrapper([_said(value)]) if any(map(_is_part, value)) else None
    if not isinstance(value, dict):
        return None
    if _is_message(value):
        return Wrapper([value], _ending_of_message(value))
    if _is_part(value):
        return Wrapper([_said([value])])
    found = _completion(value)
    return found and found._replace(error=found.error or value.get("error"))


def last_reply(messages: list[dict[str, Any]]) -> Wrapper | None:
    last = next(filter(_is_message, reversed(messages)), None)
    return Wrapper([last], _ending_of_message(last), last.get("error")) if last else None


def ending_of(holder: Any) -> Any:
    return next(filter(None, (dig(holder, key) for key in _ENDINGS)), None)


def _ending_of_message(given: dict[str, Any]) -> Any:
    message = unwrapped(given)
    status = "incomplete" if message.get("status") == "incomplete" else None
    return ending_of(message) or ending_of(message.get("response_metadata")) or status


def _completion(value: dict[str, Any]) -> Wrapper | None:
    choice, candidate = _first(value.get("choices")), _first(value.get("candidates"))
    # A choice's `stop_reason` is the token that vLLM stopped at, and no finish reason.
    if isinstance(message := choice.get("message"), dict):
        return Wrapper([message | {"role": "assistant"}], choice.get("finish_reason"), choice.get("error"))
    if "finish_reason" in choice or str(value.get("object")).startswith("chat.completion"):
        return Wrapper([_said(choice.get("text"))], choice.get("finish_reason"), choice.get("error"))
    if "finishReason" in candidate or dig(candidate, "content.parts"):
        return Wrapper([_said(dig(candidate, "content.parts"))], ending_of(candidate))
    if value.get("object") == "response" and isinstance(items := value.get("output"), list):
        return Wrapper([one for one in items if isinstance(one, dict)], value.get("status"))
    # Ollama's, and Bedrock's.
    if _is_message(message := value.get("message") or dig(value.get("output"), "message")):
        return Wrapper([message], ending_of(value))
    if isinstance(error := value.get("error"), dict) and "message" in error and value.keys() <= _OF_AN_ERROR:
        return Wrapper([])
    if "output" not in value or not _counts_tokens(value):
        return None
    if inner := wrapper_in(output := value["output"]):
        return inner._replace(ending=inner.ending or ending_of(value))
    calls = {key: inner for key, inner in value.items() if column_key(key) in CALL_COLUMNS | {"toolcalls"}}
    return Wrapper([_said(None if output is None else as_text(only_text(output) or output)) | calls], ending_of(value))


def only_text(value: Any) -> str | None:
    """The entry of a list of one text."""
    return value[0] if isinstance(value, list) and len(value) == 1 and isinstance(value[0], str) else None


def _counts_tokens(value: dict[str, Any]) -> bool:
    return "tokenUsage" in value or "token_usage" in value or isinstance(value.get("usage"), dict)


def _is_message(value: Any) -> bool:
    message = unwrapped(value) if isinstance(value, dict) else {}
    has_content = message.keys() & {"content", "parts", "tool_calls", "function_call"}
    return bool(has_content) and role_of(message) == "assistant"


def _is_part(value: dict[str, Any]) -> bool:
    kind = value.get("type")
    if kind in _PARTS_WITH_TEXT:
        return any(isinstance(value.get(key), str) for key in ("text", "refusal", "thinking"))
    return "name" in value and (kind == "tool_use" or (kind == "function_call" and "call_id" in value))


def _first(entries: Any) -> dict[str, Any]:
    return entries[0] if isinstance(entries, list) and entries and isinstance(entries[0], dict) else {}


def _said(content: Any) -> dict[str, Any]:
    return {"role": "assistant", "content": content}
