"""Relevance judgments."""

from collections.abc import Callable, Iterator

import polars as pl
from msgspec.structs import replace

from scoregate.core.errors import InputError, quoted
from scoregate.core.files import spreadsheets
from scoregate.core.files.builders import may_have_twins, merged
from scoregate.core.files.columns import names
from scoregate.core.files.faults import Faults
from scoregate.core.files.formats.table import Table, Wanted
from scoregate.core.files.formats.trec import SHORT_QRELS
from scoregate.core.files.pairs import pair_columns, pair_frames
from scoregate.core.files.stretches import Stretch
from scoregate.core.progress import warn


def judgment_columns(stretch: Stretch) -> Wanted | None:
    """The columns of a table with a row for each judgment; None for nested JSON, or cases with their `relevance`.

    In a table without grades, every pair is relevant.
    """
    table, source = stretch.table, stretch.source
    if "document" not in source.columns and not names.called(names.JUDGMENT["document"], table.columns):
        has_relevance = names.called(names.CASE["relevance"], table.columns)
        if names.called(names.OUTPUT["ranking"], table.columns) and not has_relevance:
            raise _a_run(table, "it has rankings and no grades")
        if table.dialect.cells and not has_relevance and not source.columns:
            raise names.no_column_for("document", table.columns)
        return None
    wanted = pair_columns(table, names.JUDGMENT, source.columns)
    is_ranked = names.called(["rank"], table.columns) and "grade" not in source.columns
    if is_ranked and ("grade" not in wanted or names.called(["score"], wanted["grade"])):
        raise _a_run(table, "it has ranks and no grades")
    if "grade" not in wanted:
        if len(table.columns) == len(wanted) or "grade" in source.columns:
            return wanted
        error = names.no_column_for("grade", table.columns)
        raise InputError(error.cause, f"{error.hint} If every listed pair is relevant, say `columns: {{grade: null}}`.")
    flags = names.called([names.RELEVANT], table.columns)
    if flags and "grade" not in source.columns and names.called(["score"], wanted["grade"]):
        hint = f"If that is a system's score, say `columns: {{grade: {flags[0]}}}`."
        warn("%s: the grades are taken from %s. %s", source.name, quoted(wanted["grade"][0]), hint)
    return wanted


def judgment_frames(stretch: Stretch, wanted: Wanted) -> Iterator[pl.DataFrame]:
    starts_its_file = not (stretch.span and stretch.span[0])
    if starts_its_file and "grade" in wanted and stretch.table.columns is SHORT_QRELS and not stretch.source.format:
        # The file's first block decides, wherever the stretch ends.
        start = next(pair_frames(replace(stretch, span=None) if stretch.span else stretch, wanted), None)
        if start is not None and _counts_up(start):
            raise _a_run(stretch.table, "its third column counts 1, 2, 3 for each query")
    is_our_sheet = stretch.table.dialect.cells and spreadsheets.may_be_unjudged_pairs(stretch.table.columns)
    for frame in pair_frames(stretch, wanted):
        if is_our_sheet:
            frame = frame.with_columns(spreadsheets.id_in(pl.col(one)) for one in ("query", "document"))
        yield frame.select(case="query", item="document", grade="grade" if "grade" in wanted else 1.0, row="row")


def judgments_in(rows: pl.DataFrame, place: Callable[[int], str]) -> pl.DataFrame:
    """Judgments in their file's order. Equal twins count as `copies`, and differing ones are refused."""
    judgments = merged(rows)
    if may_have_twins(judgments):
        _refuse_disagreements(rows, place)
    return judgments.rechunk()


def _a_run(table: Table, sign: str) -> InputError:
    hint = "Give the judgments first and the run after. If these are judgments, call their column `grade` in a header."
    return InputError(f"this is a run, where judgments belong: {sign}", hint, place=table.place(1))


def _counts_up(rows: pl.DataFrame) -> bool:
    counts = pl.col("grade") == pl.int_range(1, pl.len() + 1).over("query")
    return bool(rows.select(counts.all() & (pl.col("grade").max() > 1)).item())


def _refuse_disagreements(rows: pl.DataFrame, place: Callable[[int], str]) -> None:
    def why(case: str, item: str, grade: float, first_grade: float, first_row: int) -> InputError:
        pair = f"query {quoted(case)} and document {quoted(item)}"
        cause = f"{pair} are judged {grade:g} here, but {first_grade:g} at {place(first_row)}"
        return InputError(cause, "Keep one judgment for each pair.")

    firsts = pl.col("grade", "row").first().over("case", "item").name.prefix("first_")
    bad = rows.select("row", "case", "item", "grade", firsts).filter(pl.col("grade") != pl.col("first_grade"))
    Faults(place).note(bad, why).refuse()
