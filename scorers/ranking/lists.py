"""Joins ranked lists with their judgments, once. Every metric is then read from the few rows that are judged."""

from functools import cached_property

import numpy as np
import polars as pl
from msgspec import Struct
from numpy.typing import NDArray

from scoregate.core.records.tables import runs_in
from scoregate.core.stats.sample import Mask, Real, Whole
from scoregate.scorers.ranking.order import Ties, ordered

_SPREAD = np.uint64(0x9E3779B97F4A7C15)


class Graded(Struct, frozen=True):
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
        judged, counts = runs_in(judgments["case"])
        self._gold_case, self._judgments = np.repeat(self._index_of(judged), counts), judgments
        order = ordered(ranked, ties, by_rank)
        self._rows, self._tied, self._listed = order.rows, order.tied, self._index_of(order.cases)
        self._hashes = _pair_hashes(self._listed, order.lengths, ranked["item"])

        self.length = np.zeros(len(ids), np.int64)
        self.length[self._listed] = order.lengths
        copies = self._later_copies()
        self.copies = self.count(self._case_at(copies))
        self.first_copy = (self._case_at(copies)[0], self._items_at(copies)[0]) if len(copies) else None
        self._drop(copies)
        if depth:
            self._drop(np.flatnonzero(self._positions() > depth))
        self.tied = self.count(self._case_at(np.flatnonzero(self._tied)))

    def count(self, cases: Whole) -> Whole:
        return np.bincount(cases, minlength=len(self.ids))

    def total(self, cases: Whole, values: Real) -> Real:
        """Adds in the order given, so a case's sum is the same in any batch."""
        return np.bincount(cases, values, len(self.ids)).astype(np.float64)

    @cached_property
    def ideal(self) -> Graded:
        """All of the gold, best grade first."""
        grade = self._judgments["grade"].to_numpy()
        order = np.lexsort((-grade, self._gold_case))
        return Graded(self._gold_case[order], order, grade[order]).closed_up()

    @cached_property
    def judged(self) -> Graded:
        """The returned items that have a judgment. A table of hashes spares nearly all other rows the join."""
        gold = _pair_hashes(self._gold_case, 1, self._judgments["item"])
        bits = min(max(len(gold).bit_length() + 6, 10), 28)
        shift = np.uint64(64 - bits)
        is_gold = np.zeros(1 << bits, dtype=bool)
        is_gold[gold >> shift] = True
        places = np.flatnonzero(is_gold.take((self._hashes >> shift).view(np.int64)).take(self._rows))
        suspects = pl.DataFrame({"place": places, "hash": self._hashes[self._rows[places]]})
        found = suspects.join(pl.DataFrame({"hash": gold}).with_row_index(), on="hash", maintain_order="left")
        places, judgments = found["place"].to_numpy(), self._judgments[found["index"]]
        case = self._case_at(places)
        entries = Graded(case, places - self._start[case] + 1, judgments["grade"].to_numpy())
        # Two pairs can have one hash, but not if they also have one item.
        return entries.where((self._items_at(places) == judgments["item"]).to_numpy())

    def entries(self, depth: int | None = None) -> pl.DataFrame:
        """The ranked rows down to a depth, with their case's `index`, their `position` and their `grade` if any."""
        position = self._positions()
        places = np.flatnonzero(position <= depth) if depth else np.arange(len(position))
        rows = self._ranked[self._rows[places]].with_columns(index=self._case_at(places), position=position[places])
        gold = self._judgments.select("item", "grade", index=self._gold_case)
        return rows.join(gold, on=("index", "item"), how="left", maintain_order="left")

    def _case_at(self, places: Whole) -> Whole:
        """For places in rising order."""
        ends = places.searchsorted(np.cumsum(self.length[self._listed]))
        return np.repeat(self._listed, np.diff(ends, prepend=0))

    def _drop(self, places: Whole) -> None:
        if len(places):
            self.length -= self.count(self._case_at(places))
            self._rows, self._tied = np.delete(self._rows, places), np.delete(self._tied, places)

    @property
    def _start(self) -> Whole:
        """The place of each list's first item."""
        start, lengths = np.zeros(len(self.ids), np.int64), self.length[self._listed]
        start[self._listed] = np.cumsum(lengths) - lengths
        return start

    def _positions(self) -> Whole:
        return np.arange(len(self._rows)) - np.repeat(self._start[self._listed], self.length[self._listed]) + 1

    def _index_of(self, cases: pl.Series) -> Whole:
        return np.fromiter(map(self._places.__getitem__, cases.to_list()), np.int64)

    def _items_at(self, places: Whole) -> pl.Series:
        return self._ranked["item"].gather(self._rows[places])

    def _later_copies(self) -> Whole:
        hashes = np.sort(self._hashes)
        repeated = hashes[1:][hashes[1:] == hashes[:-1]]
        if not len(repeated):
            return np.zeros(0, np.int64)
        places = np.flatnonzero(np.isin(self._hashes, repeated)[self._rows])
        pairs = pl.DataFrame({"case": self._case_at(places), "item": self._items_at(places)}).to_struct()
        return places.compress(~pairs.is_first_distinct().to_numpy())


def _pair_hashes(cases: Whole, lengths: Whole | int, items: pl.Series) -> NDArray[np.uint64]:
    """Each case has so many of the items, in turn."""
    hashes = np.repeat(cases.view(np.uint64) * _SPREAD, lengths)
    hashes += items.hash().to_numpy()
    return hashes
