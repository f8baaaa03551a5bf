"""gzip, zstd, bzip2 and xz, told apart by how a file starts."""

import re
import zlib
from collections.abc import Callable
from io import BufferedReader, RawIOBase
from typing import Any, BinaryIO, NamedTuple

from scoregate.core.errors import InputError

MARK_BYTES = 10
_READ_BYTES = 8192
_SHORTEST_STREAM = 20
"""That of gzip, when it is empty."""
_BLOCK_BYTES = 512


class Packing(NamedTuple):
    name: str
    mark: bytes
    suffixes: tuple[str, ...]
    load: Callable[[], tuple[Callable[[BinaryIO], Any], type[Exception]]]
    """Imports what unpacks it, with the error by which that reports damage."""


class _Streams(RawIOBase):
    """Packed streams, one after another. Python's own readers pass over one that is zeroed, or does not decode."""

    def __init__(self, file: BinaryIO, decompressor: Callable[[], Any]) -> None:
        self._file, self._new, self._stream, self._position = file, decompressor, decompressor(), 0

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: Any) -> int:
        while self._stream:
            if self._stream.eof:
                if not (packed := self._after_padding(self._stream.unused_data)):
                    self._stream = None
                    break
                self._stream = self._new()
            elif not self._stream.needs_input:
                packed = b""
            elif not (packed := self._file.read(_READ_BYTES)):
                raise EOFError
            if data := self._stream.decompress(packed, len(buffer)):
                buffer[: len(data)] = data
                self._position += len(data)
                return len(data)
        return 0

    def _after_padding(self, packed: bytes) -> bytes:
        """A crash leaves zeros where a stream was. They are padding if they are too few for that, or go by blocks."""
        start = self._file.tell() - len(packed)
        while not (packed := packed.lstrip(b"\0")) and (packed := self._file.read(_READ_BYTES)):
            pass
        end = self._file.tell() - len(packed)
        if (zeros := end - start) >= _SHORTEST_STREAM and zeros % _BLOCK_BYTES and end % _BLOCK_BYTES:
            cause = f"the packed file has {zeros:,} zero bytes after a stream, where another may have been lost"
            raise InputError(cause, "Copy it again. If the zeros are only padding, unpack it and pack it again.")
        return packed


class _GzipDecompressor:
    """zlib's, made to keep its unread input as those of bz2 and lzma do."""

    def __init__(self) -> None:
        self._zlib = zlib.decompressobj(wbits=zlib.MAX_WBITS | 16)
        self.needs_input, self.eof, self.unused_data = True, False, b""

    def decompress(self, packed: bytes, most: int) -> bytes:
        data = self._zlib.decompress(self._zlib.unconsumed_tail + packed, most)
        self.needs_input, self.eof, self.unused_data = len(data) < most, self._zlib.eof, self._zlib.unused_data
        return data


def _gzip() -> tuple[Callable[[BinaryIO], Any], type[Exception]]:
    return lambda file: BufferedReader(_Streams(file, _GzipDecompressor)), zlib.error


def _zstd() -> tuple[Callable[[BinaryIO], Any], type[Exception]]:
    """With any window, since large dumps are often packed with `--long=31`."""
    from scoregate.core.zstd import DecompressionParameter, ZstdError, ZstdFile

    largest = DecompressionParameter.window_log_max
    return lambda file: ZstdFile(file, options={largest: largest.bounds()[1]}), ZstdError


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
