from math import sqrt

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

from scoregate.core.records.measures import Metric
from scoregate.core.records.report import Statistics
from scoregate.core.stats.intervals import interval_of
from scoregate.core.stats.reducers import reducer_of
from tests.support.scores import METRIC, run_scores, sample_of

SHARE = Metric("share")
GRADED = np.random.default_rng(1).beta(2, 2, 200)


def interval(values, metric=SHARE, paired=None, **settings):
    return interval_of(reducer_of(metric, sample_of(values, paired)), Statistics(**settings))


def quantile(share):
    return Metric("latency", bounds=(0, None), reducer="quantile", quantile=share)


@given(st.integers(0, 60), st.integers(1, 60), st.sampled_from([0.8, 0.95, 0.99]))
def test_a_rate_gets_scipys_wilson_interval(passes, failures, level):
    expected = stats.binomtest(passes, passes + failures).proportion_ci(level, "wilson")
    assert interval([1] * passes + [0] * failures, level=level) == (approx(tuple(expected), abs=1e-12), "wilson")


def test_wilson_is_rescaled_to_the_bounds_and_counts_cases_rather_than_repeats():
    low, high = stats.binomtest(5, 10).proportion_ci(0.95, "wilson")
    assert interval([[1, 3, 5]] * 10, Metric("stars", bounds=(1, 5)))[0] == approx((1 + 4 * low, 1 + 4 * high))


def test_equal_values_still_leave_doubt():
    assert interval([0.5] * 100)[0] == approx(tuple(stats.binomtest(50, 100).proportion_ci(0.95, "wilson")))


def test_a_few_cases_below_the_top_are_too_few_for_the_bootstrap():
    expected = stats.binomtest(98, 100).proportion_ci(0.95, "wilson")
    assert interval([1] * 96 + [0.5] * 4) == (approx(tuple(expected)), "wilson")


def test_the_bootstrap_agrees_with_scipys():
    theirs = stats.bootstrap((GRADED,), np.mean, method="percentile", rng=0).confidence_interval
    assert interval(GRADED, resamples=10_000) == (approx(tuple(theirs), abs=0.002), "bootstrap")


def test_identical_repeats_do_not_narrow_an_interval():
    assert interval([[value] * 5 for value in GRADED])[0] == approx(interval(GRADED)[0])


def test_the_seed_alone_decides_the_draws():
    assert interval(GRADED, seed=3) == interval(GRADED, seed=3) != interval(GRADED, seed=4)


def test_very_many_cases_take_the_normal_approximation():
    values = np.random.default_rng(2).random(10_001)
    expected = stats.norm.interval(0.95, values.mean(), values.std() / sqrt(len(values)))
    assert interval(values) == (approx(expected), "normal")


def test_one_case_of_an_unbounded_metric_has_no_interval():
    assert interval([3], Metric("cost", bounds=(0, None))) == (None, None)


@pytest.mark.parametrize(("share", "cases"), [(0.5, 30), (0.95, 72), (0.95, 400)])
def test_a_quantile_gets_scipys_distribution_free_interval(share, cases):
    values = np.random.default_rng(3).exponential(size=cases)
    assert interval(values, quantile(share))[0] == tuple(stats.quantile_test(values, p=share).confidence_interval())


def test_the_95th_percentile_has_no_upper_bound_below_72_cases():
    assert interval(np.arange(71), quantile(0.95))[0][1] is None


@given(st.lists(st.integers(0, 99), min_size=1, max_size=50), st.sampled_from([0.5, 0.95]))
def test_a_quantile_is_the_nearest_rank(values, share):
    assert reducer_of(quantile(share), sample_of(values)).value == np.quantile(values, share, method="inverted_cdf")


def test_repeats_are_pooled_and_their_spread_is_reported(project):
    summary = run_scores(project, {"a": ([0, 0.4], [0.4, 0.4], [0.9, None])}).report.systems["a"].metrics[METRIC]
    assert (summary.value, summary.cases, summary.excluded) == (approx(2.1 / 5), 5, {"system_error": 1})
    sd = sqrt((0.3**2 + 0.1**2 + 0.4**2) / 2)
    assert dict(summary.across_repeats) == approx({"mean": 0.5, "sd": sd, "min": 0.2, "max": 0.9})


def test_with_no_case_measured_there_is_no_number(project):
    summary = run_scores(project, {"a": [None, None]}).report.systems["a"].metrics[METRIC]
    assert (summary.value, summary.interval, summary.unknown) == (None, None, "no case was measured (2 system_error)")


def test_a_slice_has_its_own_figures_unless_it_is_too_small(project):
    cases = [{"tags": ["a", "b"]}, {"tags": "a"}, {}]
    run = run_scores(project, {"s": [1, 0, 0]}, cases=cases, slices={"by": ["tags"], "min_cases": 2})
    slices = run.report.systems["s"].slices
    assert {name: (one.cases, one.metrics[METRIC].value) for name, one in slices.items()} == {
        "tags=a": (2, 0.5),
        "tags=b": (1, None),
    }
