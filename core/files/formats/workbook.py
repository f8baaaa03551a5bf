"""Excel workbooks. A sheet is read as the CSV file that it would be saved as, with no digit lost."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING
from xml.etree.ElementTree import ParseError

import polars as pl
from msgspec.structs import replace

from scoregate.core.errors import InputError, quoted, suggestion
from scoregate.core.files import limits
from scoregate.core.files.faults import Faults
from scoregate.core.files.formats.header import Cells, Header, find_header, headerless, is_blank
from scoregate.core.files.formats.number_formats import Spelling, spellings
from scoregate.core.files.formats.table import Row, Table, empty
from scoregate.core.files.formats.text import TextFile
from scoregate.core.files.source import Source

if TYPE_CHECKING:
    from fastexcel import ExcelReader

_CELL_NAME = re.compile(rb"""[<:]c\s[^>]{0,200}?\br=["']([A-Za-z]+)(\d{1,12})""")
_ERROR_CELL = b' t="e"'
_ERROR_TYPE = re.compile(rb'([<:]c(?:\s[^<>]{0,200}?)?) t="e"')
_NUMBER_TYPE = re.compile(rb"""\st=["']n["']""")
# A cell's tag, if it has a style and holds a number; any formula, and the opening of its value; and the value.
_STYLED_NUMBER = re.compile(
    rb"""(?P<tag>[<:]c(?=[^<>]{0,200}?\ss=["'](?P<style>\d+))(?![^<>]{0,200}?\st=["'][^n])\s[^<>/]{0,200})"""
    rb"(?P<between>>\s*(?:<(?:\w+:)?f\b[^<>]*>(?:[^<]*</(?:\w+:)?f>)?\s*)?<(?:\w+:)?v>)(?P<value>[^<]+)"
)
_STYLES = "xl/styles.xml"
_DAMAGED = (zipfile.BadZipFile, zlib.error, ParseError, EOFError, OSError, RuntimeError, ValueError)
_SAMPLE_ROWS = 1000


class Worksheet(Table):
    def __init__(self, cells: pl.DataFrame, header: Header, source: Source) -> None:
        header.check()
        self._cells, self._header, self.columns = cells, header, header.columns
        self.dialect = replace(header.dialect(_sample(cells), source), percentages=True)

    def rows(self, faults: Faults) -> Iterator[Row]:
        return self._header.records(enumerate(map(list, self._cells.iter_rows()), 1), faults)


def workbook(file: TextFile, source: Source, text_field: str) -> Worksheet:
    """The sheet that is named, or else the only one with a table."""
    sheets = _sheets(file, source.sheet)
    headers = {name: header for name, cells in sheets.items() if (header := find_header(_sample(cells), source))}
    tables = [name for name, header in headers.items() if header.known > 1] or list(headers) or list(sheets)
    if not tables:
        raise empty()
    if len(tables) > 1:
        cause = f"several sheets hold a table: {', '.join(map(quoted, tables))}"
        raise InputError(cause, f"Choose one with `sheet: {tables[0]}`.")
    cells = sheets[tables[0]]
    return Worksheet(cells, headers.get(tables[0]) or headerless(_sample(cells), source, text_field), source)


def _sample(cells: pl.DataFrame) -> list[Cells]:
    return list(enumerate(map(list, cells.head(_SAMPLE_ROWS).iter_rows()), 1))


def _sheets(file: TextFile, wanted: str | None) -> dict[str, pl.DataFrame]:
    import fastexcel

    with file.opened() as stream:
        content = stream.read()
    try:
        _check_size(content)
        book = fastexcel.read_excel(_as_typed(content))
        if wanted is not None and wanted not in book.sheet_names:
            raise InputError(f"there is no sheet {quoted(wanted)}", suggestion(wanted, book.sheet_names))
        shown = (name for name in book.sheet_names if book.load_sheet(name, n_rows=0).visible == "visible")
        sheets = {name: _cells(book, name) for name in (shown if wanted is None else [wanted])}
    except (fastexcel.FastExcelError, *_DAMAGED):
        cause = "the file is not a workbook, or is cut off or damaged"
        raise InputError(cause, "Save it again as .xlsx or CSV; unpack a zip archive.") from None
    return {name: cells for name, cells in sheets.items() if not all(is_blank(row) for _, row in _sample(cells))}


def _check_size(content: bytes) -> None:
    """The whole rectangle of a sheet is held in memory, so one far-off cell can cost gigabytes."""
    if not content.startswith(b"PK"):
        raise InputError("this is an old .xls workbook, or one with a password", "Save it as .xlsx or CSV.")
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        limits.check_unpacked(sum(part.file_size for part in archive.infolist()), len(content))
        for part in archive.infolist():
            rows = columns = 0
            for chunk in _chunks(archive, part):
                if found := _CELL_NAME.findall(chunk):
                    letters, numbers = map(set, zip(*found, strict=True))
                    rows, columns = max(rows, *map(int, numbers)), max(columns, *map(_column_number, letters))
            if rows * columns > limits.SHEET_CELLS:
                cause = f"a sheet spans {rows} rows and {columns} columns, more than {limits.SHEET_CELLS} cells"
                raise InputError(cause, "Delete the rows and columns beyond the table, or save it as CSV.")


def _as_typed(content: bytes) -> bytes:
    """Makes text of the cells that fastexcel would misread: #N/A as empty, 15% as 0.15, and 9:30 as a day in 1899."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        styles = spellings(archive.read(_STYLES)) if _STYLES in archive.namelist() else {}
        chunks = (chunk for part in archive.infolist() for chunk in _chunks(archive, part))
        if not styles and not any(_ERROR_CELL in chunk for chunk in chunks):
            return content
        with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as changed:
            for name in set(archive.namelist()):
                xml = _ERROR_TYPE.sub(rb'\1 t="str"', archive.read(name))
                changed.writestr(name, _STYLED_NUMBER.sub(lambda cell: _spelt(cell, styles), xml) if styles else xml)
    return packed.getvalue()


def _spelt(cell: re.Match[bytes], styles: dict[bytes, Spelling]) -> bytes:
    if spelling := styles.get(cell["style"]):
        with suppress(ValueError, OverflowError):
            if text := spelling(float(cell["value"])):
                return _NUMBER_TYPE.sub(b"", cell["tag"]) + b' t="str"' + cell["between"] + text.encode()
    return cell[0]


def _chunks(archive: zipfile.ZipFile, part: zipfile.ZipInfo) -> Iterator[bytes]:
    """Pieces that overlap, so that each cell's tag stands whole in one."""
    with archive.open(part) as stream:
        chunk = b""
        while more := stream.read(limits.MB):
            yield (chunk := chunk[-200:] + more)


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**power for power, letter in enumerate(reversed(letters[:8].upper())))


def _cells(book: "ExcelReader", name: str) -> pl.DataFrame:
    texts = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
    numbers = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float").to_polars()

    def exact(text: pl.Series, number: pl.Series) -> pl.Expr:
        # fastexcel rounds a number to nine places when it makes text of it, and gives each date a time.
        was_rounded = (text.cast(pl.Float64, strict=False) != number) & number.is_finite()
        dated = text.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "$1").str.replace_all("\r\n", "\n", literal=True)
        return pl.when(was_rounded).then(number.cast(pl.String)).otherwise(dated).fill_null("").alias(text.name)

    return texts.select(exact(text, number) for text, number in zip(texts, numbers, strict=True))
