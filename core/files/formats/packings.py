"""gzip, zstd, bzip2 and xz, told apart by how a file starts."""

import re
from collections.abc import Callable
from io import BufferedReader, RawIOBase
from typing import Any, BinaryIO, NamedTuple

MARK_BYTES = 10
_READ_BYTES = 8192


class Packing(NamedTuple):
    name: str
    mark: bytes
    suffixes: tuple[str, ...]
    load: Callable[[], tuple[Callable[[BinaryIO], Any], type[Exception]]]
    """Imports what unpacks it, with the error by which that reports damage."""


class _Streams(RawIOBase):
    """Packed streams, one after another. Python's own readers stop without a word at one that does not decode."""

    def __init__(self, file: BinaryIO, decompressor: Callable[[], Any]) -> None:
        self._file, self._new, self._stream, self._position = file, decompressor, decompressor(), 0

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: Any) -> int:
        while True:
            if self._stream.eof:
                if not (packed := self._after_padding(self._stream.unused_data)):
                    return 0
                self._stream = self._new()
            elif not self._stream.needs_input:
                packed = b""
            elif not (packed := self._file.read(_READ_BYTES)):
                raise EOFError
            if data := self._stream.decompress(packed, len(buffer)):
                buffer[: len(data)] = data
                self._position += len(data)
                return len(data)

    def _after_padding(self, packed: bytes) -> bytes:
        while not (packed := packed.lstrip(b"\0")) and (packed := self._file.read(_READ_BYTES)):
            pass
        return packed


def _gzip() -> tuple[Callable[[BinaryIO], Any], type[Exception]]:
    import gzip
    import zlib

    return lambda file: gzip.GzipFile(fileobj=file), zlib.error


def _zstd() -> tuple[Callable[[BinaryIO], Any], type[Exception]]:
    from scoregate.core.zstd import ZstdError, ZstdFile

    return ZstdFile, ZstdError


def _bzip2() -> tuple[Callable[[BinaryIO], Any], type[Exception]]:
    import bz2

    return lambda file: BufferedReader(_Streams(file, bz2.BZ2Decompressor)), OSError


def _xz() -> tuple[Callable[[BinaryIO], Any], type[Exception]]:
    import lzma

    return lambda file: BufferedReader(_Streams(file, lzma.LZMADecompressor)), lzma.LZMAError


PACKINGS = (
    Packing("gzip", rb"\x1f\x8b", (".gz",), _gzip),
    Packing("zstd", rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18", (".zst", ".zstd"), _zstd),
    Packing("bzip2", rb"BZh[1-9](1AY&SY|\x17rE8P\x90)", (".bz2",), _bzip2),
    Packing("xz", rb"\xfd7zXZ", (".xz",), _xz),
)


def packing_of(start: bytes) -> Packing | None:
    return next((packing for packing in PACKINGS if re.match(packing.mark, start)), None)
