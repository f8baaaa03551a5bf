"""Where input files are: a path, a glob or a folder of parts, on this machine or behind an fsspec URL."""

import glob
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import urlsplit

from scoregate.core.errors import InputError, suggestion
from scoregate.core.files.markers import check_markers, check_numbers, is_a_part
from scoregate.core.files.source import Source

_REMOTE_BLOCK_BYTES = 4 * 2**20


def is_url(location: str) -> bool:
    return "://" in location


def files_of(source: Source) -> list[tuple[Source, int | None]]:
    """The files of a source in the order of their names, with their sizes. A pipe, or data in memory, has no size.

    A name that exists is never a pattern, whatever brackets it holds.
    """
    if source.data is not None:
        return [(source, None)]
    with _readable(source.path):
        sizes = _remote_sizes(source.path) if is_url(source.path) else _local_sizes(source)
    if source.path in sizes:
        return [(source, sizes[source.path])]
    is_a_glob = glob.has_magic(source.path.removeprefix(source.base))
    check_numbers(sizes, source.path.rpartition("/")[2] if is_a_glob else "*")
    files = [(source.at(path), size) for path, size in sorted(sizes.items())]
    if not files:
        raise InputError("it names no file", "Check the path.")
    return files


def size_of(location: str) -> int | None:
    """None where this process cannot see the file."""
    with suppress(InputError), _readable(location):
        return int(_file_system(location).size(location)) if is_url(location) else Path(location).stat().st_size
    return None


def opened(location: str) -> BinaryIO:
    with _readable(location):
        if not is_url(location):
            return Path(location).open("rb")
        file: BinaryIO = _file_system(location).open(location, "rb", block_size=_REMOTE_BLOCK_BYTES)
        return file


def unreadable(location: str, error: Exception) -> InputError:
    if isinstance(error, ImportError):
        return InputError(f"its kind of URL cannot be read ({error})", "For S3, install scoregate[s3].")
    if not isinstance(error, FileNotFoundError):
        cause = getattr(error, "strerror", None) or str(error).replace(location, "it")
        return InputError(f"the file cannot be read ({cause})", "Check its path and rights.")
    beside: list[str] = []
    with suppress(OSError, ValueError):
        beside = sorted(one.name for one in Path(location).parent.iterdir())
    return InputError("there is no such file", suggestion(Path(location).name, beside) if beside else "Check the path.")


def _local_sizes(source: Source) -> dict[str, int | None]:
    path, base = source.path, source.base
    if os.path.isdir(path):  # noqa: PTH112 (Path's raises for an overlong name)
        base, pattern = path, "**"
    elif not os.path.exists(path) and glob.has_magic(pattern := path.removeprefix(base)):  # noqa: PTH110
        pass
    else:
        found = Path(path).stat()
        return {path: found.st_size if stat.S_ISREG(found.st_mode) else None}
    check_markers(base and f"{base.rstrip('/')}/", pattern, partial(glob.glob, recursive=True))
    matches = glob.glob(pattern, root_dir=base or None, recursive=True)  # noqa: PTH207 (Path's takes no absolute pattern)
    paths = (Path(base, match) for match in matches if is_a_part(match, pattern))
    sizes: dict[str, int | None] = {}
    for one in (path for path in paths if not path.is_dir()):
        if not one.exists():
            raise InputError(f"{one.name} is a link to a file that is not there", "Fetch the file, or remove the link.")
        sizes[str(one)] = one.stat().st_size
    return sizes


def _remote_sizes(url: str) -> dict[str, int | None]:
    system = _file_system(url)
    pattern = system._strip_protocol(url)
    if glob.has_magic(url) and urlsplit(url).scheme not in ("http", "https") and not system.exists(url):
        found = system.glob(url, detail=True)
        check_markers("", pattern, system.glob)
    elif (about := system.info(url))["type"] == "directory":
        found = system.find(url, detail=True)
        check_markers(f"{pattern.rstrip('/')}/", "**", system.glob)
    else:
        return {url: about.get("size")}
    # On S3, an empty object whose key ends in a slash stands for a folder.
    files = (path for path, about in found.items() if about["type"] == "file" and not path.endswith("/"))
    return {system.unstrip_protocol(path): found[path]["size"] for path in files if is_a_part(path, pattern)}


def _file_system(url: str) -> Any:
    from fsspec.core import url_to_fs

    return url_to_fs(url, use_listings_cache=False)[0]


@contextmanager
def _readable(location: str) -> Iterator[None]:
    # Each fsspec backend raises the errors of its own client library.
    failures = Exception if is_url(location) else (OSError, ValueError)
    try:
        yield
    except InputError:
        raise
    except failures as error:
        raise unreadable(location, error) from None
