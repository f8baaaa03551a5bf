"""Users' regular expressions: checked when the suite is loaded, and matched within a time limit."""

import re
from functools import lru_cache
from math import isqrt
from typing import Annotated, Any
from unicodedata import normalize

from pydantic import AfterValidator, Field

from scoregate.core.errors import quoted

SECONDS = 1.0
"""Of processor time, for one pattern on one text. Past it the match raises `TimeoutError`."""
LONGEST_UNROLLED = 100_000

_UNTIMED_STEPS = 20_000_000
_PIECE = re.compile(r"\\[pPN]\{[^}]*\}|\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\{(\d+)(?:,\d*)?\}|.", re.DOTALL)


@lru_cache(maxsize=1024)
def compiled(pattern: str) -> Any:
    import regex

    if _unrolled_length(pattern) > LONGEST_UNROLLED:
        raise ValueError(f"the pattern {quoted(pattern)} repeats to more than {LONGEST_UNROLLED:,} characters")
    try:
        return regex.compile(normalize("NFC", pattern))
    except (regex.error, RecursionError, OverflowError) as error:
        raise ValueError(f"{quoted(pattern)} is not a regular expression: {error}") from None


def is_found(pattern: str, text: str, composed: bool = True) -> bool:
    search, longest_untimed = _searcher(pattern)
    text = normalize("NFC", text) if composed else text
    # Reading the clock costs several times a usual search, and so does letting go of the interpreter's lock.
    if len(text) <= longest_untimed:
        return search(text, None, None, False) is not None
    return search(text, concurrent=False, timeout=SECONDS) is not None


def last_match(pattern: str, text: str) -> str | None:
    """The first group that took part in the last match, or all of a match that has no groups.

    A match of nothing, such as `(.*)` finds at the end of every text, does not count.
    """
    last = None
    for match in compiled(pattern).finditer(normalize("NFC", text), concurrent=False, timeout=SECONDS):
        groups = match.groups() or (match[0],)
        if match[0] or any(groups):
            last = next((group for group in groups if group is not None), "")
    return last


@lru_cache(maxsize=1024)
def _searcher(pattern: str) -> tuple[Any, int]:
    """With no group and at most one repeat, a search takes at most pattern × text² steps, so short texts are safe."""
    cannot_explode = "(" not in pattern and "{" not in pattern and sum(map(pattern.count, "*+?")) <= 1
    return compiled(pattern).search, isqrt(_UNTIMED_STEPS // (len(pattern) + 1)) if cannot_explode else -1


def _unrolled_length(pattern: str) -> int:
    """Compiling writes `x{n}` out n times, with no time limit, so nested counts could fill the memory."""
    groups, latest = [0], 0
    for piece in _PIECE.finditer(pattern):
        if piece[0] == "(":
            groups.append(0)
            continue
        if piece[1]:
            groups[-1] -= latest
            latest = min(latest * max(int(piece[1][:12]), 1), LONGEST_UNROLLED + 1)
        else:
            latest = groups.pop() if piece[0] == ")" and len(groups) > 1 else 1
        groups[-1] += latest
    return sum(groups)


def _valid(pattern: str) -> str:
    compiled(pattern)
    return pattern


Pattern = Annotated[str, Field(min_length=1), AfterValidator(_valid)]
