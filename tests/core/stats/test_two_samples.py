from math import hypot

import numpy as np
import pytest
from scipy import stats

from scoregate.commands.compare import compare_runs
from scoregate.core.store.store import Store
from tests.support.chat_server import ChatServer
from tests.support.project import record, stored
from tests.support.scores import METRIC, SCORER, run_scores

pytestmark = pytest.mark.slow

UNPAIRED = {"statistics": {"paired": False}}
NOISE = {"metric": METRIC, "not_worse_than": "baseline", "within": "noise"}


def night(scores, prefix, **columns):
    """None is a failed call."""
    return [
        {"id": f"{prefix}{n}", "input": f"{prefix} {n}", **columns}
        | ({"error": "down"} if score is None else {"text": "a", "score_given": score})
        for n, score in enumerate(scores)
    ]


def passes(right, of):
    return [1] * right + [0] * (of - right)


@pytest.fixture
def against(project):
    def run(before, now, first=None, **keys):
        keys = {"scorers": {"given": SCORER}, **UNPAIRED, **keys}
        earlier = project.run(before, scorers=first or keys["scorers"])
        record(Store.at(project.folder / ".scoregate"), "v1", earlier)
        return project.run(now, baseline="v1", **keys)

    return run


def result(run):
    return next(iter(run.report.systems.values()))


def test_the_interval_of_two_rates_is_newcombes(against):
    """His example (a) of 1998: 56 of 70 against 48 of 80."""
    versus = result(against(night(passes(48, 80), "a"), night(passes(56, 70), "b"))).versus_baseline[METRIC]
    assert versus.interval == pytest.approx((0.0524, 0.3339), abs=5e-5)
    assert (versus.delta, versus.samples, versus.pairs, versus.verdict) == (pytest.approx(0.2), (70, 80), 0, "better")


def test_graded_scores_give_about_what_welchs_test_does(against):
    before, now = np.random.default_rng(1).beta(4, 2, (2, 300))
    versus = result(against(night(before.tolist(), "a"), night((0.95 * now).tolist(), "b"))).versus_baseline[METRIC]
    welch = stats.ttest_ind(0.95 * now, before, equal_var=False)
    assert versus.interval == pytest.approx(welch.confidence_interval(), abs=0.003)
    assert stats.norm.isf(versus.p / 2) == pytest.approx(abs(welch.statistic), rel=0.1)


@pytest.mark.parametrize(
    ("scores", "verdict"),
    [
        (passes(950, 1000), "pass"),
        (passes(200, 300), "fail"),
        (passes(20, 20), "unknown"),
        (passes(0, 5), "unknown"),
        (passes(900, 900) + [None] * 100, "unknown"),
    ],
)
def test_within_noise_needs_enough_cases_and_counts_the_failed_calls(against, scores, verdict):
    assert against(night(passes(950, 1000), "a"), night(scores, "b"), gates=[NOISE]).report.verdict == verdict


def test_the_baselines_failed_calls_count_at_their_best(against):
    gate = NOISE | {"within": 0.05}
    assert (
        against(night([0.5] * 80 + [None] * 20, "a"), night([0.5] * 99, "b"), gates=[gate]).report.verdict == "unknown"
    )


def test_a_paired_comparison_without_pairs_names_the_option(against):
    run = against(night([1] * 9, "a"), night([1] * 9, "b"), gates=[NOISE], statistics={})
    assert (
        "paired: false" in result(run).gates[0].reason and "paired: false" in result(run).versus_baseline[METRIC].reason
    )


def test_an_id_that_another_night_uses_again_keeps_each_nights_own_slice_and_gold(project, against):
    def rows(language, expected, text):
        return [{"input": f"{language}{expected}", "language": language, "expected": expected, "text": text}] * 40

    def numbered(*groups):
        return [row | {"id": str(n)} for n, row in enumerate(row for group in groups for row in group)]

    before = numbered(rows("de", "a", "a"), rows("en", "b", "x"))
    now = numbered(rows("en", "c", "c"), rows("de", "d", "x"))
    keys = {"scorers": {"e": {"type": "exact"}}, "slices": ["language"], "request": {"shard_size": 7}}
    run = against(
        before, now, {"c": {"type": "contains"}}, gates=[NOISE | {"metric": "rubric/e", "slices": "all"}], **keys
    )
    changes = {name: one.versus_baseline["rubric/e"] for name, one in result(run).slices.items()}
    assert {name: (one.delta, one.verdict) for name, one in changes.items()} == {
        "language=de": (-1, "worse"),
        "language=en": (1, "better"),
    }
    assert (run.report.verdict, run.report.baseline.metrics["rubric/e"].value) == ("fail", 1 / 2)
    assert project.command("replay", run.location).returncode == 0


def test_compare_goes_by_the_later_runs_setting(project):
    runs = [project.run(night(passes(n, 100), str(n)), scorers={"given": SCORER}, **UNPAIRED) for n in (90, 50)]
    (system,) = compare_runs(*map(stored, runs), ("a", "b"), corrected=False, most_cases=5).systems
    assert (system.metrics[METRIC].verdict, system.changed) == ("worse", [])


def test_the_cases_that_it_asks_for_would_decide(against):
    before = night(passes(1900, 2000), "a")
    reason = result(against(before, night(passes(19, 20), "b"), gates=[NOISE])).gates[0].reason
    needed = int(reason.partition("about ")[2].split()[0].replace(",", ""))
    z = stats.norm.isf(0.025)
    assert hypot(z * (0.0475 / needed) ** 0.5, z * (0.0475 / 2000) ** 0.5) < 0.05 and needed < 500


def test_what_needs_pairs_is_refused(project):
    with pytest.raises(Exception, match="`case_regressions` needs pairs"):
        gate = {"metric": METRIC, "case_regressions": {"by": 1, "at_most": 0}}
        run_scores(project, {"old": [1], "new": [1]}, gates=[gate], **UNPAIRED)
    with ChatServer() as server:
        keys = {"scorers": {"p": server.scorer("pairwise")}, "baseline": "v1", **UNPAIRED}
        assert "paired: false" in project.refusal(night([1], "a"), **keys)


@pytest.mark.parametrize(("german", "verdict"), [(40, "unknown"), (2, "pass")])
def test_a_slice_that_has_vanished_is_missed_unless_it_was_rare(against, german, verdict):
    before = night([1] * german, "a", language="de") + night([1] * 400, "b", language="en")
    run = against(before, night([1] * 400, "c", language="en"), slices=["language"], gates=[NOISE | {"slices": "all"}])
    assert run.report.verdict == verdict


def test_a_partial_run_is_not_held_to_other_cases_that_had_its_ids(against):
    before = [row | {"input": "another"} for row in night(passes(0, 20), "c")]
    keys = {
        "request": {"cases": [f"c{n}" for n in range(20)]},
        "gates": [{"metric": METRIC, "better_than": "baseline"}],
    }
    assert against(before, night([1] * 20, "c"), **keys).report.verdict == "unknown"


@pytest.mark.parametrize("within", ["noise", 0.1])
@pytest.mark.parametrize(("columns", "verdict"), [({}, "unknown"), ({"language": "en"}, "pass")])
def test_a_slice_is_new_only_to_a_baseline_that_has_its_column(against, columns, verdict, within):
    now = night([1] * 400, "b", language="en") + night([1] * 40, "c", language="de")
    keys = {"slices": ["language"], "gates": [NOISE | {"within": within, "slices": "all"}]}
    assert against(night([1] * 400, "a", **columns), now, **keys).report.verdict == verdict


@pytest.mark.parametrize(("failed", "verdict"), [(2, "pass"), (3, "unknown")])
def test_a_slices_failed_calls_count_in_full_however_small_it_was_in_the_baseline(against, failed, verdict):
    """40 of 42 are 95%, and 40 of 43 are not."""

    def timed(german, english):
        rows = night(german, "de", language="de") + night(english, "en", language="en")
        return [row if "error" in row else row | {"latency_ms": 100} for row in rows]

    gate = NOISE | {"metric": "latency_ms/p0.5", "limit": 20, "slices": "all"}
    before, now = timed([1] * 10, [1] * 200), timed([None] * failed + [1] * 40, [1] * 200)
    assert against(before, now, slices=["language"], gates=[gate]).report.verdict == verdict


@pytest.mark.parametrize(
    ("then", "now", "verdict"),
    [
        ({"limit": 20}, {}, "unknown"),
        ({}, {"limit": 20}, "unknown"),
        ({"split": "training"}, {}, "unknown"),
        ({"limit": 20}, {"limit": 20}, "pass"),
        ({"limit": 20}, {"limit": 20, "split": "training"}, "unknown"),
        ({"limit": 20}, {"limit": 20, "sample": 30}, "unknown"),
        ({"limit": 20}, {"cases": ["a0", "b0"]}, "unknown"),
        ({}, {"cases": ["a0", "a1", "b0"], "limit": 2}, "pass"),
        ({"limit": 99}, {}, "pass"),
        ({"limit": 30, "sample": 20}, {"limit": 30}, "unknown"),
        ({"sample": 20}, {}, "pass"),
        ({}, {"split": "training"}, "pass"),
    ],
)
def test_the_first_cases_or_one_split_are_no_sample_of_all(project, then, now, verdict):
    rows = night([1] * 20, "a", split="training") + night([1] * 20, "b")
    keys = {"scorers": {"given": SCORER}, **UNPAIRED}
    record(Store.at(None, project.folder), "v1", project.run(rows, then, **keys))
    assert project.run(rows, now, baseline="v1", gates=[NOISE | {"within": 0}], **keys).report.verdict == verdict


@pytest.mark.parametrize("within", ["noise", 0.1])
@pytest.mark.parametrize(("then", "verdict"), [({}, "pass"), ({"sample": 300}, "unknown")])
def test_a_slice_that_a_sample_may_have_missed_is_not_new(project, within, then, verdict):
    english, keys = (
        night([1] * 400, "a", language="en"),
        {"scorers": {"given": SCORER}, "slices": ["language"], **UNPAIRED},
    )
    record(Store.at(None, project.folder), "v1", project.run(english, then, **keys))
    gates = [NOISE | {"within": within, "slices": "all"}]
    run = project.run(english + night([0] * 6, "b", language="de"), baseline="v1", gates=gates, **keys)
    assert run.report.verdict == verdict
