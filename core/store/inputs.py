"""`inputs/`: a run's cases and outputs, as compressed parts."""

from collections.abc import Collection
from io import BytesIO
from typing import Any, Literal, Self

import polars as pl
from msgspec import Struct, field
from msgspec.structs import replace
from pydantic import Field

from scoregate.core.records.dataset import Dataset
from scoregate.core.records.parts import DOCUMENTS, Part, holders, part_of, table_names
from scoregate.core.records.report import Document, IfAny
from scoregate.core.records.tables import RECORDS, Cases, Documents, Outputs
from scoregate.core.store.documents import required
from scoregate.core.store.folder import Folder
from scoregate.core.store.frames import lost, read_table, to_parquet

INDEX = "inputs/index.json"

Checksums = dict[str, str]
"""The SHA-256 of files, by their path in the run folder."""


class Index(Document):
    """The systems' order gives the numbers in the files' names."""

    format: Literal["scoregate.inputs/1", "scoregate.inputs/2"] = Field("scoregate.inputs/2", alias="schema")
    repeats: dict[str, int]
    parts: list[int] = Field([0], min_length=1)
    """How many cases each part has."""
    has_documents: bool = False
    files: IfAny[list[str]] = None
    """Only in the first format, which has one part, with a file for each table and repeat."""


class StoredInputs(Struct, frozen=True):
    """Only a name, so it can travel to a worker. Within one process, the last part that was read is remembered."""

    folder: Folder
    index: Index
    _last: dict[int, Part] = field(default_factory=dict)

    @classmethod
    def at(cls, folder: Folder) -> Self:
        inputs = cls(folder, required(folder, INDEX, Index))
        if inputs.index.files is None:
            return inputs
        documents = "documents.jsonl" in inputs.index.files
        chunks = folder.chunks(file) if folder.has(file := "inputs/cases.jsonl") else ()
        cases = sum(chunk.count(b"\n") for chunk in chunks)
        return replace(inputs, index=inputs.index.model_copy(update={"parts": [cases], "has_documents": documents}))

    def __reduce__(self) -> tuple[Any, ...]:
        return StoredInputs, (self.folder, self.index)

    @property
    def parts(self) -> range:
        return range(len(self.index.parts))

    @property
    def repeats(self) -> dict[str, int]:
        return self.index.repeats

    def part(self, number: int, systems: Collection[str] | None = None) -> Part:
        """With only these systems' outputs, if any are named. With none, it has no documents either."""
        names = self._table_names(systems)
        if (whole := self._last.get(number)) is None:
            self._last.clear()
            if self.index.files is None:
                whole = Part({name: read_table(self.folder, _file(number, name)) for name in names})
            else:
                whole = Part.of(self._first_format())
            if systems is None or self.index.files is not None:
                self.remember(number, whole)
        return whole if systems is None else Part({name: whole.tables[name] for name in names})

    def dealt(self, number: int, parts: int, systems: Collection[str] | None = None) -> Part:
        """The cases that would fall into a part, if all were dealt into so many `parts`."""
        held = Part.joined(self.part(holder, systems) for holder in holders(number, parts, len(self.parts)))
        if parts <= len(self.parts):
            return held
        return held.among((ids := held.tables["cases"]["id"]).filter(part_of(ids, parts) == number))

    def cases(self, number: int, parts: int | None = None) -> Cases:
        return self.dealt(number, parts or len(self.parts), ()).dataset({}).cases

    def remember(self, number: int, part: Part) -> None:
        """Spares the one part of a small run its way back from the store."""
        self._last.clear()
        self._last[number] = part

    def files(self, systems: Collection[str] | None = None) -> list[str]:
        if self.index.files is not None:
            return [INDEX, *(f"inputs/{file}" for file in self.index.files)]
        names = self._table_names(systems)
        return [INDEX, *(_file(number, name) for number in self.parts for name in names)]

    def _table_names(self, systems: Collection[str] | None) -> list[str]:
        systems = self.repeats if systems is None else systems
        own = (
            name for number, system in enumerate(self.repeats, 1) if system in systems for name in table_names(number)
        )
        return ["cases", "judgments", *own, *[DOCUMENTS] * (self.index.has_documents and bool(systems))]

    def _first_format(self) -> Dataset:
        def outputs(name: str) -> Outputs:
            return Outputs(self._lines(f"outputs/{name}"), read_table(self.folder, f"inputs/rankings/{name}.parquet"))

        systems = {
            system: [outputs(f"{number}-{repeat}") for repeat in range(1, count + 1)]
            for number, (system, count) in enumerate(self.repeats.items(), 1)
        }
        cases = self._lines("cases").with_columns(row=pl.int_range(pl.len(), dtype=pl.UInt64))
        documents = Documents(self._lines("documents")) if self.index.has_documents else None
        return Dataset(Cases(cases, read_table(self.folder, "inputs/judgments.parquet")), systems, documents)

    def _lines(self, table: str) -> pl.DataFrame:
        if (content := self.folder.read(name := f"inputs/{table}.jsonl")) is None:
            raise lost(self.folder, name)
        try:
            lines = pl.read_lines(BytesIO(content), name="record") if content else RECORDS.to_frame()
            return lines.select(
                pl.col("record").str.json_decode(pl.Struct({"id": pl.String})).struct.unnest(), "record"
            )
        except pl.exceptions.PolarsError as error:
            raise lost(self.folder, name) from error


def write_part(folder: Folder, number: int, part: Part) -> Checksums:
    files = {_file(number, name): table for name, table in part.tables.items()}
    return {file: folder.write(file, to_parquet(table)) for file, table in files.items()}


def _file(number: int, table: str) -> str:
    return f"inputs/parts/{number:04}/{table}.parquet"
