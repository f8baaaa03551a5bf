"""Tells a map of id to record from another tool's export, which keeps its records under a key that we do not know."""

from collections.abc import Iterable, Iterator
from typing import Any

from scoregate.core.files.columns import names
from scoregate.core.records.case import column_key

# An object with more keys than this is a map of ids.
_MOST_KEYS = 100
_IDS = names.vocabulary({"id": names.IDENTITY["id"]})
_OF_AN_ITEM = names.vocabulary(names.DOCUMENT, {"grade": names.JUDGMENT["grade"]})
# `items` is a field too, but more often an export's name for its records.
_CONTENT = (names.vocabulary(names.CASE, names.ANSWER) | {"answer"}) - names.keys("items source split")

Found = Iterator[tuple[str, list[Any]]]


def key_of_records(
    value: dict[str, Any], mapped: names.Mapped, *, is_record: bool, has_items: bool = False
) -> str | None:
    """The dotted path of the likeliest records, unless the object is what it was taken for.

    That is one record, or else a map of ids. With `has_items`, an id may stand beside its ranked or judged items.
    """
    if len(value) > _MOST_KEYS:
        return None
    content, known = _CONTENT | names.mapped_words(mapped), names.known_words(mapped)
    entries = {key: inner for key, inner in value.items() if inner is not None}
    has_scalars = not all(isinstance(inner, dict | list) for inner in entries.values())

    def fits_an_id(inner: Any) -> bool:
        if isinstance(inner, dict):
            has_a_like = any(other is not inner and _are_alike(inner, other) for other in entries.values())
            is_items = has_items and not has_scalars and not any(isinstance(one, dict | list) for one in inner.values())
            return _are_numbered(entries) or bool(_words([inner]) & content) or has_a_like or is_items
        if not isinstance(inner, list) or "role" in (words := _words(inner)):
            return True
        if has_items:
            return _are_numbered(entries) or not (has_scalars or words & (content | _IDS) - _OF_AN_ITEM)
        return not words & (content | _IDS) - {"text"} and (_are_numbered(entries) or not has_scalars)

    if is_record:
        found = [] if len(_words([value]) & (content | _IDS)) > 1 else list(_collections(value, content))
    else:
        strangers = {key: inner for key, inner in entries.items() if not fits_an_id(inner)}
        found = list(_collections(strangers, content))
    if is_record or not has_scalars:
        found = [(path, records) for path, records in found if _words(records) & known]
    return max(found, key=lambda one: (len(_words(one[1]) & known), len(one[1])))[0] if found else None


def _collections(value: dict[str, Any], fields: frozenset[str], above: str = "") -> Found:
    """The lists and the maps of ids within an object, outside its fields."""
    for key, inner in value.items():
        if column_key(key) in fields:
            continue
        if isinstance(inner, list):
            yield above + key, inner
        elif isinstance(inner, dict) and inner:
            first, *others = members = list(inner.values())
            if _are_numbered(inner) or len(inner) > _MOST_KEYS or (others and _are_alike(first, others[0])):
                yield above + key, members
            else:
                yield from _collections(inner, fields, f"{above}{key}.")


def _words(records: list[Any]) -> set[str]:
    return {column_key(key) for one in records[:1] if isinstance(one, dict) for key in one}


def _are_numbered(keys: Iterable[str]) -> bool:
    """Ids mostly hold a digit, and the keys of an export do not."""
    return all(any(map(str.isdigit, key)) for key in keys)


def _are_alike(one: Any, other: Any) -> bool:
    """Whether two objects share most of their keys."""
    return type(one) is type(other) is dict and 2 * len(one.keys() & other.keys()) > len(one.keys() | other.keys())
