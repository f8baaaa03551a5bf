import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score

from tests.support.project import Project
from tests.support.scores import METRIC, run_scores


def rulings(project, scores, *gates, **keys):
    gates = [{"metric": METRIC, **gate} for gate in gates]
    return run_scores(project, {"new": scores}, gates=gates, **keys).report.systems["new"].gates


def verdicts(project, scores, *gates, **keys):
    return [ruling.verdict for ruling in rulings(project, scores, *gates, **keys)]


def test_a_value_on_the_bar_passes_whatever_the_rounding(project):
    gates = {"at_least": 0.15}, {"at_most": 0.15}, {"at_least": 0.1500001}, {"at_least": 0.1, "at_most": 0.14}
    assert verdicts(project, [0.1, 0.2], *gates) == ["pass", "pass", "fail", "fail"]


def test_a_narrow_miss_shows_enough_digits_to_be_seen(project):
    assert rulings(project, [0.799999], {"at_least": 0.8})[0].reason == "0.799999 < 0.8"


@pytest.mark.parametrize(
    ("clause", "expected"), [("at_least", ["pass", "unknown", "fail"]), ("at_most", ["fail", "unknown", "pass"])]
)
def test_missing_cases_are_filled_both_ways(project, clause, expected):
    # The value lies between 2/4 and 3/4.
    assert verdicts(project, [1, 1, 0, None], *({clause: bar} for bar in (0.49, 0.6, 0.76))) == expected


def test_a_stated_min_coverage_judges_the_measured_cases_instead(project):
    gates = ({"at_least": 0.9, "min_coverage": share} for share in (0.75, 0.76))
    assert verdicts(project, [1, 1, 1, None], *gates) == ["pass", "unknown"]


@pytest.mark.parametrize(("timed", "verdict"), [(19, "pass"), (18, "unknown")])
def test_an_unbounded_metric_needs_95_percent_of_the_cases(project, timed, verdict):
    cases = [{"id": str(n), "text": "", "latency_ms": 5 if n < timed else None} for n in range(20)]
    assert project.run(cases, gates=[{"metric": "latency_ms/p0.5", "at_most": 9}]).report.verdict == verdict


def test_a_gap_in_the_gold_is_not_missing_evidence(project):
    cases = [{"id": "1", "expected": "a", "text": "a"}, {"id": "2", "error": "down"}]
    gates = [{"metric": "rubric/e", "at_least": 1}]
    assert project.run(cases, scorers={"e": {"type": "exact"}}, gates=gates).report.verdict == "pass"


def test_an_unknown_value_passes_no_gate(project):
    assert verdicts(project, [None], {"at_least": 0}, {"at_least": 0, "min_coverage": 0}) == ["unknown", "unknown"]


def test_a_gate_on_a_metric_that_no_output_carries_is_unknown(project):
    assert verdicts(project, [1], {"metric": "cost_per_1000", "at_most": 5}) == ["unknown"]


@pytest.mark.parametrize(("version", "verdict"), [({}, "unknown"), ({"version": "1"}, "pass")])
def test_an_opaque_scorer_passes_no_gate(project, version, verdict):
    project.file("lenient.py", "def score(case, output):\n    return True\n")
    assert verdicts(project, [1], {"at_least": 0}, scorers={"given": PYTHON | version}) == [verdict]


PYTHON = {"type": "python", "function": "lenient:score"}


def test_a_floor_must_also_be_met_with_unjudged_items_counted_as_not_relevant(project):
    # The first hit is second of the judged items, and fourth of all. Half of the items are judged.
    case = {"id": "1", "relevance": {"a": 1, "b": 0}, "ranking": ["x", "y", "b", "a"]}
    gates = [{"at_least": 0.25}, {"at_least": 0.26}, {"at_least": 0.6}, {"at_least": 0.25, "min_judged": 0.6}]
    gates = [{"metric": "ranking/r/mrr", **gate} for gate in gates]
    found = project.run([case], scorers={"r": {"type": "ranking"}}, gates=gates).report.systems["default"].gates
    assert [gate.verdict for gate in found] == ["pass", "unknown", "fail", "unknown"]
    assert "0.25 < 0.26" in found[1].reason and "judged@10 is 0.5" in found[3].reason


def test_missing_cases_go_into_the_confusion_matrix_of_a_kappa(project):
    rated = [("no", "no")] * 5 + [("yes", "yes")] * 90
    cases = [{"id": str(n), "text": "", "a": a, "b": b} for n, (a, b) in enumerate(rated + [("?", "yes")] * 5)]
    scorers = {side: {"type": "column", "from": side, "levels": ["no", "yes"]} for side in "ab"}
    scorers["both"] = {"type": "agreement", "a": "a", "b": "b"}
    fillings = (rated + [("no", "yes")] * n + [("yes", "no")] * (5 - n) for n in range(6))
    worst = min(cohen_kappa_score(*zip(*pairs, strict=True)) for pairs in fillings)
    gates = [{"metric": "agreement/both/kappa", "at_least": worst + margin} for margin in (0, 1e-6)]
    found = project.run(cases, scorers=scorers, gates=gates).report.systems["default"].gates
    assert [gate.verdict for gate in found] == ["pass", "unknown"]


def test_hiding_a_failed_repeat_does_not_lift_pass_hat_k_over_the_bar(project):
    # With the hidden repeat a failure, pass^2 is (1 + 1/3) / 2.
    gate = {"metric": f"{METRIC}/pass^2", "at_least": 0.8}
    assert verdicts(project, ([1, 1], [1, 1], [1, None]), gate, scorer={"pass_at": [2]}) == ["unknown"]


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(0, 4), st.booleans()), min_size=3, max_size=18), st.sampled_from([1e-6, 0.1]))
def test_hiding_cases_never_makes_a_failing_system_pass(tmp_path_factory, rows, margin):
    project, cases = Project(tmp_path_factory.mktemp("hiding")), len(rows) // 3

    def in_repeats(scores):
        return tuple(scores[start : start + cases] for start in (0, cases, 2 * cases))

    keys = {"scorer": {"pass_at": [2], "threshold": 0.5}}
    whole = run_scores(project, {"new": in_repeats([score / 4 for score, _ in rows])}, **keys).report.systems["new"]
    gates = [{"metric": name, "at_least": one.value + margin} for name, one in whole.metrics.items() if METRIC in name]
    hidden = in_repeats([None if hide else score / 4 for score, hide in rows])
    assert len(gates) >= 3 and "pass" not in verdicts(project, hidden, *gates, **keys)


def test_a_missing_score_of_a_rated_case_could_show_the_judge_to_be_lenient(project):
    # Had the judge given the last case 1 against its rating of 0, the corrected mean would be 1 - 1/2.
    pairs = [(1, 1), *[(1, None)] * 8, ("?", 0)]
    cases = [{"id": str(n), "text": "", "judge": score, "person": rating} for n, (score, rating) in enumerate(pairs)]
    scorers = {name: {"type": "column", "from": name} for name in ("judge", "person")}
    scorers["judge"] |= {"kind": "model", "corrected_by": "person"}
    gates = [{"metric": "model/rubric/judge/corrected", "at_least": bar} for bar in (0.5, 0.51)]
    found = project.run(cases, scorers=scorers, gates=gates).report.systems["default"].gates
    assert [gate.verdict for gate in found] == ["pass", "unknown"]
