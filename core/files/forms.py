"""Tells a source's form from its content, helped by its name, and opens it as a table."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal

import polars as pl

from scoregate.core.errors import InputError
from scoregate.core.files import strict_json
from scoregate.core.files.delimited import NO_SEPARATOR, Delimited, find_separator, sample
from scoregate.core.files.frames import Frame, parquet
from scoregate.core.files.header import headerless, is_blank, unknown_columns
from scoregate.core.files.json_forms import JsonLines, json_document, table_in
from scoregate.core.files.source import Source
from scoregate.core.files.table import Table, empty
from scoregate.core.files.text import TextFile
from scoregate.core.files.trec import Trec, trec_columns
from scoregate.core.files.workbook import workbook

Holds = Literal["cases", "outputs", "documents", "judgments"]

# The fields that a bare text, and a bare list or map of items, stand for beside an id.
_BARE: dict[Holds, tuple[str, str | None]] = {
    "cases": ("input", None),
    "outputs": ("text", "ranking"),
    "documents": ("text", None),
    "judgments": ("relevance", "relevance"),
}
_OTHER_PACKINGS = {b"BZh9": "bzip2", b"\xfd7zX": "xz", b"\x28\xb5\x2f\xfd": "zstd"}
_JSON_START = re.compile(r'\{\s*(?:["}]|$)|\[\s*(?:[\[\]{"]|-?\d+\s*[,\]]|$)')
_JSON_LINES_NAMES = (".jsonl", ".ndjson")


def open_table(source: Source, holds: Holds) -> Table:
    if source.data is not None:
        return _in_memory(source, holds)
    file = TextFile(Path(source.path), source.encoding)
    if source.format == "parquet" or (file.start.startswith(b"PAR1") and b"\0" in file.start):
        return parquet(file)
    if source.format == "xlsx" or file.start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return workbook(file, source, _BARE[holds][0])
    if packing := _OTHER_PACKINGS.get(file.start[:4]):
        raise InputError(f"the file is packed with {packing}", "Unpack it, or pack it with gzip.")
    if not file.head.strip():
        if file.is_short:
            raise empty()
        raise InputError("the file starts with nothing but white space", "Remove it.", place="line 1")
    match source.format or _json_form(file):
        case "jsonl":
            return JsonLines(file)
        case "json":
            return json_document(file, source.columns, _BARE[holds])
    return _plain_text(file, source, holds)


def _json_form(file: TextFile) -> Literal["json", "jsonl"] | None:
    head = file.head.strip()
    if not _JSON_START.match(head) and file.suffix not in (".json", *_JSON_LINES_NAMES):
        return None
    if file.suffix in (".json", *_JSON_LINES_NAMES) and head[0] not in "[{" and "{" not in head:
        return None
    first, _, rest = head.partition("\n")
    if not rest:
        return (
            "jsonl" if file.suffix != ".json" and head[0] != "[" and not file.is_short and _is_record(file) else "json"
        )
    if first.rstrip().endswith("}") and head[0] == "{":
        return "jsonl"
    return "jsonl" if rest.startswith("{") and first.strip() != "[" and not first.startswith("[{") else "json"


def _is_record(file: TextFile) -> bool:
    """Whether a first line that outruns the head is one record of many, rather than a whole nested document."""
    return file.suffix in _JSON_LINES_NAMES or not re.match(r'\s*\{\s*"[^"]*"\s*:\s*[\[{]', file.head)


def _plain_text(file: TextFile, source: Source, holds: Holds) -> Table:
    if source.format != "trec" and (found := find_separator(file, source)):
        return Delimited(file, source, *found)
    if "\0" in file.head:
        raise InputError("the file is not text, Parquet or a workbook", "Export it as CSV or JSON Lines.")
    if source.format == "trec" or (holds in ("outputs", "judgments") and not source.separator):
        is_table = file.suffix == ".csv" and source.format != "trec"
        insist = source.format == "trec" or (holds == "judgments" and not is_table)
        if columns := trec_columns(file, holds == "judgments", insist):
            return Trec(file, source, columns)
    separator = source.separator or ("\t" if "\t" in file.head else NO_SEPARATOR)
    rows = [row for row in sample(file, separator) if not is_blank(row[1])]
    if not rows:
        raise empty()
    if separator == NO_SEPARATOR and (holds in ("outputs", "judgments") or not _is_list_of_ids(file, source)):
        if holds == "outputs" and file.suffix != ".csv" and not re.search("[,;]", rows[0][1][0]):
            return Trec(file, source, trec_columns(file, judgments=False, insist=True) or ())
        raise unknown_columns(max((sample(file, one) for one in ",;|"), key=lambda rows: len(rows[0][1])), source)
    return Delimited(file, source, separator, headerless(rows, source, _BARE[holds][0]))


def _is_list_of_ids(file: TextFile, source: Source) -> bool:
    lines = file.head.strip().split("\n", 50)[:50]
    has_columns = 2 * sum(bool(re.search(r"[,;]|\S +\S+ +\S+ +\d", line)) for line in lines) > len(lines)
    return source.header is False or not (has_columns or source.columns)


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
    return table_in(strict_json.plain(data), source.columns, _BARE[holds])
