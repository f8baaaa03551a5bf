"""Inspect's .eval files: a zip archive with a header and a JSON file for each sample."""

import sys
import zlib
from collections.abc import Iterator
from functools import partial
from typing import Any

from scoregate.core.errors import InputError
from scoregate.core.files import limits, strict_json
from scoregate.core.files.formats.text import TextFile
from scoregate.core.files.logs.inspect_ai import inspect_log
from scoregate.core.files.logs.log import Log
from scoregate.core.zstd import ZstdError

if sys.version_info >= (3, 14):
    import zipfile
else:
    from backports.zstd import zipfile

_HEADER, _START = "header.json", "_journal/start.json"
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_ZSTANDARD)
# zipfile unpacks all that it has read of a zstd member, whatever size the member claims.
_READ_BYTES = 4096
_DAMAGED = (zipfile.BadZipFile, zlib.error, ZstdError, EOFError, OSError, RuntimeError, ValueError)
_AS_JSON = "Write it as JSON with `inspect log convert --to json`."


def archived_log(file: TextFile) -> Log:
    try:
        with file.opened() as stream, zipfile.ZipFile(stream) as archive:
            _check_size(archive, stream.seek(0, 2))
            return inspect_log(_header(archive), _samples(archive))
    except _DAMAGED:
        cause = "the Inspect log is cut off or damaged"
        raise InputError(cause, "Copy it again, once the evaluation has ended.") from None


def _check_size(archive: zipfile.ZipFile, packed: int) -> None:
    parts = archive.infolist()
    limits.check_unpacked(sum(part.file_size for part in parts), packed, _AS_JSON)
    for part in parts:
        if part.file_size > limits.JSON_BYTES:
            cause = f"it is larger than {limits.JSON_BYTES // limits.MB} MB"
            raise InputError(cause, "Save the log's rows as a table.", place=part.filename)
        if part.compress_type not in _METHODS:
            raise InputError("it is packed in a way that Inspect does not use", _AS_JSON, place=part.filename)


def _header(archive: zipfile.ZipFile) -> Any:
    """A run that has not ended has written only its start."""
    for name in (_HEADER, _START):
        if name in archive.namelist():
            return _member(archive, name)
    raise InputError(
        f"the archive has no {_HEADER}, so it is no Inspect log", "Give the .eval file that Inspect wrote."
    )


def _samples(archive: zipfile.ZipFile) -> Iterator[Any]:
    """A sample that was run again stands twice under one name, and the later one counts, as it does in Inspect."""
    for name in dict.fromkeys(archive.namelist()):
        if name.startswith("samples/") and not name.endswith("/"):
            yield _member(archive, name)


def _member(archive: zipfile.ZipFile, name: str) -> Any:
    with archive.open(name) as stream:
        content = b"".join(iter(partial(stream.read, _READ_BYTES), b""))
    try:
        return strict_json.parse(content)
    except InputError as error:
        raise InputError(error.cause, error.hint, place=f"{name}, {error.place}") from None
