"""How each field of a case or an output is read."""

import re
from collections.abc import Callable
from math import isfinite
from typing import Any

from scoregate.core.errors import InputError, quoted
from scoregate.core.files.cells import BOOLEANS, DECIMAL_COMMA, Dialect, structure_in
from scoregate.core.files.columns import answers, conversations, kinds, tool_calls
from scoregate.core.files.columns.kinds import is_nothing, listed, wrong
from scoregate.core.records.case import SPLITS, as_text, column_key

Reader = Callable[[Any, Dialect], Any]

_SPLITS = {column_key(split): split for split in SPLITS}
_DURATION = re.compile(r"(?:(\d{1,9}):)?(\d{1,9}):(\d\d(?:\.\d+)?)")


def _input(value: Any, dialect: Dialect) -> Any:
    if type(value) is str:
        return value or None
    if isinstance(value, dict | list | int) or (isinstance(value, float) and isfinite(value)):
        return value
    return kinds.text(value, dialect)


def _expected(value: Any, dialect: Dialect) -> Any:
    if type(value) is str:
        if not (dialect.cells and dialect.lists and value.lstrip().startswith("[")):
            return value if value.strip() else None
        value = structure_in(value)
    if isinstance(value, list):
        return [one for one in value if not is_nothing(one)] or None
    return None if is_nothing(value) else value


def _split(value: Any, dialect: Dialect) -> str | None:
    if (name := kinds.label(value, dialect)) is not None and column_key(name) not in _SPLITS:
        raise InputError(f"{quoted(name)} is not a split", f"Use one of {', '.join(SPLITS)}.")
    return name and _SPLITS[column_key(name)]


def _attributes(value: Any, dialect: Dialect) -> dict[str, Any] | None:
    return kinds.mapping(kinds.unpadded(value, dialect), dialect)


def _items(value: Any, dialect: Dialect) -> dict[str, Any] | None:
    items = _attributes(value, dialect)
    if items and not all(isinstance(attributes, dict) for attributes in items.values()):
        raise wrong(items, "a map of item id to attributes")
    return items


def _objects(value: Any, dialect: Dialect) -> list[dict[str, Any]] | None:
    objects = listed(kinds.unpadded(value, dialect))
    if objects and not all(isinstance(one, dict) for one in objects):
        raise wrong(value, "a list of objects")
    return objects


def _contexts(value: Any, dialect: Dialect) -> list[str] | None:
    passages = listed(value)
    return passages and [_passage(one) for one in passages if one is not None]


def _passage(passage: Any) -> str:
    if isinstance(passage, dict):
        texts = (passage.get(key) for key in ("text", "content", "page_content", "contents"))
        passage = next((text for text in texts if isinstance(text, str)), passage)
    if isinstance(passage, dict | list):
        raise wrong(passage, "a passage of text")
    return as_text(passage)


def _probabilities(value: Any, dialect: Dialect) -> dict[str, float] | None:
    if not (given := _attributes(value, dialect)):
        return None
    probabilities = {label: kinds.number(one, dialect) for label, one in given.items()}
    for probability in probabilities.values():
        if not 0 <= probability <= 1:
            raise wrong(probability, "a probability from 0 to 1")
    return probabilities


def _amount_in(unit: str) -> Reader:
    """A spreadsheet saves a cell's unit along with its number."""

    def read(value: Any, dialect: Dialect) -> float | None:
        if type(value) is str and unit in value:
            value = value.strip().removeprefix(unit).removesuffix(unit) or value
        return kinds.amount(value, dialect)

    return read


_milliseconds = _amount_in("ms")


def _latency(value: Any, dialect: Dialect) -> Any:
    """Milliseconds, or a duration such as 0:01.5 or 0:00:01.5."""
    if type(value) is str and (parts := _DURATION.fullmatch(value.strip())):
        hours, minutes, seconds = parts.groups("0")
        return 60_000 * (60 * int(hours) + int(minutes)) + float(f"{seconds}e3")
    return _milliseconds(value, dialect)


def _error(value: Any, dialect: Dialect) -> str | None:
    """The text `{}` is one, since JavaScript's `JSON.stringify` makes that of any Error."""
    said = None if kinds.is_a_gap(value) else kinds.label(value or None, dialect)
    return None if said in (None, "[]") or BOOLEANS.get(str(said).casefold()) is False else said


def other_cell(cell: str, dialect: Dialect) -> Any:
    """A cell of no known field is text, but a list or an object is one, and a decimal comma becomes a point."""
    if cell[:1] in ("[{" if dialect.lists else "{"):
        return structure_in(cell)
    return cell.replace(",", ".") if dialect.commas_anywhere and DECIMAL_COMMA.fullmatch(cell) else cell


READERS: dict[str, Reader] = {
    "id": kinds.identifier,
    "repeat": kinds.identifier,
    "input": _input,
    "turns": conversations.turns,
    "expected": _expected,
    "expected_top": kinds.identifier,
    "expected_below": kinds.identifier,
    "items": _items,
    "requested": _attributes,
    "fields": kinds.mapping,
    "expected_tools": tool_calls.expected_tools,
    "expected_arguments": tool_calls.expected_arguments,
    "checks": _objects,
    "split": _split,
    "source": kinds.label,
    "relevance": kinds.relevance,
    "text": answers.as_given,
    "contexts": _contexts,
    "ranking": kinds.ranking,
    "tool_calls": tool_calls.tool_calls,
    "messages": _objects,
    "extracted": kinds.mapping,
    "probabilities": _probabilities,
    "evidence": _attributes,
    "abstained": kinds.boolean,
    "error": _error,
    "latency_ms": _latency,
    "ttft_ms": _latency,
    "cost": _amount_in("$"),
}
