"""The parts of a message. Libraries name them differently, but have the same few kinds."""

from typing import Any, NamedTuple

from scoregate.core.files.columns.names import keys
from scoregate.core.files.columns.tool_calls import call_in, first_of, id_in, is_marked_as_failed, name_in
from scoregate.core.records.case import as_text, column_key, dig
from scoregate.core.records.messages import ToolCall


class Text(NamedTuple):
    text: str
    entries: dict[str, Any]


class Thinking(NamedTuple):
    text: str


class Result(NamedTuple):
    id: str | None
    name: str | None
    text: str
    error: Any


class Attachment(NamedTuple):
    kind: str


class NewStep(NamedTuple):
    """Vercel's UI keeps all steps of a reply in one message."""


class Note(NamedTuple):
    """It is known to hold nothing that is scored."""


Part = Text | Thinking | ToolCall | Result | Attachment | NewStep | Note

_TEXTS = keys("text output_text input_text refusal citations_content")
_THINKING = keys("thinking reasoning redacted_thinking reasoning_content reasoning_text")
_CALLS = keys(
    "tool_use server_tool_use mcp_tool_use tool_call server_tool_call function_call custom_tool_call mcp_call "
    "mcp_approval_request dynamic_tool"
)
_BUILT_IN_CALLS = keys(
    "web_search_call file_search_call computer_call code_interpreter_call image_generation_call local_shell_call "
    "shell_call apply_patch_call tool_search_call"
)
_RESULTS = ("toolresult", "toolresponse", "toolcallresponse", "functionresponse", "calloutput", "toolerror")
_ATTACHMENTS = keys(
    "image image_url input_image audio input_audio output_audio video file input_file document text_plain blob uri "
    "inline_data file_data search_result container_upload"
)
_NOTES = keys(
    "source source_url source_document cache_point guard_content compaction mcp_list_tools mcp_approval_response "
    "tool_approval_request tool_approval_response tool_search_output"
)
# What Gemini puts beside the one member that says what a part is.
_ASIDES = keys("thought thought_signature video_metadata media_resolution part_metadata")


def part_in(given: Any) -> Part | None:
    """None for one of unknown shape. A call without a name is refused."""
    if not isinstance(given, dict):
        return Text(given or "", {}) if isinstance(given, str | None) else None
    label, part = _labelled(given)
    if "state" in part and label.startswith("tool-"):
        return call_in({**part, "name": part.get("toolName") or label.removeprefix("tool-")})
    kind = column_key(label)
    if kind in _THINKING or (kind == "text" and part.get("thought") is True):
        return Thinking(_thinking(part))
    if kind in _TEXTS:
        said = first_of(part, "text", "refusal", "content")
        return Text(_text(said), {key: value for key, value in part.items() if value is not said})
    if kind.endswith(_RESULTS) or kind == "codeexecutionresult" or part.get("approve") is False:
        return result_in(part)
    if call := _call(kind, label, part):
        return call
    if kind in _ATTACHMENTS:
        return Attachment(label)
    if kind == "stepstart":
        return NewStep()
    return Note() if kind in _NOTES or (label.startswith("data-") and "tool" not in kind) else None


def result_in(entries: dict[str, Any]) -> Result:
    """From a part, or from a tool's message. Only a mark makes it an error, never what the tool says."""
    value = first_of(entries, "content", "output", "result", "response")
    kind = str(value.get("type")) if isinstance(value, dict) else ""
    text = "" if value is None else _text(value["value"] if kind and "value" in value else value)
    has_failed = kind.endswith("tool_result_error") or is_marked_as_failed({**entries, "type": kind})
    # Gemini's mark is a key of the response.
    error = entries.get("error") or dig(entries.get("response"), "error")
    if not error and has_failed:
        error = text or True
    return Result(id_in(entries), name_in(entries), text, error or None)


def _labelled(part: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """Gemini and Bedrock give no `type`, but one member that is named for it."""
    if label := part.get("type"):
        inner = part.get("toolInvocation") or part.get(str(label)) if "tool" in str(label) else None
        return str(label), part | inner if isinstance(inner, dict) else part
    if part.get("text") is not None:
        return "text", part
    members = [key for key, value in part.items() if value is not None and column_key(key) not in _ASIDES]
    if len(members) == 1 and isinstance(inner := part[members[0]], dict):
        return members[0], inner
    return "" if members else "thinking", {}


def _call(kind: str, label: str, part: dict[str, Any]) -> ToolCall | None:
    if kind == "executablecode":
        return ToolCall("code_execution", {key: part.get(key) for key in ("language", "code")}, id_in(part))
    if kind in _BUILT_IN_CALLS:
        arguments = first_of(part, "action", "operation", "arguments")
        arguments = arguments or {key: part[key] for key in ("queries", "code", "actions") if part.get(key)}
        return call_in({**part, "name": label.removesuffix("_call"), "arguments": arguments, "result": None})
    if kind == "invalidtoolcall":
        return invalid_call_in(part)
    if kind not in _CALLS:
        return None
    tool_type = first_of(part, "tool_type", "toolType")
    return call_in({**part, "name": name_in(part) or tool_type} if tool_type else part)


def invalid_call_in(given: Any) -> ToolCall:
    call = call_in(given)
    call.error = call.error or "its arguments could not be read"
    return call


def _thinking(part: dict[str, Any]) -> str:
    if part.get("redacted") is True:
        return _text(part.get("summary") or "")
    found = first_of(part, "thinking", "reasoning", "text", "reasoningText", "content") or part.get("summary")
    return _text(found) if found else ""


def _text(value: Any) -> str:
    """Also from parts that all hold text. Anything else is JSON."""
    pieces = value if isinstance(value, list) else [value]
    if pieces and all(map(_is_text, pieces)):
        return "".join(piece["text"] for piece in pieces)
    return "" if value is None else as_text(value)


def _is_text(piece: Any) -> bool:
    if not (isinstance(piece, dict) and isinstance(piece.get("text"), str)):
        return False
    return str(piece.get("type")).endswith("text") or piece.keys() <= {"text", "signature"}
