"""Users' text, made safe to show."""

import re

# C0 and C1 controls but for tab and line feed, the marks that reorder text, and what XML or UTF-8 cannot hold.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_BREAKS = re.compile("[\t\n\u2028\u2029]+")


def printable(text: str) -> str:
    return _CONTROLS.sub("", text)


def one_line(text: str) -> str:
    return _BREAKS.sub(" ", printable(text))
