from fractions import Fraction
from time import process_time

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


PIECES = [*"0123,.-−e$ a%\n^/:=(){}π", "000", "{,}", " 10^", " times ", " is ", " million ", r"\sqrt", r"\frac", "CO"]


@settings(max_examples=500, derandomize=True)
@given(st.lists(st.sampled_from(PIECES), max_size=10).map("".join))
def test_reading_from_the_end_finds_the_last_of_all_numbers(text):
    assert Number(which="last")._numbers(text) == Number(which="any")._numbers(text)[-1:]


def test_a_reference_must_hold_one_number():
    assert Number()("1250", expected="$1,250 a month")
    assert [Number()("3", expected=reference).reason for reference in ("3/4", "three")] == ["no_reference"] * 2
    assert Number(expected_extract="= (.*)")("7", expected="3 + 4 = 7")
    with pytest.raises(ValidationError, match="one number"):
        Number(expected="three")


@pytest.mark.parametrize(
    ("value", "texts"),
    [
        (12_600, [r"\boxed{12,\!600}", r"12\,600", "12\u00a0600", "12\u2009600", "CHF 12'600", "12’600.00", "12_600"]),
        (12_345_678, ["Rs 1,23,45,678", "Rs.1,23,45,678", "USD12,345,678"]),
        (-4, ["\u20114", "\u20104", "\u20124", "it is −4 °C"]),
        (25, ["25 m^2", "25 m²", "25m2", r"25\,\text{cm}^{2}", "25 m s^-1", "H2O: 25 g of CO_2"]),
        (25, [r"25^\circ", r"25^{\circ}", "25 pies", "_25_", r"\approx25", "25 millionaires", "25 km", "25th"]),
        (6e5, [r"6 \times 10^5", r"6\cdot10^{5}", "6 × 10⁵", "6 x 10^5 m/s", "6*10**5", "600 thousand", "$600k"]),
        (6e5, ["0.6 Million", r"0.6\text{ million}", "6 hundred thousand", "60万", "6 lakhs", "**0.6** million"]),
        (0.001, ["10^-3", "10^{-3}", "10⁻³", "1 × 10^(−3)"]),
    ],
)
def test_a_number_is_read_whole_in_answers_and_references(value, texts):
    for text in texts:
        for which in ("first", "last", "any"):
            assert Number(which=which, tolerance=0)(text, expected=value), text
        assert Number(tolerance=0)(str(value), expected=text), text


@pytest.mark.parametrize(
    "text",
    [
        *("2,9", "2,9999", "2222,999", "2.999,5", "2.9.5", "2 999", "2,999,55", "2/9", "2 / 9", "2 5/9", "2:59", "2½"),
        *(r"\frac{2}{9}", r"\dfrac29", r"\frac{x + 2}{9 + y}", r"2\sqrt{9}", r"\sqrt[2]{9}", "√9", "sqrt(9)", "2π"),
        *(r"2\pi", "2 * pi", r"\pi/2", "2^9", "2²", "2**9", r"2.\overline{9}", "2K", "2 dozen", "2 Mio", "2万5千"),
    ],
)
def test_no_part_of_a_number_passes(text):
    for which in ("first", "last", "any"):
        assert Number(which=which)(text, expected=[2, 5, 9, 29, 55, 59, 999, 2222, 9999, 2.9, 2.999]).passed is False
    assert Number()("2", expected=text).reason == "no_reference"


def test_a_number_that_cannot_be_read_keeps_its_place():
    assert not Number(which="last")("From 6 litres, 2,5 remain", expected=6)
    assert not Number()("2,5 of 6 litres", expected=6)


@pytest.mark.parametrize("reference", ["2x", "2 + i", "x > 2", "x^3 + 2", r"(2, \infty)", "2!", "y/2", "root of 2"])
def test_a_reference_that_is_a_formula_is_no_number(reference):
    assert Number()("2", expected=reference).reason == "no_reference"


def test_a_scale_word_is_part_of_the_number():
    assert [Number()(text, expected="2.5 billion").passed for text in ("2.5", "2,500,000,000")] == [False, True]


@pytest.mark.parametrize(
    ("text", "expected", "passed"),
    [
        ("2,5 kg", 2.5, True),
        ("2,5 kg", "2,5", True),
        ("2,5 kg", "2.5", True),
        (r"2{,}5", 2.5, True),
        ("12.600,75 €", 12600.75, True),
        ("12 600,75 €", "12.600,75", True),
        ("1,125", 1.125, True),
        ("1.125", 1.125, False),
        ("1125", "1.125", True),
        ("2.5", [2.5, 25, 2, 5], False),
    ],
)
def test_the_decimal_mark_may_be_a_comma(project, text, expected, passed):
    assert Number(decimal=",")(text, expected=expected).passed is passed
    assert Number(decimal=",", expected=expected)(text).passed is passed
    cases = [{"id": "1", "text": text, "expected": expected}]
    assert project.metrics(cases, scorers={"n": {"type": "number", "decimal": ","}})["rubric/n"].value == passed


@pytest.mark.parametrize("piece", ["1", "1,", "1,000", "1 ", "a1", r"\frac{", "sqrt(", "1^", "1 x ", "-", "^{", "aa "])
def test_long_texts_are_read_in_linear_time(piece):
    start = process_time()
    for which in ("any", "last"):
        Number(which=which)(piece * 20_000 + "x1", expected=7)
    assert process_time() - start < 2
