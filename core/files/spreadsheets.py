"""Text on its way through a spreadsheet, which would run some of it as a formula and round some to a number."""

from collections.abc import Iterable

import polars as pl

from scoregate.core.records.case import column_key

BYTE_ORDER_MARK = b"\xef\xbb\xbf"
"""Without it, Excel takes UTF-8 for another encoding."""

UNJUDGED_PAIRS = ("query_id", "doc_id", "query", "text", "grade")
"""The columns of the sheet that `label` writes for a ranking."""

_FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r])"
_NO_ID_TO_EXCEL = r"^('|0\d+$|\d{12,}$|\d+[eE]\d+$|\d+([-/.,:]\d+)+$)"


def as_text(cells: pl.Expr) -> pl.Expr:
    return cells.str.replace(_FORMULA, "'$1")


def as_id(cells: pl.Expr) -> pl.Expr:
    """It must come back as it went, be it 007 or 1-2."""
    return as_text(cells.str.replace(_NO_ID_TO_EXCEL, "'$1"))


def id_in(cells: pl.Expr) -> pl.Expr:
    """An apostrophe that `as_id` would not have written is part of the id."""
    bare = cells.str.strip_prefix("'")
    return pl.when(as_id(bare) == cells).then(bare).otherwise(cells)


def may_be_unjudged_pairs(columns: Iterable[str]) -> bool:
    """People remove the columns that they do not need, and retype a header."""
    return {"queryid", "docid", "grade"} <= set(map(column_key, columns))
