"""Graders that look for given words in an answer."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal, Self

from msgspec.structs import replace
from pydantic import Field, model_validator

from scoregate.core.errors import InputError, quoted
from scoregate.core.files import strict_json
from scoregate.core.files.cells import structure_in
from scoregate.core.records.case import Case, Output
from scoregate.scorers.equality import same
from scoregate.scorers.graders.base import PASSED, Grade, ReferenceGrader, TextGrader, Texts, listed
from scoregate.scorers.graders.normal import as_label, folded, plain, squad_tokens
from scoregate.scorers.graders.patterns import Pattern, is_found
from scoregate.scorers.graders.structure import unfenced


class Exact(ReferenceGrader):
    """Passes when the answer equals a reference, once both are trimmed and case-folded. `1.0` equals `1`.

    A reference that is an object is compared with the answer [as JSON values](graders.md#labels-and-objects).
    """

    type: Literal["exact"] = "exact"
    case_sensitive: bool = Field(False, description="Tells upper case from lower.")
    normalize: Literal["squad"] | None = Field(
        None, description="`squad` compares as SQuAD's exact match does: without case, punctuation or articles."
    )

    revision: ClassVar[int] = 2

    @model_validator(mode="after")
    def _one_rule_for_case(self) -> Self:
        if self.case_sensitive and self.normalize:
            raise ValueError("`normalize: squad` ignores case, so it cannot go with `case_sensitive`")
        return self

    def grade(self, output: Output, gold: Sequence[str]) -> Grade:
        grade = super().grade(output, gold)
        if grade is PASSED or output.wrapped is None:
            return grade
        # What was read as a wrapper may be the very object that the case asks for.
        objects = [one for one in gold if _object_in(one) is not None]
        return PASSED if objects and super().grade(replace(output, text=output.wrapped), objects) else grade

    def grade_text(self, text: str, gold: Sequence[str], output: Output) -> Grade:
        form = self._form(text)
        for reference in gold:
            if "{" in reference and (wanted := _object_in(reference)) is not None:
                if text.strip() == reference.strip() or self._is_the_object(text, wanted):
                    return PASSED
            elif form == self._form(reference):
                return PASSED
        return self.failed(f"expected {listed(gold)}, got {quoted(text)}")

    def _form(self, text: str) -> str:
        return " ".join(squad_tokens(text)) if self.normalize else as_label(text, self.case_sensitive)

    def _is_the_object(self, text: str, wanted: dict[str, Any]) -> bool:
        try:
            return same(self._folded(strict_json.parse(unfenced(text).encode())), self._folded(wanted)) is True
        except (InputError, UnicodeError, RecursionError):
            return False

    def _folded(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._folded(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return list(map(self._folded, value))
        return (plain if self.case_sensitive else folded)(value) if isinstance(value, str) else value


class OneOf(TextGrader):
    """Passes when the answer equals one of `options`, trimmed, case-folded and a final full stop aside.

    `1.0` equals `1`.
    """

    type: Literal["one_of"] = "one_of"
    options: Texts = Field(description="The answers that pass.")

    revision: ClassVar[int] = 2

    def grade_text(self, text: str, gold: None, output: Output) -> Grade:
        if _without_full_stop(text) in map(_without_full_stop, self.options):
            return PASSED
        return self.failed(f"{quoted(text)} is none of {listed(self.options)}")


class Contains(ReferenceGrader):
    """Passes when every one of `all` occurs in the answer, in any case. Without `all`, a reference must occur."""

    type: Literal["contains"] = "contains"
    all: Texts | None = Field(None, description="The texts that must all occur, if only as part of a word.")

    @model_validator(mode="after")
    def _one_thing_to_look_for(self) -> Self:
        if self.all and (self.expected or self.expected_extract):
            raise ValueError("`all` takes the place of the reference; drop `expected` and `expected_extract`, or `all`")
        return self

    @property
    def reads_reference(self) -> bool:
        return not self.all and super().reads_reference

    def gold(self, case: Case) -> Any:
        return self.all or super().gold(case)

    def grade_text(self, text: str, gold: Sequence[str], output: Output) -> Grade:
        missing = absent(gold, text)
        if not missing or (self.all is None and len(missing) < len(gold)):
            return PASSED
        return self.failed(f"lacks {listed(missing)}")


class Regex(TextGrader):
    """Passes when `pattern` is found anywhere in the answer.

    A search that takes more than a second excludes its case as `unscored:scorer_deadline`.
    """

    type: Literal["regex"] = "regex"
    pattern: Pattern = Field(
        description="A regular expression in Python's syntax. Start it with `(?i)` to ignore case."
    )

    def grade_text(self, text: str, gold: None, output: Output) -> Grade:
        return PASSED if is_found(self.pattern, text) else self.failed(f"nothing matches {quoted(self.pattern)}")


def absent(wanted: Sequence[str], text: str) -> list[str]:
    """Those of `wanted` that do not occur in the text, in any case."""
    text = folded(text)
    return [one for one in wanted if folded(one) not in text]


def _object_in(reference: str) -> dict[str, Any] | None:
    """The object that a reference spells, as JSON or, in a table's cell, as Python."""
    try:
        value = structure_in(reference)
    except (InputError, UnicodeError):
        return None
    return value if isinstance(value, dict) else None


def _without_full_stop(text: str) -> str:
    text = folded(text).strip()
    return as_label(text[:-1] if len(text) > 1 and text[-1] in ".。।" else text)
