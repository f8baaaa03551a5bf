"""Joins judgments and outputs to their cases, by identity and never by position."""

from dataclasses import replace

import polars as pl

from scoregate.core.errors import InputError, quoted
from scoregate.core.progress import log
from scoregate.core.records.tables import Cases, record_table
from scoregate.core.wording import counted


def with_judgments(cases: Cases | None, judgments: pl.DataFrame, file: str) -> Cases:
    """Without cases, the judgments' queries are the cases."""
    queries = judgments["case"].unique(maintain_order=True)
    if cases is None:
        return Cases(record_table({"id": query} for query in queries), judgments, file, file)
    require_a_match(queries, cases.ids, file, "judged query")
    if cases.judgments.height:
        both = judgments.join(cases.judgments, on=("case", "item")).filter(pl.col("grade") != pl.col("grade_right"))
        if both.height:
            cause = f"the document {quoted(both['item'][0])} has another grade in {cases.file}"
            raise InputError(cause, "Keep one of the two.", file, f"query {quoted(both['case'][0])}")
        judgments = pl.concat([judgments, cases.judgments.join(judgments, on=("case", "item"), how="anti")])
    return replace(cases, judgments=judgments, judgments_file=file)


def require_a_match(ids: pl.Series, known: pl.Series, file: str, noun: str) -> None:
    """Warns of the ids that match no case, and refuses a file in which none does."""
    strays = ids.filter(~ids.is_in(known.implode()))
    if len(strays) and len(strays) == len(ids):
        cause = (
            f"no {noun} matches a case: it has ids such as {quoted(ids[0])}, and the cases such as {quoted(known[0])}"
        )
        raise InputError(cause, "Spell the ids alike, or say under `columns` which column is the id.", file)
    if len(strays):
        share = f"{len(strays):,} of {counted(len(ids), 'id')}"
        log.warning("%s: no case matches %s, such as %s. They are left out.", file, share, quoted(strays[0]))
