"""Finds the header of a table below any title lines, and makes records of the rows under it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from scoregate.core.errors import InputError, quoted
from scoregate.core.files import limits
from scoregate.core.files.cells import Dialect, is_number, usual_decimal_mark
from scoregate.core.files.columns import names
from scoregate.core.files.faults import Faults
from scoregate.core.files.formats.table import Row
from scoregate.core.files.source import Source
from scoregate.core.records.case import column_key

Cells = tuple[int, list[str]]

_MOST_TITLE_LINES = 30
_TOTALS = re.compile(r"((grand )?totals?|sum|average|mean):?", re.IGNORECASE)
_WHOLE_FLOAT = re.compile(r"\d+\.0")


class Header(Struct, frozen=True):
    """`line` is 0 for a table without one. `known` counts the names that mean something here."""

    line: int
    cells: list[str]
    known: int = 0

    @property
    def columns(self) -> list[str]:
        """The names, without unnamed columns at the end."""
        named = [cell.strip() for cell in self.cells]
        while named and not named[-1]:
            named.pop()
        return [name or f"column {position}" for position, name in enumerate(named, 1)]

    @property
    def is_padded(self) -> bool:
        """Whether the author lines cells up with spaces, which are then no part of them."""
        after, before = self.cells[1:], self.cells[:-1]
        return bool(after) and (all(cell[:1] == " " for cell in after) or all(cell[-1:] == " " for cell in before))

    def check(self) -> None:
        place = f"line {self.line}"
        if len(self.columns) > limits.COLUMNS:
            raise InputError(f"there are more than {limits.COLUMNS} columns", "Check the line ends.", place=place)
        counts = Counter(column_key(column) or column for column in self.columns)
        if twins := [column for column in self.columns if counts[column_key(column) or column] > 1]:
            raise InputError(f"two columns are called {quoted(twins[0])}", "Rename or remove one.", place=place)

    def dialect(self, sample: Sequence[Cells], source: Source, semicolons: bool = False) -> Dialect:
        body = [[cell.strip() for cell in cells] for line, cells in sample if line > self.line]
        floats: set[str] = set()
        numerals: set[str] = set()
        for position, column in enumerate(self.columns):
            filled = [cells[position] for cells in body if position < len(cells) and cells[position]]
            if filled and all(map(_WHOLE_FLOAT.fullmatch, filled)):
                floats.add(column)
            if column_key(column) not in names.TEXT_WORDS:
                numerals.update(cell for cell in filled if "," in cell or "." in cell)
        decimals = source.decimal or usual_decimal_mark(numerals) or (".," if semicolons else ".")
        return Dialect(
            cells=True,
            lists=source.lists is not False,
            decimal=source.decimal,
            likely_decimals=decimals,
            commas_anywhere="," in decimals and (semicolons or source.decimal is not None),
            float_columns=frozenset(floats),
        )

    def records(self, rows: Iterable[Cells], faults: Faults) -> Iterator[Row]:
        columns, padded = self.columns, self.is_padded
        width = len(columns)
        above: Cells = (0, [])
        last = above
        for row in rows:
            line, cells = row
            if line <= self.line or is_blank(cells):
                continue
            if len(cells) != width and (len(cells) < width or not is_blank(cells[width:])):
                cause = f"the row has {len(cells)} cells where the table has {width} columns"
                faults.add(line, InputError(cause, "Complete the row, and quote any cell that holds the separator."))
            elif self.line and width > 1 and cells == self.cells:
                faults.add(line, InputError("the header stands here a second time", "Remove this line."))
            else:
                above, last = last, row
                yield line, dict(zip(columns, map(str.strip, cells) if padded else cells, strict=False))
        if _is_totals(last[1], above[1]):
            faults.add(last[0], InputError("the last row holds totals, and is no record", "Remove this line."))


def _is_totals(cells: list[str], above: list[str]) -> bool:
    """Whether a row has a word such as Total and else only numbers, with a gap where the row above has a value."""
    words = [cell for cell in cells if any(map(str.isalpha, cell))]
    has_gap = any(upper.strip() and not cell.strip() for cell, upper in zip(cells, above, strict=False))
    return has_gap and words == cells[:1] and _TOTALS.fullmatch(words[0].strip()) is not None


def is_blank(cells: list[str]) -> bool:
    return not (cells and cells[0].strip()) and not "".join(cells).strip()


def find_header(sample: Sequence[Cells], source: Source) -> Header | None:
    """The row with the most known names. Those above it must be narrower or hold none, so that no record is lost."""
    rows = [row for row in sample if not is_blank(row[1])][:_MOST_TITLE_LINES]
    if source.header is False or not rows:
        return None
    words = names.known_words(source.columns)
    best, widest, previous = None, 0, 0
    for line, cells in rows:
        filled = [cell.strip() for cell in cells if cell.strip()]
        known = sum(column_key(cell) in words for cell in filled)
        is_data = any(map(is_number, filled)) and (known < 2 or is_number(filled[0]) or "Q0" in filled)
        if best is None:
            wins = known > 1 or (known == 1 and (len(filled) > widest or line > previous + 1))
        else:
            wins = len(filled) > widest and (known > best.known or (known == 1 and widest == 1))
        if wins and not is_data:
            best = Header(line, cells, known)
        if not filled[0].startswith("#"):
            widest, previous = max(widest, len(filled)), line + "".join(cells).count("\n")
    return best or (Header(*rows[0]) if source.header else None)


def headerless(sample: Sequence[Cells], source: Source, text_field: str) -> Header:
    """A list of ids, or of ids and texts."""
    rows = [cells for _, cells in sample if not is_blank(cells)]
    starts_with_a_name = source.header is None and starts_with_names([cells[:1] for cells in rows])
    is_titled = len(rows[0]) == 1 and len(rows) > 1 and not is_blank(rows[-1][1:])
    if not is_blank(rows[0][2:]) or starts_with_a_name or is_titled:
        raise unknown_columns(sample, source)
    return Header(0, ["id", text_field][: len(rows[0])])


def starts_with_names(rows: Sequence[Sequence[str]]) -> bool:
    """Whether the first row looks like a header: in some column, all ids but the first have a digit."""
    with_digits = ([any(map(str.isdigit, cell)) for cell in column] for column in zip(*rows, strict=True))
    return any(not first and len(others) > 1 and all(others) for first, *others in with_digits)


def unknown_columns(sample: Sequence[Cells], source: Source) -> InputError:
    line, cells = max(sample[:_MOST_TITLE_LINES], key=lambda row: sum(bool(cell.strip()) for cell in row[1]))
    for field, path in source.columns.items():
        if path:
            return names.no_such_column(field, path, map(str.strip, cells))
    cause = f"no column has a known name; the row holds {', '.join(quoted(cell, 30) for cell in cells[:12])}"
    hint = (
        "Add a header, or say which column is which, as in `columns: {id: …}`. For a list of ids, set `header: false`."
    )
    return InputError(cause, hint, place=f"line {line}")
