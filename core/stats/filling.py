"""What a bounded metric would be if its missing evidence had turned out as badly, or as well, as it could."""

from math import ceil, inf
from statistics import fmean, stdev

import numpy as np
from msgspec.structs import replace

from scoregate.core.records.measures import NO_ANSWER_REASONS, NOT_RATED
from scoregate.core.stats.reducers import reducer_of
from scoregate.core.stats.sample import Mask, MetricRows, Whole, exact_sum

_BISECTIONS = 60


def filled(rows: MetricRows, *, high: bool, beside: MetricRows | None = None) -> MetricRows:
    """The rows with every gap filled so that their value is as high, or as low, as it can be.

    A filled row weighs as much as an average measured one. Where one value is made from all of a case's repeats, one
    missing repeat leaves the whole case open. `beside` is the other side of a pairing.
    """
    if limits := rows.metric.limits:
        if rows.metric.reducer == "corrected":
            rows = _with_ratings_of(limits[high], rows, beside)
        rows = rows.with_unchecked_items_at(limits[high])
    if not rows.gaps:
        return rows
    rows = rows.scorable
    is_open = rows.reason != 0
    if rows.metric.spans_repeats:
        is_open = np.isin(rows.index, rows.index[is_open])
    known = rows.take(~is_open).sample
    weight = exact_sum(known.denominator) / len(known.case) if known.cases else 1 / rows.repeats
    numerator, denominator, paired = rows.numerator.copy(), rows.denominator.copy(), rows.paired.copy()
    scores, paired[is_open] = reducer_of(rows.metric, known).extreme(paired[is_open], high)
    numerator[is_open], denominator[is_open] = scores * weight, weight
    return replace(rows, numerator=numerator, denominator=denominator, paired=paired, reason=np.zeros_like(rows.reason))


def _with_ratings_of(level: float, rows: MetricRows, beside: MetricRows | None) -> MetricRows:
    """A change needs both sides' ratings. So where one side's is imagined, the other's is too."""
    rows, beside = rows.scorable, None if beside is None else beside.scorable
    is_imagined = _lack_their_rating(rows, beside)
    if beside is not None:
        is_imagined |= np.isnan(rows.paired) & np.isin(rows.index, beside.index[_lack_their_rating(beside, rows)])
    return replace(rows, paired=np.where(is_imagined, level, rows.paired))


def _lack_their_rating(rows: MetricRows, beside: MetricRows | None) -> Mask:
    """Those that await a label, and their share of the cases without an answer, for which no rating can speak."""
    is_rated, lacking = ~np.isnan(rows.paired), rows.counting(NOT_RATED)
    is_unanswered = rows.excluded_as(*NO_ANSWER_REASONS, "abstained") & ~is_rated
    if beside is not None:
        lacking |= rows.missing_where_rated(beside) & ~is_rated
        lacking |= is_unanswered & np.isin(rows.index, beside.index[~np.isnan(beside.paired)])
    is_drawn = is_rated | lacking

    def still_to_draw(units: Whole) -> int:
        def count(mask: Mask) -> int:
            return len(np.unique(units[mask]))

        share = ceil(count(is_unanswered) * count(is_drawn & ~is_unanswered) / max(count(~is_unanswered), 1))
        return max(share - count(is_unanswered & lacking), 0)

    # A mean goes by rows and a change by cases, so the share must hold for both.
    cases, undrawn = still_to_draw(rows.index), np.flatnonzero(is_unanswered & ~lacking)
    case = np.unique(rows.index[undrawn], return_inverse=True)[1]
    turn = np.arange(len(case)) - case.searchsorted(case)
    in_turn = undrawn[np.lexsort((turn, case >= cases))]
    lacking[in_turn[: max(cases, still_to_draw(np.arange(len(rows))))]] = True
    return lacking


def reach(rows: MetricRows) -> tuple[float, float]:
    """The lowest and the highest value that the gaps allow."""
    ends = [reducer_of(rows.metric, filled(rows, high=end).sample).value for end in (False, True)]
    low, high = np.clip(ends, *rows.metric.limits or (-inf, inf)).tolist()
    return low, high


def least_sd(rows: MetricRows) -> float | None:
    """The smallest standard deviation between the repeats that the gaps allow, if two repeats have a value."""
    reaches = [ends for one in rows.by_repeat() if len(one.scorable) and np.isfinite(ends := reach(one)).all()]
    if len(reaches) < 2 or rows.metric.spans_repeats:
        return None
    lows, highs = np.array(reaches).T
    # The spread is least where each repeat comes as near as it can to a centre, and that centre is their mean.
    below, above = lows.min(), highs.max()
    for _ in range(_BISECTIONS):
        centre = (below + above) / 2
        values = np.clip(centre, lows, highs).tolist()
        below, above = (centre, above) if fmean(values) > centre else (below, centre)
    return float(stdev(values))
