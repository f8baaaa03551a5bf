"""Reads the versioned JSON documents that scoregate stores."""

from typing import TypeVar

import orjson
from pydantic import BaseModel, ValidationError

from scoregate.core.errors import InputError, quoted
from scoregate.core.options import STORED
from scoregate.core.store.folder import Folder

Stored = TypeVar("Stored", bound=BaseModel)


def read_document(folder: Folder, name: str, kind: type[Stored]) -> Stored | None:
    """None where there is no such file. `kind` declares its version in the default of its field `format`."""
    if (content := folder.read(name)) is None:
        return None
    ours, file = kind.model_fields["format"].default, str(folder / name)
    try:
        document = orjson.loads(content)
        theirs = document.get("schema") if isinstance(document, dict) else None
        if isinstance(theirs, str) and theirs != ours:
            raise InputError(
                f"its format is {quoted(theirs)}, and this scoregate reads {ours}", "Upgrade scoregate.", file
            )
        return kind.model_validate(document, context=STORED)
    except (orjson.JSONDecodeError, ValidationError) as error:
        raise InputError(f"it is damaged, and no longer a {ours}", "Restore it from a copy.", file) from error
