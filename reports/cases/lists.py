"""The top of each ranked list, with its judgments, as the ranking scorer traces it."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import polars as pl

from scoregate.core.records.dataset import Batch
from scoregate.core.records.report import Report
from scoregate.scorers.ranking.scorer import Ranking

_DEPTHS = range(10, 21)
_MOST_MISSED = 10

Mark = Literal["relevant", "not relevant", "unjudged", "missed"]
Entry = tuple[int | None, str, Mark, float | None]
"""Rank, item, mark and grade. A missed item that was not returned at all has no rank."""


@dataclass(slots=True)
class Listing:
    """`missed` holds the best of the `all_missed` relevant items that are not in the top."""

    top: list[Entry] = field(default_factory=list)
    length: int = 0
    missed: list[Entry] = field(default_factory=list)
    all_missed: int = 0


class Lister(NamedTuple):
    scorer: Ranking
    depth: int

    @classmethod
    def of(cls, report: Report) -> "Lister":
        """With the tie rule and relevance threshold of the run's first ranking scorer, and refusing nothing."""
        first = next((one for one in report.scorers.values() if one.config["type"] == "ranking"), None)
        rules = {key: first.config[key] for key in ("ties", "relevant_at_least")} if first else {}
        cuts = [name.rpartition("@")[2] for name in first.metrics] if first else []
        depth = max((k for k in _DEPTHS if str(k) in cuts), default=_DEPTHS[0])
        return cls(Ranking.model_validate({"convention": "trec", "duplicates": "keep_first", **rules}), depth)

    def listings(self, batch: Batch) -> dict[str, Listing]:
        found: dict[str, Listing] = defaultdict(Listing)
        if not any(output and output.ranked for output in batch.answers):
            return found
        returned, absent = self.scorer.traced(batch, "")
        in_top = pl.col("rank") <= self.depth
        marks = pl.col("judgment").replace_strict({1: "relevant", 0: "not relevant"}, default="unjudged")
        top = returned.with_columns(length=pl.len().over("query_id"), mark=marks).filter(in_top)
        for case, length, *entry in top.select("query_id", "length", "rank", "document_id", "mark", "grade").rows():
            found[case].top.append(tuple(entry))
            found[case].length = length

        missed = pl.concat([returned.filter(~in_top, judgment=1), absent], how="diagonal")
        missed = missed.sort("grade", "rank", "document_id", descending=(True, False, False), nulls_last=True)
        missed = missed.with_columns(count=pl.len().over("query_id")).group_by("query_id").head(_MOST_MISSED)
        for case, count, rank, item, grade in missed.select("query_id", "count", "rank", "document_id", "grade").rows():
            found[case].missed.append((rank, item, "missed", grade))
            found[case].all_missed = count
        return found
