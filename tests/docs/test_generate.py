import re

import pytest

import scoregate
from docs.generate import pages
from scoregate.scorers.registry import SCORERS, scorer_class


def test_the_reference_pages_are_current():
    for path, text in pages().items():
        assert path.read_text(encoding="utf-8") == text, "run `python docs/generate.py`"


@pytest.mark.parametrize("kind", SCORERS)
def test_every_scorer_and_option_is_described(kind):
    schema = scorer_class(kind).model_json_schema()
    assert schema["description"]
    assert [name for name, option in schema["properties"].items() if "description" not in option] == ["type"]


def test_the_direct_call_prints_what_the_reference_shows():
    call, shown = re.search(r">>> (.+)\n(.+)", "".join(pages().values())).groups()
    assert repr(eval(call, {"scoregate": scoregate})) == shown
