"""Cuts a streamed reply into events: server-sent ones, lines of JSON, or the data stream of Vercel's AI SDK."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import accumulate
from typing import Any, NamedTuple

import orjson

from scoregate.calls.failures import CallFailed
from scoregate.core.errors import quoted

Chunks = Sequence[tuple[float, bytes]]
"""A body as it came, with the seconds since the request."""

END_MARK = re.compile(rb"data: ?\[DONE\]\r?\n\r?\n\Z")

_STREAM_TYPE = re.compile(r"event-?stream|ndjson|jsonl|json-seq|stream\+json")
_LIKE_A_STREAM = re.compile(
    r"""\s*+(?:(?:(?:event|id|retry|):.*+\n\s*+)*+data:(?:\ ?[{\["]|.*+\n\s*+(?:data|event):|.*+\n\r?\n\Z)
    |\{".*\}\r?\n\s*+\{"
    |[0-9a-k]:["{\[].*+\n[0-9a-k]:["{\[])""",
    re.VERBOSE,
)
_LINE = re.compile(rb"([^\r\n]*)(?:\r\n|\r|\n|\Z)")
_FIELD = re.compile(r"(data|event|id|retry|):")
_NUMBERED = re.compile(r"""([0-9a-k]):(["{\[].*)""")
# The parts of Vercel's first protocol, by the names that they have in its second.
_VERCEL_PARTS = {"0": "text-delta", "g": "reasoning-delta", "3": "error", "9": "tool-input-available"}
_VERCEL_PARTS |= {"a": "tool-output-available", "f": "start-step", "d": "finish", "2": "data", "8": "annotations"}
_VERCEL_PARTS |= {"b": "tool-input-start", "c": "tool-input-delta", "e": "finish-step", "h": "source"}


class Event(NamedTuple):
    seconds: float
    name: str | None
    data: dict[str, Any]
    raw: str = ""
    """As it was sent, where it is a server-sent event."""


def broke_off() -> CallFailed:
    return CallFailed("the stream broke off before its end", "passing")


def is_stream(content_type: str, text: str | None) -> bool:
    """`text` is None for a body that is one JSON value."""
    return bool(_STREAM_TYPE.search(content_type) or (text and _LIKE_A_STREAM.match(text)))


def events_in(chunks: Chunks) -> list[Event]:
    lines = list(_lines(chunks))
    first = next((line for _, line in lines if line.strip()), "")
    if _FIELD.match(first):
        return list(_sent_events(lines))
    return [_event_on(seconds, line.strip("\x1e \t")) for seconds, line in lines if line.strip("\x1e \t")]


def _lines(chunks: Chunks) -> Iterator[tuple[float, str]]:
    """Each with the time at which it was whole."""
    ends = list(accumulate(len(content) for _, content in chunks))
    for line in _LINE.finditer(b"".join(content for _, content in chunks)):
        if line[0]:
            text = line[1].decode(errors="replace").removeprefix("\ufeff")
            yield chunks[bisect_left(ends, line.end())][0], text


def _sent_events(lines: Sequence[tuple[float, str]]) -> Iterator[Event]:
    name, data, seconds = None, list[str](), 0.0
    for seconds, line in lines:
        field, _, value = line.partition(":")
        if field == "data":
            data.append(value.removeprefix(" "))
        elif field == "event":
            name = value.strip()
        elif not line:
            if data or name:
                yield _event(seconds, name, raw := "\n".join(data))._replace(raw=raw)
            name, data = None, []
        elif not _FIELD.match(line):
            raise CallFailed(f"the stream has a line that is no part of an event: {quoted(line)}", "passing")
    if data or name:
        # Many servers leave out the last blank line. But only JSON or the end's mark shows that nothing else is lost.
        if not (data == ["[DONE]"] or isinstance(json_in("\n".join(data)), dict)):
            raise broke_off()
        yield _event(seconds, name, "\n".join(data))


def _event(seconds: float, name: str | None, data: str) -> Event:
    """What an event holds is also found under its name. One without a name is called `data`, unless it is an object."""
    if data == "[DONE]":
        return Event(seconds, "[DONE]", {})
    value = json_in(data)
    if not isinstance(value, dict):
        if value is None and data.startswith('{"'):
            raise CallFailed(f"the stream has an event that is no JSON: {quoted(data)}", "passing")
        return Event(seconds, name, {name or "data": value if isinstance(value, str | list) else data})
    if name and name not in (value.get("type"), "message"):
        return Event(seconds, name, {name: value} | value)
    is_data_part = str(value.get("type")).startswith("data-") and "data" in value
    return Event(seconds, name, {value["type"]: value["data"]} if is_data_part else value)


def _event_on(seconds: float, line: str) -> Event:
    numbered = _NUMBERED.match(line)
    if (value := json_in(numbered[2] if numbered else line)) is None:
        raise CallFailed(f"the stream broke off, or has a line that is no JSON: {quoted(line)}", "passing")
    if not numbered:
        return _event(seconds, None, line)
    kind = _VERCEL_PARTS.get(numbered[1], "other")
    if not isinstance(value, dict):
        value = {"delta" if isinstance(value, str) else kind: value}
    return Event(seconds, None, value | {"type": kind})


def json_in(text: str) -> Any:
    with suppress(orjson.JSONDecodeError):
        return orjson.loads(text)
    return None
