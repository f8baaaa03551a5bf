"""Parquet files. A child process unpacks them, because a damaged one can make Polars abort the whole process."""

import os
import subprocess
import sys

import polars as pl

from scoregate.core.errors import InputError, RunError
from scoregate.core.files import limits
from scoregate.core.files.formats.frames import Frame
from scoregate.core.files.formats.text import TextFile

_DAMAGED, _TOO_LARGE = 3, 4
_MEMORY_BESIDE_THE_DATA = 1024 * limits.MB

# Its arguments are the most cells, bytes of values and bytes of memory.
_UNPACK = f"""
import contextlib, sys
import polars as pl
cells, size, memory = map(int, sys.argv[1:])
with contextlib.suppress(ImportError, ValueError, OSError):
    import resource
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
try:
    scan = pl.scan_parquet(sys.stdin.buffer.read())
    is_small = scan.select(pl.len()).collect().item() * len(scan.collect_schema()) <= cells
    if not is_small or (frame := scan.collect()).estimated_size() > size:
        sys.exit({_TOO_LARGE})
    frame.write_ipc_stream(sys.stdout.buffer, compression="lz4")
except (Exception, pl.exceptions.PanicException):
    sys.exit({_DAMAGED})
"""


def parquet(file: TextFile) -> Frame:
    with file.opened() as stream:
        content = stream.read()
    if not content.endswith(b"PAR1"):
        raise InputError("the file is not Parquet, or is cut off", "Copy or export it again, and do not gzip it.")
    cells = max(limits.SHEET_CELLS, limits.PARQUET_RATIO * len(content))
    size = max(limits.PARQUET_BYTES, limits.PARQUET_RATIO * len(content))
    command = [sys.executable, "-P", "-c", _UNPACK, *map(str, (cells, size, size + _MEMORY_BESIDE_THE_DATA))]
    # Each thread's stack counts as memory.
    environment = os.environ | {
        "POLARS_MAX_THREADS": "2",
        "RUST_BACKTRACE": "0",
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    done = subprocess.run(command, input=content, capture_output=True, env=environment)
    if done.returncode == _TOO_LARGE:
        cause = f"it unpacks to over {limits.PARQUET_RATIO} times its size"
        raise InputError(cause, "If that is as it should be, give it as CSV or JSON Lines.")
    if done.returncode == 1:
        raise RunError(f"The process that reads Parquet did not start: {done.stderr.decode(errors='replace')[-300:]}")
    if done.returncode:
        cause = "the Parquet file is damaged, or is too large for memory"
        raise InputError(cause, "Copy or export it again.")
    return Frame(pl.read_ipc_stream(done.stdout))
