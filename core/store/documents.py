"""Reads the versioned JSON documents that scoregate stores."""

from collections.abc import Iterator, Sequence
from typing import TypeVar, get_args

import orjson
from pydantic import BaseModel, ValidationError

from scoregate.core.errors import InputError, quoted
from scoregate.core.options import STORED
from scoregate.core.store.folder import Folder
from scoregate.core.store.frames import lost

Stored = TypeVar("Stored", bound=BaseModel)


def read_document(folder: Folder, name: str, kind: type[Stored]) -> Stored | None:
    """None where there is no such file. The field `format` of `kind` lists the versions that it reads."""
    return None if (content := folder.read(name)) is None else _parsed(content, folder, name, kind)


def read_all(folder: Folder, names: Sequence[str], kind: type[Stored]) -> Iterator[Stored]:
    for name, content in zip(names, folder.read_all(names), strict=True):
        if content is None:
            raise lost(folder, name)
        yield _parsed(content, folder, name, kind)


def _parsed(content: bytes, folder: Folder, name: str, kind: type[Stored]) -> Stored:
    version, file = kind.model_fields["format"], str(folder / name)
    try:
        document = orjson.loads(content)
        theirs = document.get("schema") if isinstance(document, dict) else None
        if isinstance(theirs, str) and theirs not in get_args(version.annotation):
            cause = f"its format is {quoted(theirs)}, and this scoregate reads {version.default}"
            raise InputError(cause, "Upgrade scoregate.", file)
        return kind.model_validate(document, context=STORED)
    except (orjson.JSONDecodeError, ValidationError) as error:
        raise InputError(
            f"it is damaged, and no longer a {version.default}", "Restore it from a copy.", file
        ) from error


def required(folder: Folder, name: str, kind: type[Stored]) -> Stored:
    if (document := read_document(folder, name, kind)) is None:
        raise lost(folder, name)
    return document
