"""Compares the number in an answer with its reference, in decimal so that no rounding can decide a verdict."""

import re
from collections.abc import Sequence
from decimal import MAX_EMAX, MIN_EMIN, ROUND_UP, Context, Decimal
from functools import lru_cache
from itertools import islice
from typing import Any, ClassVar, Literal, Self

from msgspec.structs import replace
from pydantic import Field, ValidationInfo, model_validator

from scoregate.core.errors import quoted
from scoregate.core.options import STORED
from scoregate.core.records.case import Case, Output, as_text
from scoregate.core.records.verdict import Unscored
from scoregate.scorers.graders.base import NO_REFERENCE, PASSED, Grade, ReferenceGrader, listed
from scoregate.scorers.graders.numerals import WrittenNumber, last_numeral, numerals

# A reference with one of these beside its number, such as `2x`, `1 + i` or `x > 5`, means something else.
_MATHEMATICS = re.compile(
    r"""\\(?!(?:boxed|text\w*|math\w+|mbox|circ|degree|left|right|approx|quad|euro|pounds|mu|Omega|cdot)(?![a-z]))[a-zA-Z]
    | [π√∞<>≤≥≠±] | \b(?:pi|sqrt|root|squared|cubed)\b | \d[xyzinabe]\b | \d!$ | \b[xyzinabe][ ]?[-+*/^]
    | [\w)}][ ]?\+ | \d[ ]?[-*/][ ]?[xyzinabe]\b""",
    re.VERBOSE,
)

# A difference that is rounded away from zero is within a tolerance of 17 digits only if the exact one is.
_ARITHMETIC = Context(prec=19, rounding=ROUND_UP, Emax=MAX_EMAX, Emin=MIN_EMIN, traps=[])


class Number(ReferenceGrader):
    """Passes when the number in the answer is within `tolerance` of a reference.

    It reads `-$1,250.00`, `1e-3`, `3 × 10^8` and `1.5 million`. A number is read whole or not at all, so `3,7`, `3/4`
    and `9π` match nothing: see [the rules](graders.md#numbers). A reference must hold exactly one number that can be
    read, or the case is `no_reference`.
    """

    type: Literal["number"] = "number"
    which: Literal["first", "last", "any"] = Field("first", description="Which of the answer's numbers is graded.")
    tolerance: float = Field(1e-6, ge=0, description="The largest absolute difference that passes.")
    decimal: Literal[".", ","] | None = Field(
        None, description='The decimal mark, a point unless stated. With `","`, `1.250,5` is 1250.5.'
    )

    revision: ClassVar[int] = 2

    @model_validator(mode="before")
    @classmethod
    def _expected_with_its_mark(cls, options: Any) -> Any:
        if isinstance(options, dict) and options.get("decimal") == ",":
            return options | {"expected": _with_comma(options.get("expected"))}
        return options

    @model_validator(mode="after")
    def _expects_numbers(self, info: ValidationInfo) -> Self:
        for reference in () if info.context == STORED else self.references(Case("")):
            if self._only_number(reference) is None:
                raise ValueError(f"`expected` must hold one number, and {quoted(reference)} does not")
        return self

    def gold(self, case: Case) -> Any:
        if type(case.expected) is str and case.expected.isdecimal() and not (self.expected or self.expected_extract):
            return [Decimal(case.expected)]
        if self.decimal == ",":
            case = replace(case, expected=_with_comma(case.expected))
        references = self.references(case)
        if numbers := [number for number in map(self._only_number, references) if number is not None]:
            return numbers
        return Unscored("no_reference", f"not one number: {listed(references)}") if references else NO_REFERENCE

    def grade_text(self, text: str, gold: Sequence[Decimal], output: Output) -> Grade:
        found = self._numbers(text)
        for _, number in found:
            if number is not None and (number in gold or self._is_close(number, gold)):
                return PASSED
        unread = ", which cannot be read as one number" if len(found) == 1 and found[0][1] is None else ""
        return self.failed(f"expected {gold[0]!s}, got {listed([one for one, _ in found]) or 'no number'}{unread}")

    def _is_close(self, number: Decimal, references: Sequence[Decimal]) -> bool:
        for reference in references:
            distance = _ARITHMETIC.subtract(number, reference).copy_abs()
            if distance.is_finite() and distance <= _decimal(self.tolerance):
                return True
        return False

    def _numbers(self, text: str) -> list[WrittenNumber]:
        if self.which == "last" or text.isdecimal():
            return last_numeral(text, self.decimal or ".")
        return list(islice(numerals(text, self.decimal or "."), 1 if self.which == "first" else None))

    def _only_number(self, reference: str) -> Decimal | None:
        if reference.isdecimal():
            return Decimal(reference)
        # A program writes 3.7 whatever the language, and that has no other reading.
        for mark in (",", ".") if self.decimal == "," else (".",):
            found = list(islice(numerals(reference, mark), 2))
            if len(found) == 1 and found[0][1] is not None:
                return None if _MATHEMATICS.search(reference.replace(found[0][0], "0")) else found[0][1]
        return None


def _with_comma(expected: Any) -> Any:
    """The number 1.125 must not turn into the text for 1125."""
    if isinstance(expected, list | tuple):
        return list(map(_with_comma, expected))
    return as_text(expected).replace(".", ",") if isinstance(expected, float) else expected


@lru_cache
def _decimal(tolerance: float) -> Decimal:
    """The tolerance as the user wrote it: 0.3, not the binary fraction just below."""
    return Decimal(repr(tolerance))
