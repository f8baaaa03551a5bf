"""The base of everything that users write in a suite."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator
from pydantic_core import PydanticCustomError

from scoregate.core.errors import suggestion


class Options(BaseModel):
    """Frozen, strict about unknown keys, and documented by its attributes' docstrings."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        serialize_by_alias=True,
        validate_by_name=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _suggest_for_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, Mapping):
            keys = [field.alias or name for name, field in cls.model_fields.items()]
            for key in given:
                if key not in keys and key not in cls.model_fields:
                    context = {"key": key, "mend": suggestion(str(key), keys)}
                    raise PydanticCustomError("unknown_key", "unknown key '{key}'. {mend}", context)
        return given
