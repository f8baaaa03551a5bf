"""Graders that look for given words in an answer."""

from collections.abc import Sequence
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from scoregate.core.errors import quoted
from scoregate.core.records.case import Case, Output
from scoregate.scorers.graders.base import PASSED, Grade, ReferenceGrader, TextGrader, Texts, listed
from scoregate.scorers.graders.normal import folded, plain, squad_tokens
from scoregate.scorers.graders.patterns import Pattern, is_found


class Exact(ReferenceGrader):
    """Passes when the answer equals a reference, once both are trimmed and case-folded."""

    type: Literal["exact"] = "exact"
    case_sensitive: bool = Field(False, description="Tells upper case from lower.")
    normalize: Literal["squad"] | None = Field(
        None, description="`squad` compares as SQuAD's exact match does: without case, punctuation or articles."
    )

    @model_validator(mode="after")
    def _one_rule_for_case(self) -> Self:
        if self.case_sensitive and self.normalize:
            raise ValueError("`normalize: squad` ignores case, so it cannot go with `case_sensitive`")
        return self

    def grade_text(self, text: str, gold: Sequence[str], output: Output) -> Grade:
        if self._form(text) in map(self._form, gold):
            return PASSED
        return self.failed(f"expected {listed(gold)}, got {quoted(text)}")

    def _form(self, text: str) -> str:
        if self.normalize:
            return " ".join(squad_tokens(text))
        return (plain(text) if self.case_sensitive else folded(text)).strip()


class OneOf(TextGrader):
    """Passes when the answer equals one of `options`, trimmed, case-folded and a final full stop aside."""

    type: Literal["one_of"] = "one_of"
    options: Texts = Field(description="The answers that pass.")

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


def _without_full_stop(text: str) -> str:
    text = folded(text).strip()
    return text[:-1].rstrip() if len(text) > 1 and text[-1] in ".。।" else text
