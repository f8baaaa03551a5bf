"""The base of everything that users write in a suite."""

from pydantic import BaseModel, ConfigDict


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
