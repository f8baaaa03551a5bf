"""The digests of a table of cases, and of the dataset that they make."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from tempfile import TemporaryFile

import orjson
import polars as pl

from scoregate.core.digests import canonical, digest_of_pieces
from scoregate.core.records import identity

_CASES_A_CHUNK = 5_000
_CASES_WORTH_A_PROCESS = 50_000
_FLOAT = r"[:,\[]\s*-?[0-9]+[.eE]"


def case_digests(cases: pl.DataFrame, judgments: pl.DataFrame) -> pl.Series:
    """Many cases go to a process of their own where one can be had, which leaves the interpreter to the scorers."""
    table = cases.join(_canonical_judgments(judgments), on="id", how="left", maintain_order="left")
    if table.height >= _CASES_WORTH_A_PROCESS:
        with suppress(OSError, subprocess.CalledProcessError), TemporaryFile() as given, TemporaryFile() as found:
            given.writelines(_chunks(table))
            given.seek(0)
            command = [sys.executable, "-P", "-m", identity.__name__]
            subprocess.run(command, stdin=given, stdout=found, stderr=subprocess.DEVNULL, check=True)
            found.seek(0)
            return _series(found.read())
    return _series(b"".join(map(identity.digest_lines, _chunks(table))))


def dataset_digest(digests: pl.Series) -> str:
    """Over the sorted list of the cases' digests."""
    # They sort several times as fast without the prefix that they share.
    in_order = digests.str.strip_prefix("sha256:").sort().to_frame().iter_slices(10 * _CASES_A_CHUNK)
    pieces = (
        ("," if number else "") + '"sha256:' + part.to_series().str.join('","sha256:').item() + '"'
        for number, part in enumerate(in_order)
    )
    return digest_of_pieces("scoregate.dataset/1", chain("[", pieces, "]"))


def _chunks(table: pl.DataFrame) -> Iterator[bytes]:
    for part in table.iter_slices(_CASES_A_CHUNK):
        record = pl.col("record")
        has_floats, records = part.select(floats=record.str.contains(_FLOAT).any(), all=record.str.join(",")).row(0)
        chunk = [has_floats, orjson.Fragment(f"[{records}]"), part["judged"].to_list()]
        yield orjson.dumps(chunk, option=orjson.OPT_APPEND_NEWLINE)


def _series(lines: bytes) -> pl.Series:
    return pl.read_lines(lines, name="digest").to_series() if lines else pl.Series("digest", dtype=pl.String)


def _canonical_judgments(judgments: pl.DataFrame) -> pl.DataFrame:
    """For each case, `[{"grade":1,"item":"a"},…]` in the order of the items."""
    openings = {grade: f'{{"grade":{canonical(grade).decode()},' for grade in judgments["grade"].unique()}
    opening = pl.col("grade").replace_strict(openings, return_dtype=pl.String)
    entries = judgments.sort("item").select(
        id="case", entry=opening + pl.struct("item").struct.json_encode().str.slice(1)
    )
    return entries.group_by("id").agg(judged="[" + pl.col("entry").str.join(",") + "]")
