"""The reply that a judge is asked for, and how a level is read from it. Prose is never searched for one."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import orjson

from scoregate.calls.responses import Reply
from scoregate.core.errors import quoted
from scoregate.core.records.case import as_text

UNRESOLVED = "judge_unresolved"


_FENCED = re.compile(r"(`{3,}+)(?:[\w-]*+[ \t]*+\r?\n|json)?(.*)\1", re.DOTALL | re.IGNORECASE)

CUT_OFF = "the reply was cut off"
FILTERED = "the reply was filtered"
REFUSED = "the model refused"
OFF_SCALE = "the level is not on the scale"
NO_VERDICT = "the reply is neither the JSON object nor a bare level"
WHAT_TO_TRY = {
    CUT_OFF: "Raise `max_tokens` or `max_completion_tokens` in `params`. If the reply is prose, the server "
    "ignores the reply schema: use one that enforces it.",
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


def response_format(schema: Mapping[str, Any]) -> dict[str, Any]:
    return {"type": "json_schema", "json_schema": {"name": "verdict", "strict": True, "schema": schema}}


def as_sent(request: str) -> dict[str, Any]:
    """A model writes fields in the schema's order, and canonical JSON has put `level` before `reasoning`."""
    body: dict[str, Any] = orjson.loads(request)
    match body.get("response_format"):
        case {"json_schema": {"schema": {"properties": {"reasoning": reasoning} as fields} as schema}}:
            schema["properties"] = {"reasoning": reasoning, **fields}
    return body


def level_key(name: str) -> str:
    return name.strip().casefold()


def read_reply(reply: Reply, levels: Mapping[str, int]) -> JudgeVerdict:
    """Accepts the JSON object, bare or in one code fence, or nothing but a level. `levels` is by `level_key`."""
    text = (reply.text or "").strip()
    if (finish := reply.finish_reason) in ("length", "content_filter"):
        return _unresolved(CUT_OFF if finish == "length" else FILTERED, text)
    if refusal := reply.refusal:
        return _unresolved(REFUSED, refusal)
    if text.startswith("```") and (fenced := _FENCED.fullmatch(text)):
        text = fenced[2].strip()
    if not text.startswith("{"):
        bare = (level_key(form) for form in (text, text.removesuffix(".").strip("\"'")))
        return next((JudgeVerdict(levels[key], None) for key in bare if key in levels), _unresolved(NO_VERDICT, text))
    try:
        verdict = orjson.loads(text)
    except orjson.JSONDecodeError:
        return _unresolved(NO_VERDICT, text)
    level, reasoning = verdict.get("level"), verdict.get("reasoning")
    if not isinstance(level, str | int | float) or _names_level_twice(text):
        return _unresolved(NO_VERDICT, text)
    if (index := levels.get(level_key(as_text(level)))) is None:
        return _unresolved(OFF_SCALE, level)
    return JudgeVerdict(index, reasoning if isinstance(reasoning, str) else None)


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


def _names_level_twice(text: str) -> bool:
    """orjson would keep the last of two without a word."""
    if text.count('"level"') < 2:
        return False
    try:
        return [key for key, _ in json.loads(text, object_pairs_hook=list)].count("level") > 1
    except (ValueError, RecursionError):
        return True
