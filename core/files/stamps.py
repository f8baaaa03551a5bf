"""What tells one state of a file from another."""

import stat
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self
from zlib import crc32

_END_BYTES = 4096


class Stamp(NamedTuple):
    """A pipe, or data in memory, has no size. `end` is a checksum of a local file's last bytes."""

    size: int | None
    written: object = None
    end: int | None = None

    @classmethod
    def of_local(cls, path: Path) -> Self:
        if not stat.S_ISREG((found := path.stat()).st_mode):
            return cls(None)
        return cls(found.st_size, found.st_mtime_ns, _checksum_before(found.st_size, path))

    @classmethod
    def of_remote(cls, about: Mapping[str, Any]) -> Self:
        return cls(about.get("size"), about.get("LastModified") or about.get("mtime"))

    def still_fits(self, path: Path) -> bool:
        """Whether a local file is as it was, or has only grown, as a log does."""
        with suppress(OSError):
            now = Stamp.of_local(path)
            if now.size and self.size and now.size > self.size:
                return _checksum_before(self.size, path) == self.end
            return now == self
        return False


def _checksum_before(offset: int, path: Path) -> int | None:
    """A file that cannot be read is refused by its reader."""
    with suppress(OSError), path.open("rb") as file:
        start = file.seek(max(offset - _END_BYTES, 0))
        return crc32(file.read(offset - start))
    return None
