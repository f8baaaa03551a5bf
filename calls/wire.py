"""The bodies of requests, in each of OpenAI's formats, and how those for embeddings travel together."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any, Literal

import orjson

from scoregate.calls.failures import CallFailed
from scoregate.calls.grouping import bounded_groups
from scoregate.calls.replies import Reply

Wire = Literal["chat", "responses", "embeddings"]

PATHS: dict[Wire, str] = {"chat": "/chat/completions", "responses": "/responses", "embeddings": "/embeddings"}

_TEXTS_A_CALL = 128
_CHARACTERS_A_CALL = 200_000
"""OpenAI takes 300,000 tokens, and a character may be one."""


def settings(wire: Wire, model: str, params: Mapping[str, Any], schema: Any = None) -> dict[str, Any]:
    """All of a body but its prompt. `schema` is what the reply must fit."""
    strict = {"name": "verdict", "strict": True, "schema": schema}
    if wire != "responses":
        asked = {"response_format": {"type": "json_schema", "json_schema": strict}} if schema else {}
        return {"model": model, **asked, **params}
    body = {"model": model, "store": False, **params}
    if schema and isinstance(text := body.get("text", {}), dict):
        body["text"] = {"format": {"type": "json_schema", **strict}, **text}
    return body


def prompt_field(wire: Wire) -> str:
    return "messages" if wire == "chat" else "input"


def as_sent(request: str) -> dict[str, Any]:
    """A model writes fields in the schema's order, and canonical JSON has put `level` before `reasoning`."""
    body: dict[str, Any] = orjson.loads(request)
    _restore_order([body.get("response_format"), body.get("text")])
    return body


def groups(wire: Wire, requests: Iterable[tuple[str, str]]) -> Iterator[dict[str, str]]:
    """The requests that share a call, by their keys. Only those for embeddings do."""
    return bounded_groups(requests, _TEXTS_A_CALL if wire == "embeddings" else 1, _CHARACTERS_A_CALL)


def joined(wire: Wire, requests: Sequence[str]) -> dict[str, Any]:
    bodies = list(map(as_sent, requests))
    return bodies[0] | {"input": [body["input"] for body in bodies]} if wire == "embeddings" else bodies[0]


def split(wire: Wire, reply: Reply, requests: Sequence[str]) -> list[Reply]:
    """A reply for each request that was `joined`. They share the tokens by their lengths."""
    if wire != "embeddings":
        return [reply]
    vectors = {str(one.get("index", place)): one["embedding"] for place, one in enumerate(reply.embeddings)}
    if len(reply.embeddings) != len(requests) or vectors.keys() != set(map(str, range(len(requests)))):
        raise CallFailed(f"the reply does not hold one embedding for each of {len(requests)} texts", "passing")
    ends = [0, *accumulate(map(len, requests))]
    replies = []
    for index, (start, stop) in enumerate(pairwise(ends)):
        own: dict[str, Any] = {"model": reply.model, "data": [{"embedding": vectors[str(index)]}]}
        if reply.tokens:
            own["usage"] = {"prompt_tokens": reply.tokens[0] * stop // ends[-1] - reply.tokens[0] * start // ends[-1]}
        replies.append(Reply(own))
    return replies


def _restore_order(value: Any) -> None:
    match value:
        case {"properties": dict(fields), "required": list(required)}:
            value["properties"] = {name: fields[name] for name in map(str, required) if name in fields} | fields
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        _restore_order(inner)
