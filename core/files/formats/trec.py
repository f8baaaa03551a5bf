"""TREC runs and qrels, and MS MARCO's rankings: fields between any white space, with `#` comments."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np
import polars as pl

from scoregate.core.errors import InputError
from scoregate.core.files.cells import Dialect, is_number
from scoregate.core.files.faults import Faults
from scoregate.core.files.formats.table import BLOCK_BYTES, UNPARSED, Row, Table, Wanted
from scoregate.core.files.formats.text import TextFile, in_slices
from scoregate.core.files.source import Source

RUN = ("query", "Q0", "document", "rank", "score", "tag")
QRELS = ("query", "iteration", "document", "grade")
SHORT_RUN = ("query", "document", "rank")
PAIRS = ("query", "document")
SHORT_QRELS = ("query", "document", "grade")

_NUMBERS = {"score": pl.Float64, "grade": pl.Float64, "rank": pl.Int64}
_ROW_WITH_COMMA = re.compile(r"^[ \t]*(?:[^#\s]++[ \t]++){4}-?\d+,\d+[ \t]+\S", re.MULTILINE)
# The signs that a run's row, with single spaces, is long for another reason than that fields follow its tag.
_MISSHAPEN = r"""(?mx) ^ (?:\S+ \x20){3} (?:
      \S*[^\d\s.-]\S* \x20 \S+ \x20 \S+ \x20 [^\#\s]                 # an id's second word stands as the rank
    | \S+ \x20 \d+ \x20 [-+]?[\d.,]+(?:[eE][-+]?\d+)? \x20 [^\#\s]   # or the rank and score as the score and tag
    | \S+ \x20 \S+ (?:\x20 [^\#\s]\S*)* \x20                         # or a second row follows
      (?: Q0 \x20 [^\#\s] | 0 \x20 \S+ \x20 \d+ \x20 [-+\d.,eE]+ \x20 [^-\d\s.\#] )
)"""
_COMMENT = re.compile(rb"#(?<![^ \n]#)[^\n]*")
_SPACE, _LINE_FEED = b" \n"


class Trec(Table):
    def __init__(self, file: TextFile, source: Source, columns: tuple[str, ...]) -> None:
        self._file, self.columns = file, columns
        # Programs write these files. Some follow their locale's decimal mark, but none groups thousands.
        self.dialect = Dialect(cells=True, decimal=source.decimal, likely_decimals=".,")
        self._has_commas = source.decimal != "." and "," in file.head and bool(_ROW_WITH_COMMA.search(file.head))

    def place(self, number: int) -> str:
        return self._file.place(number)

    @property
    def has_usual_iterations(self) -> bool:
        """Whether the first rows have 0 or Q0 in their second field."""
        rows = (line.split() for line in self._file.head.split("\n")[:-1] if not line.lstrip().startswith("#"))
        return all(row[1] in ("0", "Q0") for row in rows if len(row) > 1)

    def rows(self, faults: Faults) -> Iterator[Row]:
        cause = f"the file holds rows of {', '.join(self.columns)} where records belong"
        raise InputError(cause, "Give a run as a system, and qrels as `judgments`.")

    def frames(self, wanted: Wanted, faults: Faults) -> Iterator[pl.DataFrame]:
        columns = {field: column for field, (column, _) in wanted.items()}
        needed = list(dict.fromkeys([*columns.values(), self.columns[0], self.columns[-1]]))
        is_tidy = True
        for first, block in self._file.blocks(BLOCK_BYTES):
            frame = self._regular(block, first, needed) if is_tidy else None
            if frame is None:
                tidied = _tidied(block)
                # A file is mostly untidy throughout or not at all, so the next block is spared a vain attempt.
                starts_long = tidied.count(b" ", 0, tidied.find(b"\n")) >= len(self.columns)
                is_tidy = tidied.endswith(block[-1000:]) and not starts_long
                frame = self._regular(tidied, first, needed, is_tidied=True)
            if frame is None:
                frame = self._irregular(block, first, faults)
            yield frame.select("line", **columns)

    def _regular(self, block: bytes, first: int, needed: list[str], is_tidied: bool = False) -> pl.DataFrame | None:
        """The block as a frame, if each line is empty or has its fields with one space, or one tab, between them.

        Polars does not notice a long row when it reads only some columns. But no row is short if each has its last
        field, and then none is long if the block has no more white space than the full rows need. A run's rows may be
        long, once the block is tidied so that no tab can hide within a field.
        """
        schema = {column: _NUMBERS.get(column, pl.String) for column in self.columns}
        # Polars counts the columns in the first line, so that must not be empty.
        rest = block.lstrip(b"\n")
        block, first = rest, first + len(block) - len(rest)
        if not block:
            return pl.DataFrame(schema=schema).with_row_index("line")
        separator = "\t" if b"\t" in block[:1000] else " "
        try:
            scan = pl.scan_csv(
                block,
                has_header=False,
                separator=separator,
                quote_char=None,
                schema=schema,
                decimal_comma=self._has_commas,
                truncate_ragged_lines=True,
                extra_columns="ignore",
            )
            frame = scan.select(needed).collect().with_row_index("line", first)
        except UNPARSED:
            return None
        empty_lines = frame["query"].null_count()
        if empty_lines:
            frame = frame.filter(pl.col("query").is_not_null())
        # White space may touch only where a line is empty: anywhere else a field would be missing.
        white, touching = _white_space(block)
        if any(column.has_nulls() for column in frame) or touching != empty_lines:
            return None
        has_long_rows = white != frame.height * len(self.columns) + empty_lines
        if has_long_rows and (not is_tidied or self.columns is not RUN or _is_misshapen(block)):
            return None
        return None if b"#" in block and frame["query"].str.starts_with("#").any() else frame

    def _irregular(self, block: bytes, first: int, faults: Faults) -> pl.DataFrame:
        """The slow way, which takes any script's spaces and any spelling of a number, and says which rows are bad."""
        width = len(self.columns)
        fields = pl.col("text").str.replace(r"^\s*#.*", "").str.extract_all(r"\S+")
        rows = pl.DataFrame({"text": block.decode().split("\n")}).with_row_index("line", first)
        rows = rows.select("line", fields=fields).with_columns(width=pl.col("fields").list.len())
        has_comment = pl.col("fields").list.get(width, null_on_oob=True).str.starts_with("#").fill_null(False)
        is_full = (pl.col("width") == width) | has_comment
        hint = f"Write each row as: {' '.join(self.columns)}."
        if self.columns is RUN:
            is_full |= (pl.col("width") > width) & ~pl.col("fields").list.join(" ").str.contains(_MISSHAPEN)
            hint += " Give each row a line of its own, and keep spaces out of ids."
        bad = rows.filter(~is_full, pl.col("width") > 0)
        faults.note(bad.drop("fields"), lambda count: InputError(f"the row has {count} fields, not {width}", hint))
        named = {column: pl.col("fields").list.get(at, null_on_oob=True) for at, column in enumerate(self.columns)}
        return rows.filter(is_full).select("line", **named)


def _is_misshapen(block: bytes) -> bool:
    return bool(pl.Series([block]).cast(pl.String).str.contains(_MISSHAPEN).item())


def _white_space(block: bytes) -> tuple[int, int]:
    """How many bytes are white space, and how many of those start the block or follow another."""
    total = touching = int(block[0] <= _SPACE)
    for codes in in_slices(block, overlap=1):
        white = codes <= _SPACE
        total += int(np.count_nonzero(white[1:]))
        touching += int(np.count_nonzero(white[1:] & white[:-1]))
    return total, touching


def _tidied(block: bytes) -> bytes:
    """The same lines with single spaces between their fields, none around them, and no comments.

    An id that starts with # is taken for a comment, but that leaves a short row, and so the block goes the slow way.
    """
    block = block.replace(b"\t", b" ")
    if b"#" in block:
        block = _COMMENT.sub(b"", block)
    is_kept = [(codes[:-1] != _SPACE) | (codes[1:] > _SPACE) for codes in in_slices(block, overlap=1)]
    if not all(part.all() for part in is_kept):
        # Polars filters bytes several times as fast as NumPy.
        mask = pl.Series(np.concatenate([*is_kept, np.array([True])]))
        block = pl.Series(np.frombuffer(block, np.uint8)).filter(mask).to_numpy().tobytes()
    if any(((codes[:-1] == _LINE_FEED) & (codes[1:] == _SPACE)).any() for codes in in_slices(block, overlap=1)):
        block = block.replace(b"\n ", b"\n")
    return block.removeprefix(b" ")


def trec_columns(file: TextFile, judgments: bool) -> tuple[str, ...] | None:
    """The columns that the first lines have, if they have those of any of these forms."""
    lines = [line for line in file.head.split("\n", 200)[:200] if line.strip() and not line.lstrip().startswith("#")]
    rows = [line.partition(" #")[0].split() for line in lines]
    rows = [row[:6] if len(row) > 6 and row[1] in ("Q0", "0") and is_number(row[3]) else row for row in rows]
    forms = {6: RUN, 4: QRELS, 3: SHORT_QRELS if judgments else SHORT_RUN}
    fitting = Counter(len(row) for row in rows if len(row) in forms and _fits(row, forms[len(row)]))
    if not fitting:
        return (QRELS if judgments else RUN) if any(row[1:2] == ["Q0"] for row in rows) else None
    width, count = fitting.most_common(1)[0]
    # With one tab to a line, these are ids and texts, of which some end in a number.
    if not judgments and all(line.strip().count("\t") == 1 for line in lines) and (width < 6 or count < len(rows)):
        return None
    if forms[width] == RUN and not judgments:
        _check_ranks(lines, rows, file)
    return forms[width]


def _fits(row: list[str], columns: tuple[str, ...]) -> bool:
    position = columns.index("score") if "score" in columns else -1
    return is_number(row[position].replace(",", "."))


def _check_ranks(lines: list[str], rows: list[list[str]], file: TextFile) -> None:
    """Ranks often go unread, but fractions among the first of them show that rank and score have changed places."""
    for line, row in zip(lines, rows, strict=True):
        if len(row) == len(RUN) and is_number(row[3]) and not float(row[3]).is_integer():
            place = f"line {file.head.split(chr(10)).index(line) + 1}"
            raise InputError(f"the rank {row[3]} is not whole", f"Write each row as: {' '.join(RUN)}.", place=place)
