"""Puts the events of a streamed reply together."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from scoregate.calls.events import Event, broke_off, json_in
from scoregate.calls.failures import CallFailed
from scoregate.calls.protocols import Assembled, by_protocol
from scoregate.core.errors import quoted
from scoregate.core.files.columns.answers import is_a_bad_end, unfinished
from scoregate.core.files.columns.names import ANSWER, locate
from scoregate.core.files.columns.tool_calls import call_within, is_marked_as_failed
from scoregate.core.records.case import as_text, dig

_AN_ERROR = re.compile(r"((run|stream)[_.-]?)?error|\w+Exception", re.IGNORECASE)
_LIKE_A_FAILURE = re.compile(r"(?!response\.)[\w.-]*(errors?|failed|failure)", re.IGNORECASE)
_ABOUT_A_TOOL = re.compile(r"tool(?!.?(choice|config))|function.?call", re.IGNORECASE)
_A_RESULT = re.compile(r"result|response|output|end|finish|complete", re.IGNORECASE)
# Where the providers give a finish reason: OpenAI, Gemini, Anthropic, Cohere, Bedrock, TGI and Ollama.
_ENDINGS = (
    *("choices.0.finish_reason", "candidates.0.finishReason", "delta.stop_reason", "delta.finish_reason"),
    *("stopReason", "messageStop.stopReason", "details.finish_reason", "done_reason"),
)
_GATHERED = ("tool_calls", "messages")


class Streamed(NamedTuple):
    value: dict[str, Any]
    """With the fields of `paths` under their own names."""
    first_token: float
    unread: str | None


def put_together(events: Sequence[Event], paths: Mapping[str, str]) -> Streamed:
    """The pieces of `text` are joined. Whatever else the events hold takes its last value."""
    last = next((event for event in reversed(events) if event.name != "[DONE]"), None)
    for event in events:
        if error := _error_in(event) or (event is last and _looks_like_a_failure(event) and event.data):
            raise CallFailed(f"the stream holds an error: {quoted(as_text(error), 200)}", "passing")
    if not events:
        raise CallFailed("the stream is empty", "passing")
    known = by_protocol(events)
    whole = known if known and "text" not in paths else _by_paths(events, paths)
    taken = {place[0] for event in events for path in paths.values() if (place := locate(path, event.data))}
    value = {
        key: one for event in whole.others for key, one in event.data.items() if one is not None and key not in taken
    }
    for field, path in paths.items():
        if found := [one for event in events if (one := dig(event.data, path)) is not None]:
            value[field] = _gathered(found) if field in _GATHERED else found[-1]
    has_calls = bool(
        value.keys() & paths.keys() & set(_GATHERED) or (whole is known and call_within(as_text(whole.value)))
    )
    unread = next(filter(None, (_unread_call(event, paths, has_calls) for event in whole.others)), None)
    value |= whole.value
    if ending := next(filter(None, map(_bad_ending, events)), None):
        value["error"] = unfinished(ending)
    return Streamed(value, (whole.first or events[-1]).seconds, unread)


def _error_in(event: Event) -> Any:
    data = event.data
    signs = *_kinds(event), as_text(data.get("object")), *(key for key in data if key.endswith("Exception"))
    is_error = any(map(_AN_ERROR.fullmatch, signs))
    return data.get("error") or dig(data, "choices.0.error") or (is_error and (data or event.name))


def _looks_like_a_failure(event: Event) -> bool:
    """In mid-stream, such an event may tell of one step. As the last, it is about the answer."""
    data, kinds = event.data, _kinds(event)
    if any(map(_ABOUT_A_TOOL.search, kinds)):
        return False
    is_named = any(map(_LIKE_A_FAILURE.fullmatch, (*kinds, as_text(data.get("status")))))
    return bool(is_named or data.get("errors") or data.keys() == {"detail"} or event.raw.startswith("[ERROR] "))


def _bad_ending(event: Event) -> Any:
    """An abnormal finish reason in this event. Later events do not cancel it."""
    if event.data.get("type") in ("response.failed", "response.incomplete"):
        return event.data["type"].removeprefix("response.")
    return next(filter(is_a_bad_end, (dig(event.data, path) for path in _ENDINGS)), None)


def _by_paths(events: Sequence[Event], paths: Mapping[str, str]) -> Assembled:
    keys = list(dict.fromkeys(key for event in events for key in event.data))
    hint = f"Its events hold {quoted(', '.join(keys))}. Name the pieces with `stream: {{text: …}}`."
    if paths.keys().isdisjoint(ANSWER) and sum("choices" in event.data for event in events) != 1:
        raise CallFailed(f"the reply is a stream of unknown form. {hint}", "rejected")
    done = [event.data["done"] for event in events if "done" in event.data]
    kinds = Counter(kind for event in events for kind in set(_kinds(event)))
    if (done and done[-1] is False) or kinds["message_start"] > kinds["message_stop"]:
        raise broke_off()
    if "text" not in paths:
        return Assembled({}, None, events)
    pieces = _pieces(events, paths)
    texts = [one for _, piece in pieces for one in (piece if isinstance(piece, list) else [piece]) if one is not None]
    if not pieces or any(isinstance(one, list | dict) for one in texts):
        raise CallFailed(f"the stream has no text at {quoted(paths['text'])}. {hint}", "rejected")
    ending = next(filter(None, (dig(event.data, path) for event in reversed(events) for path in _ENDINGS)), None)
    value = {"text": "".join(map(as_text, texts))} | ({"finish_reason": ending} if ending else {})
    return Assembled(value, next((event for event, piece in pieces if piece != ""), None), events)


def _pieces(events: Sequence[Event], paths: Mapping[str, str]) -> list[tuple[Event, Any]]:
    """Where events bring bare tokens, one that happens to be JSON, such as [1], is a token too."""
    bare = [one for one in events if one.raw and (one.name or "data") == paths["text"]]
    if any(json_in(one.raw) is None for one in bare):
        fields = [path for field, path in paths.items() if field != "text"]
        return [(one, one.raw) for one in bare if all(dig(one.data, path) is None for path in fields)]
    return [(event, piece) for event in events if (piece := dig(event.data, paths["text"])) is not None]


def _kinds(event: Event) -> list[str]:
    """What it says that it is."""
    return [kind for kind in (event.name, event.data.get("type"), event.data.get("event")) if isinstance(kind, str)]


def _unread_call(event: Event, paths: Mapping[str, str], has_calls: bool) -> str | None:
    """A tool's result is no further call, provided that calls were read and it has not failed."""
    if any(dig(event.data, paths[field]) is not None for field in _GATHERED if field in paths):
        return None
    keys = (key for key, value in event.data.items() if value)
    if not (about := [word for word in (*_kinds(event), *keys) if _ABOUT_A_TOOL.search(word)]):
        return call_within(as_text(event.data))
    if has_calls and any(map(_A_RESULT.search, about)) and not is_marked_as_failed(event.data):
        return None
    return f"the event {quoted(as_text(event.data), 60)} may be a tool call, or its failure: see `stream`"


def _gathered(values: list[Any]) -> list[Any]:
    """No call may be lost, whether each event brings the new ones or all so far."""
    gathered: list[Any] = []
    for value in values:
        is_all_so_far = isinstance(value, list) and value[: len(gathered)] == gathered
        gathered = value if is_all_so_far else gathered + (value if isinstance(value, list) else [value])
    return gathered
