import numpy as np
import pytest
from pytest import approx
from scipy import stats

from tests.support.scores import METRIC, run_scores


@pytest.fixture
def versus(project):
    def comparison(old, new, others=None, **keys):
        report = run_scores(project, {"old": old, "new": new, **(others or {})}, **keys).report
        return report.systems["new"].versus_baseline[METRIC]

    return comparison


@pytest.mark.parametrize(
    ("wins", "losses", "verdict", "words"),
    [
        (0, 0, "identical", "none of 20 cases differs"),
        (4, 0, "underpowered", "only 4 cases differ, and it takes 6 to tell"),
        (6, 0, "better", "better by 0.3"),
        (0, 6, "worse", "worse by 0.3"),
        (6, 2, "no_difference", "still allows a change from"),
    ],
)
def test_the_verdict_says_what_the_pairs_show(versus, wins, losses, verdict, words):
    ties = 20 - wins - losses
    found = versus([0] * wins + [1] * (losses + ties), [1] * wins + [0] * losses + [1] * ties)
    assert (found.wins, found.losses, found.ties, found.delta) == (wins, losses, ties, approx((wins - losses) / 20))
    assert found.verdict == verdict and words in found.reason


def test_only_cases_measured_on_both_sides_are_pairs(versus):
    found = versus([0, 0.5, None, 1], [None, 0.75, 1, 1])
    assert (found.pairs, found.delta, found.coverage, found.excluded) == (2, 0.125, 0.5, {"system_error": 2})


def test_the_interval_is_a_paired_bootstrap(versus):
    old, noise = np.random.default_rng(0).random((2, 150)) * [[0.9], [0.1]]
    theirs = stats.bootstrap((noise,), np.mean, method="percentile", rng=0).confidence_interval
    assert versus(old.tolist(), (old + noise).tolist()).interval == approx(tuple(theirs), abs=5e-4)


def test_wins_go_by_the_metrics_direction(versus):
    found = versus([1] * 6, [0] * 6, gates=[{"metric": METRIC, "at_most": 1, "direction": "lower"}])
    assert (found.delta, found.wins, found.verdict) == (-1, 6, "better")


def test_further_candidates_raise_the_bar_for_a_gain_but_hide_no_loss(versus):
    old = [0] * 8 + [1] * 6
    gain = versus(old, [1] * 8 + [0] + [1] * 5, {"same": old})
    assert (gain.p, gain.p_adjusted, gain.verdict) == (20 / 512, 40 / 512, "no_difference")
    assert versus(old, [0] * 14, {"same": old}).verdict == "worse"
    assert "it takes 7" in versus(old, [0] * 2 + [1] * 12, {"same": old}).reason


def test_repeats_show_the_unstable_cases_and_the_noise_floor(versus):
    # The baseline's three pairs of repeats differ in 1, 2 and 1 cases.
    found = versus(([1, 1, 1, 1], [0, 1, 1, 1], [0, 0, 1, 1]), ([1, 1, 1, 1], [1, 1, 0, 1]))
    assert (found.unstable, found.noise_floor, found.delta) == (3, approx(4 / 3), approx(7 / 8 - 9 / 12))


def test_a_quantile_is_compared_by_the_bootstrap(project):
    def timed(name, extra):
        return project.file(name, [{"id": str(n), "text": "", "latency_ms": 100 + n + extra} for n in range(40)])

    systems = {"old": timed("old.jsonl", 0), "new": timed("new.jsonl", 7)}
    report = project.run([{"id": str(n)} for n in range(40)], systems=systems, baseline="old").report
    found = report.systems["new"].versus_baseline["latency_ms/p0.5"]
    assert (found.delta, found.interval, found.losses, found.verdict) == (7, (7, 7), 40, "worse")
