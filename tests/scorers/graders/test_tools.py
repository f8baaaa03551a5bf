from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scoregate.core.records.verdict import Unscored
from scoregate.scorers.graders.tools import ToolMisuse
from scoregate.scorers.graders.trajectory import Trajectory

SCORER_EXAMPLES = [{"type": "tool_misuse", "deny": ["delete"]}, {"type": "trajectory"}]


@pytest.mark.parametrize(
    ("calls", "passed"),
    [
        ([], True),
        (["read", "delete_draft"], True),
        (["read", "delete"], False),
        ([{"function": {"name": "delete", "arguments": "{broken"}}], False),
        ([{"tool": "read", "error": "no such file"}], False),
        ([{"name": "read", "error": None, "result": "Error: no such file"}], True),
    ],
)
def test_misuse_is_a_denied_tool_or_an_error_that_is_set(calls, passed):
    assert ToolMisuse(deny=["delete"])(tool_calls=calls).passed is passed


def test_an_answer_without_calls_made_none_but_an_empty_record_is_no_answer():
    assert ToolMisuse()("Done.")
    assert ToolMisuse()() == Unscored("missing_output")


def test_a_file_with_no_calls_at_all_gets_a_warning(project, caplog):
    project.run([{"id": "1", "text": "Done.", "steps": ["delete"]}], scorers={"t": SCORER_EXAMPLES[0]})
    assert "sees no calls" in caplog.text


@pytest.mark.parametrize(
    ("called", "expected", "lenient", "strict"),
    [
        ("abc", "abc", 1, 1),
        ("axbyc", "abc", 3 / 3, 3 / 5),
        ("cab", "abc", 2 / 3, 2 / 3),
        ("a", "aab", 1 / 3, 1 / 3),
        ("", "ab", 0, 0),
    ],
)
def test_a_trajectory_scores_the_longest_common_subsequence(called, expected, lenient, strict):
    graders = Trajectory(), Trajectory(allow_extra=False)
    assert [grader(tool_calls=list(called), expected=list(expected)).score for grader in graders] == [lenient, strict]


@given(st.text("abc", max_size=6), st.text("abc", min_size=1, max_size=6))
def test_the_subsequence_is_the_one_that_trying_all_finds(called, expected):
    longest = max(n for n in range(7) if set(combinations(called, n)) & set(combinations(expected, n)))
    assert Trajectory(expected=list(expected))(tool_calls=list(called)).score == longest / len(expected)


def test_expecting_no_tool_says_something_only_without_extras():
    assert Trajectory()(tool_calls=["a"], expected=[]) == Trajectory()(tool_calls=["a"]) == Unscored("no_reference")
    assert [Trajectory(allow_extra=False)(tool_calls=calls, expected=[]).score for calls in ([], ["a"])] == [1, 0]


def test_a_run_reads_expected_tools_and_not_the_reference_answer(project):
    calls = [{"name": "search"}]
    cases = [
        {"id": "1", "expected_tools": ["search", "book"], "tool_calls": calls},
        {"id": "2", "expected": "search", "tool_calls": calls},
    ]
    metrics = project.metrics(cases, scorers={"t": {"type": "trajectory", "threshold": 0.5}})
    assert (metrics["rubric/t"].value, metrics["rubric/t"].excluded) == (1 / 2, {"no_reference": 1})
    assert metrics["rubric/t/pass_rate"].value == 1
