"""The grader of answers that should be JSON."""

import re
from typing import Annotated, Any, ClassVar, Literal, Self

import orjson
from msgspec.structs import replace
from pydantic import Field, model_validator

from scoregate.core.errors import quoted
from scoregate.core.options import AS_JSON
from scoregate.core.records.case import Output
from scoregate.core.records.verdict import Unscored
from scoregate.scorers.graders.base import PASSED, Grade, TextGrader, listed

_FENCED = re.compile(r"(`{3,}+|~{3,}+)[ \t]*+(?:json[c5]?)?(.*)\1", re.DOTALL | re.IGNORECASE)


class Json(TextGrader):
    """Passes when the answer is one JSON object, in a code fence or not, that has `required` and fits `schema`.

    Any text around it fails. Where `schema` states a `type`, that takes the place of "object". An answer that
    came in a wrapper, such as a chat completion, is graded with the wrapper.
    """

    type: Literal["json"] = "json"
    required: tuple[str, ...] = Field((), description="The keys that the object must have.")
    json_schema: Annotated[dict[str, Any] | None, AS_JSON] = Field(
        None,
        alias="schema",
        description="A JSON Schema, of draft 2020-12 unless it names another. A `$ref` must point into the schema "
        "itself, `format` is not checked, and [patterns are ECMA-262's](graders.md#json-schema), with the time limit "
        "of `regex`.",
    )

    revision: ClassVar[int] = 2

    @model_validator(mode="after")
    def _usable_schema(self) -> Self:
        if self.json_schema is not None:
            from scoregate.scorers.graders.schemas import check_schema

            check_schema(self.json_schema)
        return self

    def grade(self, output: Output, gold: None) -> Grade:
        return super().grade(output if output.wrapped is None else replace(output, text=output.wrapped), gold)

    def grade_text(self, text: str, gold: None, output: Output) -> Grade:
        try:
            value = orjson.loads(unfenced(text))
        except orjson.JSONDecodeError as error:
            return self.failed(f"not JSON: {error}")
        if not isinstance(value, dict) and (self.required or "type" not in (self.json_schema or ())):
            return self.failed(f"not an object: {quoted(text.strip())}")
        if missing := [key for key in self.required if key not in value]:
            return self.failed(f"lacks {listed(missing)}")
        return PASSED if self.json_schema is None else self._validated(value, self.json_schema)

    def _validated(self, value: Any, schema: dict[str, Any]) -> Grade:
        from scoregate.scorers.graders.schemas import first_fault

        try:
            fault = first_fault(schema, value)
        except RecursionError:
            return Unscored("unscored:scorer_failed", "the answer is nested too deeply to check")
        return PASSED if fault is None else self.failed(fault)


def unfenced(text: str) -> str:
    """What a code fence holds, if that is the whole text."""
    text = text.removeprefix("\ufeff").strip()
    return fenced[2] if (fenced := _FENCED.fullmatch(text)) else text
