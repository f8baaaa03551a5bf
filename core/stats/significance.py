"""The paired permutation test, and Holm's correction."""

from collections.abc import Iterator, Sequence
from math import ceil, comb, erfc, exp, sqrt

import numpy as np

from scoregate.core.stats.intervals import binomial_chances
from scoregate.core.stats.resampling import LARGEST_BOOTSTRAP, bit_generator
from scoregate.core.stats.sample import Real, exact_sum

_MOST_TO_ENUMERATE = 20
_MOST_FOR_WHOLE_NUMBERS = 2000
_DRAWS = (9_999, 999_999)
_DRAWS_BEYOND_ALPHA = 100
_SAME_SUM = 1e-9


def permutation_p(candidate: Real, baseline: Real, alpha: float, seed: int) -> float:
    """Two-sided: how often swapping cases between the sides parts the pooled values at least as far.

    Each side has a row for each case, holding its numerator and denominator. `alpha` is the smallest that the result
    will be held against, and decides the number of draws.
    """
    totals = np.array([[exact_sum(side[:, part]) for part in (0, 1)] for side in (candidate, baseline)])
    moves = candidate - baseline
    moves = moves[np.abs(moves).max(axis=1) > _SAME_SUM * np.abs(moves).max(initial=0)]
    if not len(moves):
        return 1.0
    if not moves[:, 1].any() and np.ptp(np.abs(moves[:, 0])) <= _SAME_SUM * abs(moves[0, 0]):
        return sign_test(int((moves[:, 0] > 0).sum()), len(moves))

    def difference(moved: Real) -> Real:
        left, right = totals[0] - moved, totals[1] + moved
        gaps: Real = left[..., 0] / left[..., 1] - right[..., 0] / right[..., 1]
        return gaps

    single_swaps = difference(moves) - difference(np.zeros(2))
    observed = abs(float(difference(np.zeros(2)))) - _SAME_SUM * float(np.abs(single_swaps).max())
    if len(moves) <= _MOST_TO_ENUMERATE:
        return float((np.abs(difference(_subset_sums(moves))) >= observed).mean())
    if len(moves) > LARGEST_BOOTSTRAP:
        return min(1.0, erfc(observed / sqrt(exact_sum(single_swaps**2) / 2)))
    count = min(max(_DRAWS[0], ceil(_DRAWS_BEYOND_ALPHA / alpha)), _DRAWS[1])
    as_far = sum(int((np.abs(difference(moved)) >= observed).sum()) for moved in _random_sums(moves, count, seed))
    return (as_far + 1) / (count + 1)


def permutation_bound(candidate: Real, baseline: Real) -> float:
    """What `permutation_p` cannot exceed, by Hoeffding's inequality. It holds where no swap moves a denominator."""
    moves = candidate - baseline
    if moves[:, 1].any() or not (squares := exact_sum(moves[:, 0] ** 2)):
        return 1.0
    return min(1.0, 2 * exp(-(exact_sum(moves[:, 0]) ** 2) / (2 * squares)))


def sign_test(wins: int, differing: int) -> float:
    fewer = min(wins, differing - wins)
    if differing <= _MOST_FOR_WHOLE_NUMBERS:
        return min(1.0, sum(comb(differing, count) for count in range(fewer + 1)) / (1 << differing - 1))
    # Rounded, because the last bits of NumPy's exponential depend on the processor.
    return min(1.0, float(f"{2 * exact_sum(binomial_chances(differing, 0.5)[: fewer + 1]):.8g}"))


def fewest_to_tell(alpha: float) -> int:
    """How many cases must differ before even a clean sweep has p below alpha."""
    return next(cases for cases in range(1, 1100) if 2.0 ** (1 - cases) < alpha)


def holm(ps: Sequence[float]) -> list[float]:
    adjusted, floor = [1.0] * len(ps), 0.0
    for place, index in enumerate(sorted(range(len(ps)), key=ps.__getitem__)):
        adjusted[index] = floor = min(1.0, max(floor, ps[index] * (len(ps) - place)))
    return adjusted


def _subset_sums(moves: Real) -> Real:
    """Along the first axis, the sum of every subset of the moves."""
    sums = np.zeros((1, *moves.shape[1:]))
    for move in moves:
        sums = np.concatenate([sums, sums + move])
    return sums


def _random_sums(moves: Real, count: int, seed: int) -> Iterator[Real]:
    """Sums of random subsets. One random byte picks a subset of eight cases from a table of their 256 sums."""
    padded = np.concatenate([moves, np.zeros((-len(moves) % 8, 2))])
    tables = [_subset_sums(eight).view(np.complex128)[:, 0] for eight in padded.reshape(-1, 8, 2)]
    generator = bit_generator(seed)
    for done in range(0, count, 1 << 14):
        sums = np.zeros(min(1 << 14, count - done), np.complex128)
        for table in tables:
            sums += table.take(generator.random_raw(len(sums) // 8 + 1).view(np.uint8)[: len(sums)])
        yield sums.view(np.float64).reshape(-1, 2)
