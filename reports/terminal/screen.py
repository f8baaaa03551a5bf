"""Lines and tables that fit the terminal, in colour only where a person is looking.

Rich's console would take longer to import, and to lay out a row for each query, than `rank` takes to score.
"""

import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple, TextIO

from rich.cells import cell_len, chop_cells

from scoregate.reports.text import one_line, printable

STYLE_OF = {"pass": "green", "better": "green", "fail": "red", "worse": "red", "unknown": "yellow"}

_CODES = {"bold": "1", "dim": "2", "red": "31", "green": "32", "yellow": "33", "magenta": "35"}
_USUAL_WIDTH, _NARROWEST, _WIDEST = 80, 40, 120
_LEAST_FOR_NAMES = 16
_GAP = 2


class Styled(NamedTuple):
    text: str
    style: str | None = None


class Row(NamedTuple):
    """A name, its cells, and a note that goes beneath them."""

    name: str
    cells: Sequence[str | Styled]
    note: str = ""


def is_watched(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def say(text: str) -> None:
    """To stdout, unwrapped, so that a path or command in it can be copied."""
    _write(sys.stdout, printable(text))


def tell(text: str, style: str | None = None) -> None:
    """The same, to stderr."""
    _write(sys.stderr, _painted(printable(text), style if is_watched(sys.stderr) else None))


class Screen:
    """Collects lines for stdout, and prints them at the end of its `with` block."""

    def __init__(self) -> None:
        columns = shutil.get_terminal_size().columns if sys.stdout.isatty() else _USUAL_WIDTH
        self.width = max(_NARROWEST, min(columns, _WIDEST))
        self._in_colour = is_watched(sys.stdout)
        self._lines: list[str] = []

    def __enter__(self) -> "Screen":
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if error is None:
            _write(sys.stdout, "\n".join(self._lines))

    def gap(self) -> None:
        if self._lines and self._lines[-1]:
            self._lines.append("")

    def heading(self, text: str) -> None:
        self.gap()
        self.paragraph(one_line(text), "bold")

    def paragraph(self, text: str, style: str | None = None, indent: int = 0, label: Styled | None = None) -> None:
        """The label stands within the indent, or on a line of its own if it is too long for that."""
        opening = " " * indent
        if label is not None:
            name = one_line(label.text)
            if cell_len(name) < indent:
                opening = self._paint(name, label.style) + opening[cell_len(name) :]
            else:
                self.paragraph(name, label.style)
        for line in _wrapped(printable(text).expandtabs(4), self.width - indent):
            self._lines.append((opening + self._paint(line, style)).rstrip())
            opening = " " * indent

    def table(self, header: Row, rows: Sequence[Row], words_last: bool = False, style: str = "dim") -> None:
        """Cells stand to the right, but for a last column of words. Columns that do not fit make a further table."""
        all_rows = [header, *_with_shared_notes(rows)]
        cells = [[_cleaned(cell) for cell in row.cells] for row in all_rows]
        cells[0] = [Styled(cell.text, style) for cell in cells[0]]
        widths = [max(cell_len(row[column].text) for row in cells) for column in range(len(header.cells))]
        gaps = [1 if words_last and column == len(widths) - 1 else _GAP for column in range(len(widths))]
        names = [one_line(row.name) for row in all_rows]
        longest = max(map(cell_len, names))
        for part, columns in enumerate(_groups(widths, self.width - min(longest, _LEAST_FOR_NAMES))):
            room = max(0, min(longest, self.width - sum(widths[column] + gaps[column] for column in columns)))
            if part:
                self.gap()
            for row, name, own in zip(all_rows, names, cells, strict=True):
                name_style = style if row is header else None
                if cell_len(name) > room:
                    self.paragraph(name, name_style)
                    name = ""
                line = [self._paint(name, name_style) + " " * (room - cell_len(name))]
                for column in columns:
                    text, padding = self._paint(*own[column]), " " * (widths[column] - cell_len(own[column].text))
                    line.append(" " * gaps[column] + (padding if gaps[column] == _GAP else "") + text)
                self._lines.append("".join(line).rstrip())
                if row.note and columns.stop == len(widths):
                    self.paragraph(one_line(row.note), "yellow", 4, Styled("  ^", "yellow"))

    def _paint(self, text: str, style: str | None) -> str:
        return _painted(text, style) if self._in_colour else text


def _with_shared_notes(rows: Sequence[Row]) -> Iterator[Row]:
    """One failed call is excluded from every metric, and saying so under each would drown the figures."""
    for note, alike in groupby(rows, lambda row: row.note):
        *others, last = alike
        yield from (row._replace(note="") for row in others)
        yield last._replace(note=f"these {len(others) + 1}: {note}") if note and others else last


def _cleaned(cell: str | Styled) -> Styled:
    return Styled(one_line(cell)) if isinstance(cell, str) else Styled(one_line(cell.text), cell.style)


def _groups(widths: Sequence[int], room: int) -> Iterator[range]:
    start = used = 0
    for column, width in enumerate(widths):
        if column > start and used + width + _GAP > room:
            yield range(start, column)
            start, used = column, 0
        used += width + _GAP
    yield range(start, len(widths))


def _wrapped(text: str, width: int) -> Iterator[str]:
    """By the cells that characters take, which `textwrap` does not know. Spaces within a line are kept."""
    for given in text.split("\n"):
        line = None
        for word in given.split(" "):
            if line is not None and cell_len(line) + 1 + cell_len(word) <= width:
                line += f" {word}"
                continue
            if line is not None:
                yield line
            *whole, line = chop_cells(word, width) or [""]
            yield from whole
        yield line or ""


def _painted(text: str, style: str | None) -> str:
    return f"\x1b[{';'.join(_CODES[word] for word in style.split())}m{text}\x1b[0m" if style and text else text


def _write(stream: TextIO, text: str) -> None:
    encoding = stream.encoding or "utf-8"
    stream.write(text.encode(encoding, "backslashreplace").decode(encoding) + "\n")
    stream.flush()
