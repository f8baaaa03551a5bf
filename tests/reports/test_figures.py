import pytest

from scoregate.reports.figures import change, number, span


@pytest.mark.parametrize(
    ("value", "written"),
    [(2 / 3, "0.6667"), (12.345, "12.35"), (512.34, "512.3"), (12345.6, "12,346"), (None, "-"), (-0.0, "0.0000")],
)
def test_a_number_loses_decimals_as_it_grows(value, written):
    assert number(value) == written


def test_a_tiny_change_is_not_written_as_none():
    assert (change(-0.00001), change(0.25), change(0.0)) == ("-1.0e-05", "+0.2500", "0.0000")


def test_an_open_bound_is_a_question_mark():
    assert span((120.0, None)) == "[120.0, ?]"
