"""Parquet files. A child process unpacks them, because a damaged one can make Polars abort the whole process."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from tempfile import NamedTemporaryFile

import polars as pl

from scoregate.core.errors import InputError, RunError
from scoregate.core.files import limits
from scoregate.core.files.faults import Faults
from scoregate.core.files.formats.frames import Frame
from scoregate.core.files.formats.table import Row, Table, Wanted
from scoregate.core.files.formats.text import Span, TextFile

_DAMAGED, _TOO_LARGE = 3, 4
_MEMORY_BESIDE_THE_DATA = 1024 * limits.MB

_SLICE_BYTES = 8 * limits.MB
# Its arguments are the file, the span of it to read as two offsets, and the most cells, bytes of values and of memory.
# A span stands for as large a share of the rows. It prints the number of its first row, and then the rows.
_UNPACK = f"""
import contextlib, os, sys
import polars as pl
path, (start, stop, cells, size, memory) = sys.argv[1], map(int, sys.argv[2:])
with contextlib.suppress(ImportError, ValueError, OSError):
    import resource
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
try:
    scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
    rows = scan.select(pl.len()).collect().item()
    first, last = (rows * offset // os.path.getsize(path) for offset in (start, stop))
    is_small = rows * len(scan.collect_schema()) <= cells
    if not is_small or (frame := scan.slice(first, last - first).collect()).estimated_size() > size:
        sys.exit({_TOO_LARGE})
    print(first, flush=True)
    frame.write_ipc_stream(sys.stdout.buffer, compression="lz4")
except (Exception, pl.exceptions.PanicException):
    sys.exit({_DAMAGED})
"""


class Parquet(Table):
    """Read a slice at a time."""

    dialect = Frame.dialect

    def __init__(self, file: TextFile) -> None:
        with file.opened() as stream:
            self._size = stream.seek(0, os.SEEK_END)
            stream.seek(max(self._size - 4, 0))
            if stream.read() != b"PAR1":
                raise InputError(
                    "the file is not Parquet, or is cut off", "Copy or export it again, and do not pack it."
                )
            self._path = os.path.realpath(file.path)
            if not Path(self._path).is_file():
                self._copy = NamedTemporaryFile(prefix="scoregate-")  # noqa: SIM115 - it goes when this table does
                stream.seek(0)
                shutil.copyfileobj(stream, self._copy)
                self._copy.flush()
                self._path = self._copy.name
        start, stop = file.span or (0, self._size)
        self._spans = [(offset, min(offset + _SLICE_BYTES, stop)) for offset in range(start, stop, _SLICE_BYTES)]
        self._first = self._slice(self._spans[0])
        self.columns = self._first.columns

    def place(self, number: int) -> str:
        return self._first.place(number)

    def rows(self, faults: Faults) -> Iterator[Row]:
        return (row for frame in self._slices() for row in frame.rows(faults))

    def frames(self, wanted: Wanted, faults: Faults) -> Iterator[pl.DataFrame]:
        return (part for frame in self._slices() for part in frame.frames(wanted, faults))

    def _slices(self) -> Iterator[Frame]:
        return chain([self._first], map(self._slice, self._spans[1:]))

    def _slice(self, span: Span) -> Frame:
        cells = max(limits.SHEET_CELLS, limits.PARQUET_RATIO * self._size)
        size = max(limits.PARQUET_BYTES, limits.PARQUET_RATIO * self._size)
        numbers = (*span, cells, size, size + _MEMORY_BESIDE_THE_DATA)
        # Each thread's stack counts as memory.
        environment = os.environ | {
            "POLARS_MAX_THREADS": "2",
            "RUST_BACKTRACE": "0",
            "PYTHONPATH": os.pathsep.join(sys.path),
        }
        command = [sys.executable, "-P", "-c", _UNPACK, self._path, *map(str, numbers)]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, env=environment)
        if done.returncode == _TOO_LARGE:
            cause = f"it unpacks to over {limits.PARQUET_RATIO} times its size"
            raise InputError(cause, "If that is as it should be, give it as CSV or JSON Lines.")
        if done.returncode == 1:
            said = done.stderr.decode(errors="replace")[-300:]
            raise RunError(f"The process that reads Parquet did not start: {said}")
        if done.returncode:
            raise InputError("the Parquet file is damaged, or is too large for memory", "Copy or export it again.")
        first, _, rows = done.stdout.partition(b"\n")
        return Frame(pl.read_ipc_stream(rows), int(first) + 1)
