"""Tables as bytes: one as Parquet, or several in one file for the trip between the flow and a worker."""

from collections.abc import Mapping
from io import BytesIO
from zipfile import ZipFile

import polars as pl


def to_parquet(frame: pl.DataFrame) -> bytes:
    buffer = BytesIO()
    frame.write_parquet(buffer, compression_level=1, statistics=False)
    return buffer.getvalue()


def pack(frames: Mapping[str, pl.DataFrame]) -> bytes:
    buffer = BytesIO()
    with ZipFile(buffer, "w") as archive:
        for name, frame in frames.items():
            archive.writestr(name, to_parquet(frame))
    return buffer.getvalue()


def unpack(content: bytes) -> dict[str, pl.DataFrame]:
    with ZipFile(BytesIO(content)) as archive:
        return {name: pl.read_parquet(archive.read(name)) for name in archive.namelist()}
