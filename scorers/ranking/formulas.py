"""The ranking metrics. Each gives one value for every case, and 0 where its divisor is 0."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from math import log2
from typing import Literal

import numpy as np

from scoregate.scorers.ranking.lists import Graded, Lists, Real, Whole

Convention = Literal["judged", "trec", "complete"]
Gain = Literal["linear", "exponential"]


@dataclass(frozen=True)
class Cut:
    """The top k of every list, or all of it where k is None, as a convention sees it."""

    lists: Lists
    k: int | None
    convention: Convention
    relevant_at_least: float
    gain: Gain
    unjudged_is_irrelevant: bool = False
    """Under `judged`: as if every unjudged item had been judged not relevant."""

    @cached_property
    def strict(self) -> "Cut":
        return replace(self, unjudged_is_irrelevant=True)

    @cached_property
    def judged(self) -> Graded:
        top = self.lists.judged.top(self.k)
        return top.closed_up() if self.convention == "judged" and not self.unjudged_is_irrelevant else top

    @cached_property
    def hits(self) -> Graded:
        return self.judged.where(self.judged.grade >= self.relevant_at_least)

    @cached_property
    def items(self) -> Whole:
        return self.lists.length if self.k is None else np.minimum(self.lists.length, self.k)

    @cached_property
    def judged_items(self) -> Whole:
        return self.lists.count(self.judged.case)

    @cached_property
    def relevant(self) -> Whole:
        """R: the relevant items in the gold, returned or not."""
        gold = self.lists.ideal
        return self.lists.count(gold.case[gold.grade >= self.relevant_at_least])


def precision(cut: Cut) -> Real:
    """Hits over k under `trec`; otherwise over the judged items in the top k."""
    counted = cut.items if cut.unjudged_is_irrelevant else cut.judged_items
    divisor = np.full_like(cut.items, cut.k) if cut.convention == "trec" else counted
    return _share(cut.lists.count(cut.hits.case), divisor)


def recall(cut: Cut) -> Real:
    """Hits over R."""
    return _share(cut.lists.count(cut.hits.case), cut.relevant)


def f1(cut: Cut) -> Real:
    """The harmonic mean of precision and recall."""
    return _share(2 * precision(cut) * recall(cut), precision(cut) + recall(cut))


def hit(cut: Cut) -> Real:
    """1 if anything in the top k is relevant."""
    return (cut.lists.count(cut.hits.case) > 0).astype(np.float64)


def reciprocal_rank(cut: Cut) -> Real:
    """1 over the position of the first hit."""
    first = cut.hits.where(cut.hits.closed_up().position == 1)
    return cut.lists.total(first.case, 1 / first.position)


def average_precision(cut: Cut) -> Real:
    """The sum of the precision at each hit, over R."""
    return _share(cut.lists.total(cut.hits.case, cut.hits.closed_up().position / cut.hits.position), cut.relevant)


def r_precision(cut: Cut) -> Real:
    """Hits in the first R positions, over R."""
    early = cut.hits.position <= cut.relevant[cut.hits.case]
    return _share(cut.lists.count(cut.hits.case[early]), cut.relevant)


def bpref(cut: Cut) -> Real:
    """The sum over hits of 1 − min(n, R) / min(N, R), over R.

    N items of the gold are judged not relevant, and n of them stand above the hit. trec_eval skips negative grades.
    """

    def not_relevant(entries: Graded) -> Whole:
        counted = (entries.grade >= 0) | (cut.convention != "trec")
        return (counted & (entries.grade < cut.relevant_at_least)).astype(np.int64)

    gold, case = cut.lists.ideal, cut.hits.case
    in_gold = cut.lists.count(gold.case[not_relevant(gold) == 1])
    above = cut.judged.running_total(not_relevant(cut.judged))[cut.judged.grade >= cut.relevant_at_least]
    if cut.unjudged_is_irrelevant:
        in_gold, above = in_gold + cut.items - cut.judged_items, cut.hits.position - cut.hits.closed_up().position
    lost = _share(np.minimum(above, cut.relevant[case]), np.minimum(in_gold, cut.relevant)[case])
    return _share(cut.lists.total(case, 1 - lost), cut.relevant)


def ndcg(cut: Cut) -> Real:
    """The sum of gain / log2(position + 1), over that of the ideal list. `relevant_at_least` plays no part."""

    def discounted_gain(entries: Graded) -> Real:
        gaining = entries.where(entries.grade > 0)
        gains = gaining.grade if cut.gain == "linear" else _exactly(lambda grade: 2**grade - 1, gaining.grade)
        return cut.lists.total(gaining.case, gains / _exactly(log2, gaining.position + 1))

    # Rounding can lift a list whose grades differ only in their last bits above the ideal one.
    return np.minimum(_share(discounted_gain(cut.judged), discounted_gain(cut.lists.ideal.top(cut.k))), 1)


def judged_share(cut: Cut) -> Real:
    """The judged items in the top k, over the items there."""
    return _share(cut.judged_items, cut.items)


def short(cut: Cut) -> Real:
    """1 if the list has fewer than k items."""
    return (cut.lists.length < (cut.k or 0)).astype(np.float64)


FORMULAS: dict[str, Callable[[Cut], Real]] = {
    "precision": precision,
    "recall": recall,
    "f1": f1,
    "hit": hit,
    "mrr": reciprocal_rank,
    "map": average_precision,
    "rprec": r_precision,
    "bpref": bpref,
    "ndcg": ndcg,
    "judged": judged_share,
    "short": short,
}


def _share(part: Real | Whole, whole: Real | Whole) -> Real:
    shares: Real = np.divide(part, whole, out=np.zeros(len(part)), where=whole > 0)
    return shares


def _exactly(function: Callable[[float], float], values: Real | Whole) -> Real:
    """Through libm, as trec_eval: NumPy's own logarithms and powers differ in the last bit between processors."""
    distinct, index = np.unique(values, return_inverse=True)
    return np.array([function(value) for value in distinct.tolist()], np.float64)[index]
