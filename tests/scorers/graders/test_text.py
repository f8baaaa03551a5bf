import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from scoregate.core.records.case import Case, Output
from scoregate.core.records.verdict import Unscored, Verdict
from scoregate.scorers.graders.text import Contains, Exact, OneOf, Regex

SCORER_EXAMPLES = [
    {"type": "exact"},
    {"type": "one_of", "options": ["blue", "7"]},
    {"type": "contains"},
    {"type": "regex", "pattern": r"\d"},
]


def test_a_verdict_has_a_score_a_severity_and_one_line_of_detail():
    grader = Exact(expected="blue", severity="high")
    assert grader("  BLUE\n") == Verdict(True, 1.0, "none", "")
    assert grader("sky\nblue") == Verdict(False, 0.0, "high", r"expected 'blue', got 'sky\nblue'")


@pytest.mark.parametrize(
    ("answer", "reference"),
    [
        ("STRASSE", "Straße"),
        ("cafe\u0301", "café"),
        ("İSTANBUL", "istanbul"),
        ("ΟΔΟΣ", "οδος"),
        ("New\u00a0York", "New York"),
        ("\ufeffblue\u200b", "blue"),
        ("ＡＢＣ１", "abc1"),
        ("it’s", "it's"),
    ],
)
def test_texts_that_look_equal_are_equal(answer, reference):
    assert Exact()(answer, expected=reference)
    assert Contains()(f"so {answer}!", expected=reference)


@pytest.mark.parametrize(("answer", "reference"), [("10²", "102"), ("cafe", "café"), ("blue.", "blue"), ("", "blue")])
def test_texts_that_look_different_are_not(answer, reference):
    assert Exact()(answer, expected=reference).passed is False


@given(st.text(min_size=1).filter(str.isalnum), st.sampled_from(["NFC", "NFD"]), st.booleans())
def test_no_verdict_depends_on_how_accents_are_encoded(text, form, case_sensitive):
    assert Exact(case_sensitive=case_sensitive)(unicodedata.normalize(form, text), expected=text)


def test_case_can_be_told_apart():
    grader = Exact(expected="Café", case_sensitive=True)
    assert [grader(text).passed for text in (" Cafe\u0301 ", "café")] == [True, False]


@pytest.mark.parametrize(
    ("answer", "reference", "passed"),
    [
        ("The  Eiffel Tower!", "eiffel tower", True),
        ("U.S.A.", "usa", True),
        ("a-b", "ab", True),
        ("theatre", "atre", False),
        ("1939–45", "193945", False),
    ],
)
def test_squad_drops_ascii_punctuation_and_then_articles(answer, reference, passed):
    assert Exact(normalize="squad")(answer, expected=reference).passed is passed


def test_one_of_sets_aside_one_final_full_stop():
    grader = OneOf(options=["yes", True, "U.S."])
    assert all(map(grader, ["Yes.", " TRUE ", "u.s.", "yes。"]))
    assert not any(map(grader, ["yes, no", "yes..", "yes!", "", "."]))


def test_contains_needs_every_one_of_all_but_any_one_reference():
    assert Contains(all=["signal", "process"])("Signal a PROCESS")
    assert Contains(all=["signal", "process"])("signal").detail == "lacks 'process'"
    assert Contains()("in Oslo", expected=["Bergen", "oslo"])
    assert not Contains()("in Bodø", expected=["Bergen", "oslo"])


def test_a_pattern_is_found_anywhere_and_minds_case():
    assert [Regex(pattern=r"A\d")(text).passed for text in ("see A1.", "see a1.")] == [True, False]
    assert Regex(pattern="café")("cafe\u0301")


def test_a_simple_pattern_has_its_time_limit_too_once_the_text_is_long(monkeypatch):
    monkeypatch.setattr("scoregate.scorers.graders.patterns.SECONDS", 0.02)
    assert Regex(pattern=r"\w+\d[!.]")("a" * 50_000).reason == "unscored:scorer_deadline"


def test_a_pattern_that_backtracks_for_ever_costs_only_its_case(project, monkeypatch):
    monkeypatch.setattr("scoregate.scorers.graders.patterns.SECONDS", 0.05)
    endless = r"^(a|a)+$"
    cases = [{"id": "1", "text": "a" * 60 + "!"}, {"id": "2", "text": "aa"}]
    scorers = {
        "found": {"type": "regex", "pattern": endless},
        "extracted": {"type": "exact", "expected": "a", "extract": endless},
    }
    metrics = project.metrics(cases, scorers=scorers)
    for name in scorers:
        summary = metrics[f"rubric/{name}"]
        assert (summary.value, summary.excluded) == (1, {"unscored:scorer_deadline": 1})
    assert Exact(expected_extract=endless)("a", expected="a" * 60 + "!").reason == "unscored:scorer_deadline"


@pytest.mark.parametrize(
    ("grader", "options", "cause"),
    [
        (Regex, {"pattern": "(open"}, "not a regular expression"),
        (Regex, {"pattern": "((a{999}){999}){999}"}, "repeats to more than"),
        (Exact, {"extract": "["}, "not a regular expression"),
        (Exact, {"normalize": "squad", "case_sensitive": True}, "ignores case"),
        (Contains, {"all": ["x", " "]}, "empty"),
        (Contains, {"all": []}, "at least 1"),
        (Contains, {"all": ["x"], "expected": "y"}, "takes the place"),
    ],
)
def test_options_that_cannot_work_are_refused(grader, options, cause):
    with pytest.raises(ValidationError, match=cause):
        grader(**options)


def test_the_option_replaces_the_reference_of_the_case():
    assert Exact(expected=[7, True])("7", expected="8")
    assert not Exact(expected=[7, True])("8", expected="8")


@pytest.mark.parametrize("reference", [None, "", " \u200b", [], [""]])
def test_a_blank_reference_is_none(reference):
    assert Contains()("anything", expected=reference) == Unscored("no_reference")


def test_the_last_line_is_the_last_that_is_not_empty():
    grader = Exact(expected="blue", scope="last_line")
    assert [grader(text).passed for text in ("so:\r\nblue\r\n \r\n", "blue\nred", "\n")] == [True, False, False]


@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        (r"A: (\w+)", "A: red, no, A: blue"),
        (r"b\w+", "black, blue"),
        (r"(.*)", "red\nblue"),
        (r"is (\w+)|was (\w+)", "it is red and was blue"),
    ],
)
def test_extract_takes_the_last_match_or_its_group(pattern, text):
    assert Exact(expected="blue", extract=pattern)(text)


def test_an_answer_with_no_match_fails_but_such_a_reference_is_none():
    grader = Exact(extract=r"A: (\w+)", expected_extract=r"#### (\w+)")
    assert grader("A: 7", expected="3 + 4\n#### 7")
    assert grader("7", expected="#### 7").passed is False
    assert grader("A: 7", expected="7") == Unscored("no_reference")


def test_a_run_counts_gold_first_and_grades_an_empty_answer(project):
    cases = [
        {"id": "bare"},
        *({"id": name, "expected": "x"} for name in ("right", "empty", "down", "shy", "list", "no")),
    ]
    outputs = [
        {"id": "bare", "error": "down"},
        {"id": "right", "text": "x"},
        {"id": "empty", "text": ""},
        {"id": "down", "text": "x", "error": "down"},
        {"id": "shy", "text": "x", "abstained": True},
        {"id": "list", "ranking": ["x"]},
    ]
    systems = {"s": project.file("s.jsonl", outputs)}
    summary = project.metrics(cases, systems=systems, scorers={"e": {"type": "exact", "severity": "low"}})["rubric/e"]
    assert (summary.value, summary.cases, summary.counts) == (1 / 2, 2, {"severity:low": 1})
    assert summary.excluded == {"no_reference": 1, "system_error": 1, "abstained": 1, "missing_output": 2}


def test_a_whole_number_may_end_in_point_zero():
    equal = [("2.0", "2"), ("-3", "-3.0"), ("0.0", "0")]
    for one, other in [*equal, ("1.10", "1.1"), ("007", "7"), ("07.0", "07"), ("1.2.0", "1.2"), ("20", "2.0")]:
        verdicts = Exact()(one, expected=other), Exact()(other, expected=one), OneOf(options=other)(f"{one}.")
        assert {verdict.passed for verdict in verdicts} == {(one, other) in equal}


@pytest.mark.parametrize(
    "reference", [{"a": [1, True], "b": "x"}, '{"a": [1, true], "b": "x"}', "{'a': [1, True], 'b': 'x'}"]
)
def test_an_object_is_compared_as_json_values(reference):
    right = ['{ "b": "\\u0078", "a": [1.0, true] }', '```json\n{"b": "X", "a": [1, true]}\n```']
    wrong = ['{"a": [true, 1], "b": "x"}', '{"a": ["1", true], "b": "x"}', '{"A":[1,true],"b":"x"}', "x"]
    wrong += ['{"a": [1, true]}', '{"a": [1, true], "b": "x", "c": null}', '{"a": [1, true], "b": "y", "b": "x"}']
    assert [Exact()(text, expected=reference).passed for text in right + wrong] == [True] * 2 + [False] * 7
    assert not Exact(case_sensitive=True)(right[1], expected=reference)


def test_an_object_may_be_the_wrapper_or_what_it_holds():
    output = Output("1", '{"n": 1}', wrapped='{"output": "{\\"n\\": 1}"}')
    references = [{"n": 1}, {"output": '{"n": 1}'}, {"n": 2}]
    assert [Exact().verdict(Case("1", expected=one), output).passed for one in references] == [True, True, False]
