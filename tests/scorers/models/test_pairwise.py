import re
from itertools import product

import pytest

from scoregate.core.store.store import Store
from tests.support.chat_server import ChatServer, says, verdict
from tests.support.project import record

WIN_RATE, CONSISTENCY, LONGER = (f"model/pairwise/p/{name}" for name in ("win_rate", "consistency", "longer_wins"))
BETTER = [{"metric": WIN_RATE, "better_than": "baseline"}]


def shown(call):
    return re.findall(r"answer:\n```\n(.*)\n```", call.prompt)


def by_number(call):
    first, second = map(int, shown(call))
    return verdict("first" if first > second else "second")


def outputs(*texts):
    return [
        {"id": str(n), "input": f"q{n}", **(one if isinstance(one, dict) else {"text": one})}
        for n, one in enumerate(texts)
    ]


def duel(project, respond, old, new, options=None, **keys):
    with ChatServer(respond) as server:
        systems = {
            "ancient": project.file("old.jsonl", outputs(*old)),
            "modern": project.file("new.jsonl", outputs(*new)),
        }
        scorers = {"p": server.scorer("pairwise", **(options or {}))}
        run = project.run(outputs(*old), systems=systems, baseline="ancient", scorers=scorers, **keys)
    return run.report, run.report.systems["modern"].metrics, server.calls


@pytest.mark.parametrize(("ahead", "behind"), list(product(["first", "tie", "second"], repeat=2)))
def test_a_case_scores_the_mean_of_both_orders(project, ahead, behind):
    points = {"first": 1, "tie": 0.5, "second": 0}[ahead], {"first": 0, "tie": 0.5, "second": 1}[behind]
    report, metrics, calls = duel(
        project, lambda call: verdict(ahead if shown(call)[0] == "long" else behind), ["a"], ["long"]
    )
    score = sum(points) / 2
    assert (metrics[WIN_RATE].value, metrics[CONSISTENCY].value) == (score, points[0] == points[1])
    assert metrics[LONGER].value == (None if score == 0.5 else score > 0.5)
    assert report.systems["ancient"].metrics[WIN_RATE].value == 0.5
    assert sorted(map(shown, calls)) == [["a", "long"], ["long", "a"]]
    assert not re.search("ancient|modern", str([call.body for call in calls]))


@pytest.mark.parametrize(("asked", "decision"), [("q0", "pass"), ("Another question", "unknown")])
def test_no_bar_is_met_by_beating_a_baseline_that_answered_other_inputs(project, asked, decision):
    systems = {"old": [{"id": "0", "input": asked, "text": "1"}], "new": outputs("2")}
    systems["new"] = [systems["new"][0] | {"repeat": repeat} for repeat in range(20)]  # These dilute nothing.
    systems = {name: project.file(f"{name}.jsonl", rows) for name, rows in systems.items()}
    with ChatServer(by_number) as server:
        keys = {"scorers": {"p": server.scorer("pairwise")}, "gates": [{"metric": WIN_RATE, "at_least": 0.5}]}
        assert project.run(outputs("1"), systems=systems, baseline="old", **keys).report.verdict == decision


def test_equal_answers_tie_with_no_call_and_say_nothing_of_the_judge(project):
    _, metrics, calls = duel(project, by_number, "11", "12")
    assert (metrics[WIN_RATE].value, len(calls)) == (0.75, 2)
    assert (metrics[CONSISTENCY].excluded, metrics[LONGER].excluded) == (
        {"equal_answers": 1},
        {"equal_answers": 1, "same_length": 1},
    )


def test_no_case_is_won_against_a_failure_or_in_one_order_alone(project):
    def respond(call):
        return says("Both are fine.") if shown(call)[0] == "7" else by_number(call)

    old, new = ["1"] * 8 + [{"error": "down"}] * 8 + ["1", "1"], ["2"] * 16 + ["7", {"error": "down"}]
    report, metrics, _ = duel(project, respond, old, new, gates=BETTER)
    assert metrics[WIN_RATE].excluded == {"no_baseline_answer": 8, "system_error": 1, "unscored:judge_unresolved": 1}
    assert (metrics[WIN_RATE].value, report.verdict) == (1, "unknown")


@pytest.mark.parametrize(
    ("respond", "warnings"),
    [(lambda call: verdict("first"), ["position"]), (by_number, ["length"]), (lambda call: verdict("tie"), [])],
)
def test_a_judge_that_goes_by_position_or_length_gets_a_warning(project, caplog, respond, warnings):
    duel(project, respond, ["1"] * 10, ["22"] * 10)
    assert re.findall(r"go by (\w+)", caplog.text) == warnings


def test_a_recorded_baseline_is_met_by_its_outputs_and_not_by_its_old_win_rate(project):
    duel(project, by_number, "1" * 12, "5" * 12)
    store = Store.at(project.folder / ".scoregate")
    record(store, "v1", store.open("latest"), "modern")
    cases = [*outputs(*"9" * 10), {"id": "10", "input": "reworded", "text": "9"}, {"id": "new", "text": "9"}]
    with ChatServer(by_number) as server:
        run = project.run(cases, baseline="v1", scorers={"p": server.scorer("pairwise")})
    (system,) = run.report.systems.values()
    assert (system.metrics[WIN_RATE].value, system.metrics[WIN_RATE].excluded) == (1, {"no_baseline_answer": 2})
    assert (system.versus_baseline[WIN_RATE].delta, run.report.baseline.metrics[WIN_RATE].value) == (0.5, 0.5)
    assert project.command("replay", run.location).returncode == 0


def test_each_repeat_meets_one_of_the_baselines(project):
    files = {name: project.file(f"{name}.jsonl", outputs(name)) for name in "15247"}
    systems = {"old": [files[name] for name in "15"], "new": [files[name] for name in "247"]}
    with ChatServer(by_number) as server:
        metrics = project.metrics(
            outputs("0"), systems=systems, baseline="old", scorers={"p": server.scorer("pairwise")}
        )
    assert metrics[WIN_RATE].value == 2 / 3


def test_a_budget_buys_both_orders_of_a_case_or_neither(project):
    _, metrics, calls = duel(project, by_number, "1111", "2222", {"budget": {"max_calls": 5}})
    assert (len(calls), metrics[WIN_RATE].excluded) == (4, {"unscored:budget_exhausted": 2})


@pytest.mark.parametrize(
    ("keys", "options", "words"),
    [({}, {}, "Add `baseline"), ({"baseline": "v1"}, {"prompt": "{{ first }}"}, "both answers")],
)
def test_what_cannot_be_a_comparison_is_refused(project, keys, options, words):
    assert words in project.refusal(outputs("a"), scorers={"p": {"type": "pairwise", "model": "m", **options}}, **keys)
