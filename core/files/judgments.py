"""Relevance judgments."""

import polars as pl

from scoregate.core.errors import InputError, quoted
from scoregate.core.files.builders import merged
from scoregate.core.files.columns import names
from scoregate.core.files.faults import Faults, naming
from scoregate.core.files.formats.forms import open_table
from scoregate.core.files.formats.table import Table
from scoregate.core.files.formats.trec import SHORT_QRELS
from scoregate.core.files.pairs import pair_columns, pair_frames
from scoregate.core.files.records import read_records
from scoregate.core.files.source import Source
from scoregate.core.progress import log


def read_judgments(source: Source) -> pl.DataFrame:
    """Judgments in their file's order. Equal twins count as `copies`, and differing ones are refused."""
    with naming(source.name):
        table = open_table(source, "judgments")
        if "document" not in source.columns and not names.called(names.JUDGMENT["document"], table.columns):
            return _of_records(table, source)
        wanted = pair_columns(table, names.JUDGMENT, source.columns)
        is_ranked = names.called(["rank"], table.columns) and "grade" not in source.columns
        if is_ranked and ("grade" not in wanted or names.called(["score"], wanted["grade"])):
            raise _a_run(table, "it has ranks and no grades")
        if "grade" not in wanted:
            raise names.no_column_for("grade", table.columns)
        flags = names.called([names.RELEVANT], table.columns)
        if flags and "grade" not in source.columns and names.called(["score"], wanted["grade"]):
            hint = f"If that is a system's score, say `columns: {{grade: {flags[0]}}}`."
            log.warning("%s: the grades are taken from %s. %s", source.name, quoted(wanted["grade"][0]), hint)
        rows = pl.concat(pair_frames(table, wanted)).rename({"query": "case", "document": "item"})
        if table.columns is SHORT_QRELS and source.format is None and _counts_up(rows):
            raise _a_run(table, "its third column counts 1, 2, 3 for each query")
        judgments = merged(rows)
        if judgments.select(pl.struct("case", "item").hash().n_unique()).item() < judgments.height:
            _refuse_disagreements(rows, table)
        return judgments.rechunk()


def _of_records(table: Table, source: Source) -> pl.DataFrame:
    """From nested JSON, or from cases that each have their `relevance`."""
    if names.called(names.OUTPUT["ranking"], table.columns) and not names.called(
        names.CASE["relevance"], table.columns
    ):
        raise _a_run(table, "it has rankings and no grades")
    if table.dialect.cells and not names.called(names.CASE["relevance"], table.columns) and not source.columns:
        raise names.no_column_for("document", table.columns)
    cases, _ = read_records(table, source, cases=True, outputs=False)
    if cases.judgments.is_empty():
        raise InputError("the file holds no judgments", "Give rows of query, document and grade.")
    return cases.judgments


def _a_run(table: Table, sign: str) -> InputError:
    hint = "Give the judgments first and the run after. If these are judgments, call their column `grade` in a header."
    return InputError(f"this is a run, where judgments belong: {sign}", hint, place=table.place(1))


def _counts_up(rows: pl.DataFrame) -> bool:
    counts = pl.col("grade") == pl.int_range(1, pl.len() + 1).over("case")
    return bool(rows.select(counts.all() & (pl.col("grade").max() > 1)).item())


def _refuse_disagreements(rows: pl.DataFrame, table: Table) -> None:
    def why(case: str, item: str, grade: float, first_grade: float, first_line: int) -> InputError:
        pair = f"query {quoted(case)} and document {quoted(item)}"
        cause = f"{pair} are judged {grade:g} here, but {first_grade:g} at {table.place(first_line)}"
        return InputError(cause, "Keep one judgment for each pair.")

    firsts = pl.col("grade", "line").first().over("case", "item").name.prefix("first_")
    bad = rows.select("line", "case", "item", "grade", firsts).filter(pl.col("grade") != pl.col("first_grade"))
    Faults(table.place).note(bad, why).refuse()
