"""A file's bytes as UTF-8 with line feeds, whatever its packing, encoding and line ends."""

import codecs
import gzip
import io
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from scoregate.core.errors import InputError, quoted, suggestion
from scoregate.core.files import limits

HEAD_BYTES = 256 * 1024

_SLICE_BYTES = 256 * 1024
_DOS_END_OF_FILE = b"\x1a"
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_NAME_THE_ENCODING = "Save the file as UTF-8, or name its `encoding`."
# In cp1252 these would be Ã or Â before a symbol, or â€, which no language writes.
_SURELY_UTF8 = re.compile(rb"[\xc2\xc3][\x80-\xbf]|\xe2\x80[\x80-\xbf]")
_WHOLE_WORDS_OF_HIGH_BYTES = re.compile(rb"[\x80-\xff]{4,}")


class TextFile:
    """A file that can be read from its start any number of times."""

    def __init__(self, path: Path, encoding: str | None = None) -> None:
        self.path = path
        self._piped: bytes | None = None
        with self.opened() as file:
            if not file.seekable():
                self._piped = file.read()
        with self.opened() as file:
            self._gzipped = file.read(2) == b"\x1f\x8b"
        if self._gzipped:
            self._refuse_a_bomb_early()
        self.start = next(self._unpacked(HEAD_BYTES), b"")
        self._encoding = _wide_encoding(self.start) if encoding is None else _known_encoding(encoding)

    @property
    def suffix(self) -> str:
        return Path(self.path.name.lower().removesuffix(".gz")).suffix

    @property
    def is_short(self) -> bool:
        """Whether `head` is all of it."""
        return len(self.start) < HEAD_BYTES

    @cached_property
    def head(self) -> str:
        """The start of the text, for telling its form."""
        start = next(self._chunks(HEAD_BYTES), b"")
        try:
            text = codecs.getincrementaldecoder("utf-8")().decode(start)
        except UnicodeDecodeError:
            text = start.decode("cp1252", "replace")
        return _line_feeds(text.encode()).decode()

    @contextmanager
    def opened(self) -> Iterator[BinaryIO]:
        if self._piped is not None:
            yield io.BytesIO(self._piped)
            return
        try:
            file = self.path.open("rb")
        except (OSError, ValueError) as error:
            raise _unreadable(self.path, error) from None
        with file:
            yield file

    def blocks(self, size: int = limits.MB) -> Iterator[tuple[int, bytes]]:
        """Whole lines, about `size` bytes at a time, each block with the number of its first line."""
        line, decoder = 1, _Utf8OrWindows()
        pieces: list[bytes | memoryview] = []
        for chunk in self._chunks(size):
            # A carriage return at the very end may be half of a line end.
            end = chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1
            if sum(map(len, pieces)) + (max(chunk.find(b"\n"), 0) if end else len(chunk)) > limits.LINE_BYTES:
                cause = f"the line is longer than {limits.LINE_BYTES // limits.MB} MB"
                raise InputError(cause, "Put each record on a line of its own.", place=f"line {line}")
            if not end:
                pieces.append(chunk)
                continue
            block, pieces = _line_feeds(b"".join([*pieces, memoryview(chunk)[:end]])), [chunk[end:]]
            yield line, decoder.as_utf8(block, line)
            line += occurrences(block, "\n")
        if rest := b"".join(pieces).removesuffix(_DOS_END_OF_FILE):
            yield line, decoder.as_utf8(_line_feeds(rest).removesuffix(b"\n") + b"\n", line)

    def whole(self, limit: int, hint: str) -> bytes:
        """All of the text. It is measured first, so that a file over the limit costs no memory."""
        if any(size > limit for size in accumulate(map(len, self._chunks(limits.MB)))):
            raise InputError(f"the file is larger than {limit // limits.MB} MB", hint)
        content = b"".join(self._chunks(limits.MB)).removesuffix(_DOS_END_OF_FILE)
        return _Utf8OrWindows().as_utf8(_line_feeds(content), 1)

    def _chunks(self, size: int) -> Iterator[bytes]:
        chunks = self._unpacked(size) if self._encoding is None else _recoded(self._unpacked(size), self._encoding)
        yield next(chunks, b"").removeprefix(codecs.BOM_UTF8)
        yield from chunks

    def _unpacked(self, size: int) -> Iterator[bytes]:
        with self.opened() as file:
            stream = gzip.GzipFile(fileobj=file) if self._gzipped else file
            try:
                while chunk := stream.read(size):
                    if self._gzipped:
                        limits.check_unpacked(stream.tell(), file.tell())
                    yield chunk
            except (EOFError, zlib.error, gzip.BadGzipFile):
                raise InputError("the gzip file is cut off or damaged", "Copy or pack it again.") from None
            except OSError as error:
                raise _unreadable(self.path, error) from None

    def _refuse_a_bomb_early(self) -> None:
        """Unpacking alone is quick; parsing all that comes before the limit would not be."""
        with self.opened() as file:
            packed = file.seek(0, os.SEEK_END)
        if packed < limits.UNPACKED_BYTES // 16:
            for _ in self._unpacked(limits.MB):
                pass


def in_slices(block: bytes, overlap: int = 0) -> Iterator[NDArray[np.uint8]]:
    """The bytes as arrays that fit a processor's cache, which makes passes over them three times as fast."""
    codes = np.frombuffer(block, np.uint8)
    return (codes[start : start + _SLICE_BYTES + overlap] for start in range(0, len(codes), _SLICE_BYTES))


def occurrences(block: bytes, character: str) -> int:
    """As `bytes.count`, but several times as fast on a large block."""
    if len(block) < _SLICE_BYTES // 16:
        return block.count(ord(character))
    return sum(int(np.count_nonzero(codes == ord(character))) for codes in in_slices(block))


def _line_feeds(block: bytes) -> bytes:
    if b"\r" not in block:
        return block
    pairs = sum(np.count_nonzero((codes[:-1] == 13) & (codes[1:] == 10)) for codes in in_slices(block, overlap=1))
    if pairs == occurrences(block, "\r"):
        return block.replace(b"\r", b"")
    # Python's csv module writes \r\r\n on Windows, unless it is told not to.
    return block.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")


class _Utf8OrWindows:
    """Takes text as UTF-8 if it is valid, and else as cp1252, but never a mixture of the two."""

    def __init__(self) -> None:
        self._seen_utf8 = self._seen_windows = False

    def as_utf8(self, block: bytes, line: int) -> bytes:
        def refusal(offset: int, cause: str, hint: str = _NAME_THE_ENCODING) -> InputError:
            return InputError(cause, hint, place=f"line {line + occurrences(block[:offset], chr(10))}")

        if (offset := block.find(b"\0")) >= 0:
            raise refusal(offset, "a zero byte stands where text belongs", "Export the file again, as UTF-8.")
        if block.isascii():
            return block
        try:
            block.decode()
        except UnicodeDecodeError as error:
            offset = error.start
        else:
            if not self._seen_windows:
                self._seen_utf8 = True
                return _without_marks(block)
        if self._seen_utf8 or _holds_utf8(block):
            raise refusal(max(offset, 0), "the text is partly UTF-8 and partly not")
        self._seen_windows = True
        if 2 * sum(map(len, _WHOLE_WORDS_OF_HIGH_BYTES.findall(block))) <= _high_bytes(block):
            with suppress(UnicodeDecodeError):
                return block.decode("cp1252").encode()
        raise refusal(max(offset, 0), "the text is in none of UTF-8, UTF-16 and cp1252")


def _without_marks(block: bytes) -> bytes:
    """Files that were joined end to end have byte order marks in the middle."""
    if b"\xef" not in block:
        return block
    return block.removeprefix(codecs.BOM_UTF8).replace(b"\n" + codecs.BOM_UTF8, b"\n")


def _high_bytes(block: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) > 127))


def _holds_utf8(block: bytes) -> bool:
    valid = _high_bytes(block.decode(errors="ignore").encode())
    return 3 * valid > 2 * _high_bytes(block) or _SURELY_UTF8.search(block) is not None


def _wide_encoding(start: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding
    even, odd = start[:400:2].count(0), start[1:400:2].count(0)
    if max(even, odd) > max(4 * min(even, odd), len(start[:400]) // 8):
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _known_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise InputError(f"there is no encoding {quoted(name)}", "Name one such as cp1251 or shift_jis.") from None
    return name


def _recoded(chunks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    decoder, line = codecs.getincrementaldecoder(encoding)(), 1
    try:
        for chunk in chunks:
            yield (recoded := decoder.decode(chunk).encode())
            line += occurrences(recoded, "\n")
        yield decoder.decode(b"", final=True).encode()
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            line += error.object[: error.start].decode(encoding, "ignore").count("\n")
        cause = f"the text is cut off or is not {encoding}"
        raise InputError(cause, _NAME_THE_ENCODING, place=f"line {line}") from None


def _unreadable(path: Path, error: Exception) -> InputError:
    beside: list[str] = []
    with suppress(OSError, ValueError):
        folder = path if path.is_dir() else path.parent
        beside = sorted(one.name for one in folder.iterdir())
        if folder == path:
            return InputError("this is a folder", f"Name a file in it. {suggestion('', beside)}")
    if isinstance(error, FileNotFoundError):
        return InputError("there is no such file", suggestion(path.name, beside) if beside else "Check the path.")
    return InputError(f"the file cannot be read ({getattr(error, 'strerror', error)})", "Check its path and rights.")
