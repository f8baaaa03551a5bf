"""Joins judgments and outputs to their cases, by identity and never by position."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import polars as pl
from msgspec.structs import replace

from scoregate.core.errors import InputError, quoted
from scoregate.core.files.columns.conversations import recorded_messages, stops_early
from scoregate.core.files.logs.log import SAMPLE_DIGEST, another_sample
from scoregate.core.progress import log
from scoregate.core.records.tables import Cases, Outputs, ids_without, parsed, record_table
from scoregate.core.wording import counted

_ROW_BITS = 52


class Match(NamedTuple):
    """How the ids of a file met the cases, in one part."""

    file: str
    noun: str
    ids: int
    strays: int
    first_stray: str | None
    first_case: str | None

    @classmethod
    def of(cls, ids: pl.Series, known: pl.Series, file: str, noun: str) -> Self:
        strays = ids.clear() if ids.equals(known) else ids_without(ids, known)
        return cls(file, noun, len(ids), len(strays), next(iter(strays[:1]), None), next(iter(known[:1]), None))


def require_a_match(parts: Sequence[Match]) -> None:
    """Warns of the ids that match no case, and refuses a file in which none does."""
    ids, strays = sum(part.ids for part in parts), sum(part.strays for part in parts)
    if not strays:
        return
    file, noun, *_, stray, _ = next(part for part in parts if part.strays)
    if strays == ids:
        case = next(part.first_case for part in parts if part.first_case is not None)
        cause = f"no {noun} matches a case: it has ids such as {quoted(stray)}, and the cases such as {quoted(case)}"
        raise InputError(cause, "Spell the ids alike, or say under `columns` which column is the id.", file)
    share = f"{strays:,} of {counted(ids, 'id')}"
    log.warning("%s: no case matches %s, such as %s. They are left out.", file, share, quoted(stray))


def refuse_other_samples(cases: Cases, outputs: Outputs) -> None:
    """A log's ids are often mere positions, which mean other samples once its dataset is shuffled or edited."""
    if (given := _sample_digests(outputs.table)).height:
        both = given.join(_sample_digests(cases.table), on="id", maintain_order="left")
        for name in both.filter(pl.col("digest") != pl.col("digest_right"))["id"].head(1):
            raise another_sample(name, cases.file).at(outputs.file)


def _sample_digests(records: pl.DataFrame) -> pl.DataFrame:
    marked = records.filter(pl.col("record").str.contains(f'"{SAMPLE_DIGEST}":', literal=True))
    return marked.select("id", digest=pl.col("record").str.json_path_match(f"$.columns.{SAMPLE_DIGEST}"))


def with_unfinished_conversations(turns: Mapping[str, Sequence[str]], outputs: Outputs) -> Outputs:
    """These become errors, since a reply to an earlier turn would otherwise be graded as the answer."""
    if not turns:
        return outputs
    unfinished = [
        record | {"error": "the conversation ends before the last turn is answered"}
        for record in parsed(outputs.table.filter(pl.col("id").is_in(list(turns))))
        if "error" not in record and stops_early(turns[record["id"]], _messages(record), record.get("text"))
    ]
    return replace(outputs, table=outputs.table.update(record_table(unfinished), on="id")) if unfinished else outputs


def _messages(output: Mapping[str, Any]) -> list[dict[str, Any]]:
    return recorded_messages(output.get("messages"), output.get("wrapped"))


def queries_as_cases(files: Sequence[pl.DataFrame]) -> Cases:
    """From the rows of each file of judgments."""
    each = (rows.select(id="case", row=pl.col("row") + (number << _ROW_BITS)) for number, rows in enumerate(files))
    firsts = pl.concat(each).unique("id", keep="first", maintain_order=True)
    return Cases(firsts.select("id", pl.struct("id").struct.json_encode().alias("record"), "row"))


def with_judgments(cases: Cases, judgments: pl.DataFrame, file: str) -> Cases:
    if cases.judgments.height:
        both = judgments.join(cases.judgments, on=("case", "item")).filter(pl.col("grade") != pl.col("grade_right"))
        if both.height:
            cause = f"the document {quoted(both['item'][0])} has another grade in {cases.judgments_file}"
            raise InputError(cause, "Keep one of the two.", file, f"query {quoted(both['case'][0])}")
        judgments = pl.concat([judgments, cases.judgments.join(judgments, on=("case", "item"), how="anti")])
    files = " or ".join(filter(None, (cases.judgments_file, file)))
    return replace(cases, judgments=judgments, file=cases.file or file, judgments_file=files)
