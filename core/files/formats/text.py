"""A file's bytes as UTF-8 with line feeds, whatever its packing, encoding and line ends."""

import codecs
import io
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from scoregate.core.errors import InputError, quoted
from scoregate.core.files import limits, locations
from scoregate.core.files.formats.packings import MARK_BYTES, PACKINGS, packing_of

HEAD_BYTES = 256 * 1024

_SLICE_BYTES = 256 * 1024
_LONGEST_USUAL_LINE = 4096
_SAMPLE_BYTES = limits.MB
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


Span = tuple[int, int]
"""Two offsets in a file. The lines that start from the first and before the second belong to it."""


class NeedsWholeFile(Exception):
    """A span is not UTF-8, and only all of a file tells whether it is cp1252 or a mixture."""


class TextFile:
    """A file that can be read from its start any number of times. With a `span`, `blocks` gives only those lines."""

    def __init__(self, path: str | Path, encoding: str | None = None, span: Span | None = None) -> None:
        self.path, self.span = str(path), span
        self._piped: bytes | None = None
        with self.opened() as file:
            self._packing = packing_of(mark := file.read(MARK_BYTES))
            # fsspec calls a download of unknown size seekable, though it is not.
            if not file.seekable() or (self._packing and getattr(file, "size", 0) is None):
                self._piped = mark + file.read()
        if self._packing:
            self._refuse_a_bomb_early()
        self.start = next(self._unpacked(HEAD_BYTES), b"")
        self._encoding = _wide_encoding(self.start) if encoding is None else _known_encoding(encoding)

    @property
    def suffix(self) -> str:
        path = Path(self.path.lower())
        return (path.with_suffix("") if any(path.suffix in one.suffixes for one in PACKINGS) else path).suffix

    @property
    def has_spans(self) -> bool:
        """Whether a line can be found from any offset."""
        return not (self._packing or self._encoding or self._piped) and b"\n" in self.start

    def expansion(self) -> float:
        """About how many bytes of text a byte of the file holds, going by its start."""
        if self._packing is None:
            return 1.0
        unpack, damage = self._packing.load()
        with self.opened() as file, suppress(EOFError, OSError, damage):
            stream, unpacked = unpack(file), 0
            # The decompressor reads ahead, which tells only once it is a small share of what was read.
            while file.tell() < _SAMPLE_BYTES and unpacked < limits.UNPACKED_BYTES and (text := stream.read(limits.MB)):
                unpacked += len(text)
            return unpacked / max(file.tell(), 1)
        return 1.0

    def place(self, line: int) -> str:
        """Names a line as `blocks` numbers it."""
        return f"line {line + self._lines_before_the_span}"

    @cached_property
    def _lines_before_the_span(self) -> int:
        if self.span is None:
            return 0
        return sum(occurrences(chunk, "\n") for chunk in self._within((0, self.span[0]), 16 * limits.MB))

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

    def opened(self) -> BinaryIO:
        return locations.opened(self.path) if self._piped is None else io.BytesIO(self._piped)

    def blocks(self, size: int = limits.MB, whole: bool = False) -> Iterator[tuple[int, bytes]]:
        """Whole lines, about `size` bytes at a time, each block with the number of its first line."""
        span = None if whole else self.span
        line, decoder = 1, _Utf8OrWindows(self.place, sees_all=span is None)
        pieces: list[bytes | memoryview] = []
        for chunk in self._chunks(size, span):
            # A carriage return at the very end may be half of a line end.
            end = chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1
            if sum(map(len, pieces)) + (max(chunk.find(b"\n"), 0) if end else len(chunk)) > limits.LINE_BYTES:
                cause = f"the line is longer than {limits.LINE_BYTES // limits.MB} MB"
                raise InputError(cause, "Put each record on a line of its own.", place=self.place(line))
            if not end:
                pieces.append(chunk)
                continue
            lines = b"".join([*pieces, memoryview(chunk)[:end]]) if any(pieces) else chunk[:end]
            block, pieces = _line_feeds(lines), [chunk[end:]]
            yield line, decoder.as_utf8(block, line)
            line += occurrences(block, "\n")
        if rest := b"".join(pieces).removesuffix(_DOS_END_OF_FILE):
            yield line, decoder.as_utf8(_line_feeds(rest).removesuffix(b"\n") + b"\n", line)

    def whole(self, limit: int, hint: str) -> bytes:
        """All of the text. It is measured first, so that a file over the limit costs no memory."""
        if any(size > limit for size in accumulate(map(len, self._chunks(limits.MB)))):
            raise InputError(f"the file is larger than {limit // limits.MB} MB", hint)
        content = b"".join(self._chunks(limits.MB)).removesuffix(_DOS_END_OF_FILE)
        return _Utf8OrWindows(self.place).as_utf8(_line_feeds(content), 1)

    def _chunks(self, size: int, span: Span | None = None) -> Iterator[bytes]:
        chunks = self._unpacked(size) if span is None else self._within(span, size)
        chunks = chunks if self._encoding is None else _recoded(chunks, self._encoding)
        yield next(chunks, b"").removeprefix(codecs.BOM_UTF8)
        yield from chunks

    def _within(self, span: Span, size: int) -> Iterator[bytes]:
        try:
            with self.opened() as file:
                start, stop = (_start_of_a_line(file, offset) for offset in span)
                file.seek(start)
                while start < stop and (chunk := file.read(min(size, stop - start))):
                    start += len(chunk)
                    yield chunk
        except OSError as error:
            raise locations.unreadable(self.path, error) from None

    def _unpacked(self, size: int) -> Iterator[bytes]:
        unpack, damage = self._packing.load() if self._packing else (None, OSError)
        with self.opened() as file:
            stream = unpack(file) if unpack else file
            is_cheap_to_seek = not (unpack or locations.is_url(self.path))
            try:
                while chunk := stream.read(_to_a_line_end(file, size) if is_cheap_to_seek else size):
                    if unpack:
                        limits.check_unpacked(stream.tell(), file.tell())
                    yield chunk
            except (EOFError, OSError, damage) as error:
                if self._packing is None or getattr(error, "errno", None):
                    raise locations.unreadable(self.path, error) from None
                cause = f"the {self._packing.name} file is cut off or damaged"
                raise InputError(cause, "Copy or pack it again.") from None

    def _refuse_a_bomb_early(self) -> None:
        """Unpacking alone is quick; parsing all that comes before the limit would not be."""
        with self.opened() as file:
            packed = file.seek(0, os.SEEK_END)
        if packed < limits.UNPACKED_BYTES // 16 or self.expansion() > limits.UNPACKED_RATIO / 4:
            for _ in self._unpacked(limits.MB):
                pass


def _start_of_a_line(file: BinaryIO, offset: int) -> int:
    """The first at or after the offset. Within a line that is too long any place will do, as it will be refused."""
    if not offset:
        return 0
    position = file.seek(offset - 1)
    while position < offset + 2 * limits.LINE_BYTES and (chunk := file.read(_SLICE_BYTES)):
        if (end := chunk.find(b"\n")) >= 0:
            return position + end + 1
        position += len(chunk)
    return position


def _to_a_line_end(file: BinaryIO, size: int) -> int:
    """A little more than `size`, so that the next chunk ends with its line, and makes a block without being copied."""
    start = file.tell()
    file.seek(start + size - 1)
    rest = file.readline(_LONGEST_USUAL_LINE)
    file.seek(start)
    return size + max(rest.find(b"\n"), 0)


def in_slices(block: bytes, overlap: int = 0) -> Iterator[NDArray[np.uint8]]:
    """The bytes as arrays that fit a processor's cache, which makes passes over them three times as fast."""
    codes = np.frombuffer(block, np.uint8)
    return (codes[start : start + _SLICE_BYTES + overlap] for start in range(0, len(codes), _SLICE_BYTES))


def occurrences(block: bytes, text: str) -> int:
    """As `bytes.count`, for one character or two different ones, but several times as fast on a large block."""
    sought = text.encode()
    if len(block) < _SLICE_BYTES // 16:
        return block.count(sought)
    if len(sought) == 1:
        found = (codes == sought[0] for codes in in_slices(block))
    else:
        found = ((codes[:-1] == sought[0]) & (codes[1:] == sought[1]) for codes in in_slices(block, overlap=1))
    return sum(int(np.count_nonzero(places)) for places in found)


def _line_feeds(block: bytes) -> bytes:
    if b"\r" not in block:
        return block
    if occurrences(block, "\r\n") == occurrences(block, "\r"):
        return block.replace(b"\r", b"")
    # Python's csv module writes \r\r\n on Windows, unless it is told not to.
    return block.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")


class _Utf8OrWindows:
    """Takes text as UTF-8 if it is valid, and else as cp1252, but never a mixture of the two."""

    def __init__(self, place: Callable[[int], str], sees_all: bool = True) -> None:
        self._place, self._sees_all = place, sees_all
        self._seen_utf8 = self._seen_windows = False

    def as_utf8(self, block: bytes, line: int) -> bytes:
        def refusal(offset: int, cause: str, hint: str = _NAME_THE_ENCODING) -> InputError:
            return InputError(cause, hint, place=self._place(line + occurrences(block[:offset], "\n")))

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
            offset = int(np.argmax(np.frombuffer(block, np.uint8) > 127))
        if not self._sees_all:
            raise NeedsWholeFile
        if self._seen_utf8 or _holds_utf8(block):
            raise refusal(offset, "the text is partly UTF-8 and partly not")
        self._seen_windows = True
        if 2 * sum(map(len, _WHOLE_WORDS_OF_HIGH_BYTES.findall(block))) <= _high_bytes(block):
            with suppress(UnicodeDecodeError):
                return block.decode("cp1252").encode()
        raise refusal(offset, "the text is in none of UTF-8, UTF-16 and cp1252")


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
