"""The pairs of query and item that `exclude` takes out of every list, such as what a user has already seen."""

from typing import NamedTuple, Self

import numpy as np
import polars as pl
from msgspec.structs import replace

from scoregate.core.digests import digest_of_pieces
from scoregate.core.errors import InputError, quoted
from scoregate.core.files import Source, read_pairs
from scoregate.core.records.dataset import Batch, Dataset
from scoregate.core.records.tables import Cases, rows_among
from scoregate.core.stats.sample import Whole
from scoregate.scorers.doubts import Doubt

_PAIR = ("case", "item")
_PAIRS_AT_ONCE = 100_000


class Exclusions(NamedTuple):
    pairs: pl.DataFrame
    file: str = ""

    @classmethod
    def read(cls, source: Source) -> Self:
        return cls(read_pairs(source).sort(_PAIR), source.name)

    @property
    def digest(self) -> str:
        pieces = (some.write_ndjson() for some in self.pairs.iter_slices(_PAIRS_AT_ONCE))
        return digest_of_pieces("scoregate.exclusions/1", pieces)

    def of(self, cases: Cases) -> pl.DataFrame:
        return rows_among(self.pairs, "case", cases.ids)

    def applied(self, batch: Batch) -> tuple[Batch, Whole]:
        """The batch without them, and how many items each case has lost."""
        ranked, pairs, ids = batch.outputs.ranked, self.of(batch.cases), batch.cases.ids
        marked = ranked.join(pairs.with_columns(is_out=True), on=_PAIR, how="left", maintain_order="left")
        is_out = marked["is_out"].is_not_null()
        lost = dict(ranked["case"].filter(is_out).value_counts().iter_rows())
        outputs = replace(batch.outputs, ranked=ranked.filter(~is_out))
        return replace(batch, outputs=outputs), np.array([lost.get(case, 0) for case in ids], np.int64)

    def doubts(self, dataset: Dataset, relevant_at_least: float) -> list[Doubt]:
        """A file that matches nothing would leave the figures as they were, and look as if it had worked."""
        cases, (query, item) = dataset.cases, map(quoted, self.pairs.row(0))
        cause = f"none of its queries is among the cases; its first pair is the query {query} with the item {item}"
        unmatched = InputError(cause, "Use the judgments' ids, with the query or user first.", self.file)
        doubts = [Doubt.unless((own := self.of(cases)).height, unmatched), self.doubt_about_items(dataset.items())]
        if own.join(cases.judgments.filter(pl.col("grade") >= relevant_at_least), on=_PAIR).height:
            warning = f"{self.file} excludes items that are judged relevant. They count as missed by every system."
            doubts.append(Doubt(warning, warning))
        return doubts

    def doubt_about_items(self, known: pl.Series) -> Doubt:
        items = self.pairs["item"]
        cause = f"none of its items, such as {quoted(items[0])}, is in any list or judgment"
        return Doubt.unless(known.is_in(items.implode()).any(), f"{self.file}: {cause}. Are they spelt alike?")
