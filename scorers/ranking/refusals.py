"""Judgments and lists that a `ranking` scorer refuses. Each refusal names the ids at fault."""

from typing import SupportsInt

import polars as pl

from scoregate.core.errors import InputError, quoted
from scoregate.core.records.tables import Cases, Catalogue, Outputs, ids_without
from scoregate.scorers.ranking.rows import Rows

_OTHER_CONVENTION = "Mend the file, or choose the convention `judged` or `trec`."


def require_complete_judgments(cases: Cases, documents: Catalogue | None) -> pl.Series:
    """Exactly one judgment for each pair of query and document. Returns the documents' ids."""
    judgments, file = cases.judgments, cases.judgments_file or cases.file
    items = judgments["item"].unique(maintain_order=True) if documents is None else documents.ids
    _refuse_any(judgments.filter(~pl.col("case").is_in(cases.ids.implode())), file, "is judged for an unknown query")
    _refuse_any(judgments.filter(~pl.col("item").is_in(items.implode())), file, "is judged but is an unknown document")
    _refuse_any(judgments.filter(pl.col("copies") > 1), file, "is judged more than once")

    whole = judgments.group_by("case").len().filter(pl.col("len") == len(items))["case"]
    settled = pl.concat([whole, pl.Series([case.id for case in cases.with_field("expected_top")], dtype=pl.String)])
    if len(short := ids_without(cases.ids, settled)):
        if items.is_empty():
            raise InputError("`complete` needs judgments, and there are none", _OTHER_CONVENTION, file)
        judged = judgments.filter(pl.col("case") == short[0])["item"]
        missing = ids_without(items, judged).to_frame("item").with_columns(case=pl.lit(short[0]))
        _refuse_any(missing, file, "has no judgment")
    return items


def require_complete_lists(cases: Cases, outputs: Outputs, items: pl.Series) -> None:
    """Only known queries and documents, and ranks that run 1, 2, 3."""
    if len(strangers := ids_without(outputs.ids, cases.ids)):
        place = f"query {quoted(strangers[0])}"
        raise InputError("it has a list but is an unknown query", _OTHER_CONVENTION, outputs.file, place)
    ranked = outputs.ranked
    _refuse_any(ranked.filter(~pl.col("item").is_in(items.implode())), outputs.file, "is an unknown document")

    numbered = ranked.filter(pl.col("rank").is_not_null().any().over("case")).sort("case", "rank", nulls_last=True)
    in_step = pl.col("rank").eq_missing(pl.int_range(1, pl.len() + 1).over("case"))
    _refuse_any(numbered.filter(~in_step), outputs.file, "breaks the ranks, which must run 1, 2, 3 without gaps")


def require_known_expectations(cases: Cases, documents: Catalogue) -> None:
    for field in ("expected_top", "expected_below"):
        expecting = cases.with_field(field)
        items = pl.Series([case.lookup(field) for case in expecting], dtype=pl.String)
        if expecting and len(unknown := (~items.is_in(documents.ids.implode())).arg_true()):
            cause = f"`{field}` is {quoted(items[unknown[0]])}, which is not in {documents.file or 'the documents'}"
            place = f"case {quoted(expecting[unknown[0]].id)}"
            raise InputError(cause, "Correct the id, or add the document.", cases.file, place)


def require_no_copies(rows: Rows) -> None:
    if rows.lists.first_copy:
        index, item = rows.lists.first_copy
        hint = "Remove the copy, or set `duplicates` to `keep_first`."
        raise _bad_list(rows, index, f"the document {quoted(item)} is ranked twice", hint)


def require_every_list(rows: Rows) -> None:
    for reason, cases in [*rows.without_a_list.items(), ("empty_ranking", rows.lists.length == 0)]:
        if cases.any():
            hint = "Add its list, or choose the convention `judged` or `trec`."
            raise _bad_list(rows, cases.argmax(), f"every query needs a list, and this one has none ({reason})", hint)


def require_no_holes(rows: Rows) -> None:
    lists = rows.lists
    if (holes := lists.count(lists.judged.case) < lists.length).any():
        hint = "Judge it, or choose the convention `judged` or `trec`."
        raise _bad_list(rows, holes.argmax(), "its list holds a document with no judgment", hint)


def _bad_list(rows: Rows, index: SupportsInt, cause: str, hint: str) -> InputError:
    file = rows.batch.outputs.file or f"system {rows.batch.system}"
    return InputError(cause, hint, file, f"query {quoted(rows.lists.ids[int(index)])}")


def _refuse_any(pairs: pl.DataFrame, file: str, fault: str) -> None:
    if pairs.height:
        others = f" (and {pairs.height - 1:,} more like it)" if pairs.height > 1 else ""
        cause = f"under `complete`, the document {quoted(pairs['item'][0])} {fault}{others}"
        raise InputError(cause, _OTHER_CONVENTION, file, f"query {quoted(pairs['case'][0])}")
