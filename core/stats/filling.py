"""What a bounded metric would be if its missing evidence had turned out as badly, or as well, as it could."""

from dataclasses import replace
from statistics import fmean, stdev

import numpy as np
import polars as pl

from scoregate.core.stats.reducers import reducer_of
from scoregate.core.stats.sample import MetricRows, exact_sum

_BISECTIONS = 60


def filled(column: MetricRows, *, high: bool) -> MetricRows:
    """The column with every gap filled so that its value is as high, or as low, as it can be.

    A filled row weighs as much as an average measured one. Where one value is made from all of a case's repeats, one
    missing repeat leaves the whole case open.
    """
    if not column.gaps:
        return column
    is_open = pl.col("excluded").is_not_null()
    if column.metric.spans_repeats:
        is_open = is_open.any().over("index")
    known, unknown = replace(column, rows=column.scorable.filter(~is_open)), column.scorable.filter(is_open)
    weights = known.sample.denominator
    weight = exact_sum(weights) / len(weights) if len(weights) else 1 / column.repeats
    scores, paired = reducer_of(column.metric, known.sample).extreme(unknown["paired"].to_numpy(), high)
    guesses = unknown.with_columns(
        pl.lit(None, unknown.schema["excluded"]).alias("excluded"),
        numerator=scores * weight,
        denominator=weight,
        paired=paired,
    )
    return replace(column, rows=pl.concat([known.rows, guesses]).sort("index", "repeat"))


def reach(column: MetricRows) -> tuple[float, float]:
    """The lowest and the highest value that the gaps allow."""
    low, high = (reducer_of(column.metric, filled(column, high=end).sample).value for end in (False, True))
    return low, high


def least_sd(column: MetricRows) -> float | None:
    """The smallest standard deviation between the repeats that the gaps allow, if two repeats have a value."""
    repeats = (column.of_repeat(repeat) for repeat in range(1, column.repeats + 1))
    reaches = [ends for one in repeats if one.scorable.height and np.isfinite(ends := reach(one)).all()]
    if len(reaches) < 2 or column.metric.spans_repeats:
        return None
    lows, highs = np.array(reaches).T
    # The spread is least where each repeat comes as near as it can to a centre, and that centre is their mean.
    below, above = lows.min(), highs.max()
    for _ in range(_BISECTIONS):
        centre = (below + above) / 2
        values = np.clip(centre, lows, highs).tolist()
        below, above = (centre, above) if fmean(values) > centre else (below, centre)
    return float(stdev(values))
