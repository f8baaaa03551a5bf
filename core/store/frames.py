"""Tables as bytes: one as Parquet, to be kept, or several in a pack, for the way from one step to the next."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from io import BytesIO

import orjson
import polars as pl

from scoregate.core.errors import RESUME, InputError, RunError, is_out_of_memory
from scoregate.core.store.folder import Folder

_BYTES_A_GROUP = 2**20
"""Groups of rows are compressed side by side, and small ones can use the same memory in turn."""
_LENGTH_BYTES = 8
_USUAL_INDEX_BYTES = 32 * 1024


def to_parquet(frame: pl.DataFrame) -> bytes:
    buffer, groups = BytesIO(), int(frame.estimated_size()) // _BYTES_A_GROUP + 1
    frame.write_parquet(buffer, compression_level=1, statistics=False, row_group_size=frame.height // groups + 1)
    return buffer.getvalue()


def read_table(folder: Folder, name: str, *conditions: pl.Expr) -> pl.DataFrame:
    """The rows that meet the conditions."""
    if (content := folder.read(name)) is None:
        raise lost(folder, name)
    with _if_damaged(lambda: lost(folder, name)):
        return pl.scan_parquet(content).filter(*conditions or [True]).collect()


@contextmanager
def _if_damaged(fault: Callable[[], Exception]) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        if is_out_of_memory(error):
            raise
        raise fault() from error


def lost(folder: Folder, name: str) -> InputError:
    return InputError("it is missing or damaged", "Restore the folder from a copy.", str(folder / name))


def pack(frames: Mapping[str, pl.DataFrame], *, compressed: bool = True) -> list[bytes]:
    """The length of an index, the index, and the tables. So one table can be read without the others."""
    blobs, index, offset = [], {}, 0
    for name, frame in frames.items():
        frame.write_ipc_stream(buffer := BytesIO(), compression="lz4" if compressed else "uncompressed")
        blobs.append(buffer.getvalue())
        index[name], offset = (offset, len(blobs[-1])), offset + len(blobs[-1])
    written = orjson.dumps(index)
    return [len(written).to_bytes(_LENGTH_BYTES), written, *blobs]


class Pack:
    def __init__(self, folder: Folder, name: str) -> None:
        self._folder, self._name = folder, name

    @property
    def names(self) -> list[str]:
        return list(self._index)

    def __getitem__(self, name: str) -> pl.DataFrame:
        return self.tables([name])[name]

    def tables(self, names: Iterable[str] | None = None) -> dict[str, pl.DataFrame]:
        """Those of these that it holds, in one request. So they should stand near each other."""
        spans = {name: self._index[name] for name in (self._index if names is None else names) if name in self._index}
        if not spans:
            return {}
        start, stop = min(spans.values())[0], sum(max(spans.values()))
        content = self._head[start:stop] if stop <= len(self._head) else self._read(start, stop - start)
        if len(content) < stop - start:
            raise self._damaged()
        with _if_damaged(self._damaged):
            return {name: pl.read_ipc_stream(content[at - start : at - start + n]) for name, (at, n) in spans.items()}

    @cached_property
    def _head(self) -> bytes:
        return self._read(0, _USUAL_INDEX_BYTES)

    @cached_property
    def _index(self) -> dict[str, tuple[int, int]]:
        end = _LENGTH_BYTES + int.from_bytes(self._head[:_LENGTH_BYTES])
        written = (self._head if end <= len(self._head) else self._read(0, end))[_LENGTH_BYTES:end]
        try:
            return {name: (end + offset, size) for name, (offset, size) in orjson.loads(written).items()}
        except orjson.JSONDecodeError as error:
            raise self._damaged() from error

    def _damaged(self) -> RunError:
        return RunError(f"{self._folder / self._name} is cut off or damaged. Remove it. {RESUME}")

    def _read(self, start: int, length: int) -> bytes:
        if (content := self._folder.read(self._name, start, length)) is None:
            raise RunError(f"{self._folder / self._name} has gone from the store in mid-run. Run again.")
        return content
