"""Tells a source's form from its content, helped by its name, and opens it as a table."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Literal

import polars as pl

from scoregate.core.errors import InputError
from scoregate.core.files import strict_json
from scoregate.core.files.formats.delimited import NO_SEPARATOR, Delimited, find_separator, sample
from scoregate.core.files.formats.frames import Frame
from scoregate.core.files.formats.header import Header, headerless, is_blank, starts_with_names, unknown_columns
from scoregate.core.files.formats.json_forms import JsonLines, json_document, table_in
from scoregate.core.files.formats.parquet import Parquet
from scoregate.core.files.formats.table import Table, empty
from scoregate.core.files.formats.text import Span, TextFile
from scoregate.core.files.formats.trec import PAIRS, QRELS, RUN, Trec, trec_columns
from scoregate.core.files.locations import is_url
from scoregate.core.files.logs import tools
from scoregate.core.files.logs.log import Log
from scoregate.core.files.source import Source

Holds = Literal["cases", "outputs", "documents", "judgments"]

# The fields that a bare text, and a bare list or map of items, stand for beside an id.
_BARE: dict[Holds, tuple[str, str | None]] = {
    "cases": ("input", None),
    "outputs": ("text", "ranking"),
    "documents": ("text", None),
    "judgments": ("relevance", "relevance"),
}
_WEIGHT_OF_PARQUET = 6.0
_BYTES_BESIDE_A_ROW = 100
_LFS_POINTER = b"version https://git-lfs."
_NEVER_BARE_IDS = (".json", ".jsonl", ".ndjson", ".parquet", ".xlsx")
_JSON_START = re.compile(r'\{\s*(?:["}]|$)|\[\s*(?:[\[\]{"]|-?\d+\s*[,\]]|$)')
_NESTED_START = re.compile(r'\{\s*"[^"]*"\s*:\s*[\[{]')
_BARE_ID = re.compile(r"[^\s,;\[{#][^\s,;]*")
_USUAL_ROWS: dict[Holds, tuple[str, ...]] = {"outputs": RUN, "judgments": QRELS}


def open_table(source: Source, holds: Holds, span: Span | None = None) -> Table:
    """Another tool's log is read as one, unless the source names its `format`."""
    table = _as_written(source, holds, span)
    if source.format is None and not table.dialect.cells and tools.are_of_a_log(table.columns):
        table = tools.log_in_rows(table, source.path)
    if not source.columns:
        tools.refuse_unread_tools(table.columns)
    if isinstance(table, Log) and holds not in ("cases", "outputs"):
        raise InputError(f"this is another tool's log, which holds no {holds}", "Give it as cases or as a system.")
    return table


def _as_written(source: Source, holds: Holds, span: Span | None) -> Table:
    if source.data is not None:
        return _in_memory(source, holds)
    file = TextFile(source.path, source.encoding, span)
    if file.start.startswith(_LFS_POINTER):
        raise InputError("it is only Git LFS's pointer to the file", "Fetch it with `git lfs pull`.")
    if _is_parquet(file, source):
        return Parquet(file)
    if source.format is None and (log := tools.log_in_archive(file)):
        return log
    if source.format == "xlsx" or file.start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from scoregate.core.files.formats.workbook import workbook

        return workbook(file, source, _BARE[holds][0])
    if not file.head.strip():
        if file.is_short:
            raise empty()
        raise InputError("the file starts with nothing but white space", "Remove it.", place="line 1")
    match source.format or _json_form(file):
        case "jsonl":
            return JsonLines(file)
        case "json":
            return json_document(file, source.columns, _BARE[holds], may_be_a_log=source.format is None)
    return _plain_text(file, source, holds)


def weight_of(source: Source) -> float:
    """About how many bytes a byte of the file takes in memory, going by its start."""
    file = TextFile(source.path, source.encoding)
    if _is_parquet(file, source):
        return _WEIGHT_OF_PARQUET
    return file.expansion() * (1 + _BYTES_BESIDE_A_ROW * file.start.count(b"\n") / max(len(file.start), 1))


def has_spans(source: Source, holds: Holds) -> bool:
    """Whether stretches of the file can be read side by side."""
    file = TextFile(source.path, source.encoding)
    if _is_parquet(file, source):
        return not (is_url(source.path) or source.where)
    if source.where or not file.has_spans or not file.head.strip() or "\0" in file.head:
        return False
    form = source.format or _json_form(file)
    if form == "jsonl":
        return not _is_a_log(file)
    return form in (None, "trec") and isinstance(_plain_text(file, source, holds), Trec)


def _is_a_log(file: TextFile) -> bool:
    """A log's rows depend on one another. A file without a good row is refused when it is read."""
    with suppress(InputError):
        return tools.are_of_a_log(JsonLines(file).columns)
    return False


def _is_parquet(file: TextFile, source: Source) -> bool:
    return source.format == "parquet" or (
        file.start.startswith(b"PAR1") and (b"\0" in file.start or file.suffix == ".parquet")
    )


def _json_form(file: TextFile) -> Literal["json", "jsonl"] | None:
    head = file.head.strip()
    named_lines = file.suffix in (".jsonl", ".ndjson")
    if not _JSON_START.match(head):
        if not ((named_lines or file.suffix == ".json") and (head[0] == "[" or "{" in head)):
            return None
        return "jsonl" if named_lines and head[0] != "[" else "json"
    first, _, rest = head.partition("\n")
    if head[0] == "[" or (not rest and file.is_short):
        return "json"
    if not rest:
        return "jsonl" if named_lines or (file.suffix != ".json" and not _NESTED_START.match(head)) else "json"
    # A first line that is cut off is still one record of many, if the next starts another.
    ending = first.rstrip()[-1]
    return "jsonl" if ending == "}" or (rest.startswith("{") and (named_lines or ending not in "[,:")) else "json"


def _plain_text(file: TextFile, source: Source, holds: Holds) -> Table:
    """A table with a header, or else TREC rows, or else a list of ids or of ids and texts."""
    if source.format == "trec":
        return Trec(file, source, trec_columns(file, holds == "judgments") or _USUAL_ROWS.get(holds, RUN))
    if found := find_separator(file, source):
        return Delimited(file, source, *found)
    if "\0" in file.head:
        raise InputError("the file is not text, Parquet or a workbook", "Export it as CSV or JSON Lines.")
    separator = source.separator or ("\t" if "\t" in file.head else NO_SEPARATOR)
    rows = [row for row in sample(file, separator) if not is_blank(row[1])]
    if not rows:
        raise empty()
    if holds == "judgments" and not source.columns.keys() - {"grade"} and (pairs := _bare_pairs(file, source)):
        return pairs
    if holds in _USUAL_ROWS and not source.separator:
        if columns := trec_columns(file, holds == "judgments"):
            return Trec(file, source, columns)
        # What is no table is taken for TREC rows gone wrong, so that the refusal says what those look like.
        is_table = file.suffix == ".csv" or re.search("[,;]", rows[0][1][0])
        if not is_table and (holds == "judgments" or separator == NO_SEPARATOR):
            return Trec(file, source, _USUAL_ROWS[holds])
    if separator == NO_SEPARATOR and (holds in _USUAL_ROWS or not _is_list_of_ids(file, source)):
        raise unknown_columns(max((sample(file, one) for one in ",;|"), key=lambda rows: len(rows[0][1])), source)
    return Delimited(file, source, separator, headerless(rows, source, _BARE[holds][0]))


def _bare_pairs(file: TextFile, source: Source) -> Table | None:
    """Two ids in each row and no header, as recommenders keep their users and items."""
    for separator in source.separator or "\t,; ":
        rows = [row for row in sample(file, separator) if not is_blank(row[1])]
        ids = [[cell.strip() for cell in cells if cell or separator != " "] for _, cells in rows]
        if all(len(pair) == len(PAIRS) and all(map(_BARE_ID.fullmatch, pair)) for pair in ids):
            if source.header is None and starts_with_names(ids):
                raise unknown_columns(rows, source)
            is_spaced = separator == " "
            return Trec(file, source, PAIRS) if is_spaced else Delimited(file, source, separator, Header(0, [*PAIRS]))
    return None


def _is_list_of_ids(file: TextFile, source: Source) -> bool:
    lines = file.head.strip().split("\n", 50)[:50]
    has_columns = 2 * sum(bool(re.search(r"[,;]|\S +\S+ +\S+ +\d", line)) for line in lines) > len(lines)
    return source.header is False or not (has_columns or source.columns or file.suffix in _NEVER_BARE_IDS)


def _in_memory(source: Source, holds: Holds) -> Table:
    data = source.data
    if isinstance(data, pl.LazyFrame):
        data = data.collect()
    if isinstance(data, pl.DataFrame):
        return Frame(data)
    if hasattr(data, "columns") and hasattr(data, "to_dict"):
        has_named_index = getattr(getattr(data, "index", None), "name", None) not in (None, *data.columns)
        data = (data.reset_index() if has_named_index else data).to_dict("records")
    elif hasattr(data, "__arrow_c_stream__"):
        return Frame(pl.DataFrame(data))
    elif isinstance(data, Iterable) and not isinstance(data, Mapping | list | bytes):
        data = list(data)
    if isinstance(data, list) and data and hasattr(data[0], "_asdict"):
        data = [row._asdict() if hasattr(row, "_asdict") else row for row in data]
    return table_in(strict_json.plain(data), source.columns, _BARE[holds])
