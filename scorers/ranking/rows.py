"""Turns a batch's lists into rows of measures: which cases are excluded from which metric, and what is counted."""

from collections.abc import Mapping
from functools import cached_property, lru_cache, partial

import numpy as np
import orjson
import polars as pl
from msgspec import Struct

from scoregate.core.records.case import Output, why_unanswered
from scoregate.core.records.dataset import Batch
from scoregate.core.records.measures import measure_frame
from scoregate.core.stats.sample import Mask, Real, Whole
from scoregate.scorers.ranking.cut import Cut
from scoregate.scorers.ranking.lists import Lists
from scoregate.scorers.ranking.names import Name

Reasons = list[tuple[str, Mask]]


class Rows(Struct, frozen=True, dict=True):
    batch: Batch
    lists: Lists
    missing_is_zero: bool
    is_invalid: Mask
    removed: Whole
    """How many items `exclude` has taken out of each list."""

    @cached_property
    def without_a_list(self) -> dict[str, Mask]:
        by_case = [_why_no_list(output) for output in self.batch.answers]
        return {reason: np.array(by_case, object) == reason for reason in sorted(filter(None, set(by_case)))}

    def quality(self, metric: str, name: Name, cut: Cut) -> pl.DataFrame:
        reasons = [("no_gold", ~self._has_gold)]
        if cut.convention != "trec" and name.measure.needs_relevant:
            reasons.append(("no_relevant", cut.relevant == 0))
        reasons += self._unusable(self.missing_is_zero)
        if cut.convention != "trec":
            reasons.append(("no_judged_items", (cut.judged_items == 0) & self._has_a_list))
        whole = cut.strict if cut.judged_only else cut
        counts = self._counts(self._has_gold) | {"unjudged_items": (whole.items - whole.judged_items) * self._has_gold}
        frame = self._frame(metric, _values(name, cut), reasons, counts)
        if not cut.drops_unjudged:
            return frame
        return frame.with_columns(paired=pl.when(pl.col("excluded").is_null()).then(_values(name, cut.strict)))

    def description(self, metric: str, name: Name, cut: Cut) -> pl.DataFrame:
        reasons = self._unusable()
        if name.kind == "judged":
            reasons = [("no_gold", ~self._has_gold), *reasons, ("empty_ranking", cut.items == 0)]
        elif name.kind == "rbp_residual":
            reasons = [("no_gold", ~self._has_gold), *self._unusable(self.missing_is_zero)]
        return self._frame(metric, _values(name, cut), reasons)

    def outranks(self, metric: str) -> pl.DataFrame:
        """1 where `expected_top` is listed, and `expected_below` is lower or not listed."""
        pairs = [(case.expected_top, case.expected_below) for case, _ in self.batch.pairs]
        wanted = pl.DataFrame(pairs, {"top": pl.String, "below": pl.String}, orient="row").with_row_index()
        entries = self.lists.entries().select(pl.col("index").cast(pl.UInt32), "item", "position")

        def position_of(column: str) -> Real:
            found = wanted.join(
                entries, left_on=("index", column), right_on=("index", "item"), how="left", maintain_order="left"
            )
            return found["position"].cast(pl.Float64).fill_null(np.inf).to_numpy()

        has_pair = np.array([None not in pair for pair in pairs], bool)
        reasons = [("no_gold", ~has_pair), *self._unusable(self.missing_is_zero)]
        above = position_of("top") < position_of("below")
        return self._frame(metric, above.astype(np.float64), reasons, self._counts(has_pair))

    def backfill(self, metric: str, position: int, entries: pl.DataFrame) -> pl.DataFrame:
        there = entries.filter(pl.col("position") == position)

        def comes_from(origin: str) -> Mask:
            return self.lists.count(there.filter(pl.col("origin") == origin)["index"].to_numpy()) > 0

        backfilled = comes_from("backfill")
        unknown = [("no_position", self.lists.length < position), ("no_origin", ~(backfilled | comes_from("model")))]
        return self._frame(metric, backfilled.astype(np.float64), self._unusable() + unknown)

    @cached_property
    def _has_gold(self) -> Mask:
        return self.lists.count(self.lists.ideal.case) > 0

    @cached_property
    def _has_a_list(self) -> Mask:
        has_none: Mask = np.any([np.zeros(len(self.lists.ids), bool), *self.without_a_list.values()], axis=0)
        return ~has_none

    def _unusable(self, missing_is_zero: bool = False) -> Reasons:
        """A failed call is never a score: only a list that is simply absent can count as 0."""
        reasons = [one for one in self.without_a_list.items() if not (missing_is_zero and one[0] == "missing_output")]
        return [*reasons, ("invalid_ranking", self.is_invalid)]

    def _counts(self, among: Mask) -> dict[str, Whole]:
        counts = {"tied_items": self.lists.tied, "duplicate_items": self.lists.copies, "excluded_items": self.removed}
        if self.missing_is_zero and (absent := self.without_a_list.get("missing_output")) is not None:
            counts["missing_output"] = absent.astype(np.int64)
        return {name: values * among for name, values in counts.items()}

    def _frame(self, metric: str, values: Real, reasons: Reasons, counts: Mapping[str, Whole] = {}) -> pl.DataFrame:
        """A case is excluded under the first reason that holds for it."""
        first = np.zeros(len(values), np.uint8)
        for number, (_, cases) in reversed(list(enumerate(reasons, 1))):
            first[cases] = number
        columns = {"numerator": pl.Series(values), "denominator": pl.Series(np.ones(len(values)))}
        if first.any():
            columns["excluded"] = pl.Series([None, *(reason for reason, _ in reasons)], dtype=pl.String).gather(first)
        if counted := {name: values for name, values in counts.items() if values.any()}:
            columns["counts"] = _as_json(counted)
        return measure_frame(self.batch.system, self.batch.repeat, self.lists.ids, metric, columns)


def _values(name: Name, cut: Cut) -> Real:
    return name.measure.formula(cut, **name.arguments)


def _why_no_list(output: Output | None) -> str | None:
    return why_unanswered(output) or (None if output and output.ranked else "not_a_ranking")


def _as_json(counts: Mapping[str, Whole]) -> pl.Series:
    """Without the zeros, so that a case's text is the same in any batch."""
    rows = zip(*(values.tolist() for values in counts.values()), strict=True)
    return pl.Series(list(map(partial(_json_object, tuple(counts)), rows)), dtype=pl.String)


@lru_cache(maxsize=1 << 14)
def _json_object(names: tuple[str, ...], row: tuple[int, ...]) -> str | None:
    counts = {name: count for name, count in zip(names, row, strict=True) if count}
    return orjson.dumps(counts).decode() if counts else None
