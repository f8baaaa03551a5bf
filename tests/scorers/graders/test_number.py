from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from scoregate.scorers.graders.number import Number

SCORER_EXAMPLES = [{"type": "number", "which": "last"}]


@pytest.mark.parametrize(
    ("text", "first", "last"),
    [
        ("it is 8.", "8", "8"),
        ("$1,250.00, or 1,250,000", "1250", "1250000"),
        (r"\boxed{1{,}250} or 2" + "\u202f500", "1250", "2500"),
        ("1,2,3", "1", "3"),
        ("1,2,300", "1", "300"),
        ("1,2345", "1", "2345"),
        ("1234,567", "1234", "567"),
        ("0,125", "0", "125"),
        (".5 and -.25", "0.5", "-0.25"),
        ("so...5, the end.6", "5", "6"),
        ("1e-3 to 2E+2", "0.001", "200"),
        ("2eggs and 1e400", "2", "1e400"),
        ("3-5", "3", "5"),
        ("3 - 5", "3", "5"),
        ("3–5", "3", "5"),
        ("$3-$5", "3", "5"),
        ("3€-5€", "3", "5"),
        ("10%-20%", "10", "20"),
        ("COVID-19", "19", "19"),
        ("3 or -5", "3", "-5"),
        ("x=−5, y=+6", "-5", "6"),
        ("$-5 and -$6", "-5", "-6"),
        ("(-5) and **-6**", "-5", "-6"),
        ("温度是-5度", "-5", "-5"),
        ("٤٢ and ４３", "42", "43"),
        ("007\n-8", "7", "-8"),
    ],
)
def test_numbers_are_read_as_people_write_them(text, first, last):
    assert Number(which="first", tolerance=0)(text, expected=first)
    assert Number(which="last", tolerance=0)(text, expected=last)


@pytest.mark.parametrize("text", ["48", "-8", "0.8", "8e1", "eight", "", "8e99999999999999999999999"])
def test_another_number_or_none_fails(text):
    assert Number(expected=8, which="any")(text).passed is False


def test_any_number_may_match_any_reference():
    assert Number(which="any")("1, 2 or 3", expected=[9, 2])
    assert not Number()("1, 2 or 3", expected=[9, 2])


@pytest.mark.parametrize(
    ("text", "expected", "tolerance", "passed"),
    [
        ("0.4", 0.1, 0.3, True),
        ("1.1", 1, 0.1, True),
        ("1.10000000000000000000000000000000000001", 1, 0.1, False),
        ("9007199254740993", 9007199254740992, 1e-6, False),
        ("1" + "0" * 39 + "1", 10**40, 0.5, False),
        ("1" + "0" * 39 + "1", 10**40, 1, True),
        ("2e400", "1e400", 1e300, False),
        ("1e999999999", 1, 1e-6, False),
        ("1e-999999999", 0, 1e-6, True),
        ("9" * 5000, "9" * 5000, 0, True),
    ],
    ids=lambda value: str(value)[:12],
)
def test_no_rounding_decides_a_verdict(text, expected, tolerance, passed):
    assert Number(expected=expected, tolerance=tolerance)(text).passed is passed


@given(st.decimals(-1, 1, places=2), st.decimals(-1, 1, places=2), st.decimals(0, 1, places=1), st.integers(0, 10**30))
def test_the_tolerance_agrees_with_exact_fractions(answer, reference, tolerance, whole):
    texts = [f"{'-' * (number < 0)}{whole}{abs(number):.2f}" for number in (answer, reference)]
    within = abs(Fraction(texts[0]) - Fraction(texts[1])) <= Fraction(tolerance)
    assert Number(tolerance=float(tolerance))(texts[0], expected=texts[1]).passed is within


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*"0123,.-−e$ a%\n", "000", "{,}"]), max_size=10).map("".join))
def test_reading_from_the_end_finds_the_last_of_all_numbers(text):
    assert Number(which="last")._numbers(text) == Number(which="any")._numbers(text)[-1:]


def test_a_reference_must_hold_one_number():
    assert Number()("1250", expected="$1,250 a month")
    assert [Number()("3", expected=reference).reason for reference in ("3/4", "three")] == ["no_reference"] * 2
    assert Number(expected_extract="= (.*)")("7", expected="3 + 4 = 7")
    with pytest.raises(ValidationError, match="one number"):
        Number(expected="three")
