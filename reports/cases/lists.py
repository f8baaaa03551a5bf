"""The top of each ranked list with its judgments, as each of the run's ranking scorers sees it."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

import polars as pl
from msgspec.structs import replace

from scoregate.core.records.dataset import Batch
from scoregate.core.records.measures import MODEL_PREFIX
from scoregate.core.records.report import Report
from scoregate.core.records.run import Run
from scoregate.core.records.tables import JUDGMENTS
from scoregate.core.store.folder import Folder
from scoregate.reports.cases.standings import measures_with_baseline

if TYPE_CHECKING:
    from scoregate.scorers.ranking.scorer import Ranking

_DEPTHS = range(10, 21)
_KINDS = ("ranking", "relevance_judge")

Mark = Literal["relevant", "not relevant", "unjudged", "missed"]
ListedItem = tuple[int | None, str, Mark, float | None, str | None]
"""Rank, item, mark, grade, and the words of the model that gave the grade. A missed item has no rank."""
Grades = dict[tuple[str, str], tuple[float, str]]
"""A model's grade and words, by case and item."""


@dataclass(slots=True)
class Listing:
    """`ranks` are those of all relevant items that were returned. `below` has some that are not in the top."""

    top: list[ListedItem] = field(default_factory=list)
    length: int = 0
    below: list[ListedItem] = field(default_factory=list)
    ranks: list[int] = field(default_factory=list)
    relevant: int = 0


class Lister(NamedTuple):
    """`cuts` says how far down each of its metrics looks: to a rank, to the number of relevant items, or all."""

    name: str
    scorer: "Ranking | None"
    """None in a run that scores no ranking."""
    cuts: dict[str, int | Literal["relevant"] | None]
    graded_in: str | None = None
    """The metric that has a model's grades in its `detail`."""
    judged_only: bool = False

    def grades(self, run: Run, ids: pl.Series) -> Grades:
        if self.graded_in is None:
            return {}
        from scoregate.scorers.models.relevance import grades_in

        rows = measures_with_baseline(run, (pl.col("metric") == self.graded_in) & pl.col("case").is_in(ids.implode()))
        details = rows.select("case", "detail").drop_nulls().collect().iter_rows()
        return {(case, item): graded for case, detail in details for item, graded in grades_in(detail).items()}

    def listings(self, batch: Batch, grades: Grades, most_below: int) -> dict[str, Listing]:
        found: dict[str, Listing] = defaultdict(Listing)
        if not any(output and output.ranked for output in batch.answers):
            return found
        added = pl.DataFrame([(*pair, grade, 1) for pair, (grade, _) in grades.items()], JUDGMENTS, orient="row")
        cases = replace(batch.cases, judgments=pl.concat([batch.cases.judgments, added]))
        scorer = self.scorer or _plain_ranking()
        returned, absent = scorer.traced(replace(batch, cases=cases), "")
        if self.judged_only:
            returned = _judged_alone(returned, scorer.convention)

        def entries(rows: pl.DataFrame) -> list[tuple[str, ListedItem]]:
            columns = rows.select("query_id", "rank", "document_id", "mark", "grade").iter_rows()
            return [
                (case, (rank, item, mark, grade, grades[case, item][1] if (case, item) in grades else None))
                for case, rank, item, mark, grade in columns
            ]

        marks = pl.col("judgment").replace_strict({1: "relevant", 0: "not relevant"}, default="unjudged")
        returned, absent = returned.with_columns(mark=marks), absent.with_columns(mark=pl.lit("missed"))
        in_top = pl.col("rank") <= max((k for k in _DEPTHS if k in self.cuts.values()), default=_DEPTHS[0])
        for case, entry in entries(returned.filter(in_top)):
            found[case].top.append(entry)
        # The first and the last, so that some are shown on either side of any cut.
        place, count = pl.int_range(pl.len()).over("query_id"), pl.len().over("query_id")
        lower = returned.filter(~in_top, judgment=1).filter((place < most_below) | (place >= count - most_below))
        best = absent.sort("grade", descending=True, maintain_order=True).filter(place < most_below)
        for case, entry in entries(pl.concat([lower, best], how="diagonal")):
            found[case].below.append(entry)
        hits = pl.col("rank").filter(pl.col("judgment") == 1)
        for case, length, ranks in returned.group_by("query_id").agg(pl.len(), hits).iter_rows():
            found[case].length, found[case].ranks, found[case].relevant = length, ranks, len(ranks)
        for case, missed in absent.group_by("query_id").len().iter_rows():
            found[case].relevant += missed
        return found


def listers(report: Report, folder: Folder | None = None) -> list[Lister]:
    """One for each way in which a metric reads the lists, and one even where none does.

    To make listings, they need the run's `folder`, which has the pairs that a scorer excludes.
    """
    names = (name for kind in _KINDS for name, kept in report.scorers.items() if kept.config["type"] == kind)
    return [lister for name in names for lister in _listers_of(report, name, folder)] or [Lister("", None, {})]


def _listers_of(report: Report, name: str, folder: Folder | None) -> list[Lister]:
    from scoregate.scorers.ranking.scorer import Ranking, names_in

    kept = report.scorers[name]
    ranking, by_model = kept.config.get("ranking", name), kept.config["type"] != "ranking"
    scorer = Ranking.as_in(report, ranking).model_copy(update={"duplicates": "keep_first"})
    scorer = scorer.restored(ranking, folder) if folder else scorer
    graded_in = kept.metrics[0] if by_model else None
    usual, found = scorer.relevant_at_least, dict[tuple[float, bool], Lister]()
    for metric, parsed in names_in(kept).items():
        least, judged_only = way = usual if parsed.rel is None else parsed.rel, bool(parsed.judged_only)
        if way not in found:
            title = MODEL_PREFIX * by_model + ranking
            title += f", relevant from {least:g}" * (least != usual) + ", judged only" * judged_only
            its_own = scorer.model_copy(update={"relevant_at_least": least})
            found[way] = Lister(title, its_own, {}, graded_in, judged_only)
        found[way].cuts[metric] = "relevant" if parsed.kind == "rprec" else parsed.k
    return list(found.values())


def _plain_ranking() -> "Ranking":
    from scoregate.scorers.ranking.scorer import Ranking

    return Ranking.model_validate({"convention": "trec", "duplicates": "keep_first"})


def _judged_alone(returned: pl.DataFrame, convention: str) -> pl.DataFrame:
    is_judged = pl.col("grade") >= 0 if convention == "trec" else pl.col("grade").is_not_null()
    return returned.filter(is_judged).with_columns(rank=pl.int_range(1, pl.len() + 1).over("query_id"))
