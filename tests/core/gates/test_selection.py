import pytest

from tests.support.scores import METRIC, run_scores


@pytest.fixture
def choose(project):
    def report(systems, rank_by=METRIC):
        gates = [{"metric": METRIC, "at_least": 0.5}]
        return run_scores(project, {"old": [1, 1], **systems}, gates=gates, select={"rank_by": [rank_by]}).report

    return report


def test_the_passing_candidates_are_ranked_with_ties_by_name_and_never_the_baseline(choose):
    report = choose({"z": [0.6, 0.8], "failing": [0, 0], "best": [0.9, 0.9], "a": [0.7, 0.7]})
    assert (report.selection.ranked, report.verdict, report.exit_code) == (["best", "a", "z"], "pass", 0)


def test_with_no_passing_candidate_the_run_fails(choose):
    report = choose({"failing": [0, 0]})
    assert (report.selection.ranked, report.exit_code) == ([], 11)


def test_an_unknown_candidate_leaves_the_choice_unknown(choose):
    assert choose({"good": [1, 1], "patchy": [0.4, None], "failing": [0, 0]}).exit_code == 12


def test_a_candidate_that_answered_only_some_cases_is_unranked(choose):
    selection = choose({"good": [0.9, 0.9], "patchy": [1, None]}).selection
    assert (selection.ranked, selection.unranked) == (["good"], ["patchy"])


def test_a_candidate_without_the_rank_metric_is_unranked(choose):
    selection = choose({"good": [1, 1]}, rank_by="latency_ms/p0.5").selection
    assert (selection.ranked, selection.unranked) == ([], ["good"])
