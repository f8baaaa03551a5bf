"""The base of everything that users write in a suite."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic_core import PydanticCustomError

from scoregate.core.errors import suggestion


class Numeral(str):
    """An unquoted number in a suite that is text so as to keep its spelling, such as 1.10."""


def _with_numbers(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_numbers(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(_with_numbers, value))
    return float(value) if isinstance(value, Numeral) else value


STORED = "stored"
"""The context of validation for options that a run has stored, which a later release must not refuse."""

AS_JSON = BeforeValidator(_with_numbers)
"""For an option that takes any JSON value, where 1.10 has to be a number."""

ONE_OR_MORE = BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
"""For a list of names, where one name stands for a list of one."""


class Options(BaseModel):
    """Frozen, and strict about unknown keys. The reference pages are made from its docstring and its fields."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        serialize_by_alias=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _suggest_for_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, Mapping):
            keys = [field.alias or name for name, field in cls.model_fields.items()]
            for key in given:
                if key not in keys:
                    context = {"key": key, "hint": suggestion(str(key), keys)}
                    raise PydanticCustomError("unknown_key", "unknown key '{key}'. {hint}", context)
        return given


def added(default: Any, description: str) -> Any:
    """An option that came after 1.0. At its default it is not written, so older digests and reports still hold."""
    return Field(default, description=description, exclude_if=lambda value: value == default)
