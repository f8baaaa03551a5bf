from hashlib import sha256

import pytest
import rfc8785
from hypothesis import given
from hypothesis import strategies as st

from scoregate.core.digests import canonical, digest
from scoregate.scorers.ranking.scorer import Ranking

# RFC 8785 sorts keys by UTF-16 unit, which is the order of code points below the surrogates.
KEYS = st.text(st.characters(max_codepoint=0xD7FF), max_size=4)
SCALARS = st.none() | st.booleans() | st.integers(-(2**50), 2**50) | st.floats(allow_nan=False, allow_infinity=False)
JSON = st.recursive(SCALARS | st.text(), lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=12)
CASE = {"id": "1", "input": "q", "expected": "a", "relevance": {"x": 1, "y": 0}, "text": "t"}


@given(JSON)
def test_canonical_json_is_rfc_8785s(value):
    assert canonical(value) == rfc8785.dumps(value)


def test_a_large_integer_stays_whole():
    assert canonical([2**70 + 1]) == b"[1180591620717411303425]"


def test_a_digest_covers_the_schema_name_and_the_canonical_json():
    assert digest("s/1", {"b": 1.0, "a": None}) == "sha256:" + sha256(b's/1\n{"a":null,"b":1}').hexdigest()


def test_the_dataset_digest_is_made_from_the_case_digests_as_documented(project):
    identity = {"id": "1", "input": "q", "expected": ["a"]}
    identity["relevance"] = [{"item": "x", "grade": 1}, {"item": "y", "grade": 0}]

    def by_hand(schema, value):
        return "sha256:" + sha256(schema + b"\n" + rfc8785.dumps(value)).hexdigest()

    other = {"id": "2", "input": {"sizes": [2.0, 1e-7]}}
    expected = by_hand(b"scoregate.dataset/1", sorted(by_hand(b"scoregate.case/1", one) for one in (identity, other)))
    assert project.run([CASE, other]).report.dataset == expected


@pytest.mark.parametrize(
    "change",
    [
        {"id": "2"},
        {"input": "other"},
        {"expected": ["a", "b"]},
        {"relevance": {"x": 2, "y": 0}},
        {"relevance": {"x": 1}},
        {"expected_top": "x"},
        {"expected_below": "y"},
        {"items": {"x": {"city": "Oslo"}}},
        {"requested": {"city": "Oslo"}},
        {"fields": {"city": None}},
        {"expected_tools": ["search"]},
        {"checks": [{"type": "exact"}]},
    ],
    ids=str,
)
def test_the_input_and_every_gold_field_are_in_the_digest(project, change):
    assert project.run([CASE | change]).report.dataset != project.run([CASE]).report.dataset


def test_order_outputs_and_other_columns_are_not(project):
    second = CASE | {"id": "2"}
    reshuffled = [second | {"text": "new", "note": "n"}, CASE | {"relevance": {"y": 0.0, "x": 1}}]
    assert project.run(reshuffled).report.dataset == project.run([CASE, second]).report.dataset


def ranking_digest(**options):
    return Ranking(**options).digest({})


@pytest.mark.parametrize(
    "option",
    [
        {"convention": "trec"},
        {"relevant_at_least": 2},
        {"gain": "exponential"},
        {"ties": "id_asc"},
        {"missing": "zero"},
        {"duplicates": "keep_first"},
        {"only": "language=de"},
    ],
    ids=str,
)
def test_a_setting_that_can_change_a_score_changes_the_scorer_digest(option):
    assert ranking_digest(**option) != ranking_digest()


def test_the_metrics_asked_for_and_stated_defaults_do_not():
    assert ranking_digest(metrics=["hit@1"], trace=True, missing="exclude", relevant_at_least=1.0) == ranking_digest()
