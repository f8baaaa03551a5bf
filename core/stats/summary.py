"""Pools the rows of one metric into its entry in the report."""

from math import ceil, isnan
from statistics import fmean, stdev

import numpy as np

from scoregate.core.records.measures import NOT_RATED, PARTLY_CHECKED, Metric
from scoregate.core.records.report import AcrossRepeats, Confusion, Ratings, Statistics, Summary
from scoregate.core.stats.intervals import interval_of
from scoregate.core.stats.precision import Precision
from scoregate.core.stats.reducers import BeyondChance, Corrected, Reducer, reducer_of
from scoregate.core.stats.sample import MIN_COVERAGE, MetricRows, at_least, exact_sum
from scoregate.core.wording import counted, listed


def summarise(rows: MetricRows, settings: Statistics, withheld: str | None = None) -> Summary:
    """`withheld` is a reason to give no value whatever the rows say."""
    reducer = reducer_of(rows.metric, rows.units)
    unknown = withheld or why_no_value(reducer, rows.exclusions)
    interval, method = (None, None) if unknown else interval_of(reducer, settings)
    return Summary(
        value=None if unknown else reducer.value,
        unknown=unknown,
        cases=len(reducer.sample.case),
        interval=interval,
        interval_method=method,
        excluded=rows.exclusions,
        counts=rows.counts,
        across_repeats=None if unknown else across_repeats(rows),
        confusion=_confusion(reducer),
        unchecked=exact_sum(1 - rows.checked) / len(rows.measured) if PARTLY_CHECKED in rows.gaps else None,
        ratings=_ratings(reducer, rows) if isinstance(reducer, Corrected) and not unknown else None,
    )


def why_no_value(reducer: Reducer, exclusions: dict[str, int]) -> str | None:
    if not reducer.sample.cases:
        return f"no case was measured{f' ({listed(exclusions)})' if exclusions else ''}"
    if endless := int(np.isinf(reducer.sample.numerator).sum()):
        return f"it is infinite for {counted(endless, 'case')}, as when a true label has probability 0"
    return reducer.undefined if isnan(reducer.value) else None


def is_thin(summary: Summary, metric: Metric) -> bool:
    """Whether so much of its evidence is missing that it must not come first, as by answering only the easy cases."""
    missing = sum(count for reason, count in summary.excluded.items() if reason not in metric.excuses)
    rated, lost = (summary.ratings.cases, summary.ratings.lost or 0) if summary.ratings else (summary.cases, 0)
    unchecked = summary.cases * (summary.unchecked or 0)
    shares = (summary.cases - unchecked, missing + unchecked), (rated, lost + summary.counts.get(NOT_RATED, 0))
    return not all(at_least(there, MIN_COVERAGE * (there + lacking)) for there, lacking in shares)


def across_repeats(rows: MetricRows) -> AcrossRepeats | None:
    if rows.repeats == 1 or rows.metric.spans_repeats:
        return None
    reducers = (reducer_of(rows.metric, one.sample) for one in rows.by_repeat())
    values = [reducer.value for reducer in reducers if why_no_value(reducer, {}) is None]
    if not values:
        return None
    sd = stdev(values) if len(values) > 1 else None
    return AcrossRepeats(mean=fmean(values), sd=sd, min=min(values), max=max(values))


def _ratings(corrected: Corrected, rows: MetricRows) -> Ratings:
    ratings, rows = Precision(corrected).ratings, rows.scorable
    rated = rows.take(~np.isnan(rows.paired))
    lost_shares = 1 / np.bincount(rated.index)[rated.index[rated.reason != 0]]
    lost = ceil(round(exact_sum(lost_shares), 9))
    return ratings.model_copy(update={"lost": lost or None})


def _confusion(reducer: Reducer) -> Confusion | None:
    if not isinstance(reducer, BeyondChance):
        return None
    matrix = reducer.confusion(np.ones((1, reducer.sample.cases), np.uint8))[0]
    return Confusion(levels=list(reducer.metric.levels or ()), matrix=matrix.tolist())
