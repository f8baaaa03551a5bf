"""The top of every list as one metric sees it."""

from functools import cached_property
from typing import Literal

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from scoregate.core.stats.sample import Mask, Whole
from scoregate.scorers.ranking.lists import Graded, Lists

Convention = Literal["judged", "trec", "complete"]
Gain = Literal["linear", "exponential"]


class Cut(Struct, frozen=True, dict=True):
    """The top k of every list, or all of it where k is None, under a convention."""

    lists: Lists
    k: int | None
    convention: Convention
    relevant_at_least: float
    gain: Gain
    judged_only: bool = False
    """Unjudged items are removed before the cut. The convention `judged` removes them after it."""
    unjudged_is_irrelevant: bool = False
    """As if every unjudged item had been judged not relevant."""

    @cached_property
    def strict(self) -> "Cut":
        return replace(self, judged_only=False, unjudged_is_irrelevant=True)

    @property
    def drops_unjudged(self) -> bool:
        return self.judged_only or (self.convention == "judged" and not self.unjudged_is_irrelevant)

    @cached_property
    def judged(self) -> Graded:
        listed = self.lists.judged
        if self.judged_only:
            return listed.where(self.counts_as_judged(listed)).closed_up().top(self.k)
        return listed.top(self.k).closed_up() if self.drops_unjudged else listed.top(self.k)

    @cached_property
    def hits(self) -> Graded:
        return self.judged.where(self.judged.grade >= self.relevant_at_least)

    @cached_property
    def hit_count(self) -> Whole:
        return self.lists.count(self.hits.case)

    @cached_property
    def items(self) -> Whole:
        """How many stand in the top k, judged or not."""
        return self.lists.length if self.k is None else np.minimum(self.lists.length, self.k)

    @cached_property
    def judged_items(self) -> Whole:
        return self.lists.count(self.judged.case)

    @property
    def returned(self) -> Whole:
        """How many items count as returned."""
        return self.judged_items if self.drops_unjudged else self.items

    @cached_property
    def relevant(self) -> Whole:
        """R: the relevant items in the gold, returned or not."""
        gold = self.lists.ideal
        return self.lists.count(gold.case[gold.grade >= self.relevant_at_least])

    def counts_as_judged(self, entries: Graded) -> Mask:
        """To trec_eval, a negative grade marks an item that nobody has judged."""
        return (entries.grade >= 0) | (self.convention != "trec")
