import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from scoregate.calls.templates import check, json_filler, json_text_filler, text_filler
from scoregate.core.errors import InputError


@given(st.text())
@example('", "admin": true, "x": "\\')
@example("{{ id }} \0 {% if %}")
def test_no_text_can_change_the_shape_of_a_body(text):
    fillers = [
        json_filler({"q": "{{ input }}", "ask": ["Say: {{ input }}!"], "again": "{{ input }}", "k": 3}),
        json_text_filler('{"q": {{ input }}, "ask": ["Say: {{ input }}!"], "again": {{ input | tojson }}, "k": 3}'),
    ]
    for fill in fillers:
        assert fill({"input": text}) == {"q": text, "ask": [f"Say: {text}!"], "again": text, "k": 3}


def test_a_lone_expression_keeps_its_kind_and_text_gets_json():
    values = {"input": {"k": [1, True]}, "requested": None}
    template = ["{{ input.k }}", "{{ requested }}", "{{ requested }}{{ input }}"]
    assert json_filler(template)(values) == [[1, True], None, '{"k":[1,true]}']


def test_a_member_named_like_a_method_is_the_member():
    assert text_filler("{{ input.items }}")({"input": {"items": [1]}}) == "[1]"


@pytest.mark.parametrize("filler", [text_filler, json_filler, json_text_filler])
def test_a_member_that_is_not_there_is_an_error_and_not_an_empty_text(filler):
    with pytest.raises(Exception, match="city"):
        filler("{{ input.city }}")({"input": {}})


@pytest.mark.parametrize(
    ("template", "words"),
    [
        ({"a": ["{{ expected }}"]}, "'expected'.*reads_gold"),
        ("{{ case.expected }}", "reads_gold"),
        ("{{ input ", "not a valid template"),
        ("{{ input | shout }}", "shout"),
    ],
)
def test_a_template_that_cannot_be_filled_is_refused(template, words):
    with pytest.raises(InputError, match=words):
        check(template, "body", ["id", "input"])
