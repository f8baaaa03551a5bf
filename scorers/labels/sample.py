"""Finds the holes in people's sample.

The sample is random because it is the head of a queue of all cases. So it lacks any case that stands before the last
labelled one and was never asked about, as when it was added since, or its call had failed.
"""

from collections.abc import Set

import polars as pl

from scoregate.core.records.digesting import sample_keys
from scoregate.core.records.tables import Cases
from scoregate.scorers.labels.subjects import input_digest

_HEAD = pl.Schema({"case": pl.String(), "input": pl.String(), "is_sampled": pl.Boolean()})
_MOST_HOLES_FOR_A_LABEL = 100
"""So many already leave 99% of the scale open."""


def head_of_the_queue(cases: Cases, sampled: Set[tuple[str, str]], seed: int) -> pl.DataFrame:
    """One part's cases, as far as the last in `sampled`. That one may be another suite's."""
    last = sample_keys(pl.Series([case for case, _ in sampled]), seed).max()
    early = cases.among(cases.ids.filter(sample_keys(cases.ids, seed) <= last))
    asked = ((case.id, input_digest(case)) for case in early)
    head = pl.DataFrame([(*one, one in sampled) for one in asked], _HEAD, orient="row")
    return head.with_columns(sample_keys(head["case"], seed))


def holes_in(head: pl.DataFrame) -> list[tuple[str, str]]:
    """The id and the input of each, from the heads of all parts."""
    is_sampled, key = pl.col("is_sampled"), pl.col("key")
    holes = head.filter(~is_sampled & (key < key.filter(is_sampled).max())).sort("key", "case")
    return holes.head(_MOST_HOLES_FOR_A_LABEL * int(head["is_sampled"].sum())).select("case", "input").rows()
