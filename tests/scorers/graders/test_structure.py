import json
import socket

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from pydantic import ValidationError

from scoregate.core.records.case import Case, Output
from scoregate.scorers.graders.structure import Json

SCORER_EXAMPLES = [{"type": "json", "schema": {"properties": {"a": {"type": "integer"}}}}]

ENDLESS, BAIT = "^(a|a)+$", "a" * 60 + "!"
DRAFT_7 = "http://json-schema.org/draft-07/schema#"


@pytest.mark.parametrize(
    "text", ['{"a": null}', '```json\n{"a": 1}\n```\n', '```\n{"a": "```"}\n```', '```JSON {"a": 1}```']
)
def test_one_object_passes_fenced_or_not(text):
    assert Json(required=["a"])(text)


@pytest.mark.parametrize(
    "text",
    [
        "",
        '["a"]',
        '"a"',
        '{"b": 1}',
        'Here: {"a": 1}',
        '{"a": 1} {"a": 1}',
        '{"a": NaN}',
        '```json\n{"a": 1}',
        "[" * 9999,
    ],
    ids=lambda text: text[:20],
)
def test_anything_else_fails(text):
    assert Json(required=["a"])(text).passed is False


def test_a_failure_names_the_place_in_the_answer():
    grader = Json(schema={"properties": {"n": {"$ref": "#/$defs/n"}}, "$defs": {"n": {"type": "integer"}}})
    assert grader('{"n": 4}')
    assert grader('{"n": "4"}').detail == "$.n: '4' is not of type 'integer'"


def test_only_a_stated_type_admits_what_is_no_object():
    assert Json(schema={"type": "array"})("[1]")
    assert not Json(schema={"required": ["a"]})("[1]")


@given(
    st.dictionaries(st.sampled_from(["id", "x1", "x2", "other"]), st.sampled_from([1, "ab", "b", None]), max_size=2),
    st.sampled_from([True, False, {"type": "null"}]),
)
def test_the_timed_keywords_agree_with_those_of_jsonschema(value, additional):
    schema = {
        "properties": {"id": {"pattern": "^a"}},
        "patternProperties": {r"^x\d": {"type": "integer"}},
        "additionalProperties": additional,
    }
    assert Json(schema=schema)(json.dumps(value)).passed is Draft202012Validator(schema).is_valid(value)


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"properties": {"a": {"pattern": ENDLESS}}}, {"a": BAIT}),
        ({"patternProperties": {ENDLESS: {}}, "additionalProperties": False}, {BAIT: 1}),
        ({"$schema": DRAFT_7, "properties": {"a": {"$ref": "#"}}, "pattern": ENDLESS}, {"a": BAIT}),
    ],
)
def test_patterns_in_a_schema_have_a_time_limit(schema, value, monkeypatch):
    monkeypatch.setattr("scoregate.scorers.graders.patterns.SECONDS", 0.05)
    assert Json(schema=schema)(json.dumps(value)).reason == "unscored:scorer_deadline"


def test_an_answer_too_deep_to_check_costs_only_its_case():
    grader = Json(schema={"type": "array", "items": {"$ref": "#"}})
    assert grader("[" * 1000 + "]" * 1000).reason == "unscored:scorer_failed"


def test_a_remote_reference_is_refused_and_never_fetched():
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}/part.json"
        with pytest.raises(ValidationError, match="nothing is fetched"):
            Json(schema={"properties": {"a": {"$ref": address}}})
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"type": "objekt"}, "not a JSON Schema"),
        ({"properties": {"a": {"pattern": "("}}}, "not a regular expression"),
        ({"items": {"$ref": "#/$defs/absent"}}, "not within"),
        ({"title": "x", "$ref": "#/title"}, "does not point to a schema"),
        ({"$ref": "#"}, "without end"),
        ({"patternProperties": {"a": {}}, "unevaluatedProperties": False}, "no time limit"),
    ],
)
def test_a_schema_that_cannot_be_applied_is_refused(schema, cause):
    with pytest.raises(ValidationError, match=cause):
        Json(schema=schema)


def test_a_wrapper_is_graded_as_it_was_given():
    output = Output("1", "Hello", wrapped='{"role": "assistant", "content": "Hello"}')
    assert Json(required=["role"]).verdict(Case("1"), output)


@pytest.mark.parametrize(
    ("step", "text", "passed"),
    [(0.01, "4.35", True), (0.1, "-0.3", True), (0.01, "4.351", False), (2, "7", False), (0.3, "1e308", False)],
)
def test_multiples_are_those_of_decimal_arithmetic(step, text, passed):
    assert Json(schema={"type": "number", "multipleOf": step})(text).passed is passed


@pytest.mark.parametrize(
    ("pattern", "fits", "fails"),
    [
        (r"^ab$", "ab", "ab\n"),
        (r"^\d$", "4", "٤"),
        (r"^[^\D]$", "4", "٤"),
        (r"^\w+$", "a_1", "é"),
        (r"^[\w-.]+$", "a-.", ","),
        (r"^\s$", "\ufeff", "\x85"),
        (r"^[\S]$", "\x1c", "\u00a0"),
        (r"^.$", "🐍", "\r"),
        (r"^.$", "\u00e9", "e\u0301"),
        (r"\bé", "aé", " é"),
        (r"^\cJ[\cI]$", "\n\t", "cJc"),
        (r"^\u{1F40D}\ud83d\udc0d$", "🐍🐍", "u"),
        (r"^[^]$|[]", "\n", "ab"),
        (r"^[$.[]\$$", "[$", "a$"),
        (r"^(?<q>')?a\k<q>$", "a", "'a"),
        (r"^\p{Lu}$", "É", "é"),
        (r"^a{,2}$", "a{,2}", "aa"),
        (r"(?is)^a.\Z", "A\n", "B\n"),
    ],
)
def test_patterns_are_those_of_ecma_262(pattern, fits, fails):
    values, keys = {"type": "string", "pattern": pattern}, {"patternProperties": {pattern: {}}}
    for text, passed in ((fits, True), (fails, False)):
        assert Json(schema=values)(json.dumps(text)).passed is passed
        assert Json(schema=keys | {"additionalProperties": False})(json.dumps({text: 1})).passed is passed
