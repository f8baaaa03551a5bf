"""Reads the numbers in an answer, and compares them in decimal so that no rounding can decide a verdict."""

import re
from collections.abc import Sequence
from decimal import MAX_EMAX, MIN_EMIN, ROUND_UP, Context, Decimal
from functools import lru_cache
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from scoregate.core.errors import quoted
from scoregate.core.records.case import Case, Output
from scoregate.core.records.verdict import Unscored
from scoregate.scorers.graders.base import NO_REFERENCE, PASSED, Grade, ReferenceGrader, listed

_CURRENCY = r"[$¢£¥\u20a0-\u20bf]"
_COMMA, _TEX_COMMA = r"[,\u2009\u202f]", r"\{,\}"
# Only alphabets that put spaces between words: in 是-5, the dash is a sign.
_LETTER_OR_DIGIT = r"\dA-Za-z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u052f"
_NUMBER = re.compile(
    rf"""
    (?: (?<![{_LETTER_OR_DIGIT}%°)\]-]) (?<!\d{_CURRENCY})  # after these, a dash joins or subtracts
        ([-−–－]) (?:\\?{_CURRENCY})? )?
    (   (?: (?<!\d{_COMMA}) (?<!\d{_TEX_COMMA})  # 1,250 is one number, but 1,2,300 is three
            [1-9]\d{{0,2}} (?: (?:{_COMMA}|{_TEX_COMMA}) \d{{3}} )++ (?!,?\d)
          | \d++ ) (?:\.\d++)?
      | (?<![{_LETTER_OR_DIGIT}.]) \.\d++ )
    ( [eE][-+−]?\d++ )?
    """,
    re.VERBOSE,
)
_THROUGH_LAST_DIGIT = re.compile(r".*\d", re.DOTALL)
_AS_PYTHON_SPELLS = str.maketrans("−", "-", ",{}\u2009\u202f")

# A difference that is rounded away from zero is within a tolerance of 17 digits only if the exact one is.
_ARITHMETIC = Context(prec=19, rounding=ROUND_UP, Emax=MAX_EMAX, Emin=MIN_EMIN, traps=[])

Written = tuple[str, str, str]
"""A number's sign, digits and exponent, as they stand in the text."""


class Number(ReferenceGrader):
    """Passes when the number in the answer is within `tolerance` of a reference.

    It reads signs, `$1,250.00`, `-$5`, `.5` and `1e-3`. The dash in `3-5` is no sign, `1,2,3` and `3/4` are several
    numbers, and `50%` is 50. A reference must hold exactly one number, or the case is `no_reference`.
    """

    type: Literal["number"] = "number"
    which: Literal["first", "last", "any"] = Field("first", description="Which of the answer's numbers is graded.")
    tolerance: float = Field(1e-6, ge=0, description="The largest absolute difference that passes.")

    @model_validator(mode="after")
    def _expects_numbers(self) -> Self:
        for reference in self.references(Case("")):
            if _only_number(reference) is None:
                raise ValueError(f"`expected` must hold one number, and {quoted(reference)} does not")
        return self

    def gold(self, case: Case) -> Any:
        if type(case.expected) is str and case.expected.isdecimal() and not (self.expected or self.expected_extract):
            return [Decimal(case.expected)]
        references = self.references(case)
        if numbers := [number for number in map(_only_number, references) if number is not None]:
            return numbers
        return Unscored("no_reference", f"not one number: {listed(references)}") if references else NO_REFERENCE

    def grade_text(self, text: str, gold: Sequence[Decimal], output: Output) -> Grade:
        found = self._numbers(text)
        for written in found:
            number = _value(written)
            if number in gold or self._is_close(number, gold):
                return PASSED
        return self.failed(f"expected {gold[0]}, got {listed(list(map(''.join, found))) or 'no number'}")

    def _is_close(self, number: Decimal, references: Sequence[Decimal]) -> bool:
        for reference in references:
            distance = _ARITHMETIC.subtract(number, reference).copy_abs()
            if distance.is_finite() and distance <= _decimal(self.tolerance):
                return True
        return False

    def _numbers(self, text: str) -> list[Written]:
        if self.which == "any":
            return _NUMBER.findall(text)
        if self.which == "first":
            first = _NUMBER.search(text)
            return [(first[1] or "", first[2], first[3] or "")] if first else []
        if (word := text[text.rfind(" ") + 1 :]).isdecimal():
            return [("", word, "")]
        if (digits := _THROUGH_LAST_DIGIT.match(text)) is None:
            return []
        # No number holds a plain space, so reading may start at the one before the last digit.
        return _NUMBER.findall(digits[0].rpartition(" ")[2])[-1:]


def _value(written: Written) -> Decimal:
    sign, digits, exponent = written
    if exponent or not digits.isdecimal():
        digits = (digits + exponent).translate(_AS_PYTHON_SPELLS)
    return Decimal(f"-{digits}" if sign else digits, _ARITHMETIC)


def _only_number(reference: str) -> Decimal | None:
    found = _NUMBER.findall(reference)
    return number if len(found) == 1 and (number := _value(found[0])).is_finite() else None


@lru_cache
def _decimal(tolerance: float) -> Decimal:
    """The tolerance as the user wrote it: 0.3, not the binary fraction just below."""
    return Decimal(repr(tolerance))
