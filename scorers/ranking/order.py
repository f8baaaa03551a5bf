"""Puts ranked rows in order, once, for everything that reads a list."""

from typing import Literal, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from scoregate.core.records.tables import runs_in

Ties = Literal["id_desc", "id_asc", "given"]


class Ordered(NamedTuple):
    """List after list, best first. `rows` points into the ranked table; `tied` marks a score that is shared."""

    cases: pl.Series
    lengths: NDArray[np.int64]
    rows: NDArray[np.uint32]
    tied: NDArray[np.bool_]


def ordered(ranked: pl.DataFrame, ties: Ties, by_rank: bool = False) -> Ordered:
    """Highest key first. With `by_rank`, the given ranks settle equal keys before `ties` does.

    Files are mostly in order already, so then only the tied rows are sorted.
    """
    cases, lengths = runs_in(ranked["case"])
    keys = ranked["key"].to_numpy()
    rows = np.arange(len(keys), dtype=np.uint32)
    same_list = np.ones(len(keys), dtype=bool)
    same_list[np.cumsum(lengths) - lengths] = False
    same_list = same_list[1:]

    if (same_list & (keys[1:] > keys[:-1])).any():
        table = pl.DataFrame({"list": np.repeat(np.arange(len(lengths), dtype=np.uint32), lengths), "key": keys + 0.0})
        order = pl.arg_sort_by("list", "key", descending=[False, True], maintain_order=True)
        rows = table.select(order).to_series().to_numpy(writable=True)
        keys = keys[rows]

    as_previous = np.zeros(len(keys), dtype=bool)
    as_previous[1:] = same_list & (keys[1:] == keys[:-1])
    tied = as_previous.copy()
    tied[:-1] |= as_previous[1:]
    deciding = ["rank"] * by_rank + ["item"] * (ties != "given")
    if deciding and len(places := np.flatnonzero(tied)):
        # Column by column, since a frame would first be copied whole.
        keys_of_ties = {column: ranked[column].gather(rows[places]) for column in deciding}
        groups = pl.DataFrame({"group": np.cumsum(~as_previous[places]), **keys_of_ties})
        descending = [False, *(column == "item" and ties == "id_desc" for column in deciding)]
        order = pl.arg_sort_by("group", *deciding, descending=descending, maintain_order=True)
        rows[places] = rows[places][groups.select(order).to_series().to_numpy()]
    return Ordered(cases, lengths, rows, tied)


def top_items(ranked: pl.DataFrame, k: int | None = None, ties: Ties = "id_desc") -> dict[str, list[str]]:
    """The first k ids of each list that has any."""
    lists = ranked[ordered(ranked, ties).rows].group_by("case").agg(pl.col("item").head(k) if k else "item")
    return dict(lists.iter_rows())
