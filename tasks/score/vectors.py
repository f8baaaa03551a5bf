"""Embeddings stay out of the JSON bundles. A bundle has the digest of its vector, and a table beside it the numbers."""

from base64 import b64encode
from collections.abc import Iterable, Mapping
from hashlib import sha256
from typing import Any

import polars as pl

from scoregate.calls.replies import Reply
from scoregate.core.errors import InputError
from scoregate.core.store.folder import Folder
from scoregate.core.store.frames import read_table

_VECTORS = pl.Schema({"digest": pl.String, "vector": pl.Binary})
"""Little-endian 32-bit floats."""


def vectors_file(scorer: str, part: int) -> str:
    return f"bundles/{scorer}/vectors-{part:04}.parquet"


def vector_table(replies: Iterable[Reply]) -> pl.DataFrame:
    vectors = {_digest(numbers): numbers for reply in replies if (numbers := _numbers(reply))}
    return pl.DataFrame(list(vectors.items()), _VECTORS, orient="row")


def read_vectors(folder: Folder, scorer: str, part: int) -> dict[str, bytes]:
    """None where the file is missing or damaged, which the bundles that need it then show."""
    try:
        return dict(read_table(folder, vectors_file(scorer, part)).select(_VECTORS.names()).cast(_VECTORS).iter_rows())
    except (InputError, pl.exceptions.PolarsError):
        return {}


def without_vector(reply: Reply) -> dict[str, Any]:
    return reply.raw | {"data": [{"embedding": _digest(numbers)}]} if (numbers := _numbers(reply)) else reply.raw


def with_vector(raw: Any, vectors: Mapping[str, bytes]) -> Any:
    match raw:
        case {"data": [{"embedding": str(digest)}]} if digest.startswith("sha256:"):
            return raw | {"data": [{"embedding": b64encode(vectors.get(digest) or b"").decode()}]}
    return raw


def _numbers(reply: Reply) -> bytes:
    return reply.vector.tobytes() if "data" in reply.raw else b""


def _digest(numbers: bytes) -> str:
    return f"sha256:{sha256(numbers).hexdigest()}"
