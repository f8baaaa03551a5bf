"""The trace: every returned document with its judgment, and every relevant one that was not returned."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from scoregate.core.files import spreadsheets


class Trace(NamedTuple):
    returned: pl.DataFrame
    missed: pl.DataFrame


def traced(system: str, entries: pl.DataFrame, judgments: pl.DataFrame, relevant_at_least: float) -> Trace:
    is_relevant = pl.col("grade") >= relevant_at_least
    relevant = judgments.filter(is_relevant)
    returned = entries.join(relevant.group_by("case").len(), on="case", how="left", maintain_order="left").select(
        query_id="case",
        system=pl.lit(system),
        rank="position",
        document_id="item",
        score="score",
        grade="grade",
        judgment=is_relevant.cast(pl.UInt8),
        cumulative_hits=is_relevant.fill_null(False).cum_sum().over("case"),
        total_relevant=pl.col("len").fill_null(0),
    )
    missed = relevant.join(entries, on=("case", "item"), how="anti").sort("item")
    return Trace(returned, missed.select(query_id="case", system=pl.lit(system), document_id="item", grade="grade"))


def trace_files(traces: Sequence[Trace], queries: pl.Series) -> dict[str, bytes]:
    """Query by query in their file's order, and within a query system by system."""
    order = queries.to_frame("query_id").with_row_index("query_order", 1)

    def in_order(frames: list[pl.DataFrame]) -> pl.DataFrame:
        return order.join(pl.concat(frames), on="query_id", maintain_order="left_right")

    returned = in_order([trace.returned for trace in traces]).with_columns(
        spreadsheets.as_text(pl.col("query_id", "system", "document_id")),
        pl.col("grade").cast(pl.String).str.strip_suffix(".0"),
    )
    missed = in_order([trace.missed for trace in traces]).drop("query_order")
    return {
        "rank_relevance.csv": returned.write_csv().encode(),
        "missing_relevant_documents.jsonl": missed.write_ndjson().encode(),
    }
