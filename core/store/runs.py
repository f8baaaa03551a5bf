"""A finished run or a recorded baseline in its folder. Its evidence is read by parts, and only when asked for."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Self

import numpy as np
import polars as pl
from msgspec import Struct
from msgspec.structs import replace

from scoregate.core.errors import InputError
from scoregate.core.records.dataset import Dataset
from scoregate.core.records.measures import stacked
from scoregate.core.records.parts import Part, holders, part_of
from scoregate.core.records.report import Report
from scoregate.core.records.run import JudgeUsage, Manifest, Run
from scoregate.core.records.tables import rows_among
from scoregate.core.store.documents import read_document, required
from scoregate.core.store.folder import Folder
from scoregate.core.store.frames import read_table, to_parquet
from scoregate.core.store.inputs import INDEX, Checksums, Index, StoredInputs, write_part

MANIFEST, REPORT, BASELINE = "run.json", "report.json", "inputs/baseline"
PLAN, EXCLUSIONS = "inputs/suite.json", "inputs/exclude"
MEASURES, RESCORED = "measures", "baseline-measures"


def measure_tables(was_rescored: bool) -> list[str]:
    return [MEASURES, RESCORED] if was_rescored else [MEASURES]


def measures_file(table: str, number: int = 0, parts: int = 1) -> str:
    return f"{table}.parquet" if parts == 1 else f"{table}/{number:04}.parquet"


class Excerpt(Struct, frozen=True):
    """The evidence for some cases of a run, and for the same cases of its recorded baseline."""

    part: Part
    measures: pl.DataFrame
    rescored: pl.DataFrame | None = None
    baseline: "Excerpt | None" = None

    @classmethod
    def joined(cls, excerpts: Iterable["Excerpt"]) -> Self:
        first, *_ = each = list(excerpts)
        return cls(
            Part.joined(one.part for one in each),
            stacked(one.measures for one in each),
            None if first.rescored is None else stacked(one.rescored for one in each if one.rescored is not None),
            first.baseline and cls.joined(one.baseline for one in each if one.baseline),
        )

    @classmethod
    def of(cls, tables: Mapping[str, pl.DataFrame]) -> Self:
        own = {name: table for name, table in tables.items() if not name.startswith(BASELINE)}
        theirs = {name.removeprefix(BASELINE): table for name, table in tables.items() if name not in own}
        measures, rescored = own.pop(MEASURES), own.pop(RESCORED, None)
        return cls(Part(own), measures, rescored, cls.of(theirs) if theirs else None)

    def tables(self) -> dict[str, pl.DataFrame]:
        tables = {**self.part.tables, MEASURES: self.measures}
        tables |= {} if self.rescored is None else {RESCORED: self.rescored}
        return tables | {
            BASELINE + name: one for name, one in (self.baseline.tables() if self.baseline else {}).items()
        }

    def among(self, ids: pl.Series) -> "Excerpt":
        rescored = None if self.rescored is None else rows_among(self.rescored, "case", ids)
        baseline = self.baseline and self.baseline.among(ids)
        return Excerpt(self.part.among(ids), rows_among(self.measures, "case", ids), rescored, baseline)


class StoredRun(Struct, frozen=True):
    """`folder` holds the measures. Only in a replay are the inputs elsewhere."""

    report: Report
    inputs: StoredInputs
    folder: Folder
    recorded_baseline: "StoredRun | None" = None

    @classmethod
    def at(cls, folder: Folder) -> Self:
        return cls(required(folder, REPORT, Report), StoredInputs.at(folder), folder, cls.baseline_in(folder))

    @classmethod
    def baseline_in(cls, folder: Folder) -> Self | None:
        """The recorded baseline that a run was compared with."""
        return cls.at(folder / BASELINE) if folder.has(f"{BASELINE}/{REPORT}") else None

    @property
    def location(self) -> str:
        return str(self.inputs.folder)

    @property
    def was_rescored(self) -> bool:
        return bool(self.report.baseline and self.report.baseline.rescored)

    def judge_usage(self) -> dict[str, JudgeUsage]:
        """None is known of a recorded baseline."""
        manifest = read_document(self.folder, MANIFEST, Manifest)
        return manifest.judges if manifest else {}

    def measure_files(self, table: str = MEASURES) -> list[str]:
        return [measures_file(table, number, len(self.inputs.parts)) for number in self.inputs.parts]

    def measures_where(self, *conditions: pl.Expr, table: str = MEASURES) -> pl.DataFrame:
        return stacked(read_table(self.folder, file, *conditions) for file in self.measure_files(table))

    def packed_measures(self) -> list[bytes]:
        """As Parquet, which outlasts the folder at little cost."""
        return [b"".join(self.folder.chunks(file)) for file in self.measure_files()]

    def part(self, number: int, parts: int | None = None, systems: Collection[str] | None = None) -> Excerpt:
        """The cases that fall into a part, if all are dealt into so many `parts`."""
        own = len(self.inputs.parts)
        parts = parts or own
        part = self.inputs.dealt(number, parts, systems)

        def rows(table: str) -> pl.DataFrame:
            files = (measures_file(table, holder, own) for holder in holders(number, parts, own))
            held = stacked(read_table(self.folder, file) for file in files)
            return held if parts <= own else held.filter(part_of(held["case"], parts) == number)

        found = Excerpt(part, rows(MEASURES), rows(RESCORED) if self.was_rescored else None)
        if self.recorded_baseline is None:
            return found
        return replace(found, baseline=self.recorded_baseline.part(number, parts, None if systems is None else ()))

    def excerpt(self, ids: pl.Series, systems: Collection[str] | None = None) -> Excerpt:
        """Only the parts that hold these cases are read."""
        numbers = np.unique(part_of(ids, len(self.inputs.parts))).tolist() or [0]
        return Excerpt.joined(self.part(number, systems=systems).among(ids) for number in numbers)

    def in_memory(self, excerpt: Excerpt) -> Run:
        recorded = self.recorded_baseline
        baseline = recorded.in_memory(excerpt.baseline) if recorded and excerpt.baseline else None
        dataset = excerpt.part.dataset(self.inputs.repeats)
        return Run(self.report, excerpt.measures, dataset, baseline, self.location, excerpt.rescored)

    def files(self, systems: Collection[str] | None = None) -> list[str]:
        """All that a recorded baseline consists of, or would be made from if it were of these systems."""
        return [*self.inputs.files(systems), *self._exclusion_files(), *self.measure_files(), REPORT]

    def require_intact(self, system: str) -> None:
        """Of the files that a baseline is made from. One that is recorded already has no checksums."""
        if manifest := read_document(self.folder, MANIFEST, Manifest):
            needed = {name: manifest.files[name] for name in self.files([system]) if name in manifest.files}
            for name, fault in altered_files(self.folder, needed):
                raise InputError(fault, "Restore it from a copy, or record another run.", str(self.folder / name))

    def _exclusion_files(self) -> list[str]:
        return [f"{EXCLUSIONS}/{file}" for file in sorted((self.inputs.folder / EXCLUSIONS).names())]

    def write_alone(self, system: str, report: Report, folder: Folder) -> None:
        """Writes one system as a run of its own, with this report."""
        parts = len(self.inputs.parts)
        for number in self.inputs.parts:
            dataset = self.inputs.part(number, [system]).dataset(self.inputs.repeats)
            alone = Dataset(dataset.cases, {system: dataset.systems[system]})
            alone = replace(alone, documents=dataset.documents and dataset.documents.among(alone.items()))
            write_part(folder, number, Part.of(alone))
            file = measures_file(MEASURES, number, parts)
            folder.write(file, to_parquet(read_table(self.folder, file, pl.col("system") == system)))
        for file in self._exclusion_files():
            folder.write(file, self.inputs.folder.chunks(file))
        was = self.inputs.index
        index = Index(repeats={system: was.repeats[system]}, parts=was.parts, has_documents=was.has_documents)
        folder.write(INDEX, index.to_json())
        folder.write(REPORT, report.to_json())


def altered_files(folder: Folder, checksums: Checksums) -> Iterator[tuple[str, str]]:
    """Each of a run's files that is not as the run left it, with what is wrong."""
    for name, recorded in checksums.items():
        if (found := None if ".." in name.split("/") else folder.checksum(name)) != recorded:
            yield name, "it is missing" if found is None else "it has changed since the run"


def read_manifest(folder: Folder) -> Manifest:
    if (manifest := read_document(folder, MANIFEST, Manifest)) is None:
        hint = "Give a run's folder, or finish an interrupted run with `scoregate run --resume`."
        raise InputError(f"there is no {MANIFEST} here, so this is no finished run", hint, str(folder))
    return manifest
