"""Patterns as ECMA-262 has them under its `u` flag, respelt for the `regex` package.

What only Python knows, such as `(?i)` and `\\Z`, is left as it is.
"""

import re
from functools import lru_cache

from scoregate.core.errors import quoted
from scoregate.scorers.graders.patterns import compiled, is_found

_ESCAPE = r"""\\(?: u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2} | u[0-9a-fA-F]{4} | x[0-9a-fA-F]{2}
    | [upPN]\{[^{}]*\} | c[A-Za-z] | k<\w+> | \d+ | . )"""
_PIECE = re.compile(
    rf"{_ESCAPE} | \[(?:\\.|[^\]\\])*+\] | \{{\d+(?:,\d*)?\}} | \(\?[a-z]*(?:-[a-z]+)?[:)] | .", re.X | re.S
)
_MEMBER = re.compile(rf"({_ESCAPE}|.)(?:-({_ESCAPE}|.))?", re.X | re.S)

_LINE_ENDS = r"\n\r\u2028\u2029"
_SETS = {
    r"\d": "0-9",
    r"\D": r"\x00-/:-\U0010ffff",
    r"\w": "0-9A-Z_a-z",
    r"\W": r"\x00-/:-@\[-\^`\{-\U0010ffff",
    r"\s": r"\t-\r\x20\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff",
    r"\S": r"\x00-\x08\x0e-\x1f!-\x9f\xa1-\u167f\u1681-\u1fff\u200b-\u2027\u202a-\u202e\u2030-\u205e\u2060-\u2fff"
    r"\u3001-\ufefe\uff00-\U0010ffff",
}
_WORD = "[0-9A-Z_a-z]"
_RESPELT = {
    **{escape: f"[{members}]" for escape, members in _SETS.items()},
    r"\b": f"(?:(?<={_WORD})(?!{_WORD})|(?<!{_WORD})(?={_WORD}))",
    r"\B": f"(?:(?<={_WORD})(?={_WORD})|(?<!{_WORD})(?!{_WORD}))",
    "[]": "(?!)",
    "[^]": r"[\x00-\U0010ffff]",
    "{": r"\{",
}
_BY_FLAG = {
    ".": ("s", f"[^{_LINE_ENDS}]", "."),
    "^": ("m", "^", f"(?<![^{_LINE_ENDS}])"),
    "$": ("m", r"\Z", f"(?![^{_LINE_ENDS}])"),
}
"""A flag, and the spellings without and with it."""


def matches(pattern: str, text: str) -> bool:
    return is_found(respelt(pattern), text, composed=False)


@lru_cache(maxsize=1024)
def respelt(pattern: str) -> str:
    """Raises `ValueError` for a pattern that cannot be used."""
    pieces, flags = [], [set[str]()]
    for piece in _PIECE.findall(pattern):
        if piece[0] == "(":
            on, _, off = piece.partition("-")
            flags.append((flags.pop() if piece[-1] == ")" else flags[-1]).union(on).difference(off))
        elif piece == ")" and len(flags) > 1:
            flags.pop()
        if piece in _BY_FLAG:
            flag, without, with_it = _BY_FLAG[piece]
            pieces.append(with_it if flag in flags[-1] else without)
        else:
            pieces.append(_RESPELT.get(piece) or _piece(piece))
    try:
        compiled(spelling := "".join(pieces))
    except ValueError as error:
        raise ValueError(str(error).replace(quoted(spelling), quoted(pattern))) from None
    return spelling


def _piece(piece: str) -> str:
    if piece[0] == "[" and len(piece) > 1:
        opening = "[^" if piece[1] == "^" else "["
        return opening + "".join(_range(*ends) for ends in _MEMBER.findall(piece[len(opening) : -1])) + "]"
    if reference := re.fullmatch(r"\\(?:k<(\w+)>|([1-9]\d*))", piece):
        group = reference[1] or reference[2]
        return rf"(?({group})\g<{group}>)"  # A group that took no part matches the empty text.
    return _character(piece)


def _range(first: str, last: str) -> str:
    """Beside a set, as in `[\\w-.]`, a dash is itself."""
    dash = r"\-" if first in _SETS or last in _SETS else "-"
    return dash.join(_member(end) for end in (first, last) if end)


def _member(piece: str) -> str:
    return _SETS.get(piece) or (rf"\{piece}" if piece in "[^-&|~" else _character(piece))


def _character(piece: str) -> str:
    """All but ASCII is escaped, so that compiling does not compose it."""
    if len(piece) == 1:
        code = ord(piece)
        return piece if code < 0x80 else rf"\U{code:08x}"
    if re.fullmatch(r"\\c[A-Za-z]", piece):
        return rf"\x{ord(piece[2]) % 32:02x}"
    if re.fullmatch(r"\\u\{[0-9a-fA-F]+\}", piece):
        return rf"\U{int(piece[3:-1], 16):08x}"
    if re.fullmatch(r"(?:\\u\w{4}){2}", piece):
        return _character(bytes.fromhex(piece.replace(r"\u", "")).decode("utf-16-be"))
    return piece
