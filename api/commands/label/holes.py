"""The unjudged pairs of query and document that a ranking's metrics depend on most."""

import polars as pl

from scoregate.commands.label.queue import all_batches
from scoregate.core.files import spreadsheets
from scoregate.core.files.columns.conversations import input_as_text
from scoregate.core.records.run import Run
from scoregate.core.records.tables import description
from scoregate.core.store.runs import StoredRun
from scoregate.scorers.ranking.scorer import Ranking

_PAIR = ("case", "item")


def unjudged_pairs(stored: StoredRun, name: str, most: int) -> pl.DataFrame:
    """As the rows of a sheet."""
    scorer = Ranking.as_in(stored.report, name).restored(name, stored.inputs.folder)
    parts = (_of_a_part(stored.in_memory(stored.part(number)), scorer, most) for number in stored.inputs.parts)
    columns = _weightiest(pl.concat(parts), most).select(
        spreadsheets.as_id(pl.col(_PAIR)), "query", "text", grade=pl.lit("")
    )
    return columns.rename(dict(zip(columns.columns, spreadsheets.UNJUDGED_PAIRS, strict=True)))


def _of_a_part(run: Run, scorer: Ranking, most: int) -> pl.DataFrame:
    """A pair weighs 1 over its position, for each list that holds it and each metric that looks that far down."""
    cuts, batches, position = scorer.cuts, list(all_batches(run)), pl.col("position")
    depth = None if None in cuts else max(filter(None, cuts), default=None)
    holes = pl.concat(scorer.unjudged(scorer.scoped(batch), depth) for batch in batches)
    weight = pl.sum_horizontal(0, *(position <= k if k else 1 for k in cuts)) / position
    pairs = holes.group_by(_PAIR).agg(position.min(), weight=weight.sum().round(9))
    # A query with no judgment at all is in no metric yet.
    is_new = ~pl.col("case").is_in(run.dataset.cases.judgments["case"].implode())
    pairs = _weightiest(pairs.with_columns(is_new=is_new), most)

    queries = {case.id: input_as_text(case) for case in run.dataset.cases.among(pairs["case"])}
    catalogues = (batch.documents.among(pairs["item"]).by_id for batch in reversed(batches) if batch.documents)
    texts = {item: description(record) for records in catalogues for item, record in records.items()}
    return pairs.with_columns(
        query=pl.Series([queries[case] for case in pairs["case"]], dtype=pl.String),
        text=pl.Series([texts.get(item) for item in pairs["item"]], dtype=pl.String),
    )


def _weightiest(pairs: pl.DataFrame, most: int) -> pl.DataFrame:
    return pairs.sort("is_new", "position", -pl.col("weight"), *_PAIR).head(most)
