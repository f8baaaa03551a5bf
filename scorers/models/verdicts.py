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

UNRESOLVED = "judge_unresolved"

_FENCED = re.compile(r"(`{3,}+)(?:[\w-]*+[ \t]*+\r?\n|json)?(.*)\1", re.DOTALL | re.IGNORECASE)
_ESCAPE_OR_STRAY = re.compile(r'(\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])|\\')
_LENIENT = json.JSONDecoder(strict=False, object_pairs_hook=list)
_EMPHASIS = "*_`\"'"

CUT_OFF = "the reply was cut off"
FILTERED = "the reply was filtered"
REFUSED = "the model refused"
OFF_SCALE = "the level is not on the scale"
NO_VERDICT = "the reply is neither the JSON object nor a bare level"
WHAT_TO_TRY = {
    CUT_OFF: "Raise `max_tokens`, `max_completion_tokens` or `max_output_tokens` in `params`. If the reply is prose, "
    "the server ignores the reply schema: use one that enforces it.",
    FILTERED: "Look at the endpoint's content filter.",
    REFUSED: "Reword the rubric, or use another model.",
    OFF_SCALE: "Use a server that enforces the reply schema, with `structured: true`, or a stronger model.",
    NO_VERDICT: "The server may ignore the reply schema. Use one that enforces it, with `structured: true`, or a "
    "stronger model; or set `structured: false` with `instructions` that ask for nothing but the level.",
}


class JudgeVerdict(NamedTuple):
    """A level's index with the judge's reasoning; or else the reason why there is none, and what happened."""

    level: int | None
    detail: str | None
    unscored: str | None = None


def reply_schema(levels: Sequence[str]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": {"reasoning": {"type": "string"}, "level": {"type": "string", "enum": list(levels)}},
        "required": ["reasoning", "level"],
        "additionalProperties": False,
    }


def level_key(name: str) -> str:
    return name.strip().casefold()


def read_reply(reply: Reply, levels: Mapping[str, int], request: str = "") -> JudgeVerdict:
    """Accepts the JSON object, bare or in one code fence, or nothing but a level. `levels` is by `level_key`."""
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
    if text.startswith("```") and (fenced := _FENCED.fullmatch(text)):
        text = fenced[2].strip()
    if not text.startswith("{"):
        index = _index(text, levels)
        return _unresolved(NO_VERDICT, text) if index is None else JudgeVerdict(index, None)
    members = _members(text)
    named = [value for name, value in members if name == "level"]
    if len(named) != 1 or not isinstance(level := named[0], str | int | float):
        return _unresolved(NO_VERDICT, text)
    if (index := _index(as_text(level), levels)) is None:
        return _unresolved(OFF_SCALE, level)
    reasoning = dict(members).get("reasoning")
    return JudgeVerdict(index, without_surrogates(reasoning) if isinstance(reasoning, str) else None)


def lower_median(samples: Sequence[JudgeVerdict], levels: int) -> JudgeVerdict:
    """The sample with the lower median level, provided that no level of an unscored sample could have moved it."""
    if len(samples) == 1:
        return samples[0]
    known = sorted(sample.level for sample in samples if sample.level is not None)
    missing, middle = len(samples) - len(known), (len(samples) - 1) // 2
    lowest, highest = ([0] * missing + known)[middle], (known + [levels - 1] * missing)[middle]
    wanted = lowest if lowest == highest else None
    return next(sample for sample in samples if sample.level == wanted)


def _unresolved(cause: str, said: object) -> JudgeVerdict:
    return JudgeVerdict(None, f"{cause}: {quoted(said, 200)}", UNRESOLVED)


def _index(said: str, levels: Mapping[str, int]) -> int | None:
    forms = said, said.removesuffix(".").strip(_EMPHASIS), said.strip(_EMPHASIS).removesuffix(".")
    return next((levels[key] for key in map(level_key, forms) if key in levels), None)


def _members(text: str) -> list[tuple[str, Any]]:
    """Those of an object, also one with raw line breaks or stray backslashes in its texts. None for anything else."""
    try:
        pairs = _LENIENT.decode(_ESCAPE_OR_STRAY.sub(lambda found: found[1] or r"\\", text))
    except (ValueError, RecursionError):
        return []
    return [(name.casefold(), value) for name, value in pairs]
