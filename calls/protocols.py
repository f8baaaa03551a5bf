"""The streams that need no setting: OpenAI's chunks, the events of its Responses API, and Vercel's."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from scoregate.calls.failures import CallFailed
from scoregate.core.records.case import as_text, dig

_VERCEL_KEYS = "type id delta textDelta toolCallId toolName input args output result inputTextDelta argsTextDelta"
_RESPONSE_ENDS = ("response.completed", "response.incomplete", "response.failed")


class Event(NamedTuple):
    seconds: float
    name: str | None
    data: dict[str, Any]


class Assembled(NamedTuple):
    value: dict[str, Any]
    """As the service would have answered without a stream."""
    first: Event | None
    """The one that brought the first piece of the answer."""
    unread: str | None = None
    used: Collection[str] = ()
    """The events' keys that have gone into `value`."""


def broke_off() -> CallFailed:
    return CallFailed("the stream broke off before its end", "passing")


def by_protocol(events: Sequence[Event]) -> Assembled | None:
    kinds = {as_text(event.data.get("type")) for event in events}
    if any(isinstance(dig(event.data, "choices.0.delta"), dict) for event in events):
        return _completion(events)
    if any(kind.startswith("response.") for kind in kinds):
        return _response(events)
    return None if kinds.isdisjoint(("text-delta", "start-step", "tool-input-available")) else _ui_message(events)


def _completion(events: Sequence[Event]) -> Assembled:
    texts, calls = defaultdict[str, str](str), list[dict[str, Any]]()
    first = ending = None
    choices = [(event, choice) for event in events for choice in _objects(event.data.get("choices"))]
    for event, choice in choices:
        if choice.get("index"):
            continue
        delta, ending = choice.get("delta") or {}, choice.get("finish_reason") or ending
        for key in "content", "refusal", "reasoning_content", "reasoning":
            texts[key] += piece if isinstance(piece := delta.get(key), str) else ""
        for piece in _objects(delta.get("tool_calls") or [delta.get("function_call")]):
            _add_to_call(calls, piece)
        first = first or (event if texts["content"] or texts["refusal"] or calls else None)
    if ending is None and events[-1].name != "[DONE]":
        raise broke_off()
    message = {key: text for key, text in texts.items() if text} | ({"tool_calls": calls} if calls else {})
    return Assembled(_as_completion({"content": "", **message}, ending), first)


def _add_to_call(calls: list[dict[str, Any]], piece: dict[str, Any]) -> None:
    """Some servers give every call the index 0, and then only a new id or name tells that another begins."""
    function = piece.get("function") or piece.get("custom") or piece
    call = next((one for one in reversed(calls) if one["index"] == piece.get("index")), None)
    is_another = call and (piece["id"] != call["id"] if piece.get("id") else function.get("name") and call["name"])
    if call is None or is_another:
        calls.append(call := {"index": piece.get("index"), "id": piece.get("id"), "name": "", "arguments": ""})
    call["name"] = function.get("name") or call["name"]
    call["arguments"] += as_text(function.get("arguments") or function.get("input") or "")


def _response(events: Sequence[Event]) -> Assembled:
    ends = [event.data.get("response") for event in events if event.data.get("type") in _RESPONSE_ENDS]
    if not (ends and isinstance(ends[-1], dict)):
        raise broke_off()
    first = next((event for event in events if event.data.get("type") == "response.output_text.delta"), None)
    pieces = {key for event in events if str(event.data.get("type")).startswith("response.") for key in event.data}
    return Assembled(ends[-1] | {"object": "response"}, first, used=pieces)


def _ui_message(events: Sequence[Event]) -> Assembled:
    parts: list[dict[str, Any]] = []
    tools: dict[Any, dict[str, Any]] = {}
    first = finish = None
    for event in events:
        kind, data = as_text(event.data.get("type")), event.data
        if kind in ("text-delta", "reasoning-delta"):
            of, piece = kind.removesuffix("-delta"), as_text(data.get("delta") or data.get("textDelta") or "")
            if not parts or parts[-1]["type"] != of:
                parts.append({"type": of, "text": ""})
            parts[-1]["text"] += piece
            first = first or (event if piece and of == "text" else None)
        elif kind == "start-step":
            parts.append({"type": "step-start"})
            tools = {key: tool for key, tool in tools.items() if not tool["state"].startswith("output")}
        elif kind.startswith("tool-"):
            if (key := as_text(data.get("toolCallId"))) not in tools:
                parts.append(tools.setdefault(key, {}))
            tools[key] |= {**data, "type": "dynamic-tool", "state": kind.removeprefix("tool-")}
        elif kind in ("finish", "abort"):
            finish = data
    if finish is None or finish["type"] == "abort":
        raise broke_off()
    ending = None if finish.get("finishReason") == "unknown" else finish.get("finishReason")
    return Assembled(_as_completion({"parts": parts}, ending), first, used={*_VERCEL_KEYS.split(), "finishReason"})


def _as_completion(message: dict[str, Any], ending: Any) -> dict[str, Any]:
    return {"choices": [{"message": message, "finish_reason": ending}]}


def _objects(value: Any) -> list[dict[str, Any]]:
    return [one for one in value if isinstance(one, dict)] if isinstance(value, list) else []
