"""Joins ranked lists with their judgments, once. Every metric is then read from the few rows that are judged."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from scoregate.core.stats.sample import Mask, Real, Whole
from scoregate.scorers.ranking.order import Ties, ordered

_SPREAD = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Graded:
    """Graded entries, case after case and in order within each. A case is its index in the batch."""

    case: Whole
    position: Whole
    grade: Real

    def where(self, keep: Mask) -> "Graded":
        return Graded(self.case[keep], self.position[keep], self.grade[keep])

    def top(self, k: int | None) -> "Graded":
        return self if k is None else self.where(self.position <= k)

    def closed_up(self) -> "Graded":
        """The same entries at positions 1, 2, 3…"""
        return Graded(self.case, self.running_total(np.ones(len(self.case), np.int64)), self.grade)

    def running_total(self, values: Whole) -> Whole:
        """The sum of the values so far in each case, the entry's own included."""
        totals = np.cumsum(values)
        firsts = np.flatnonzero(np.diff(self.case, prepend=-1))
        return totals - np.repeat((totals - values)[firsts], np.diff(firsts, append=len(values)))


class Lists:
    """A batch's lists in order, without later copies of an item, down to a depth. Arrays by case follow `ids`."""

    def __init__(
        self,
        ids: pl.Series,
        ranked: pl.DataFrame,
        judgments: pl.DataFrame,
        ties: Ties,
        by_rank: bool,
        depth: int | None,
    ) -> None:
        self.ids, self._ranked = ids, ranked
        self._places = {case: place for place, case in enumerate(ids.to_list())}
        self._gold = pl.DataFrame({"index": self._index_of(judgments["case"])}).hstack(
            judgments.select("item", "grade")
        )
        order = ordered(ranked, ties, by_rank)
        self._rows, listed = order.rows, self._index_of(order.cases)
        # Ordering moves rows only within their list, so this holds for the file's order and for the ranked one.
        self._case = np.repeat(listed, order.lengths)
        self._hashes = _pair_hashes(self._case, ranked["item"])

        self.length = np.zeros(len(ids), np.int64)
        self.length[listed] = order.lengths
        copies = self._later_copies()
        self.copies = self.count(self._case[copies])
        self.first_copy = self._entries(copies[:1])
        self._tied, self._listed = order.tied, listed
        self._drop(copies)
        if depth:
            self._drop(np.flatnonzero(self._positions() > depth))
        self.tied = self.count(self._case[self._tied])

    def count(self, cases: Whole) -> Whole:
        return np.bincount(cases, minlength=len(self.ids))

    def total(self, cases: Whole, values: Real) -> Real:
        """Adds in the order given, so a case's sum is the same in any batch."""
        return np.bincount(cases, values, len(self.ids)).astype(np.float64)

    @cached_property
    def ideal(self) -> Graded:
        """All of the gold, best grade first."""
        gold = self._gold.sort("index", "grade", descending=[False, True])
        case = gold["index"].to_numpy()
        return Graded(case, case, gold["grade"].to_numpy()).closed_up()

    @cached_property
    def judged(self) -> Graded:
        """The returned items that have a judgment. A table of hashes spares nearly all other rows the join."""
        bits = min(max(self._gold.height.bit_length() + 6, 10), 28)
        shift = np.uint64(64 - bits)
        is_gold = np.zeros(1 << bits, dtype=bool)
        is_gold[_pair_hashes(self._gold["index"].to_numpy(), self._gold["item"]) >> shift] = True
        places = np.flatnonzero(is_gold.take((self._hashes >> shift).view(np.int64)).take(self._rows))
        found = self._entries(places).join(self._gold, on=("index", "item")).sort("index", "place")
        case = found["index"].to_numpy()
        return Graded(case, found["place"].to_numpy() - self._start[case] + 1, found["grade"].to_numpy())

    def entries(self, depth: int | None = None) -> pl.DataFrame:
        """The ranked rows down to a depth, with their case's `index`, their `position` and their `grade` if any."""
        position = self._positions()
        places = np.flatnonzero(position <= depth) if depth else np.arange(len(position))
        rows = self._ranked[self._rows[places]].with_columns(index=self._case[places], position=position[places])
        return rows.join(self._gold, on=("index", "item"), how="left", maintain_order="left")

    def _drop(self, places: Whole) -> None:
        if len(places):
            self.length -= self.count(self._case[places])
            self._rows, self._case = np.delete(self._rows, places), np.delete(self._case, places)
            self._tied = np.delete(self._tied, places)

    @property
    def _start(self) -> Whole:
        """The place of each list's first item."""
        start, lengths = np.zeros(len(self.ids), np.int64), self.length[self._listed]
        start[self._listed] = np.cumsum(lengths) - lengths
        return start

    def _positions(self) -> Whole:
        return np.arange(len(self._rows)) - self._start[self._case] + 1

    def _index_of(self, cases: pl.Series) -> Whole:
        runs = cases.rle().struct
        places = np.fromiter(map(self._places.__getitem__, runs.field("value").to_list()), np.int64)
        return np.repeat(places, runs.field("len").to_numpy())

    def _entries(self, places: Whole) -> pl.DataFrame:
        items = self._ranked["item"].gather(self._rows[places])
        return pl.DataFrame({"place": places, "index": self._case[places], "item": items})

    def _later_copies(self) -> Whole:
        hashes = np.sort(self._hashes)
        repeated = hashes[1:][hashes[1:] == hashes[:-1]]
        if not len(repeated):
            return np.zeros(0, np.int64)
        suspects = self._entries(np.flatnonzero(np.isin(self._hashes, repeated)[self._rows]))
        return suspects.filter(~pl.struct("index", "item").is_first_distinct())["place"].to_numpy()


def _pair_hashes(cases: Whole, items: pl.Series) -> NDArray[np.uint64]:
    hashes = cases.view(np.uint64) * _SPREAD
    hashes += items.hash().to_numpy()
    return hashes
