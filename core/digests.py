"""Canonical JSON, and the digests that identify cases, scorers, requests and bundles."""

from collections.abc import Iterable
from hashlib import sha256
from math import isfinite
from typing import Any

import orjson

_LARGEST_EXACT_WHOLE = 2**53


def canonical(value: Any, has_floats: bool = True) -> bytes:
    """JSON as RFC 8785 writes it, but with keys in code point order, large integers kept whole, and NaN as null.

    A caller who knows that the value holds no float spares it the search for them, which is most of the work.
    """
    return orjson.dumps(_with_canonical_numbers(value) if has_floats else value, None, orjson.OPT_SORT_KEYS)


def digest(schema: str, value: Any, has_floats: bool = True) -> str:
    """SHA-256 over the schema name, a line feed and the value's canonical JSON."""
    return "sha256:" + raw_digests(schema, [value], has_floats)[0].hex()


def raw_digests(schema: str, values: Iterable[Any], has_floats: bool = True) -> list[bytes]:
    """The same as 32 bytes each, which sort as the texts do."""
    start = f"{schema}\n".encode()
    return [sha256(start + canonical(value, has_floats)).digest() for value in values]


def digest_of_pieces(schema: str, pieces: Iterable[str]) -> str:
    """The same, for canonical JSON that is too large to hold at once."""
    checksum = sha256(f"{schema}\n".encode())
    for piece in pieces:
        checksum.update(piece.encode())
    return f"sha256:{checksum.hexdigest()}"


def _with_canonical_numbers(value: Any) -> Any:
    # orjson is twenty times as fast as rfc8785, but its spelling of floats may change between releases.
    if isinstance(value, dict):
        return {key: item if type(item) is str else _with_canonical_numbers(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [item if type(item) is str else _with_canonical_numbers(item) for item in value]
    if type(value) is int and abs(value) > _LARGEST_EXACT_WHOLE:
        return orjson.Fragment(str(value))
    if isinstance(value, float):
        if value.is_integer() and abs(value) < _LARGEST_EXACT_WHOLE:
            return int(value)
        if not isfinite(value):
            return None
        import rfc8785

        return orjson.Fragment(rfc8785.dumps(value))
    return value


def bare(digest: str) -> str:
    """Its digits alone, as they can stand in a name."""
    return digest.removeprefix("sha256:")
