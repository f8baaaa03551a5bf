"""A suite's files, and how the rows that are read from them come together."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from itertools import chain
from os.path import realpath
from pathlib import Path
from typing import TYPE_CHECKING, Self

from msgspec import Struct
from msgspec.structs import replace

from scoregate.core.errors import InputError
from scoregate.core.files.columns import names
from scoregate.core.files.findings import Chunk
from scoregate.core.files.reading import Reading
from scoregate.core.files.siblings import InnerKey, check_column, keys_at_the_end
from scoregate.core.files.source import Source
from scoregate.core.records.case import GOLD, column_key
from scoregate.core.records.dataset import Dataset
from scoregate.core.records.parts import DOCUMENTS
from scoregate.core.records.tables import Cases, Documents
from scoregate.suite.plan import DEFAULT_SYSTEM
from scoregate.tasks.ingest.copied_gold import Suspect, column_that_may_be_copied
from scoregate.tasks.ingest.joins import (
    Match,
    queries_as_cases,
    refuse_other_samples,
    with_judgments,
    with_unfinished_conversations,
)
from scoregate.tasks.ingest.short_rows import SharedFile

if TYPE_CHECKING:
    from scoregate.suite.model import Suite

CASES, JUDGMENTS = "cases", "judgments"

_MOST_REPEATS = 1000


class Sources(Struct, frozen=True):
    """`readings` go by their role. `systems` gives the roles that hold each one's outputs; a live system has none."""

    readings: Mapping[str, Reading]
    systems: Mapping[str, tuple[str, ...]]
    shared: frozenset[str] = frozenset()
    """The roles whose outputs are in the rows of the cases or, if there are none, in other rows of their file."""

    @classmethod
    def of(cls, suite: "Suite", folder: Path) -> Self:
        """Finds the files, but does not read them yet."""
        readings, systems = {}, {}
        if suite.cases is not None:
            readings[CASES] = Reading.of(suite.cases.beside(folder), "cases", with_outputs=not suite.systems)
        for number, source in enumerate(suite.judgments or (), 1):
            readings[f"{JUDGMENTS}-{number}"] = Reading.of(source.beside(folder), "judgments")
        for number, (name, system) in enumerate(suite.systems.items(), 1):
            files = enumerate(system if isinstance(system, tuple) else (), 1)
            own = {f"outputs-{number}-{n}": Reading.of(source.beside(folder), "outputs") for n, source in files}
            readings, systems[name] = readings | own, tuple(own)
        if suite.documents is not None:
            readings[DOCUMENTS] = Reading.of(suite.documents.beside(folder), "documents")
        systems = systems or {DEFAULT_SYSTEM: (CASES,)}
        return cls(readings, systems, _sharing_with_the_cases(readings, chain(*systems.values())))

    def weight(self, *roles: str) -> int:
        """About how many bytes the rows of these roles take in memory, or those of all."""
        return sum(one.stretches.weight for role, one in self.readings.items() if role in roles or not roles)

    def finished(self, readings: Mapping[str, Reading]) -> Self:
        sources = replace(self, readings=readings)
        for name, count in sources.repeats.items():
            if count > _MOST_REPEATS:
                cause = f"it holds {count:,} repeats, and the limit is {_MOST_REPEATS:,}"
                raise InputError(cause, "Check which column is read as `repeat`.", readings[self.systems[name][0]].name)
        return sources

    @property
    def repeats(self) -> dict[str, int]:
        return {name: len(self._repeats_of(name)) for name in self.systems}

    def _repeats_of(self, system: str) -> list[str]:
        """For each, the role that holds it."""
        roles = self.systems[system]
        return [role for role in roles if (found := self.readings[role].found) for _ in found.repeats]

    @property
    def matched(self) -> dict[str, dict[str, int | None]]:
        """For each glob or folder, the size of every file that it names."""
        return {
            reading.name: {one.source.name: one.size for one in reading.stretches.all}
            for reading in self.readings.values()
            if reading.stretches.all[0].is_one_of_several
        }

    @property
    def case_columns(self) -> list[str]:
        found = self.readings[CASES].found if CASES in self.readings else None
        return sorted(set().union(*found.other_columns.values())) if found else []

    @property
    def shared_file(self) -> SharedFile:
        if (cases := self.readings.get(CASES)) is None or cases.found is None:
            return SharedFile((), ())
        repeats = [
            (name, repeat)
            for name in self.systems
            for repeat, role in enumerate(self._repeats_of(name))
            if role in self.shared
        ]
        return SharedFile(repeats, sorted(set().union(*cases.found.fields.values()).intersection(GOLD)))

    @property
    def naming_the_input_plainly(self) -> set[str]:
        """The files whose input is mapped, or is in a column `input`, `question` or one named as in the cases."""
        keys = {
            role: set(map(column_key, names.called(names.CASE["input"], reading.found.seen if reading.found else ())))
            for role, reading in self.readings.items()
        }
        plain = names.keys("input user_input question").union(keys.get(CASES, ()))
        return {
            one.name for role, one in self.readings.items() if keys[role] & plain or one.source.columns.get("input")
        }

    def like_the_cases(self, apart_from: str | None) -> list[Suspect]:
        """The files that may be mere copies of the cases."""
        return [
            Suspect(system, self.readings[role].name, column)
            for system, roles in self.systems.items()
            for role in roles
            if system != apart_from and role != CASES and CASES in self.readings
            if (column := column_that_may_be_copied(self.readings[role], self.readings[CASES]))
        ]

    def inner_keys(self, columns: Iterable[str], cases: Cases) -> set[InnerKey]:
        """Only where the cases have several files."""
        if CASES not in self.readings or len((stretches := self.readings[CASES].stretches).files) == 1:
            return set()
        return {
            InnerKey(column, stretches.file_of(row), key)
            for column in columns
            if "." in column
            for case, row in zip(cases.shared, cases.table["row"], strict=True)
            for key in keys_at_the_end(case, column)
        }

    def check_case_columns(self, columns: Iterable[str], inner_keys: Collection[InnerKey]) -> None:
        if CASES in self.readings and (found := self.readings[CASES].found):
            for column in columns:
                own = {file: others | (found.fields[file] & {column}) for file, others in found.other_columns.items()}
                check_column(column, own, [one for one in inner_keys if one.column == column])

    def joined(self, rows: Mapping[str, Chunk]) -> tuple[Dataset, list[Match]]:
        """All that some rows hold, those that match no case included."""
        matches = []
        judged = {role: reading for role, reading in self.readings.items() if role.startswith(JUDGMENTS)}
        if CASES in rows:
            cases = self.readings[CASES].cases(rows[CASES])
        else:
            cases = queries_as_cases([rows[role]["judgments"] for role in judged])
        for role, reading in judged.items():
            judgments = reading.judgments(rows[role])
            if CASES in rows:
                queries = judgments["case"].unique(maintain_order=True)
                matches.append(Match.of(queries, cases.ids, reading.name, "judged query"))
            cases = with_judgments(cases, judgments, reading.name)
        turns = {case.id: case.turns for case in cases.with_field("turns") if case.turns}
        systems = {
            name: [
                with_unfinished_conversations(turns, one)
                for role in roles
                for one in self.readings[role].outputs(rows[role])
            ]
            for name, roles in self.systems.items()
        }
        dataset = Dataset(cases, systems)
        if (CASES,) not in self.systems.values():
            matches += [Match.of(one.outputs.ids, cases.ids, one.outputs.file, "output") for one in dataset.batches()]
            for batch in dataset.batches():
                refuse_other_samples(cases, batch.outputs)
        return dataset, matches


def _sharing_with_the_cases(readings: Mapping[str, Reading], roles: Iterable[str]) -> frozenset[str]:
    if CASES not in readings:
        return frozenset()
    cases = readings[CASES].source
    in_the_file = [role for role in roles if _is_one_table(readings[role].source, cases)]
    return frozenset([role for role in in_the_file if readings[role].source.where == cases.where] or in_the_file)


def _is_one_table(a: Source, b: Source) -> bool:
    """A sheet goes unnamed only where there is no other."""
    is_one_sheet = a.sheet == b.sheet or None in (a.sheet, b.sheet)
    return realpath(a.path) == realpath(b.path) and is_one_sheet and _is_same(a.data, b.data)


def _is_same(data: object, other: object) -> bool:
    """Lists of records are copied as a suite is read. Arrays in them refuse to say whether they are equal."""
    with suppress(ValueError, TypeError):
        return data is other or (isinstance(data, list) and isinstance(other, list) and data == other)
    return False


class InMemory(Struct, frozen=True):
    """The rows of a run that has one part."""

    sources: Sources
    chunks: Mapping[str, Chunk]
    documents: Documents | None

    @classmethod
    def read(cls, sources: Sources) -> Self:
        read = {role: reading.whole() for role, reading in sources.readings.items()}
        sources = sources.finished({role: reading for role, (reading, _) in read.items()})
        chunks = {role: chunk for role, (_, chunk) in read.items()}
        return cls(sources, chunks, Reading.documents(*read[DOCUMENTS]) if DOCUMENTS in read else None)

    def joined(self, part: int) -> tuple[Dataset, list[Match]]:
        return self.sources.joined(self.chunks)
