"""A judge's mean, corrected by ratings. All scores are synthetic."""

from itertools import product
from math import sqrt

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from scoregate.core.records.measures import Metric
from scoregate.core.records.report import Statistics
from scoregate.core.stats.intervals import interval_of
from scoregate.core.stats.precision import Precision
from scoregate.core.stats.rated_pairing import pairing_of
from scoregate.core.stats.reducers import reducer_of
from scoregate.core.stats.sample import MetricRows
from scoregate.core.store.store import Store
from tests.support.project import record
from tests.support.scores import sample_of

CORRECTED = "model/rubric/judge/corrected"
SCORERS = {
    "judge": {"type": "column", "from": "said", "kind": "model", "corrected_by": "people"},
    "people": {"type": "column", "from": "rating"},
}


def corrected(scores, ratings):
    """The first cases are the rated ones."""
    padded = [*ratings, *[np.nan] * (len(scores) - len(ratings))]
    return reducer_of(Metric("corrected", reducer="corrected"), sample_of(scores, padded))


def drawn(seed, cases, noise=0.2):
    chance = np.random.default_rng(seed)
    truth = chance.uniform(0.2, 0.8, cases)
    return np.clip(truth + 0.1 + chance.normal(0, noise, cases), 0, 1), truth


def by_the_formula(scores, ratings):
    """The value and its variance."""
    rated = scores[: len(ratings)]
    slope = max(stats.linregress(rated, ratings).slope, 0)
    of_residuals = np.var(ratings - slope * rated, ddof=1)
    variance = of_residuals / len(rated) + (np.var(ratings, ddof=1) - of_residuals) / len(scores)
    return ratings.mean() + slope * (scores.mean() - rated.mean()), variance


@pytest.mark.parametrize(("rated", "noise"), [(30, 0.05), (100, 0.2), (200, 1), (400, 0.2)])
def test_the_value_and_its_interval_follow_the_regression_of_ratings_on_scores(rated, noise):
    scores, truth = drawn(rated, 400, noise)
    value, variance = by_the_formula(scores, truth[:rated])
    reducer = corrected(scores, truth[:rated])
    assert reducer.value == approx(value)
    assert interval_of(reducer, Statistics())[0] == approx(stats.norm.interval(0.95, value, sqrt(variance)))
    assert Precision(reducer).ratings.worth == round(np.var(truth[:rated], ddof=1) / variance)


def test_below_30_ratings_the_mean_residual_is_added():
    scores, truth = drawn(1, 100)
    assert corrected(scores, truth[:29]).value == approx(scores.mean() + (truth - scores)[:29].mean())


@pytest.mark.parametrize("judge", [lambda truth: 1 - truth, lambda truth: np.full(len(truth), 0.9)])
def test_a_judge_that_contradicts_the_ratings_or_never_varies_is_left_out(judge):
    truth = drawn(2, 300)[1]
    reducer = corrected(judge(truth), truth[:50])
    assert (reducer.value, Precision(reducer).ratings.worth) == (approx(truth[:50].mean()), 50)


@pytest.mark.parametrize("seed", range(20))
def test_no_judge_makes_the_ratings_worth_less(seed):
    scores, truth = drawn(seed, 300, noise=seed / 5 + 0.01)
    assert Precision(corrected(scores, truth[:40])).ratings.worth >= 40


def test_a_judge_that_has_matched_every_rating_so_far_is_not_taken_for_perfect():
    scores = np.tile([0.0, 1.0], 5000)
    low, high = interval_of(corrected(scores, scores[:40]), Statistics())[0]
    # With no error in 40, the rule of three still allows 7.5% of errors.
    assert low < 0.5 - 0.06 and high > 0.5 + 0.06


def test_a_change_is_corrected_by_the_change_in_the_ratings(project):
    sides, rated = {"old": drawn(3, 200), "new": drawn(4, 200)}, 60
    systems = {
        name: project.file(
            f"{name}.jsonl",
            [
                {"id": str(n), "text": "t", "said": scores[n], "rating": truth[n] if n < rated else None}
                for n in range(200)
            ],
        )
        for name, (scores, truth) in sides.items()
    }
    run = project.run([{"id": str(n)} for n in range(200)], systems=systems, baseline="old", scorers=SCORERS)
    scores, truth = np.subtract(sides["new"], sides["old"])
    delta, variance = by_the_formula(scores, truth[:rated])
    change = run.report.systems["new"].versus_baseline[CORRECTED]
    assert (change.delta, change.p) == approx((delta, 2 * stats.norm.sf(abs(delta) / sqrt(variance))))
    assert change.interval == approx(stats.norm.interval(0.95, delta, sqrt(variance)))


def verdict_on(project, gate, outputs, **keys):
    """`outputs` has a list for each system. The last 20 cases are `late`."""
    systems = {
        name: project.file(f"{name}.jsonl", [{"id": str(n)} | one for n, one in enumerate(own)])
        for name, own in outputs.items()
    }
    keys |= {"systems": systems, "scorers": SCORERS, "gates": [{"metric": CORRECTED} | gate]}
    count = len(outputs["new"])
    cases = [{"id": str(n), "late": n >= count - 20} for n in range(count)]
    return project.run(cases, **keys, **{"baseline": "old"} if "old" in systems else {}).report.verdict


def gated(project, gate, **ratings):
    """The judge gives all 200 answers of each system a 1. `ratings` go by case."""
    outputs = {
        name: [{"text": "t", "said": 1, "rating": own.get(n)} for n in range(200)] for name, own in ratings.items()
    }
    return verdict_on(project, gate, outputs)


def test_sides_that_were_rated_on_different_cases_are_no_surer_than_their_ratings(project):
    assert gated(project, {"not_worse_than": "baseline", "within": "noise"}, old={0: 1}, new={1: 1}) == "unknown"


@pytest.mark.parametrize(("other", "verdict"), [(None, "pass"), ("poor", "unknown"), (0, "fail")])
def test_a_rating_off_the_scale_is_missing_evidence_and_an_empty_cell_is_not(project, other, verdict):
    assert gated(project, {"at_least": 0.9}, new={n: other if n % 2 else 1 for n in range(100)}) == verdict


def two_systems(project, gate, outputs, is_rated, **keys):
    """The judge gives 400 answers a 1, and so do people where `is_rated`. `outputs` replace some, by system."""
    answers = [{"text": "t", "said": 1, "rating": 1 if is_rated(n) else None} for n in range(400)]
    both = {name: [outputs.get(name, {}).get(n, one) for n, one in enumerate(answers)] for name in ("old", "new")}
    return verdict_on(project, gate, both, **keys)


WITHIN = {"not_worse_than": "baseline", "within": 0.25}


@pytest.mark.parametrize(("failed", "verdict"), [(4, "pass"), (200, "unknown")])
@pytest.mark.parametrize("gate", [{"at_least": 0.75}, {"at_least": 0.6, "confident": True}, WITHIN])
@pytest.mark.parametrize("is_rated", [lambda n: n % 4 == 0, lambda n: n < 50], ids=["anywhere", "elsewhere"])
@pytest.mark.parametrize(("paired", "how"), [(True, {"error": "down"}), (False, {"abstained": True})])
def test_ratings_do_not_speak_for_the_cases_without_an_answer(project, paired, how, is_rated, gate, failed, verdict):
    outputs = {"new": dict.fromkeys(range(400 - failed, 400), how)}
    assert two_systems(project, gate, outputs, is_rated, statistics={"paired": paired}) == verdict


def test_nor_do_they_for_the_baselines(project):
    poor = {n: {"text": "t", "said": 1, "rating": 0} for n in range(50)}
    outputs = {"old": poor | {n: {"error": "down"} for n in range(200, 400)}, "new": poor}
    assert two_systems(project, WITHIN, outputs, lambda n: False) == "unknown"


@pytest.mark.parametrize(("every", "verdict"), [(4, "pass"), (379, "unknown")])
def test_a_slice_without_a_rating_could_show_no_loss(project, every, verdict):
    gate = WITHIN | {"within": "noise", "limit": 0.25, "slices": "all"}
    assert two_systems(project, gate, {}, lambda n: n < 100 or n % every == 0, slices=["late"]) == verdict


@pytest.mark.parametrize("paired", [True, False])
@pytest.mark.parametrize(("lost", "verdict"), [(2, "pass"), (3, "unknown")])
@pytest.mark.parametrize("gate", [{"at_least": 0.9}, WITHIN])
def test_min_coverage_holds_for_the_ratings_by_themselves(project, gate, lost, verdict, paired):
    """38 of 40 ratings are 95%, and 37 are not, though they lack under 1% of the 400 cases."""
    off_the_scale = {"new": {n: {"text": "t", "said": 1, "rating": 7} for n in range(lost)}}
    gate = gate | {"min_coverage": 0.95}
    assert two_systems(project, gate, off_the_scale, lambda n: n < 40, statistics={"paired": paired}) == verdict


@pytest.mark.parametrize(("failed", "verdict"), [(range(2), "pass"), (range(3), "unknown"), (range(50, 60), "pass")])
def test_a_failed_call_loses_the_rating_that_the_other_side_has(project, failed, verdict):
    outputs = {"new": {n: {"error": "down"} for n in failed}}
    assert two_systems(project, WITHIN | {"min_coverage": 0.95}, outputs, lambda n: n < 40) == verdict


@pytest.mark.parametrize("settings", [{}, {"min_coverage": 0.95}])
@pytest.mark.parametrize("judge", [{}, {"version": "2"}], ids=["same judge", "new judge"])
@pytest.mark.parametrize("how", ["removed", "reworded", "out of scope"])
@pytest.mark.parametrize(("gone", "verdict"), [(range(2), "pass"), (range(3), "unknown"), (range(50, 60), "pass")])
def test_dropping_rated_cases_counts_against_the_ratings(project, gone, verdict, how, judge, settings):
    case = {"input": "q", "kind": "a", "text": "t", "said": 1}
    cases = [case | {"id": n, "rating": 1 if n < 40 else None} for n in range(400)]
    scorers = {name: scorer | {"only": "kind=a"} for name, scorer in SCORERS.items()}
    record(Store.at(None, project.folder), "v1", project.run(cases, scorers=scorers))
    later = [case for case in cases if case["id"] not in gone]
    edit = {"input": "another"} if how == "reworded" else {"kind": "b"}
    later += [cases[n] | edit for n in gone if how != "removed"]
    scorers["judge"] |= judge
    gates = [{"metric": CORRECTED} | WITHIN | settings]
    assert project.run(later, scorers=scorers, baseline="v1", gates=gates).report.verdict == verdict


@pytest.mark.parametrize(("lost", "verdict"), [(range(15), "unknown"), (range(50, 65), "pass")])
def test_an_answer_that_loses_both_its_score_and_its_rating_takes_the_worst_rating(project, lost, verdict):
    """15 of 40 ratings at 0 would be a loss of 0.375. 15 of 400 scores are none to speak of."""
    assert two_systems(project, WITHIN, {"new": {n: {"text": "t"} for n in lost}}, lambda n: n < 40) == verdict


@pytest.mark.parametrize(("gone", "verdict"), [(range(2), "pass"), (range(3), "unknown"), (range(50, 60), "pass")])
def test_cases_that_a_new_rater_in_code_would_have_rated_cannot_be_dropped(project, gone, verdict):
    cases = [{"id": n, "input": "q", "drawn": n < 40, "text": "t", "said": 1} for n in range(400)]
    judge = {key: value for key, value in SCORERS["judge"].items() if key != "corrected_by"}
    record(Store.at(None, project.folder), "v1", project.run(cases, scorers={"judge": judge}))
    project.file("rater.py", "def rate(case, output):\n    return 1\n")
    scorers = SCORERS | {"people": {"type": "python", "function": "rater:rate", "version": "1", "only": "drawn=true"}}
    later, gates = [case for case in cases if case["id"] not in gone], [{"metric": CORRECTED} | WITHIN]
    assert project.run(later, scorers=scorers, baseline="v1", gates=gates).report.verdict == verdict


def test_a_rating_is_missed_also_in_a_repeat_that_the_other_side_does_not_have(project):
    old = [{"id": n, "text": "t", "said": 1, "rating": 1 if n < 40 else None} for n in range(400)]
    second = [{"id": row["id"], "text": "t"} if row["id"] < 15 else row for row in old]
    new = [row | {"repeat": repeat} for repeat, rows in enumerate((old, second), 1) for row in rows]
    systems = {"old": project.file("old.jsonl", old), "new": project.file("new.jsonl", new)}
    gates = [{"metric": CORRECTED} | WITHIN | {"within": 0.1}]
    assert project.run(old, systems=systems, baseline="old", scorers=SCORERS, gates=gates).report.verdict == "unknown"


@pytest.mark.parametrize(("missed", "ranked"), [(2, ["patchy", "whole"]), (3, ["whole"])])
def test_a_system_is_not_selected_if_the_judge_missed_over_5_percent_of_its_rated_answers(project, missed, ranked):
    whole = [{"id": n, "text": "t", "said": 1, "rating": int(n > 0) if n < 40 else None} for n in range(400)]
    patchy = [row | {"said": None, "rating": 0} if row["id"] < missed else row for row in whole]
    systems = {"whole": project.file("whole.jsonl", whole), "patchy": project.file("patchy.jsonl", patchy)}
    report = project.run(whole, systems=systems, scorers=SCORERS, select={"rank_by": [CORRECTED]}).report
    assert (report.selection.ranked, report.systems["patchy"].metrics[CORRECTED].ratings.lost) == (ranked, missed)


@pytest.mark.parametrize(("within", "verdict"), [(0.08, "unknown"), (0.2, "pass")])
def test_failed_cases_are_rated_in_their_share_however_many_repeats_they_have(project, within, verdict):
    """A tenth of the cases fail, and people rate only first repeats. The judge says nothing, so the ratings decide."""

    def repeats(name, failed):
        def row(n, repeat):
            rating = 1 if n % 4 == 0 and n >= 40 and not repeat else None
            return {"error": "down"} if n in failed else {"text": "t", "said": 0, "rating": rating}

        return [project.file(f"{name}{r}.jsonl", [{"id": n} | row(n, r) for n in range(400)]) for r in range(3)]

    keys = {"systems": {"old": repeats("old", ()), "new": repeats("new", range(40))}, "scorers": SCORERS}
    gates = [{"metric": CORRECTED} | WITHIN | {"within": within}]
    assert project.run([{"id": n} for n in range(400)], baseline="old", gates=gates, **keys).report.verdict == verdict


def rows_of(scores, ratings):
    """Of 200 cases, with their repeats in turn. A score of NaN is one that the judge missed."""
    repeats, metric = len(scores) // 200, Metric("corrected", reducer="corrected")
    cases, repeat = np.divmod(np.arange(len(scores)), repeats)
    columns = cases, repeat + 1, scores, np.ones(len(cases)), ratings, np.isnan(scores) * 1, cases * 0
    return MetricRows(metric, repeats, *columns, ("", "unscored:judge_failed"), ({},))


@pytest.mark.parametrize("repeats", [1, 2])
@pytest.mark.parametrize("seed", range(20))
def test_no_two_missed_scores_give_a_worse_change_than_the_worst_filling(seed, repeats):
    """People rate the first repeat of 40 cases."""
    rng = np.random.default_rng(seed)
    truth = np.where(rng.random((2, 200)) < 0.85, rng.choice([0, 0.5, 1, 1], 200), rng.choice([0, 1], (2, 200)))
    truth, rows = truth.repeat(repeats, axis=1), np.arange(200 * repeats)
    scores = np.where(rng.random(truth.shape) < 0.8, truth, rng.choice([0, 0.5, 1], truth.shape))
    ratings = np.where((rows < 40 * repeats) & (rows % repeats == 0), truth, np.nan)
    missed = seed % 2, rng.choice(40 * repeats, 2, replace=False)

    def change(*filling):
        scores[missed] = filling
        return pairing_of(*map(rows_of, scores, ratings), np.zeros(200, bool), Statistics())

    worst = min(change(*filling).delta for filling in product([0, 0.5, 1], repeat=2))
    assert change(np.nan).at_worst.delta <= worst + 1e-9


@pytest.mark.parametrize(("missed", "ranked"), [(6, ["patchy"]), (7, [])])
def test_a_lost_repeat_is_only_its_share_of_a_lost_rating(project, missed, ranked):
    """40 cases are rated in three repeats, and 5% of 120 is 6."""
    cases = [{"id": n, "text": "t", "said": 1, "rating": 1 if n < 40 else None} for n in range(100)]
    rows = [case | {"repeat": repeat} for case in cases for repeat in (1, 2, 3)]
    rows = [row | {"said": None} if row["repeat"] == 3 and row["id"] < missed else row for row in rows]
    systems = {"patchy": project.file("patchy.jsonl", rows)}
    report = project.run(cases, systems=systems, scorers=SCORERS, select={"rank_by": [CORRECTED]}).report
    assert report.selection.ranked == ranked
