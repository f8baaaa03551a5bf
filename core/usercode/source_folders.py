"""All source files in a folder, for code that does not tell which of them it loads."""

import os
from collections.abc import Collection
from contextlib import suppress
from hashlib import file_digest
from math import inf
from pathlib import Path

_MARKS_OF_AN_ENVIRONMENT = {"pyvenv.cfg", "conda-meta"}
_FOLDERS_OF_LIBRARIES = {"site-packages", "dist-packages", "node_modules"}


def checksums_below(folder: Path, suffixes: Collection[str] = (".py",), most: float = inf) -> dict[str, str] | None:
    """By path, without hidden folders and libraries. None where the files and their folders are more than `most`."""
    files: list[Path] = []
    for folders, (place, inner, names) in enumerate(os.walk(folder)):
        if folders and not _MARKS_OF_AN_ENVIRONMENT.isdisjoint((*inner, *names)):
            inner.clear()
        inner[:] = [name for name in inner if not name.startswith(".") and name not in _FOLDERS_OF_LIBRARIES]
        files += (Path(place, name) for name in names if name.lower().endswith(tuple(suffixes)))
        if folders + len(files) > most:
            return None
    # A name need not be valid UTF-8, which a digest's JSON must be.
    return {ascii(str(file.relative_to(folder))): _checksum(file) for file in files}


def _checksum(file: Path) -> str:
    """What cannot be read here, the code cannot load either."""
    with suppress(OSError):
        if file.is_file():
            with file.open("rb") as source:
                return file_digest(source, "sha256").hexdigest()
    return ""
