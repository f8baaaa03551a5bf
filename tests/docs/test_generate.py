import re

import pytest

import scoregate
from docs.generate import PAGE, page
from scoregate.scorers.registry import SCORERS, scorer_class


def test_the_scorer_reference_is_current():
    assert PAGE.read_text(encoding="utf-8") == page(), "run `python docs/generate.py`"


@pytest.mark.parametrize("kind", SCORERS)
def test_every_scorer_and_option_is_described(kind):
    schema = scorer_class(kind).model_json_schema()
    assert schema["description"]
    assert [name for name, option in schema["properties"].items() if "description" not in option] == ["type"]


def test_the_direct_call_prints_what_the_reference_shows():
    call, shown = re.search(r">>> (.+)\n(.+)", page()).groups()
    assert repr(eval(call, {"scoregate": scoregate})) == shown
