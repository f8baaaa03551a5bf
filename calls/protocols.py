"""The streams that need no setting: OpenAI's chunks, the events of its Responses API, and Vercel's."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from scoregate.calls.events import Event, broke_off
from scoregate.calls.replies import objects_in
from scoregate.core.files.columns.tool_calls import is_marked_as_failed
from scoregate.core.records.case import as_text, dig

_TEXT_KEYS = ("content", "refusal", "reasoning_content", "reasoning")
_READ_KEYS = (*_TEXT_KEYS, "role", "tool_calls", "function_call")
_RESPONSE_ENDS = ("response.completed", "response.incomplete", "response.failed")


class Assembled(NamedTuple):
    value: dict[str, Any]
    """As the service would have answered without a stream."""
    first: Event | None
    """The one that brought the first piece of the answer."""
    others: Sequence[Event]
    """The events, or their parts, that are the app's own and no part of the protocol."""


def by_protocol(events: Sequence[Event]) -> Assembled | None:
    kinds = {as_text(event.data.get("type")) for event in events}
    choices = [choice for event in events for choice in objects_in(event.data.get("choices"))]
    if any(isinstance(one.get("delta"), dict) or {"text", "finish_reason"} <= one.keys() for one in choices):
        return _completion(events)
    if any(kind.startswith("response.") for kind in kinds):
        return _response(events)
    return None if kinds.isdisjoint(("text-delta", "start-step", "tool-input-available")) else _ui_message(events)


def _completion(events: Sequence[Event]) -> Assembled:
    """An agent may pass on several completions, one after another. The last one must end."""
    texts, calls, others = defaultdict[str, str](str), list[dict[str, Any]](), list[Event]()
    first = ending = None
    for event in events:
        others.append(_without(event, "choices"))
        for choice in (one for one in objects_in(event.data.get("choices")) if not one.get("index")):
            given = choice.get("delta") or choice.get("text")
            delta = given if isinstance(given, dict) else {"content": given}
            if delta.get("role") == "tool":
                others.append(event._replace(data={"type": "tool_result", "is_error": is_marked_as_failed(delta)}))
                continue
            pieces = {key: _text(delta.get(key)) for key in _TEXT_KEYS}
            called = objects_in(delta.get("tool_calls") or [delta.get("function_call")])
            for key, piece in pieces.items():
                texts[key] += piece
            for call in called:
                if not _add_to_call(calls, call):
                    others.append(event._replace(data={"tool_call": call}))
            ending = choice.get("finish_reason") or (None if called or any(pieces.values()) else ending)
            first = first or (event if pieces["content"] or pieces["refusal"] or called else None)
            rest = {key: value for key, value in delta.items() if key not in _READ_KEYS}
            others.append(Event(event.seconds, None, rest | {"message": None if calls else choice.get("message")}))
    if ending is None and events[-1].name != "[DONE]":
        raise broke_off()
    message = {key: text for key, text in texts.items() if text} | ({"tool_calls": calls} if calls else {})
    return Assembled(_as_completion({"content": "", **message}, ending), first, others)


def _add_to_call(calls: list[dict[str, Any]], piece: dict[str, Any]) -> bool:
    """Some servers give every call the index 0, and then only a new id or name tells that another begins.

    False where a name follows one that has no arguments: that may be another call, or the rest of the name.
    """
    function = next(iter(objects_in([piece.get("function"), piece.get("custom")])), piece)
    last = call = next((one for one in reversed(calls) if one["index"] == piece.get("index")), None)
    is_another = call and (piece["id"] != call["id"] if piece.get("id") else function.get("name") and call["name"])
    if call is None or is_another:
        calls.append(call := {"index": piece.get("index"), "id": piece.get("id"), "name": "", "arguments": ""})
    if (name := as_text(function.get("name") or "")) != call["name"]:
        call["name"] += name
    call["arguments"] += as_text(function.get("arguments") or function.get("input") or "")
    return not (last and is_another and not piece.get("id") and not last["arguments"])


def _response(events: Sequence[Event]) -> Assembled:
    """An agent may pass on several responses, whose items then make one."""
    own = [event for event in events if str(event.data.get("type")).startswith("response.")]
    if own[-1].data["type"] not in _RESPONSE_ENDS or not isinstance(last := own[-1].data.get("response"), dict):
        raise broke_off()
    items, done = list[dict[str, Any]](), list[dict[str, Any]]()
    for event in own:
        if event.data["type"] == "response.output_item.done":
            done += objects_in([event.data.get("item")])
        elif event.data["type"] in _RESPONSE_ENDS:
            listed = objects_in(dig(event.data, "response.output"))
            ids = [item.get("id") for item in listed]
            items, done = [*items, *(item for item in done if item.get("id") not in ids), *listed], []
    # A call that was only announced was still made.
    announced = objects_in([one.data.get("item") for one in own if one.data["type"] == "response.output_item.added"])
    names = [item.get("name") for item in items]
    items = [*(item for item in announced if item.get("name") and item["name"] not in names), *items]
    first = next((event for event in own if event.data["type"] == "response.output_text.delta"), None)
    others = [event for event in events if not str(event.data.get("type")).startswith("response.")]
    return Assembled(last | {"object": "response", "output": items}, first, others)


def _ui_message(events: Sequence[Event]) -> Assembled:
    parts: list[dict[str, Any]] = []
    tools: dict[Any, dict[str, Any]] = {}
    first, finish, others = None, None, list[Event]()
    for event in events:
        kind, data = as_text(event.data.get("type")), event.data
        if kind.startswith(("text-", "reasoning-", "tool-", "start")):
            finish = None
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
            others.append(_without(event, "finishReason"))
        elif not kind.startswith(("text-", "reasoning-", "finish-")):
            others.append(event)
    if finish is None or finish["type"] == "abort":
        raise broke_off()
    ending = None if finish.get("finishReason") == "unknown" else finish.get("finishReason")
    return Assembled(_as_completion({"parts": parts}, ending), first, others)


def _without(event: Event, key: str) -> Event:
    return event._replace(data={name: value for name, value in event.data.items() if name != key})


def _text(content: Any) -> str:
    """Mistral sends parts."""
    parts = (part.get("text") for part in objects_in(content) if part.get("type") == "text")
    return content if isinstance(content, str) else "".join(text for text in parts if isinstance(text, str))


def _as_completion(message: dict[str, Any], ending: Any) -> dict[str, Any]:
    return {"choices": [{"message": message, "finish_reason": ending}]}
