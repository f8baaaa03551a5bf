"""A local or remote folder whose files are written whole or not at all."""

import errno
import glob
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import partial
from hashlib import sha256
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryDirectory
from typing import Any

from msgspec import Struct

from scoregate.core.errors import InputError, RunError, ScoregateError

_PARTIAL = ".partial"
_CHUNK_BYTES = 8 * 2**20
_FILES_AT_ONCE = 64
_HINTS: dict[int | None, str] = {
    **dict.fromkeys((errno.ENOSPC, errno.EDQUOT), "Make room there, as `scoregate prune` does in a store. "),
    errno.EFBIG: "Raise the limit on a file's size, which `ulimit -f` shows, or use another disk. ",
}


class Folder(Struct, frozen=True):
    """An absolute path or an fsspec URL. It is only a name, so it can travel to a worker.

    Local files go around fsspec, which takes 0.15 s to import and does not replace a file atomically.
    """

    location: str

    @classmethod
    def at(cls, location: str | os.PathLike[str], beside: Path | None = None) -> "Folder":
        text = os.fspath(location).removeprefix("file://")
        return cls(text.rstrip("/") if "://" in text else str(((beside or Path()) / Path(text).expanduser()).resolve()))

    def __truediv__(self, name: str) -> "Folder":
        return Folder(self._path(name))

    def __str__(self) -> str:
        return self.location

    @property
    def is_local(self) -> bool:
        return "://" not in self.location

    def read(self, name: str, start: int = 0, length: int | None = None) -> bytes | None:
        """The file's content or a stretch of it; None where there is no such file."""
        path = self._path(name)
        with self._plainly("read", path), _if_there():
            if not self.is_local:
                span = {} if length is None else {"start": start, "end": start + length}
                return bytes(self._remote().cat_file(path, **span))
            with open(path, "rb") as file:  # noqa: PTH123 - making a Path costs as much as reading a cached reply
                file.seek(start)
                return file.read(length)
        return None

    def read_all(self, names: Sequence[str], length: int | None = None) -> Iterator[bytes | None]:
        """As `read` gives each, or its beginning. Remote files are fetched side by side."""
        if self.is_local:
            yield from (self.read(name, 0, length) for name in names)
            return
        for start in range(0, len(names), _FILES_AT_ONCE):
            paths = list(map(self._path, names[start : start + _FILES_AT_ONCE]))
            with self._plainly("read", self.location):
                contents = self._remote().cat_ranges(
                    paths, [None] * len(paths), [length] * len(paths), on_error="return"
                )
                for content in contents:
                    if isinstance(content, Exception) and not isinstance(content, FileNotFoundError):
                        raise content
            yield from (None if isinstance(content, Exception) else bytes(content) for content in contents)

    def chunks(self, name: str) -> Iterator[bytes]:
        """A file that may be too large to hold. It must be there."""
        path = self._path(name)
        with (
            self._plainly("read", path),
            Path(path).open("rb") if self.is_local else self._remote().open(path, block_size=_CHUNK_BYTES) as file,
        ):
            yield from iter(partial(file.read, _CHUNK_BYTES), b"")

    def checksum(self, name: str) -> str | None:
        """The file's SHA-256, if it is there."""
        if not self.has(name):
            return None
        checksum = sha256()
        for chunk in self.chunks(name):
            checksum.update(chunk)
        return checksum.hexdigest()

    def write(self, name: str, content: bytes | Iterable[bytes]) -> str:
        """Returns the content's SHA-256."""
        path, checksum = self._path(name), sha256()

        def chunks() -> Iterator[bytes]:
            for chunk in [content] if isinstance(content, bytes) else content:
                checksum.update(chunk)
                yield chunk

        with self._plainly("write", path):
            if self.is_local:
                _write_locally(Path(path), chunks())
            elif isinstance(content, bytes):
                self._remote().pipe_file(path, b"".join(chunks()))
            else:
                with TemporaryDirectory(prefix="scoregate-") as folder:
                    _write_locally(whole := Path(folder, "whole"), chunks())
                    self._remote().put_file(str(whole), path)
        return checksum.hexdigest()

    def has(self, name: str) -> bool:
        path = self._path(name)
        with self._plainly("read", path):
            return Path(path).exists() if self.is_local else bool(self._remote().exists(path))

    def names(self) -> list[str]:
        """The files and folders directly inside, sorted; none if the folder is not there."""
        with self._plainly("list", self.location), _if_there():
            # A cache may hold 100,000 files, which is too many to make a Path of each.
            names = os.listdir(self.location) if self.is_local else self._listing()  # noqa: PTH208
            return sorted(name for name in names if not name.endswith(_PARTIAL))
        return []

    def files_below(self) -> list[str]:
        """The paths of the files in its subfolders, sorted. On S3 a thousand take one request."""
        if self.is_local:
            return [f"{folder}/{name}" for folder in self.names() for name in (self / folder).names()]
        with self._plainly("list", self.location), suppress(FileNotFoundError):
            own = self._remote()._strip_protocol(self.location) + "/"
            paths = (path.removeprefix(own) for path in self._remote().find(self.location))
            return sorted(path for path in paths if path.count("/") == 1 and not path.endswith("/"))
        return []

    def times(self) -> dict[str, float]:
        """When each file directly inside was last written, in seconds. It is 0 where the file system does not say."""
        with self._plainly("list", self.location), _if_there():
            if self.is_local:
                return {name: Path(self._path(name)).stat().st_mtime for name in self.names()}
            times = {name: about.get("LastModified") or about.get("mtime") for name, about in self._listing().items()}
            return {name: time.timestamp() if isinstance(time, datetime) else 0 for name, time in times.items()}
        return {}

    def size(self) -> int:
        """The bytes of all files below it."""
        with self._plainly("list", self.location), suppress(FileNotFoundError):
            if not self.is_local:
                return int(self._remote().du(self.location))
            return sum(
                Path(place, name).lstat().st_size for place, _, names in os.walk(self.location) for name in names
            )
        return 0

    def remove(self, name: str = "") -> None:
        """Removes a file or a whole subfolder, or with no name the folder itself, if it is there."""
        path = self._path(name).rstrip("/")
        with self._plainly("remove", path), suppress(FileNotFoundError):
            if not self.is_local:
                self._remote().rm(path, recursive=True)
            elif Path(path).is_dir() and not Path(path).is_symlink():
                shutil.rmtree(path)
            else:
                Path(path).unlink()

    def remove_all(self, names: Sequence[str]) -> None:
        """Files only. On S3 a thousand take one request."""
        if self.is_local:
            for name in names:
                self.remove(name)
        elif names:
            with self._plainly("remove", self.location), suppress(FileNotFoundError):
                self._remote().rm(list(map(self._path, names)))

    def move(self, name: str, target: "Folder") -> None:
        """Moves one file to the same name in another folder. To another file system, it is only copied."""
        source, destination = self._path(name), target._path(name)
        with self._plainly("write", destination):
            if self.is_local and target.is_local:
                Path(destination).parent.mkdir(parents=True, exist_ok=True)
                try:
                    Path(source).replace(destination)
                    return
                except OSError as error:
                    if error.errno != errno.EXDEV:
                        raise
            elif not (self.is_local or target.is_local) and self._remote() is target._remote():
                self._remote().mv(source, destination)
                return
        target.write(name, self.chunks(name))

    def _path(self, name: str) -> str:
        return f"{self.location}/{name}"

    def _listing(self) -> dict[str, dict[str, Any]]:
        """By name. Some tools mark a folder on S3 with an empty object, which is then listed inside it."""
        own = self._remote()._strip_protocol(self.location)
        listed = {about["name"].rstrip("/"): about for about in self._remote().ls(self.location, detail=True)}
        return {path.rpartition("/")[2]: about for path, about in listed.items() if path != own}

    def _remote(self) -> Any:
        from fsspec.core import url_to_fs

        # Other processes write here too, so a remembered listing would be wrong.
        return url_to_fs(self.location, use_listings_cache=False)[0]

    @contextmanager
    def _plainly(self, action: str, path: str) -> Iterator[None]:
        if action in ("write", "remove") and not self.is_local and glob.has_magic(path):
            raise InputError("fsspec would take its *, ? or [ for a pattern", "Choose a name without them.", path)
        # Each fsspec backend raises the errors of its own client library.
        failures = OSError if self.is_local else Exception
        try:
            yield
        except ImportError as error:
            raise RunError(f"Cannot {action} {path}: {error}. For S3, install scoregate[s3].") from error
        except ScoregateError:
            raise
        except failures as error:
            cause = getattr(error, "strerror", None) or error
            hint = _HINTS.get(getattr(error, "errno", None), "")
            raise RunError(f"Cannot {action} {path}: {cause}. {hint}What was stored before is unharmed.") from error


@contextmanager
def _if_there() -> Iterator[None]:
    """s3fs raises one error for a missing key and a missing bucket, but a mistyped store is not an empty one."""
    try:
        yield
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError) as error:
        if "(NoSuchBucket)" in str(error.__cause__):
            raise


def _write_locally(path: Path, chunks: Iterable[bytes]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    aside = path.with_name(f".{token_hex(8)}{_PARTIAL}")
    try:
        with aside.open("wb") as file:
            file.writelines(chunks)
        aside.replace(path)
    except BaseException:
        aside.unlink(missing_ok=True)
        raise
