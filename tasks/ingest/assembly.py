"""Brings the rows of one part together, surveys them, and keeps what the run will score."""

from typing import NamedTuple

import polars as pl
from msgspec import Struct
from msgspec.structs import replace

from scoregate.core.records.dataset import Dataset
from scoregate.core.records.parts import Part, part_name
from scoregate.core.records.tables import Catalogue, rows_among
from scoregate.core.store.folder import Folder
from scoregate.core.store.inputs import Checksums, StoredInputs, write_part
from scoregate.scorers.base import InputPart
from scoregate.suite.plan import Plan
from scoregate.tasks.ingest.choice import CaseChoice
from scoregate.tasks.ingest.dealing import Dealt
from scoregate.tasks.ingest.sources import InMemory
from scoregate.tasks.ingest.survey import Survey, notes_on, survey


class DocumentSupply(Struct, frozen=True):
    """Gives each part the documents that it needs: those of its own lists, and of a recorded baseline's."""

    documents: Catalogue | None
    baseline: StoredInputs | None
    parts: int

    def with_documents(self, dataset: Dataset, number: int) -> Dataset:
        if self.documents is None:
            return dataset
        items = [dataset.items()]
        if self.baseline:
            items.append(self.baseline.dealt(number, self.parts).dataset(self.baseline.repeats).items())
        return replace(dataset, documents=self.documents.among(pl.concat(items)))


class AssemblyJob(Struct, frozen=True):
    number: int
    rows: InMemory | Dealt
    choice: CaseChoice
    supply: DocumentSupply
    plan: Plan
    is_frozen: bool
    folder: Folder

    def __str__(self) -> str:
        return part_name(self.number, self.supply.parts)


class AssembledPart(NamedTuple):
    """The one part of a small run stays in memory, so that nothing is written before the run begins."""

    survey: Survey
    files: Checksums
    part: Part | None = None


def assemble(job: AssemblyJob) -> AssembledPart:
    as_read, matches = job.rows.joined(job.number)
    chosen = job.supply.with_documents(job.choice.applied(as_read), job.number)
    inputs = InputPart(as_read, chosen, job.supply.documents)
    found = survey(inputs, matches, job.rows.sources, job.plan, job.is_frozen)
    if job.choice.ids is not None:
        found.named = rows_among(as_read.cases.table, "id", job.choice.ids)["id"].to_list()
    if job.supply.baseline and not job.plan.statistics.paired and found.notes[0]:
        found.notes.append(notes_on(job.supply.baseline.cases(job.number, job.supply.parts), job.plan))
    part = Part.of(chosen)
    if job.supply.parts == 1:
        return AssembledPart(found, {}, part)
    return AssembledPart(found, write_part(job.folder, job.number, part))


def first_rows(job: AssemblyJob) -> pl.Series:
    """Where the cases stand that would be chosen, if this part were the only one."""
    return job.choice.among(job.rows.joined(job.number)[0].cases).table["row"]


def lowest_keys(job: AssemblyJob) -> pl.Series:
    return job.choice.lowest_keys(job.rows.joined(job.number)[0].cases)
