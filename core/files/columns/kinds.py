"""The kinds of value that fields hold. Each function gives a value its one form, or None for none, or refuses it."""

import math
import re
from typing import Any, NamedTuple

from scoregate.core.errors import InputError, quoted
from scoregate.core.files.cells import BOOLEANS, Dialect, number_in, structure_in
from scoregate.core.files.columns import names
from scoregate.core.records.case import as_text

_BROKEN_LIST = re.compile(r"""\s*(\[\s*["'{]|\{\s*["'])""")
_GAPS = frozenset({"nan", "na", "n/a", "n.a.", "#n/a", "<na>", "null", "none", "nil", "\\n", "-", "--", "–", "—"})


class RankedList(NamedTuple):
    """A list keeps its order; a map is ordered by its scores."""

    items: list[str]
    scores: list[float | None]
    origins: list[str | None]
    by_score: bool = False


def wrong(value: Any, kind: str) -> InputError:
    return InputError(f"{quoted(spelt(value), 40)} is not {kind}", f"Write {kind} there.")


def spelt(value: Any) -> str:
    """As `as_text`, which would write NaN and infinity as null."""
    return str(value) if isinstance(value, float) and not math.isfinite(value) else as_text(value)


def is_nothing(value: Any) -> bool:
    """Null, a blank cell, or the NaN that pandas writes for either."""
    return value is None or value != value or (type(value) is str and not value.strip())


def is_a_gap(value: Any) -> bool:
    """Nothing, or a word for it. Only for the fields in which no such word can be meant as a value."""
    return is_nothing(value) or (type(value) is str and value.strip().casefold() in _GAPS)


def identifier(value: Any, dialect: Dialect) -> str | None:
    if type(value) is str:
        return (value.strip() if dialect.cells else value) or None
    if is_nothing(value):
        return None
    if isinstance(value, bool | list | dict) or (isinstance(value, float) and abs(value) >= 2**53):
        raise wrong(value, "an id (text or a whole number)")
    return as_text(value)


def text(value: Any, dialect: Dialect) -> str | None:
    return value if type(value) is str else None if value != value else as_text(value)


def label(value: Any, dialect: Dialect) -> str | None:
    return None if is_nothing(value) else as_text(value).strip()


def number(value: Any, dialect: Dialect) -> float:
    if type(value) is str:
        value = number_in(value, dialect)
    if type(value) not in (int, float) or value != value:
        raise wrong(value, "a number")
    return float(value)


def amount(value: Any, dialect: Dialect) -> float | None:
    if is_a_gap(value):
        return None
    if not 0 <= (result := number(value, dialect)) < math.inf:
        raise wrong(value, "a finite number of 0 or more")
    return result


def boolean(value: Any, dialect: Dialect) -> bool | None:
    if is_nothing(value):
        return None
    if (result := BOOLEANS.get(as_text(value).strip().casefold())) is None:
        raise wrong(value, "true or false")
    return result


def structure(value: Any) -> Any:
    """A list or an object, also where it was saved as text. Other text stays as it is."""
    if is_nothing(value):
        return None
    if type(value) is str and type(value := structure_in(value)) is str and _BROKEN_LIST.match(value):
        raise InputError(f"{quoted(value, 40)} is cut off or malformed", "Write it as JSON.")
    return value


def mapping(value: Any, dialect: Dialect) -> dict[str, Any] | None:
    if (value := structure(value)) is not None and not isinstance(value, dict):
        raise wrong(value, "an object")
    return value


def unpadded(value: Any, dialect: Dialect) -> Any:
    """Without the nulls that Parquet adds to objects."""
    if not dialect.padded_objects:
        return value
    if isinstance(value, dict):
        return {key: unpadded(inner, dialect) for key, inner in value.items() if inner is not None}
    return [unpadded(inner, dialect) for inner in value] if isinstance(value, list) else value


def listed(value: Any) -> list[Any] | None:
    """A list; a single entry stands for a list of one."""
    value = structure(value)
    return value if value is None or isinstance(value, list) else [value]


def grade_in(value: Any, dialect: Dialect) -> float:
    """A number, or a yes or no as 1 or 0."""
    if type(value) in (str, bool) and (said := BOOLEANS.get(str(value).strip().casefold())) is not None:
        return float(said)
    return number(value, dialect)


def relevance(value: Any, dialect: Dialect) -> list[tuple[str, float]] | None:
    value = unpadded(structure(value), dialect)
    if value is None:
        return None
    if isinstance(value, dict):
        pairs = list(value.items())
    elif isinstance(value, list):
        pairs = [(_named(one, "document"), _named(one, "grade", 1)) if type(one) is dict else (one, 1) for one in value]
    else:
        raise wrong(value, "a list of ids or a map of id to grade")
    graded = [(_item(item), grade_in(grade, dialect)) for item, grade in pairs]
    first: dict[str, float] = {}
    for item, grade in graded:
        if math.isinf(grade):
            raise wrong(grade, "a finite grade")
        if first.setdefault(item, grade) != grade:
            raise InputError(f"{quoted(item)} is judged both {first[item]:g} and {grade:g}", "Keep one judgment.")
    return graded


def ranking(value: Any, dialect: Dialect) -> RankedList | bool | None:
    """False for something that is there but is no list."""
    value = unpadded(structure(value), dialect)
    if isinstance(value, dict):
        scores: list[Any] = list(value.values())
        if not all(type(score) is float and score == score for score in scores):
            scores = [number(score, dialect) for score in scores]
        return RankedList(list(value), scores, [None] * len(value), by_score=True)
    if not isinstance(value, list):
        return None if value is None else False
    if all(type(one) is str and one for one in value):
        return RankedList(value, [None] * len(value), [None] * len(value))
    items, scores, origins = map(list, zip(*(_entry(one, dialect) for one in value), strict=True))
    return RankedList(items, scores, origins)


def _entry(entry: Any, dialect: Dialect) -> tuple[str, float | None, str | None]:
    score = origin = None
    if isinstance(entry, dict):
        entry, score, origin = _named(entry, "document"), entry.get("score"), entry.get("origin")
    elif isinstance(entry, list) and len(entry) == 2:
        entry, score = entry
    return _item(entry), None if score is None else number(score, dialect), label(origin, dialect)


def _named(entry: dict[str, Any], field: str, default: Any = None) -> Any:
    if field == "document" and "id" in entry:
        return entry["id"]
    found = names.called(names.DOCUMENT["id"] if field == "document" else names.JUDGMENT[field], entry)
    if not found and default is None:
        raise wrong(entry, "an entry with an `id`")
    return entry[found[0]] if found else default


def _item(value: Any) -> str:
    if (item := identifier(value, Dialect())) is None:
        raise wrong(value, "an id")
    return item
