import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

from scoregate.core.stats.significance import fewest_to_tell, holm, permutation_p


def p_of(candidate, baseline, alpha=0.05):
    sides = (np.stack([np.array(side, float), np.ones(len(side))], axis=1) for side in (candidate, baseline))
    return permutation_p(*sides, alpha, seed=0)


def scipys_p(candidate, baseline, **options):
    def gap(a, b, axis):
        return (a - b).mean(axis=axis)

    return stats.permutation_test((candidate, baseline), gap, permutation_type="samples", rng=0, **options).pvalue


@pytest.mark.parametrize(("wins", "losses"), [(1, 0), (6, 0), (3, 3), (9, 2), (40, 61), (1150, 1050)])
def test_differences_of_one_size_give_the_sign_test(wins, losses):
    candidate, baseline = [1] * wins + [0] * losses + [1] * 5, [0] * wins + [1] * losses + [1] * 5
    assert p_of(candidate, baseline) == approx(stats.binomtest(wins, wins + losses).pvalue, rel=1e-7)


@given(st.lists(st.tuples(st.integers(0, 8), st.integers(0, 8)), min_size=2, max_size=10))
def test_few_differences_are_enumerated_as_scipy_does(pairs):
    candidate, baseline = np.array(pairs).T
    assert p_of(candidate / 10, baseline / 10) == approx(scipys_p(candidate * 1.0, baseline * 1.0, n_resamples=np.inf))


def test_many_differences_are_sampled():
    baseline, noise = np.random.default_rng(0).random((2, 60))
    candidate = baseline + noise - 0.45
    assert p_of(candidate, baseline) == approx(scipys_p(candidate, baseline, n_resamples=40_000), abs=0.01)


def test_very_many_differences_agree_with_the_t_test():
    baseline, noise = np.random.default_rng(0).random((2, 12_000))
    candidate = baseline + noise - 0.496
    assert p_of(candidate, baseline) == approx(stats.ttest_rel(candidate, baseline).pvalue, abs=0.002)


def test_there_are_enough_draws_to_resolve_a_small_alpha():
    assert p_of(np.linspace(0.5, 1, 40), np.zeros(40), alpha=2e-5) < 2e-5


def test_a_swap_moves_a_cases_denominator_with_its_numerator():
    # 5/6 against 1/3. Swapping either case alone gives 4/5 against 2/4, or its mirror, which is closer.
    assert permutation_p(np.array([[1.0, 2], [4, 4]]), np.array([[0.0, 1], [1, 2]]), 0.05, 0) == 2 / 4


def test_a_clean_sweep_needs_six_cases_at_five_percent():
    assert (fewest_to_tell(0.05), fewest_to_tell(0.05 / 5), fewest_to_tell(1 / 16)) == (6, 8, 6)


def test_holm_multiplies_by_the_tests_left_and_never_falls():
    assert holm([0.04, 0.01, 0.03, 0.9]) == approx([0.09, 0.04, 0.09, 0.9])
