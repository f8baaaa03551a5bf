"""Compares JSON values without ever converting one kind to another."""

from collections.abc import Iterable
from typing import Any
from unicodedata import normalize


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def same(one: Any, other: Any) -> bool | None:
    """Whether two values are equal, or None where their kinds differ: 4 is 4.0, but not "4", and true is not 1.

    Lists and objects that differ in any part are unequal, whatever the kinds of their other parts.
    """
    if one is None or other is None:
        return one is other
    if type(one) is not type(other) and not (is_number(one) and is_number(other)):
        return None
    if isinstance(one, str):
        return one == other or normalize("NFC", one) == normalize("NFC", other)
    if isinstance(one, list):
        return len(one) == len(other) and _every(map(same, one, other))
    if isinstance(one, dict):
        return one.keys() == other.keys() and _every(same(one[key], other[key]) for key in one)
    return bool(one == other)


def _every(outcomes: Iterable[bool | None]) -> bool | None:
    seen = set(outcomes)
    return False if False in seen else None if None in seen else True
