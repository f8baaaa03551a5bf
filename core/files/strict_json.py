"""JSON with no silent loss: twin keys and deep nesting are refused, and huge whole numbers keep their digits."""

import json
import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any

import orjson

from scoregate.core.errors import InputError, quoted
from scoregate.core.files import limits
from scoregate.core.files.formats.text import occurrences

_ORJSON_DEPTH = 254
_TOKEN = re.compile(r'("[^"\\]*+(?:\\.[^"\\]*+)*+"?)(\s*+:)?|[\[\]{},]', re.DOTALL)
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_ESCAPED_COLON = re.compile(rb"\\u003[aA]")
_HUGE_NUMBER = re.compile(rb"e\+\d+[,\]}]")


class Malformed(InputError):
    """The text is not JSON at all."""


def parse(content: bytes) -> Any:
    """The value of a JSON text. Python's NaN and Infinity are read too, since its exports are full of them."""
    values = parse_ordinary([content], content)
    return _parse_with_care(content.decode()) if values is None else values[0]


def parse_ordinary(texts: list[bytes], together: bytes) -> list[Any] | None:
    """The values of many texts at full speed, or None if any needs a closer look.

    Writing the values out again shows all that orjson passes over: a twin key has lost its colon, a huge whole number
    has gained an exponent, and nesting past the limit does not fit.
    """
    try:
        values = list(map(orjson.loads, texts))
        written = _written(values, limits.DEPTH + 1)
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        return None
    colons = occurrences(together, ":")
    if b"\\" in together and occurrences(together, "\\u"):
        colons += len(_ESCAPED_COLON.findall(together))
    is_whole = occurrences(written, ":") == colons and not (b"+" in written and _HUGE_NUMBER.search(written))
    return values if is_whole else None


def plain(value: Any) -> Any:
    """Python's objects as JSON's: tuples and arrays become lists, dates and keys text, and NaN null."""
    try:
        result = orjson.loads(_dumped(value))
        _written(result, limits.DEPTH + 1)
    except orjson.JSONEncodeError as error:
        if "Recursion" in str(error):
            raise limits.too_deep() from None
        raise InputError(f"a value has no JSON form ({error})", "Use text, numbers, lists and mappings.") from None
    return result


def line_of_entry(content: bytes, number: int) -> int:
    """The line on which the outermost list's entry of this number starts."""
    text = content.decode()
    starts = (token.end() for token, depth in _tokens(text) if depth == 1 and token[0] in "[,")
    start = next((offset for count, offset in enumerate(starts, 1) if count == number), 0)
    return text.count("\n", 0, len(text) - len(text[start:].lstrip())) + 1


def without_surrogates(text: str) -> str:
    """Joins the halves of a character, and marks a half that a cut-off answer has left alone."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _written(value: Any, depth: int) -> bytes:
    for _ in range(_ORJSON_DEPTH - depth):
        value = [value]
    return orjson.dumps(value)


def _dumped(value: Any) -> bytes:
    options = orjson.OPT_NON_STR_KEYS | orjson.OPT_SERIALIZE_NUMPY
    try:
        return orjson.dumps(value, _plainer, options)
    except orjson.JSONEncodeError as error:
        if "key" not in str(error):
            raise
        return orjson.dumps(_with_plain_keys(value, limits.DEPTH), _plainer, options)


def _with_plain_keys(value: Any, depth: int) -> Any:
    """orjson takes NumPy's numbers and texts as values, but not as keys."""
    if depth and isinstance(value, Mapping):
        keys = (key.item() if hasattr(key, "item") else key for key in value)
        return {key: _with_plain_keys(inner, depth - 1) for key, inner in zip(keys, value.values(), strict=True)}
    return [_with_plain_keys(inner, depth - 1) for inner in value] if depth and type(value) is list else value


def _plainer(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if isinstance(value, tuple | range):
        return list(value)
    if isinstance(value, Decimal | float):
        return float(value)
    if isinstance(value, bytes):
        return value.decode()
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    for method in ("model_dump", "tolist", "to_list", "isoformat", "total_seconds"):
        if hasattr(value, method):
            return getattr(value, method)()
    raise TypeError


def _tokens(text: str) -> Iterator[tuple[re.Match[str], int]]:
    """Strings, brackets and commas, each with the depth after it."""
    depth = 0
    for token in _TOKEN.finditer(text):
        if token[1] is None:
            depth += (token[0] in "[{") - (token[0] in "]}")
        yield token, depth


def _parse_with_care(text: str) -> Any:
    def place(offset: int) -> str:
        return f"line {text.count(chr(10), 0, offset) + 1}"

    keys: dict[int, set[str]] = {}
    for token, depth in _tokens(text):
        if depth > limits.DEPTH:
            raise limits.too_deep(place(token.start()))
        if token[0] == "{":
            keys[depth] = set()
        elif token[2] and depth in keys:
            if (key := _key(token[1])) in keys[depth]:
                cause = f"the key {quoted(key)} stands twice in one object"
                raise InputError(cause, "Keep one of the two.", place=place(token.start()))
            keys[depth].add(key)
    try:
        value = json.loads(text, parse_int=_whole_or_text, strict=False)
    except json.JSONDecodeError as error:
        cause = f"the JSON is cut off or malformed at column {error.colno} ({error.msg.removesuffix(' at').lower()})"
        raise Malformed(cause, "Mend it, or export the file again.", place=place(error.pos)) from None
    return json.loads(without_surrogates(json.dumps(value, ensure_ascii=False))) if _SURROGATE.search(text) else value


def _key(token: str) -> str:
    try:
        return str(json.loads(token, strict=False)) if "\\" in token else token[1:-1]
    except json.JSONDecodeError:
        return token


def _whole_or_text(digits: str) -> int | str:
    return int(digits) if len(digits) <= 20 and -(2**63) <= int(digits) < 2**64 else digits
