"""The parts of an output's `evidence`. A null entry is no entry, because Parquet fills absent keys with null."""

from functools import cache
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from scoregate.core.errors import InputError, quoted
from scoregate.core.records.case import Output

Name = Annotated[str, Field(min_length=1)]


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True, defer_build=True)


class TextField(_Strict):
    origin: Literal["generated", "repaired", "backstop", "absent"]
    reason: str | None = None


class Screening(_Strict):
    screener: Name
    verdict: Literal["pass", "blocked", "unavailable", "empty"]


class Step(_Strict):
    # A misspelt `exhausted` would otherwise be read as false.
    model_config = ConfigDict(extra="forbid")

    tier: Annotated[float, Field(ge=0, le=1_000_000, multiple_of=1)] | None
    exhausted: bool | None = None


_PARTS: dict[str, tuple[Any, str]] = {
    "text": (dict[str, TextField | None], '{"body": {"origin": "backstop", "reason": "deadline"}}'),
    "extraction": (dict[str, Literal["extracted", "fallback", "absent"] | None], '{"city": "fallback"}'),
    "screening": (list[Screening], '[{"screener": "pii", "field": "body", "verdict": "blocked"}]'),
    "corroboration": (list[Literal["corroborated", "contradicted", "uncorroborated"]], '["corroborated"]'),
    "acquisition": (dict[Name, Step | None], '{"search": {"tier": 1, "exhausted": false}}'),
}


def part_of(output: Output, part: str) -> Any:
    """One part of the evidence, empty where there is none. Raises `InputError` where it is malformed."""
    given = (output.evidence or {}).get(part)
    if given is None:
        return {}
    try:
        entries = _reader(part).validate_python(given)
    except ValidationError as error:
        fault = error.errors()[0]
        path = ".".join(map(str, ("evidence", part, *fault["loc"])))
        problem = "should be an object" if fault["type"] == "model_type" else fault["msg"].removeprefix("Input ")
        cause = "is missing" if fault["type"] == "missing" else f"is {quoted(fault['input'])}: {problem}"
        raise InputError(f"{quoted(path)} {cause}", f"Write `{part}` like {_PARTS[part][1]}.") from None
    return {key: one for key, one in entries.items() if one is not None} if isinstance(entries, dict) else entries


@cache
def _reader(part: str) -> TypeAdapter[Any]:
    return TypeAdapter(_PARTS[part][0])
