"""The bootstrap's draws, which come out the same on every machine."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from math import frexp

import numpy as np
from numpy.typing import NDArray

from scoregate.core.records.report import Interval, Statistics
from scoregate.core.stats.sample import Real

Weights = NDArray[np.uint8]
"""A row for each resample: how often it drew each case."""

LARGEST_BOOTSTRAP = 10_000
"""Above this many cases, a mean's interval and test take the normal approximation."""

_CELLS_AT_ONCE = 1 << 17
_CELLS_WORTH_KEEPING = 1 << 25


def bit_generator(seed: int) -> "np.random.PCG64":
    """NumPy promises that a bit generator's stream never changes, but not so for `Generator`'s methods."""
    return np.random.PCG64(seed)


def draws(cases: int, settings: Statistics) -> Iterable[Weights]:
    """All resamples, a few rows at a time. Metrics with as many cases share them."""
    if (cells := cases * settings.resamples) > _CELLS_WORTH_KEEPING:
        return _fresh_draws(cases, settings.resamples, settings.seed)
    kept = _small_draws if cells <= _CELLS_AT_ONCE else _large_draws
    return kept(cases, settings.resamples, settings.seed)


class WeightedSum:
    """Sums values under weights in integers, so that no BLAS, thread count or order of adding can change a bit."""

    def __init__(self, values: Real) -> None:
        largest = float(np.abs(values).max(initial=0))
        # Beside the cases, a resample may draw two pseudo-cases.
        most_drawn = len(values) + 2
        self._shift = 61 - most_drawn.bit_length() - frexp(largest)[1]
        self._count_type = np.min_scalar_type(most_drawn)
        self._whole = np.rint(np.ldexp(values, self._shift)).astype(np.int64)
        self._is_constant = len(values) and not np.ptp(self._whole)

    def __call__(self, weights: Weights) -> Real:
        if self._is_constant:
            totals = weights.sum(axis=1, dtype=self._count_type).astype(np.int64) * self._whole[0]
        else:
            totals = np.einsum("ij,j->i", weights, self._whole)
        sums: Real = np.ldexp(totals.astype(np.float64), -self._shift)
        return sums


def percentile_interval(values: Real, alpha: float) -> Interval | None:
    defined = values[~np.isnan(values)]
    if not len(defined):
        return None
    low, high = np.quantile(defined, [alpha / 2, 1 - alpha / 2])
    return float(low), float(high)


def _all_draws(cases: int, resamples: int, seed: int) -> list[Weights]:
    return list(_fresh_draws(cases, resamples, seed))


# Slices are small, and come in many sizes.
_small_draws, _large_draws = lru_cache(maxsize=128)(_all_draws), lru_cache(maxsize=4)(_all_draws)


def _fresh_draws(cases: int, resamples: int, seed: int) -> Iterator[Weights]:
    generator, step = bit_generator(seed), max(1, _CELLS_AT_ONCE // cases)
    for done in range(0, resamples, step):
        rows = min(step, resamples - done)
        drawn = generator.random_raw((rows * cases + 1) // 2).view("<u4")[: rows * cases].astype(np.int64)
        drawn *= cases
        drawn >>= 32
        by_row = drawn.reshape(rows, cases)
        by_row += np.arange(rows)[:, None] * cases
        weights = np.zeros(rows * cases, np.uint8)
        np.add.at(weights, drawn, np.uint8(1))
        yield weights.reshape(rows, cases)
