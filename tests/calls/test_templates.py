import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from scoregate.calls.templates import Template, json_filler, json_text_filler, refuse_hidden
from scoregate.calls.views import live_view
from scoregate.core.errors import InputError


@given(st.text())
@example('", "admin": true, "x": "\\')
@example("{{ id }} \0 {% if %}")
def test_no_text_can_change_the_shape_of_a_body(text):
    fillers = [
        json_filler({"q": "{{ input }}", "ask": ["Say: {{ input }}!"], "again": "{{ input }}", "k": 3}, "body"),
        json_text_filler('{"q": {{ input }}, "ask": ["Say: {{ input }}!"], "again": {{ input | tojson }}, "k": 3}'),
    ]
    for fill in fillers:
        assert fill({"input": text}) == {"q": text, "ask": [f"Say: {text}!"], "again": text, "k": 3}


def test_a_lone_expression_keeps_its_kind_and_text_gets_json():
    values = {"input": {"k": [1, True]}, "requested": None}
    template = ["{{ input.k }}", "{{ requested }}", "{{ requested }}{{ input }}"]
    assert json_filler(template, "body")(values) == [[1, True], None, '{"k":[1,true]}']


@pytest.mark.parametrize("of_a_judge", [False, True])
@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("{{ input.items }}", "[1]"),
        ("{% for name, _ in input.items() %}{{ name | length }}{% endfor %}", "54"),
        ("{{ input.size | tojson }}", '"Größe"'),
    ],
)
def test_a_judges_template_reads_what_a_systems_does(of_a_judge, source, text):
    rendered = Template(source, "prompt", of_a_judge=of_a_judge).render({"input": {"items": [1], "size": "Größe"}})
    assert rendered.strip("`\n") == text


@pytest.mark.parametrize("filler", [lambda text: Template(text, "prompt").render, json_text_filler])
def test_a_member_that_is_not_there_is_an_error_and_not_an_empty_text(filler):
    with pytest.raises(Exception, match="city"):
        filler("{{ input.city }}")({"input": {}})


@pytest.mark.parametrize(
    ("template", "words"),
    [
        ({"a": ["{{ expected }}"]}, "'expected'.*reads_gold"),
        ("{{ case.expected }}", "reads_gold"),
        ("{{ input ", "no valid template"),
        ("{{ input | shout }}", "shout"),
    ],
)
def test_a_template_that_cannot_be_filled_is_refused(template, words):
    with pytest.raises(InputError, match=words):
        refuse_hidden(template, "body", live_view({}, ()))
