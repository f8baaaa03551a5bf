"""CSV and TSV, with any separator."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain, islice

import polars as pl

from scoregate.core.errors import InputError
from scoregate.core.files import limits
from scoregate.core.files.faults import Faults
from scoregate.core.files.formats.header import Cells, Header, find_header
from scoregate.core.files.formats.table import BLOCK_BYTES, UNPARSED, Row, Table, Wanted, frames_of
from scoregate.core.files.formats.text import TextFile, occurrences
from scoregate.core.files.source import Source

# For a table of one column, whose cells may then hold commas.
NO_SEPARATOR = "\x1f"

_SAMPLE_ROWS = 1000
_OPEN_QUOTE = re.compile(rb'(?:^|\t)"(?!(?:[^"\t\n]|"")*+"(?:\t|$))', re.MULTILINE)


class Delimited(Table):
    def __init__(self, file: TextFile, source: Source, separator: str, header: Header) -> None:
        header.check()
        self._file, self._separator, self._header = file, separator, header
        self.columns = header.columns
        self.dialect = header.dialect(sample(file, separator, _SAMPLE_ROWS), source, semicolons=separator == ";")

    def rows(self, faults: Faults) -> Iterator[Row]:
        return self._records(self._body(limits.MB), faults)

    def frames(self, wanted: Wanted, faults: Faults) -> Iterator[pl.DataFrame]:
        blocks = self._body(BLOCK_BYTES)
        for first, block in blocks:
            if (frame := self._regular(block, first, wanted)) is not None:
                yield frame
            else:
                # A quoted cell may run on into the next block.
                rest = blocks if b'"' in block else ()
                yield from frames_of(self._records(chain([(first, block)], rest), faults), wanted)

    def _body(self, size: int) -> Iterator[tuple[int, bytes]]:
        for first, block in self._file.blocks(size):
            if first <= self._header.line:
                *above, block = block.split(b"\n", self._header.line - first + 1)
                first += len(above)
            if block:
                yield first, block

    def _regular(self, block: bytes, first: int, wanted: Wanted) -> pl.DataFrame | None:
        """The block as a frame, if each of its lines is blank or a full row."""
        if not self._separator.isascii() or any(rest for _, rest in wanted.values()):
            return None
        if b'"' in block and (self._header.is_padded or not self._has_quoting):
            return None
        schema = dict.fromkeys(self.columns, pl.String)
        try:
            frame = pl.read_csv(block, has_header=False, separator=self._separator, schema=schema)
        except UNPARSED:
            return None
        if frame.height != occurrences(block, "\n"):
            return None
        is_empty = pl.all().fill_null("").str.strip_chars_start() == ""
        is_blank = frame[:, :1].select(is_empty).to_series()
        if is_blank.any():
            is_blank = frame.select(pl.all_horizontal(is_empty)).to_series()
        # Polars refuses a long row, but fills up a short one. Counting separators tells that from an empty last cell.
        is_full = b'"' not in block and occurrences(block, self._separator) == frame.height * (frame.width - 1)
        if not is_full and (frame[:, -1].is_null() & ~is_blank).any():
            return None
        columns = {field: frame[column] for field, (column, _) in wanted.items()}
        return pl.DataFrame(columns).with_row_index("line", first).filter(~is_blank)

    def _records(self, blocks: Iterable[tuple[int, bytes]], faults: Faults) -> Iterator[Row]:
        return self._header.records(self._cells(iter(blocks), faults), faults)

    def _cells(self, blocks: Iterator[tuple[int, bytes]], faults: Faults) -> Iterator[Cells]:
        if (start := next(blocks, None)) is None:
            return
        texts = (io.StringIO(block.decode(), newline="\n") for _, block in chain([start], blocks))
        lines: Iterable[str] = chain.from_iterable(texts)
        if self._header.is_padded:
            lines = _without_padding_after_quotes(lines, self._separator)
        reader = csv.reader(
            lines,
            delimiter=self._separator,
            quoting=csv.QUOTE_MINIMAL if self._has_quoting else csv.QUOTE_NONE,
            skipinitialspace=self._header.is_padded or self._separator == " ",
            strict=True,
        )
        line = start[0]
        try:
            for cells in reader:
                yield line, cells
                line = start[0] + reader.line_num
        except csv.Error:
            cause = "a quoted cell is cut off, or goes on after its closing quote"
            faults.add(line, InputError(cause, 'Close the quote, and write a quote within a cell as "".'))
            faults.refuse()

    @cached_property
    def _has_quoting(self) -> bool:
        """Many TSV files never quote. One such has a cell that only starts with a quote, and a row on each line."""
        if self._separator not in ("\t", NO_SEPARATOR):
            return True
        if not any(b'"' in block and _OPEN_QUOTE.search(block) for _, block in self._body(limits.MB)):
            return True
        if self._separator == NO_SEPARATOR:
            return self._file.suffix == ".csv"
        lines = (line for _, block in self._body(limits.MB) for line in block.split(b"\n") if line.strip())
        return any(line.count(b"\t") != len(self._header.cells) - 1 for line in lines)


def _without_padding_after_quotes(lines: Iterable[str], separator: str) -> Iterator[str]:
    mark = re.escape(separator)
    padded = re.compile(rf'((?:^|{mark}) *+"(?:[^"]|"")*+") ++(?={mark}|$)')
    return (padded.sub(r"\1", line) for line in lines)


def sample(file: TextFile, separator: str, rows: int = 200) -> list[Cells]:
    """The first rows, read leniently. Every table is sampled before it is read, so the limit on a cell is set here."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES))
    reader = csv.reader(io.StringIO(file.head, newline="\n"), delimiter=separator, skipinitialspace=separator == " ")
    found: list[Cells] = []
    line = 1
    with suppress(csv.Error):
        for cells in islice(reader, rows):
            found.append((line, cells))
            line = reader.line_num + 1
    return found


def find_separator(file: TextFile, source: Source) -> tuple[str, Header] | None:
    """The separator under which a header has the most known names, and that header."""
    named = source.separator or ("\t" if source.format == "tsv" else "")
    found: list[tuple[str, Header]] = []
    for separator in named or "\t,;| ":
        rows = sample(file, separator)
        header = find_header([(line, list(map(_unquoted, cells))) for line, cells in rows], source)
        if header is None:
            continue
        # Prose, as in `id<TAB>text`, has commas and spaces too, and may well have a known word between them.
        is_prose = any("\t" in cell.strip() for cell in header.cells) or (separator == " " and header.known < 3)
        is_padding = separator == " " and any(other.known >= header.known for _, other in found)
        if named or not (is_prose or is_padding):
            found.append((separator, header))
    if not found:
        return None
    separator, header = max(found, key=lambda one: (one[1].known, len(one[1].cells)))
    # A name in quotes may hold line ends, and the rows start only after the last of them.
    header = Header(header.line + "".join(header.cells).count("\n"), header.cells, header.known)
    return separator if named or len(header.cells) > 1 else NO_SEPARATOR, header


def _unquoted(cell: str) -> str:
    """The csv module sees no quotes after padding, and the padding has to be kept to be noticed."""
    return re.sub(r'^( +)"(.*)"( *)$', r"\1\2\3", cell) if cell[:1] == " " else cell
