"""A run's evidence as files: what a run folder and a recorded baseline have in common."""

from collections.abc import Iterable, Iterator
from io import BytesIO
from typing import Literal

import polars as pl
from pydantic import Field

from scoregate.core.errors import InputError
from scoregate.core.records.dataset import Dataset
from scoregate.core.records.report import Document, Report
from scoregate.core.records.run import Manifest, Run
from scoregate.core.records.tables import RECORDS
from scoregate.core.store.documents import Stored, read_document
from scoregate.core.store.folder import Folder
from scoregate.core.store.frames import to_parquet

MANIFEST, REPORT, MEASURES = "run.json", "report.json", "measures.parquet"
RESCORED = "baseline-measures.parquet"
_INDEX, _BASELINE = "inputs/index.json", "inputs/baseline"

Content = bytes | Iterable[bytes]


class Index(Document):
    """Which files hold the inputs. The systems' order gives the numbers in the files' names."""

    format: Literal["scoregate.inputs/1"] = Field("scoregate.inputs/1", alias="schema")
    repeats: dict[str, int]
    files: list[str]


def run_files(run: Run) -> Iterator[tuple[str, Content]]:
    """Tables come as chunks that are made only as they are written."""
    yield from input_files(run.dataset, run.recorded_baseline)
    yield from result_files(run)


def input_files(dataset: Dataset, baseline: Run | None) -> Iterator[tuple[str, Content]]:
    files = []
    for name, table in dataset.tables().items():
        as_lines = table.schema == RECORDS
        files.append(f"{name}.{'jsonl' if as_lines else 'parquet'}")
        yield f"inputs/{files[-1]}", _lines(table) if as_lines else map(to_parquet, [table])
    yield _INDEX, Index(repeats=dataset.repeats, files=files).to_json()
    if baseline is not None:
        yield from ((f"{_BASELINE}/{name}", content) for name, content in run_files(baseline))


def result_files(run: Run) -> Iterator[tuple[str, Content]]:
    yield MEASURES, map(to_parquet, [run.measures])
    if run.rescored_baseline is not None:
        yield RESCORED, map(to_parquet, [run.rescored_baseline])
    yield REPORT, run.report.to_json()


def read_run(folder: Folder) -> Run:
    report = required(folder, REPORT, Report)
    rescored = read_table(folder, RESCORED) if report.baseline and report.baseline.rescored else None
    return Run(report, read_table(folder, MEASURES), read_dataset(folder), read_baseline(folder), str(folder), rescored)


def read_manifest(folder: Folder) -> Manifest:
    if (manifest := read_document(folder, MANIFEST, Manifest)) is None:
        hint = "Give a run's folder, or finish an interrupted run with `scoregate run --resume`."
        raise InputError(f"there is no {MANIFEST} here, so this is no finished run", hint, str(folder))
    return manifest


def read_baseline(folder: Folder) -> Run | None:
    """The recorded baseline that a run was compared with."""
    return read_run(folder / _BASELINE) if folder.has(f"{_BASELINE}/{REPORT}") else None


def read_dataset(folder: Folder) -> Dataset:
    index = required(folder, _INDEX, Index)
    tables = {file.rpartition(".")[0]: read_table(folder, f"inputs/{file}") for file in index.files}
    return Dataset.from_tables(tables, index.repeats)


def read_table(folder: Folder, name: str) -> pl.DataFrame:
    if (content := folder.read(name)) is None:
        raise _lost(folder, name)
    try:
        if name.endswith(".parquet"):
            return pl.read_parquet(BytesIO(content))
        lines = pl.read_lines(BytesIO(content), name="record") if content else RECORDS.to_frame()
        table = lines.select(pl.col("record").str.json_decode(pl.Struct({"id": pl.String})).struct.unnest(), "record")
    except pl.exceptions.PolarsError as error:
        raise _lost(folder, name) from error
    return table


def required(folder: Folder, name: str, kind: type[Stored]) -> Stored:
    if (document := read_document(folder, name, kind)) is None:
        raise _lost(folder, name)
    return document


def _lost(folder: Folder, name: str) -> InputError:
    return InputError("it is missing or damaged", "Restore the folder from a copy.", str(folder / name))


def _lines(table: pl.DataFrame) -> Iterator[bytes]:
    for part in table.select("record").iter_slices(20_000):
        buffer = BytesIO()
        part.write_csv(buffer, include_header=False, quote_style="never")
        yield buffer.getvalue()
