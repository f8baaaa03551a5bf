"""A workbook keeps 15% as 0.15, 9:30 as a share of a day and 007 as 7. The number format tells what was typed."""

import re
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from xml.etree import ElementTree

Spelling = Callable[[float], str | None]

# ECMA-376, part 1, 18.8.30. A file names these by their id alone.
_BUILT_IN = {
    "9": "0%",
    "10": "0.00%",
    "18": "h:mm AM/PM",
    "19": "h:mm:ss AM/PM",
    "20": "h:mm",
    "21": "h:mm:ss",
    "45": "mm:ss",
    "46": "[h]:mm:ss",
    "47": "mm:ss.0",
}
# Literal text, padding, and a colour, condition or locale in brackets.
_DECORATION = re.compile(r'"[^"]*"|[\\_*].|\[(?![hms]+\])[^\]]*\]')
_TIME = re.compile(r"(?!0)(?=.*[hs])[][hms:.0 ap/]+")
_MICROSECONDS_A_DAY = 86_400 * 10**6


def spellings(styles: bytes) -> dict[bytes, Spelling]:
    """For each style that hides what was typed, by its number, the function that gives it back."""
    try:
        root = ElementTree.fromstring(styles)
    except LookupError as unknown_encoding:
        raise ElementTree.ParseError(unknown_encoding) from None
    own = {one.get("numFmtId", ""): one.get("formatCode", "") for one in root.iterfind("{*}numFmts/{*}numFmt")}
    codes = _BUILT_IN | own
    found = (_spelling(codes.get(style.get("numFmtId", ""), "")) for style in root.iterfind("{*}cellXfs/{*}xf"))
    return {b"%d" % number: spelling for number, spelling in enumerate(found) if spelling}


def _spelling(code: str) -> Spelling | None:
    code = _DECORATION.sub("", code.lower()).partition(";")[0].strip()
    if "%" in code:
        return _percentage
    if re.fullmatch("00+", code):
        return lambda value: f"{value:0{len(code)}.0f}" if value.is_integer() and value >= 0 else None
    return partial(_time, code) if _TIME.fullmatch(code) else None


def _percentage(value: float) -> str:
    """With every digit that the cell holds, however few it shows."""
    return f"{Decimal(repr(value)).scaleb(2).normalize():f}%"


def _time(code: str, days: float) -> str | None:
    """In the format's manner, but with the hours or seconds that it would hide. None for a time on some date."""
    if "[" not in code and not 0 <= days < 1:
        return None
    seconds, fraction = divmod(round(abs(days) * _MICROSECONDS_A_DAY), 10**6)
    minutes, second = divmod(seconds, 60)
    hour, minute = divmod(minutes, 60)
    half = ""
    if "am/pm" in code or "a/p" in code:
        hour, half = (hour - 1) % 12 + 1, " AM" if hour < 12 else " PM"
    if "h" in code or (hour and "[" not in code):
        text = f"{hour:0{2 if 'hh' in code else 1}}:{minute:02}"
    else:
        text = f"{minutes:0{2 if 'mm' in code else 1}}"
    if "s" in code or second or fraction:
        text += f":{second:02}.{fraction:06}".rstrip("0").removesuffix(".")
    return "-" * (days < 0) + text + half
