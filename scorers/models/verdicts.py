"""The reply that a judge is asked for, and how a level is read from it. Prose is never searched for one."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from scoregate.calls.replies import Reply
from scoregate.core.errors import quoted
from scoregate.core.files.columns.thinking import has_a_mark_of_thinking, opens_with_thinking, split_thinking
from scoregate.core.files.strict_json import without_surrogates
from scoregate.core.records.case import as_text
from scoregate.core.records.measures import Measure, exclusion
from scoregate.scorers.rubric import level_key

UNRESOLVED = "judge_unresolved"

_FENCED = re.compile(r"(`{3,}+)(?:[\w-]*+[ \t]*+\r?\n|json)?(.*)\1", re.DOTALL | re.IGNORECASE)
_ESCAPE_OR_STRAY = re.compile(r'(\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])|\\')
_EMPHASIS = "*_`\"'"

CUT_OFF = "the reply was cut off"
FILTERED = "the reply was filtered"
REFUSED = "the model refused"
OFF_SCALE = "the level is not on the scale"
NO_VERDICT = "the reply is neither the JSON object nor a bare level"
NO_LIST = "the reply is no list of claims"
MISCOUNTED = "the reply does not hold one verdict for each claim"
_ENFORCE_THE_SCHEMA = "Use a server that enforces the reply schema, with `structured: true`, or a stronger model."
WHAT_TO_TRY = {
    CUT_OFF: "Raise `max_tokens`, `max_completion_tokens` or `max_output_tokens` in `params`. If the reply is prose, "
    "the server ignores the reply schema: use one that enforces it.",
    FILTERED: "Look at the endpoint's content filter.",
    REFUSED: "Reword the rubric, or use another model.",
    **dict.fromkeys((OFF_SCALE, NO_LIST, MISCOUNTED), _ENFORCE_THE_SCHEMA),
    NO_VERDICT: "The server may ignore the reply schema. Use one that enforces it, with `structured: true`, or a "
    "stronger model; or set `structured: false` with `instructions` that ask for nothing but the level.",
}


class _Members(list[tuple[str, Any]]):
    """Those of a JSON object, in which a key may stand twice."""

    def named(self, key: str) -> list[Any]:
        return [value for name, value in self if name.strip().casefold() == key]


_LENIENT = json.JSONDecoder(strict=False, object_pairs_hook=_Members)


class JudgeVerdict(NamedTuple):
    """A level's index with the judge's reasoning; or else the reason why there is none, and what happened."""

    level: int | None
    detail: str | None
    unscored: str | None = None

    def excluded(self, about: str = "") -> Measure:
        return exclusion(f"unscored:{self.unscored}", f"{about}{self.detail}" if self.detail else None)


def object_schema(members: Mapping[str, Any]) -> dict[str, Any]:
    """As a strict schema must be: every member is required, and there is no other."""
    return {"type": "object", "properties": dict(members), "required": list(members), "additionalProperties": False}


def reply_schema(levels: Sequence[str]) -> dict[str, Any]:
    return object_schema({"reasoning": {"type": "string"}, "level": {"type": "string", "enum": list(levels)}})


def read_reply(reply: Reply, levels: Mapping[str, int], request: str = "") -> JudgeVerdict:
    """Accepts the JSON object, bare or in one code fence, or nothing but a level. `levels` is by `level_key`."""
    if not isinstance(text := _said(reply, request), str):
        return text
    if not text.startswith("{"):
        index = _index(text, levels)
        return _unresolved(NO_VERDICT, text) if index is None else JudgeVerdict(index, None)
    return _verdict_in(_members(text), levels, text)


def read_claims(reply: Reply, request: str = "") -> list[str] | JudgeVerdict:
    """The claims, or else why the reply has none to read. An empty list is an answer."""
    if not isinstance(text := _said(reply, request), str):
        return text
    match _members(text).named("claims"):
        case [claims] if type(claims) is list and all(isinstance(one, str) for one in claims):
            return [without_surrogates(one.strip()) for one in claims if one.strip()]
    return _unresolved(NO_LIST, text)


def read_numbered(reply: Reply, levels: Mapping[str, int], count: int, request: str = "") -> list[JudgeVerdict]:
    """A verdict for each of the keys "1" to `count`. Any other number shows that the model has lost count."""
    if not isinstance(text := _said(reply, request), str):
        return [text] * count
    members, keys = _members(text), [str(number) for number in range(1, count + 1)]
    has_lost_count = any(name.strip().isdigit() and name.strip() not in keys for name, _ in members)

    def verdict(key: str) -> JudgeVerdict:
        match [] if has_lost_count else members.named(key):
            case [_Members() as own]:
                return _verdict_in(own, levels, text)
            case [str(level)]:
                return _verdict_in(_Members([("level", level)]), levels, text)
        return _unresolved(MISCOUNTED, text)

    return list(map(verdict, keys))


def lower_median(samples: Sequence[JudgeVerdict], levels: int) -> JudgeVerdict:
    """The sample with the lower median level, provided that no level of an unscored sample could have moved it."""
    if len(samples) == 1:
        return samples[0]
    known = sorted(sample.level for sample in samples if sample.level is not None)
    missing, middle = len(samples) - len(known), (len(samples) - 1) // 2
    lowest, highest = ([0] * missing + known)[middle], (known + [levels - 1] * missing)[middle]
    wanted = lowest if lowest == highest else None
    return next(sample for sample in samples if sample.level == wanted)


def _said(reply: Reply, request: str) -> str | JudgeVerdict:
    """The reply without its thinking and its code fence, or else why it is of no use."""
    text = (reply.text or "").strip()
    if (ending := reply.ending) in ("length", "incomplete", "content_filter"):
        return _unresolved(FILTERED if ending == "content_filter" else CUT_OFF, text)
    if refusal := reply.refusal:
        return _unresolved(REFUSED, refusal)
    # A closing tag alone may be a quotation, from an answer that tries to give itself a level.
    if opens_with_thinking(text) or not (text.startswith(("{", "```")) or has_a_mark_of_thinking(request)):
        if (answer := split_thinking(text)[1]) is None:
            return _unresolved(CUT_OFF, text)
        text = answer
    return fenced[2].strip() if text.startswith("```") and (fenced := _FENCED.fullmatch(text)) else text


def _verdict_in(members: _Members, levels: Mapping[str, int], text: str) -> JudgeVerdict:
    named = members.named("level")
    if len(named) != 1 or not isinstance(level := named[0], str | int | float):
        return _unresolved(NO_VERDICT, text)
    if (index := _index(as_text(level), levels)) is None:
        return _unresolved(OFF_SCALE, level)
    *_, reasoning = None, *members.named("reasoning")
    return JudgeVerdict(index, without_surrogates(reasoning) if isinstance(reasoning, str) else None)


def _unresolved(cause: str, said: object) -> JudgeVerdict:
    return JudgeVerdict(None, f"{cause}: {quoted(said, 200)}", UNRESOLVED)


def _index(said: str, levels: Mapping[str, int]) -> int | None:
    forms = said, said.removesuffix(".").strip(_EMPHASIS), said.strip(_EMPHASIS).removesuffix(".")
    return next((levels[key] for key in map(level_key, forms) if key in levels), None)


def _members(text: str) -> _Members:
    """Those of an object, also one with raw line breaks or stray backslashes in its texts. None for anything else."""
    try:
        value = _LENIENT.decode(_ESCAPE_OR_STRAY.sub(lambda found: found[1] or r"\\", text))
    except (ValueError, RecursionError):
        return _Members()
    return value if isinstance(value, _Members) else _Members()
