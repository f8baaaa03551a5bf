import polars as pl
import pytest
from msgspec.structs import replace

from scoregate.core.store.store import Store
from scoregate.reports.cases.dossiers import dossiers
from scoregate.reports.cases.standings import case_metrics, standings
from scoregate.reports.cases.telling import most_telling
from tests.support.project import record

EXACT = {"e": {"type": "exact"}}


def dossier_of(run, case):
    metrics = case_metrics(run.report)
    return dossiers(run, pl.Series([case]), metrics, standings(run, metrics))[0]


def gains(run):
    moved = standings(run, case_metrics(run.report)).drop_nulls("gain")
    return {(case, metric): gain for case, metric, gain in moved.select("case", "metric", "gain").rows()}


def test_a_gain_is_the_step_from_the_baseline_whatever_the_order_of_rows(shop_run):
    expected = {
        ("q3", "rubric/right"): -1,
        ("q3", "ranking/search/mrr"): -0.5,
        ("q5", "ranking/search/mrr"): -0.5,
        ("q7", "coverage"): -1,
        ("q9", "rubric/right"): 1,
    }
    shuffled = replace(shop_run, measures=shop_run.measures.sample(fraction=1, shuffle=True, seed=1))
    assert gains(shop_run) == gains(shuffled) == expected


def test_a_fall_is_a_gain_where_lower_is_better(project):
    systems = {name: project.file(f"{name}.jsonl", [{"id": "a", "text": name}]) for name in ("cat", "dog")}
    run = project.run(
        [{"id": "a", "expected": "dog"}], systems=systems, baseline="cat", scorers={"c": {"type": "classification"}}
    )
    assert gains(run) == {("a", "classification/c/error_among_accepted"): 1}


def test_a_few_kept_cases_hold_the_worst_regression_a_gap_and_a_gain(shop_run):
    kept = most_telling(shop_run, standings(shop_run, case_metrics(shop_run.report)), 3)
    assert sorted(kept) == ["q3", "q7", "q9"]


def test_repeats_are_pooled_and_each_keeps_its_detail(project):
    repeats = [project.file(f"{n}.jsonl", [{"id": "a", "text": text}]) for n, text in enumerate("xyxx")]
    dossier = dossier_of(project.run([{"id": "a", "expected": "x"}], systems={"s": repeats}, scorers=EXACT), "a")
    (score,) = dossier.scores[0]
    assert score.shown == "0.7500" and score.failed and [text[:9] for _, text in score.details] == ["repeat 2:"]
    assert [answer.text for answer in dossier.answers[0]] == list("xyxx")


def test_a_recorded_baseline_shows_its_output_but_an_edited_case_is_not_compared(project):
    first = project.run(
        [{"id": name, "expected": "x", "text": "x"} for name in ("same", "edited", "gone")], scorers=EXACT
    )
    record(Store.at(None, project.folder), "v1", first)
    cases = [{"id": name, "expected": "x", "text": "y"} for name in ("same", "edited", "new")]
    cases[1]["input"] = "reworded"
    run = project.run(cases, scorers=EXACT, baseline="v1")
    assert gains(run) == {("same", "rubric/e"): -1}
    assert [answers[0].text for answers in dossier_of(run, "same").answers] == ["x", "y"]
    assert dossier_of(run, "edited").state == "changed" and dossier_of(run, "new").answers[0] == []


@pytest.mark.parametrize(("ties", "first"), [("id_desc", "b"), ("id_asc", "a")])
def test_a_list_follows_the_scorers_tie_rule_and_threshold(project, ties, first):
    scores = {"a": 99, "b": 99} | {f"d{n}": 50 - n for n in range(12)}
    case = {"id": "q", "ranking": scores, "relevance": {"a": 1, "b": 1, "d11": 2, "absent": 3}}
    run = project.run(
        [case], scorers={"r": {"type": "ranking", "metrics": ["mrr"], "ties": ties, "relevant_at_least": 2}}
    )
    (ranking,) = dossier_of(run, "q").answers[0][0].rankings
    assert ranking.top[0] == (1, first, "not relevant", 1, None) and (len(ranking.top), ranking.length) == (10, 14)
    assert ranking.below == [(14, "d11", "relevant", 2, None), (None, "absent", "missed", 3, None)]
