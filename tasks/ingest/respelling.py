"""Texts that have been through a harness, a log or a table, and may have changed their spelling on the way."""

from unicodedata import normalize

from scoregate.core.files.cells import is_number


def squeezed(text: str) -> str:
    """Without case and white space."""
    return "".join(normalize("NFKC", text).casefold().split())


def are_same(one: str, other: str) -> bool:
    """Of two squeezed texts. A table may have 4.0 for 4."""
    return one == other or (is_number(one) and is_number(other) and float(one) == float(other))
