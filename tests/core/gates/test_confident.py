import pytest
from scipy import stats

from scoregate.core.errors import InputError
from tests.support.scores import METRIC, run_scores


def rulings(project, scores, *gates, **keys):
    gates = [{"metric": METRIC, "confident": True, **gate} for gate in gates]
    return run_scores(project, {"new": scores}, gates=gates, **keys).report.systems["new"].gates


def verdicts(*arguments, **keys):
    return [gate.verdict for gate in rulings(*arguments, **keys)]


def test_the_whole_interval_must_be_on_one_side(project):
    low, high = stats.binomtest(80, 100).proportion_ci(method="wilson")
    bars = (low - 1e-6, low + 1e-6, high - 1e-6, high + 1e-6)
    gates = [{clause: bar} for clause in ("at_least", "at_most") for bar in bars]
    assert verdicts(project, [1] * 80 + [0] * 20, *gates) == [
        *("pass", "unknown", "unknown", "fail"),
        *("fail", "unknown", "unknown", "pass"),
    ]


@pytest.mark.parametrize(("bar", "verdict"), [(0.75, "pass"), (0.84, "fail")])
def test_about_as_many_cases_as_it_asks_for_decide(project, bar, verdict):
    (gate,) = rulings(project, [1, 1, 1, 1, 0] * 20, {"at_least": bar})
    needed = int(gate.reason.partition("about ")[2].split()[0])
    assert [
        verdicts(project, [1, 1, 1, 1, 0] * round(needed * share / 5), {"at_least": bar}) for share in (0.6, 1.4)
    ] == [
        ["unknown"],
        [verdict],
    ]


def test_missing_cases_go_either_way_unless_coverage_is_stated(project):
    scores = [1] * 90 + [None] * 10
    gates = {"at_least": 0.8}, {"at_least": 0.9}, {"at_least": 0.9, "min_coverage": 0.9}, {"at_most": 0.85}
    found = rulings(project, scores, *gates, {"at_least": 0.5, "min_coverage": 0.95})
    assert [gate.verdict for gate in found] == ["pass", "unknown", "pass", "unknown", "unknown"]
    assert "mend the system" in found[1].reason


def test_an_interval_with_an_open_end_does_not_pass(project):
    gates = [{"metric": "latency_ms/p0.95", "at_most": 100, "confident": True}]
    found = [
        project.run([{"id": n, "text": "a", "latency_ms": 5} for n in range(count)], gates=gates) for count in (71, 72)
    ]
    assert [run.report.verdict for run in found] == ["unknown", "pass"]


def test_alternatives_inherit_it_and_a_gate_without_a_bar_cannot_have_it(project):
    assert verdicts(project, [1] * 5, {"any": [{"at_least": 0.9}]}) == ["unknown"]
    with pytest.raises(InputError, match="`confident` belongs"):
        rulings(project, [1], {"better_than": "baseline"})


def test_a_long_tail_takes_wilsons_end(project):
    scores = [0.99] * 45 + [0.49] * 5
    low = stats.binomtest(47, 50).proportion_ci(method="wilson").low
    assert verdicts(project, scores, {"at_least": low - 1e-6}, {"at_least": low + 1e-6}) == ["pass", "unknown"]
