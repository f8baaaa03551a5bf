"""Pairs a candidate with a recorded baseline, some of whose cases have lost gold since."""

import numpy as np

from scoregate.core.records.measures import CASE_CHANGED
from scoregate.core.records.report import Statistics
from scoregate.core.stats.pairing import Pairing
from scoregate.core.stats.rated_pairing import pairing_of
from scoregate.core.stats.sample import Mask, MetricRows


def paired_with_baseline(candidate: MetricRows, baseline: MetricRows, changed: Mask, settings: Statistics) -> Pairing:
    """On gold that has shrunk a tie or a win says nothing. So such a case stays only if it is a loss, or could be."""
    pairing = pairing_of(candidate, baseline, changed, settings)
    shrunk = np.flatnonzero(pairing.has_shrunk)
    if changed[shrunk].all():
        return pairing
    gaps = candidate.scorable.index[candidate.scorable.reason != 0]
    in_doubt = np.concatenate([pairing.losses, pairing.at_worst.losses, gaps])
    changed = changed.copy()
    changed[np.setdiff1d(np.intersect1d(shrunk, candidate.measured.index), in_doubt)] = True
    baseline = baseline.with_gaps_for({CASE_CHANGED}, ~np.isin(baseline.index, pairing.losses))
    return pairing_of(candidate, baseline, changed, settings)
