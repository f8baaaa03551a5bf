"""What a cell's text stands for, where a number, a boolean or a list is wanted."""

import ast
import re
import warnings
from collections import Counter
from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from scoregate.core.errors import InputError, quoted
from scoregate.core.files import strict_json

_NUMBER = re.compile(r"[+-]?(?:(?:\d++\.?\d*+|\.\d+)(?:e[+-]?\d+)?|inf|infinity|nan)", re.IGNORECASE | re.ASCII)
_GROUPED = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}(?:[,' ’\xa0\u202f]\d{3})+(?:\.\d*)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}(?:[.' ’\xa0\u202f]\d{3})+(?:,\d*)?"),
}
_GROUP_MARK = {".": re.compile(r"[^\d.+-]"), ",": re.compile(r"[^\d,+-]")}
DECIMAL_COMMA = re.compile(r"[+-]?\d+,\d+(?:[eE][+-]?\d+)?")
_TYPOGRAPHIC = str.maketrans("−－＋．，０１２３４５６７８９", "--+.,0123456789")

_TRUE = ("true", "yes", "y", "t", "1", "1.0", "wahr", "vrai", "verdadero", "ja", "oui")
_FALSE = ("false", "no", "n", "f", "0", "0.0", "falsch", "faux", "falso", "nein", "non")
BOOLEANS = dict.fromkeys(_TRUE, True) | dict.fromkeys(_FALSE, False)

_LONGEST_NUMBER = 40
_LONGEST_LITERAL = 2**20
_ENTRY = r"""(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[\d.e+-]++)"""
_NUMPY_LIST = re.compile(rf"\[\s*+{_ENTRY}(?:\s++{_ENTRY})++\s*+\]")


class Dialect(Struct, frozen=True):
    """How a table spells its values."""

    cells: bool = False
    """Every value is text, as in CSV."""
    decimal: str | None = None
    """The decimal mark that the user has named."""
    likely_decimals: str = "."
    """Otherwise, the marks that are taken as decimal where they could also group thousands."""
    commas_anywhere: bool = False
    """1,5 is a number even in a column that is not known to hold numbers."""
    percentages: bool = False
    """15% is a number, as it is to a workbook."""
    lists: bool = True
    """A cell such as [3, 1] is a list even in a column that may hold text."""
    padded_objects: bool = False
    """An object has a null for each key that only other rows have, as in Parquet."""
    float_columns: frozenset[str] = frozenset()
    """The columns in which a spreadsheet or pandas wrote every whole number as 7.0."""

    @property
    def decimal_marks(self) -> str:
        return self.decimal or self.likely_decimals


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None


def number_in(text: str, dialect: Dialect) -> float:
    """The number in a cell, with either decimal mark and any grouping. Only one like 1,250 needs the dialect."""
    text = text.strip()
    if text.endswith("%") and is_number(hundredths := f"{text[:-1]}e-2"):
        return float(hundredths)
    readings = _readings(text)
    if not readings:
        raise InputError(f"{quoted(text)} is not a number", "Write a number there.")
    if len(set(readings.values())) == 1:
        return readings.popitem()[1]
    if dialect.decimal:
        return readings[dialect.decimal]
    if (mark := "," if "," in text else ".") in dialect.likely_decimals:
        return readings[mark]
    cause = f"{quoted(text)} could be {readings['.']:g} or {readings[',']:g}"
    raise InputError(cause, 'Give the file the option `decimal: "."` or `decimal: ","`.')


def usual_decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark of most of the cells that can be read with only one, such as 0,25 or 1,250.5."""
    readings = (_readings(cell) for cell in cells if len(cell) < _LONGEST_NUMBER)
    votes = Counter(mark for reading in readings if len(reading) == 1 for mark in reading)
    return None if votes["."] == votes[","] else votes.most_common(1)[0][0]


def _readings(text: str) -> dict[str, float]:
    text = text if text.isascii() else text.translate(_TYPOGRAPHIC)
    return {mark: value for mark in ".," if (value := _reading(text, mark)) is not None}


def _reading(text: str, mark: str) -> float | None:
    if _GROUPED[mark].fullmatch(text):
        text = _GROUP_MARK[mark].sub("", text)
    elif mark == "," and "." in text:
        return None
    text = text.replace(mark, ".")
    return float(text) if is_number(text) else None


def opened(value: Any) -> Any:
    """As `structure_in`, for a value that need not be text."""
    return structure_in(value) if type(value) is str else value


def structure_in(text: str) -> Any:
    """The list or object in a cell, as JSON, Python or NumPy writes it; the text itself if it holds neither."""
    inner = text.strip()
    if inner[:1] + inner[-1:] not in ("[]", "{}"):
        return text
    try:
        return strict_json.parse(inner.encode())
    except strict_json.Malformed:
        pass
    if len(inner) > _LONGEST_LITERAL:
        return text
    if inner[1:].lstrip()[:1] in "'\"" and _NUMPY_LIST.fullmatch(inner):
        # Python would join ['a' 'b'] into one entry.
        inner = f"[{','.join(re.findall(_ENTRY, inner))}]"
    try:
        with warnings.catch_warnings(action="ignore"):
            value = strict_json.plain(ast.literal_eval(inner))
    except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError, OverflowError, InputError):
        return text
    return value if isinstance(value, list if inner[0] == "[" else dict) else text
