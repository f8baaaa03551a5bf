"""Where input files are: a path, a glob or a folder of parts, on this machine or behind an fsspec URL."""

import glob
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, cast

from scoregate.core.errors import InputError, suggestion
from scoregate.core.files.markers import check_markers, check_numbers, is_a_part
from scoregate.core.files.source import Source
from scoregate.core.files.stamps import Stamp

_REMOTE_BLOCK_BYTES = 4 * 2**20
_FIRST_PATH = re.compile(r"([\w+.-]+://).*?(?=::|$)")


def is_url(location: str) -> bool:
    return "://" in location


def files_of(source: Source) -> list[tuple[Source, Stamp]]:
    """The files of a source in the order of their names. A name that exists is never a pattern, whatever it holds."""
    if source.data is not None:
        return [(source, Stamp(None))]
    with _readable(source.path):
        stamps = _remote_stamps(source.path) if is_url(source.path) else _local_stamps(source)
    if source.path in stamps:
        return [(source, stamps[source.path])]
    if not stamps:
        raise InputError("it names no file", "Check the path.")
    return [(source.at(path), stamps[path]) for path in sorted(stamps)]


def changed_since(stamps: Mapping[str, Stamp], pattern: str) -> list[str]:
    """Those of the files that a pattern has named which are gone, or hold something else now."""
    if not is_url(pattern):
        return [path for path, stamp in stamps.items() if not stamp.still_fits(Path(path))]
    with _readable(pattern):
        now = _remote_stamps(pattern, is_checked=False)
    return [path for path, stamp in stamps.items() if now.get(path) != stamp]


def size_of(location: str) -> int | None:
    """None where this process cannot see the file."""
    with suppress(InputError), _readable(location):
        if not is_url(location):
            return Path(location).stat().st_size
        system, path = _file_system(location)
        return int(system.size(path))
    return None


def opened(location: str) -> BinaryIO:
    with _readable(location):
        if not is_url(location):
            return Path(location).open("rb")
        system, path = _file_system(location)
        file = system.open(path, "rb", block_size=_REMOTE_BLOCK_BYTES)
        # An archive is closed as soon as nothing refers to its file system.
        file.opened_in = system
        return cast(BinaryIO, file)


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


def _local_stamps(source: Source) -> dict[str, Stamp]:
    path, base = source.path, source.base
    if os.path.isdir(path):  # noqa: PTH112 (Path's raises for an overlong name)
        base, pattern = path, "**"
    elif os.path.exists(path) or not glob.has_magic(pattern := path.removeprefix(base)):  # noqa: PTH110
        return {path: Stamp.of_local(Path(path))}
    check_markers(base and f"{base.rstrip('/')}/", pattern, partial(glob.glob, recursive=True))
    _require_readable_folders(base, pattern)
    stamps = {}
    for one in (path for path in _local_matches(base, pattern, pattern) if not path.is_dir()):
        if not one.exists():
            raise InputError(f"{one.name} is a link to a file that is not there", "Fetch the file, or remove the link.")
        stamps[str(one)] = Stamp.of_local(one)
    check_numbers(stamps, pattern.rpartition("/")[2])
    return stamps


def _local_matches(base: str, steps: str, pattern: str) -> Iterator[Path]:
    """What the first `steps` of a pattern name."""
    matches = glob.glob(steps, root_dir=base or None, recursive=True)  # noqa: PTH207 (Path's takes no absolute pattern)
    return (Path(base, match) for match in matches if is_a_part(match, pattern))


def _require_readable_folders(base: str, pattern: str) -> None:
    """glob takes a folder that it may not read for an empty one."""
    steps = pattern.split("/")
    first = next(place for place, step in enumerate(steps) if glob.has_magic(step))
    for end in range(first + 1, len(steps) + (steps[-1] == "**")):
        for folder in _local_matches(base, "/".join([*steps[:end], ""]), pattern):
            try:
                os.scandir(folder).close()
            except PermissionError:
                raise InputError(f"its folder {folder.name} cannot be read", "Check its rights.") from None


def _remote_stamps(url: str, is_checked: bool = True) -> dict[str, Stamp]:
    system, path = _file_system(url)
    if glob.has_magic(path) and not path.startswith(("http://", "https://")) and not system.exists(path):
        found, root, pattern = system.glob(path, detail=True), "", path
    elif (about := system.info(path))["type"] == "directory":
        found, root, pattern = system.find(path, detail=True), path and f"{path.rstrip('/')}/", "**"
    else:
        return {url: Stamp.of_remote(about)}
    # On S3, an empty object whose key ends in a slash stands for a folder.
    files = (name for name, about in found.items() if about["type"] == "file" and not name.endswith("/"))
    parts = [name for name in files if is_a_part(name, path)]
    if is_checked:
        check_markers(root, pattern, system.glob)
        check_numbers(parts, pattern.rpartition("/")[2])
    return {_with_path(url, name): Stamp.of_remote(found[name]) for name in parts}


def _with_path(url: str, path: str) -> str:
    """In a chain such as `zip://*.csv::s3://team/all.zip`, the path is the first that is given."""
    return _FIRST_PATH.sub(lambda found: path if is_url(path) else f"{found[1]}{path}", url, count=1)


def _file_system(url: str) -> tuple[Any, str]:
    """With the path in it."""
    from fsspec.core import url_to_fs

    system, path = url_to_fs(url, use_listings_cache=False)
    return system, path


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
