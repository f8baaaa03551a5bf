from itertools import combinations, permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scoregate.core.records.verdict import Unscored
from scoregate.core.store.store import Store
from scoregate.scorers.graders.trajectory import Trajectory
from tests.core.files.saving import cells, delimited
from tests.support.project import record


def call(name="refund", **arguments):
    return {"name": name, "arguments": arguments}


@pytest.mark.parametrize(
    ("made", "subset", "exact"),
    [
        (call(user="ann", amount=30), 1, 1),
        ({"name": "refund", "arguments": '{"amount": 30.0, "user": "ann"}'}, 1, 1),
        (call(user="ann", amount=30, why="late"), 1, 0),
        (call(user="bob", amount=3000), 0, 0),
        (call(user="ann", amount="30"), 0, 0),
        (call(user="ann"), 0, 0),
        ({"name": "refund", "arguments": '{"user": "ann", "amount": 30'}, 0, 0),
        ("refund", 0, 0),
    ],
)
def test_arguments_are_compared_as_json_values(made, subset, exact):
    graders = [Trajectory(arguments=rule) for rule in ("subset", "exact", "ignore")]
    scores = [grader(tool_calls=[made], expected=[call(user="ann", amount=30)]).score for grader in graders]
    assert scores == [subset, exact, 1]


def test_true_is_not_one_and_null_is_not_absent():
    assert not Trajectory(expected=[call(all=True)])(tool_calls=[call(all=1)])
    assert not Trajectory(expected=[call(note=None)])(tool_calls=[call()])


def test_a_bare_name_takes_any_arguments_but_empty_ones_are_exact():
    made = [call(user="ann")]
    assert Trajectory(arguments="exact", expected=["refund"])(tool_calls=made)
    assert not Trajectory(arguments="exact", expected=[call()])(tool_calls=made)


def test_ignored_tools_leave_both_sides():
    grader = Trajectory(ignore=["think"], allow_extra=False)
    assert grader(tool_calls=["think", "a", "think"], expected=["a", "think"])
    assert Trajectory(ignore=["think"])(tool_calls=["a"], expected=["think"]) == Unscored("no_reference")


@pytest.mark.parametrize(
    ("made", "detail"),
    [
        (["find", call(amount="30")], """call 2, 'refund', has 'amount' = "30", not 30"""),
        (["find", call()], "call 2, 'refund', lacks the argument 'amount'"),
        (["find", call(amount=30, to="x")], "has the further argument 'to'"),
        ([call(amount=30), "find"], "call 1, 'refund', is out of order"),
        (["find"], "a call of 'refund' is missing"),
        (["find", "mail", call(amount=30)], "call 2, 'mail', is not expected"),
    ],
)
def test_the_detail_names_the_first_difference(made, detail):
    grader = Trajectory(expected=["find", call(amount=30)], arguments="exact", allow_extra=False)
    assert detail in grader(tool_calls=made).detail


ARGUMENTS = st.dictionaries(st.sampled_from("xy"), st.integers(0, 1))


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(ARGUMENTS, max_size=4), st.lists(ARGUMENTS, min_size=1, max_size=4))
def test_the_score_is_the_best_that_trying_every_pairing_finds(made, expected):
    for order, ways in ("same", combinations), ("any", permutations):
        best = max(
            n
            for n in range(5)
            for wanted in combinations(expected, n)
            for calls in ways(made, n)
            if all(one.items() <= other.items() for one, other in zip(wanted, calls, strict=True))
        )
        grader = Trajectory(expected=[call(**one) for one in expected], order=order)
        assert grader(tool_calls=[call(**one) for one in made]).score == best / len(expected)


@pytest.mark.parametrize("key", ["arguments", "args", "kwargs", "input", "params", "tool_input"])
def test_expected_arguments_are_read_from_a_file_and_from_a_cell(project, key):
    expected = ["find", {"name": "refund", key: {"user": "ann"}}]
    rows = [{"id": "1", "expected_tools": expected, "tool_calls": ["find", call(user="bob")]}]
    for cases in rows, project.file("c.csv", delimited(cells(rows))):
        assert project.metrics(cases, scorers={"t": {"type": "trajectory"}})["rubric/t"].value == 1 / 2


def test_a_users_scorer_still_reads_expected_tools_as_names(project):
    project.file("mine.py", "def names(case, output):\n    return case.expected_tools == ['refund']\n")
    scorers = {"s": {"type": "python", "function": "mine:names", "reads_gold": True}}
    assert project.metrics([{"id": "1", "expected_tools": [call(n=1)], "text": "a"}], scorers=scorers)["rubric/s"].value


def test_a_recorded_baseline_is_scored_again_when_an_expected_argument_changes(project):
    def cases(amount):
        return [{"id": "1", "expected_tools": [call(amount=amount)], "tool_calls": [call(amount=30)]}]

    scorers = {"t": {"type": "trajectory"}}
    record(Store.at(project.folder / ".scoregate"), "v1", project.run(cases(30), scorers=scorers))
    report = project.run(cases(31), scorers=scorers, baseline="v1").report
    assert report.baseline.metrics["rubric/t"].value == 0


def test_arguments_under_an_unknown_key_are_refused_and_not_dropped(project):
    rows = [{"id": "1", "expected_tools": [{"name": "refund", "with": {"amount": 30}}], "tool_calls": ["refund"]}]
    assert "'with' may hold a tool's arguments" in project.refusal(rows, scorers={"t": {"type": "trajectory"}})
