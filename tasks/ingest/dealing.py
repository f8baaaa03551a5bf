"""Reads large files side by side, and deals their rows into parts by the case's id."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import polars as pl
from msgspec import Struct, field
from msgspec.structs import replace

from scoregate.core.files.findings import KEYS, Chunk, Findings, concatenated
from scoregate.core.files.reading import Reading
from scoregate.core.files.stretches import Stretch
from scoregate.core.progress import Notice, give_warnings, warnings_kept
from scoregate.core.records import parts as sizes
from scoregate.core.records.dataset import Dataset
from scoregate.core.records.parts import DOCUMENTS, part_of
from scoregate.core.records.tables import RECORDS, Documents, rows_among
from scoregate.core.store.folder import Folder
from scoregate.core.store.frames import Pack, pack
from scoregate.tasks.engine import Engine, Inline, Needs, meets
from scoregate.tasks.engine.mapper import Mapper
from scoregate.tasks.ingest.joins import Match
from scoregate.tasks.ingest.sources import Sources


class ReadJob(Struct, frozen=True):
    role: str
    reading: Reading
    stretches: Sequence[Stretch]
    parts: int
    folder: Folder
    round: int

    def __str__(self) -> str:
        return f"{self.reading.name}, stretch {self.stretches[0].number + 1} of {len(self.reading.stretches.all)}"


class Pile(NamedTuple):
    """Where some rows went. `tables` gives the columns of each table, which a part without rows needs too."""

    files: list[str]
    tables: Mapping[str, pl.Schema]


def ingest(job: ReadJob) -> tuple[Findings, Pile, list[Notice]]:
    files: list[str] = []
    tables: dict[str, pl.Schema] = {}
    held: list[Chunk] = []

    def flush() -> None:
        chunk = concatenated(held)
        held.clear()
        tables.update({name: table.schema for name, table in chunk.items()})
        files.append(f"{job.role}-{job.round}-{job.stretches[0].number}-{len(files)}")
        dealt = _with_ids(chunk) if job.role == DOCUMENTS else _by_part(chunk, job.parts)
        # These rows are soon read and removed. A disk takes them more quickly than they could be compressed.
        job.folder.write(files[-1], pack(dealt, compressed=not job.folder.is_local))

    def keep(chunk: Chunk) -> None:
        # The files of a glob may differ in form, which is refused once all have been looked at.
        has_other_form = held and [one.schema for one in chunk.values()] != [one.schema for one in held[0].values()]
        if has_other_form or sum(table.estimated_size() for one in held for table in one.values()) > sizes.PART_BYTES:
            flush()
        held.append(chunk)

    with warnings_kept() as notices:
        found = job.reading.read(job.stretches, keep)
    if held:
        flush()
    return found, Pile(files, tables), notices


def _by_part(chunk: Chunk, parts: int) -> Chunk:
    """The tables of one part stand together, so that one request fetches them."""
    dealt = {
        (int(number), name): rows
        for name, table in chunk.items()
        for (number,), rows in table.with_columns(part=part_of(table[KEYS[name]], parts))
        .partition_by("part", as_dict=True, include_key=False)
        .items()
    }
    return {f"{number}/{name}": dealt[number, name] for number, name in sorted(dealt)}


def _with_ids(chunk: Chunk) -> Chunk:
    return {"ids": chunk[DOCUMENTS].select("id", "row"), DOCUMENTS: chunk[DOCUMENTS].select(*RECORDS)}


class StoredDocuments(Struct, frozen=True):
    """Documents belong to no one case, so they are not dealt. Each part fetches those that it needs."""

    file: str
    folder: Folder
    files: list[str]

    def rows(self) -> pl.DataFrame:
        return pl.concat(Pack(self.folder, file)["ids"] for file in self.files)

    @property
    def ids(self) -> pl.Series:
        return self.rows()["id"]

    @property
    def has_text(self) -> bool:
        return any(Documents(Pack(self.folder, file)[DOCUMENTS]).has_text for file in self.files)

    def among(self, ids: pl.Series) -> Documents:
        packs = (Pack(self.folder, file) for file in self.files)
        found = (rows_among(one[DOCUMENTS], "id", ids) for one in packs if rows_among(one["ids"], "id", ids).height)
        # A filtered table shares its texts' memory with the whole one, and the way through Python cuts that tie.
        tables = (pl.DataFrame(table.to_dict(as_series=False), RECORDS) for table in found)
        return Documents(pl.concat([RECORDS.to_frame(), *tables]), self.file)


class Dealt(Struct, frozen=True):
    """The rows of a run that has several parts. It is only a name, so it can travel to a worker."""

    sources: Sources
    folder: Folder
    piles: Mapping[str, Pile] = field(default_factory=dict)
    documents: StoredDocuments | None = None

    def joined(self, part: int) -> tuple[Dataset, list[Match]]:
        rows = {role: concatenated(self._chunks(pile, part)) for role, pile in self.piles.items()}
        return self.sources.joined(rows)

    def _chunks(self, pile: Pile, part: int) -> Iterator[Chunk]:
        yield {name: schema.to_frame() for name, schema in pile.tables.items()}
        for file in pile.files:
            tables = Pack(self.folder, file).tables(f"{part}/{name}" for name in pile.tables)
            yield {name.partition("/")[2]: table for name, table in tables.items()}


def deal(sources: Sources, parts: int, folder: Folder, mapper: Mapper) -> Dealt:
    """A source is read again where all of it shows that its first rows were misunderstood."""
    readings = {
        role: replace(one, stretches=one.stretches.cut(sizes.PART_BYTES)) for role, one in sources.readings.items()
    }
    reader = mapper if _is_within_reach(sources, mapper.engine) else replace(mapper, engine=Inline())
    piles, notices, round = {}, [], 0
    while unread := {role: reading for role, reading in readings.items() if not reading.found}:
        round += 1
        jobs = [ReadJob(role, one, some, parts, folder, round) for role, one in unread.items() for some in _shares(one)]
        results = reader.map("Reading files", ingest, jobs)
        for role, reading in unread.items():
            own = [result for job, result in zip(jobs, results, strict=True) if job.role == role]
            readings[role] = reading.after(Findings.of(found for found, _, _ in own))
            tables = {name: schema for _, pile, _ in own for name, schema in pile.tables.items()}
            piles[role] = Pile([file for _, pile, _ in own for file in pile.files], tables)
            notices += [notice for _, _, given in own for notice in given]
    give_warnings(notices)
    documents = None
    if DOCUMENTS in piles:
        documents = StoredDocuments(readings[DOCUMENTS].name, folder, piles.pop(DOCUMENTS).files)
        readings[DOCUMENTS].refuse_twin_documents(documents.rows())
    return Dealt(sources.finished(readings), folder, piles, documents)


def _is_within_reach(sources: Sources, engine: Engine) -> bool:
    """If not, this process reads the files, and the workers get their rows through the store."""
    stretches = [stretch for reading in sources.readings.values() for stretch in reading.stretches.all]
    files = tuple({(stretch.source.path, stretch.size) for stretch in stretches if stretch.size is not None})
    return all(stretch.size is not None for stretch in stretches) and meets(engine, Needs(files=files))


def _shares(reading: Reading) -> list[list[Stretch]]:
    """Small files go to a job together, since a task costs as much as reading megabytes."""
    shares: list[list[Stretch]] = [[]]
    weight = 0
    for stretch in reading.stretches.all:
        if weight and weight + stretch.weight > sizes.PART_BYTES and not reading.hints.in_one_stream:
            shares.append([])
            weight = 0
        shares[-1].append(stretch)
        weight += stretch.weight
    return shares
