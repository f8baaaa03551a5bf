"""Reads a source: first its stretches, each into rows, and then the rows of some cases into records.

The first half can run side by side. The second needs all the rows of its cases, and what the first half has found.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Self

import polars as pl
from msgspec import Struct, field
from msgspec.structs import replace

from scoregate.core.errors import InputError, quoted
from scoregate.core.files.builders import ROW, merged
from scoregate.core.files.cells import Dialect
from scoregate.core.files.columns import names
from scoregate.core.files.columns.answers import OBJECT_WARNING
from scoregate.core.files.columns.passed_over import check_namesakes
from scoregate.core.files.documents import document_chunks
from scoregate.core.files.faults import naming
from scoregate.core.files.findings import Chunk, Findings, Hints, concatenated
from scoregate.core.files.formats.forms import Holds
from scoregate.core.files.formats.picked import no_rows
from scoregate.core.files.formats.text import NeedsWholeFile
from scoregate.core.files.formats.trec import QRELS, Trec
from scoregate.core.files.judgments import judgment_columns, judgment_frames, judgments_in
from scoregate.core.files.pairs import pair_frames
from scoregate.core.files.rankings import as_outputs, ranking_columns
from scoregate.core.files.records import RecordReader, outputs_by_repeat, refuse_twins, repeat_order
from scoregate.core.files.siblings import check_siblings
from scoregate.core.files.source import Source
from scoregate.core.files.stretches import Stretch, Stretches
from scoregate.core.progress import log
from scoregate.core.records.case import GOLD
from scoregate.core.records.tables import RECORDS, Cases, Documents, Outputs, by_repeat

_CHUNK_BYTES = 16 * 2**20


class Reading(Struct, frozen=True):
    """`with_outputs` says that a file of cases holds their outputs too. `found` is set once all of it has been read."""

    stretches: Stretches
    with_outputs: bool = False
    hints: Hints = field(default_factory=Hints)
    found: Findings | None = None

    @classmethod
    def of(cls, source: Source, holds: Holds, with_outputs: bool = False) -> Self:
        return cls(Stretches.of(source, holds), with_outputs)

    @property
    def name(self) -> str:
        return self.stretches.name

    @property
    def source(self) -> Source:
        """The options, with the path of the first file."""
        return self.stretches.all[0].source

    def read(self, stretches: Sequence[Stretch], keep: Callable[[Chunk], object]) -> Findings:
        """Hands over the rows of some consecutive stretches, a chunk at a time."""
        reader, findings = self._reader(is_partial=len(stretches) < len(self.stretches.all)), []
        for stretch in stretches:
            findings.append(found := Findings())
            try:
                for chunk in self._chunks(stretch, reader, found):
                    keep(chunk)
            except InputError as fault:
                found.fault = fault.at(stretch.source.name)
                break
            except NeedsWholeFile:
                found.needs_whole_files = True
                break
            stretch.close()
        whole = Findings.of(findings)
        whole.needs_one_stream &= len(stretches) < len(self.stretches.all)
        return whole

    def after(self, found: Findings) -> Self:
        """The finished reading or, where the whole source shows that its rows were misunderstood, one to do again."""
        hints = self.hints
        if found.needs_whole_files:
            return replace(self, stretches=self.stretches.uncut())
        if found.needs_one_stream:
            return replace(self, hints=replace(hints, in_one_stream=True))
        if found.meanings and found.meanings != {self._reader().layout(self.source, found.seen, Dialect()).meanings}:
            return replace(self, hints=replace(hints, columns=tuple(found.seen)))
        if not found.shared_inputs <= hints.shared_inputs:
            return replace(self, hints=replace(hints, shared_inputs=hints.shared_inputs | found.shared_inputs))
        self.stretches.require_unchanged()
        with naming(self.name):
            self._refuse_faults(found)
        check_siblings(found.fields, found.other_columns)
        _warn_of_lost_answers({file: found.unfound[file] for file in found.fields})
        _warn_of_a_lost_repeat(self.name, found.repeats)
        if found.first_object is not None:
            log.warning(OBJECT_WARNING, f"{self.name}, {self.stretches.place(found.first_object)}")
        return replace(self, found=found)

    def whole(self) -> tuple[Self, Chunk]:
        """The finished reading with all its rows, for a source that fits in memory."""
        reading = self
        while True:
            chunks: list[Chunk] = []
            if (reading := reading.after(reading.read(self.stretches.all, chunks.append))).found:
                return reading, concatenated(chunks)

    def cases(self, chunk: Chunk) -> Cases:
        assert self.found
        with naming(self.name):
            refuse_twins(chunk["cases"], self.stretches.place)
        return Cases(chunk["cases"], merged(chunk["judgments"]), self.name, self.name * self.found.has_judgments)

    def outputs(self, chunk: Chunk) -> list[Outputs]:
        """Those of each repeat, in order."""
        assert self.found
        with naming(self.name):
            if "pairs" in chunk:
                repeats = by_repeat(chunk["pairs"], sorted(self.found.repeats, key=repeat_order))
                return [as_outputs(rows, self.stretches) for rows in repeats]
            refuse_twins(chunk["outputs"], self.stretches.place)
        return outputs_by_repeat(chunk, self.found, self.name)

    def judgments(self, chunk: Chunk) -> pl.DataFrame:
        if "cases" in chunk:
            return self.cases(chunk).judgments
        with naming(self.name):
            return judgments_in(chunk["judgments"], self.stretches.place)

    def refuse_twin_documents(self, rows: pl.DataFrame) -> None:
        with naming(self.name):
            refuse_twins(rows.select("id", *ROW), self.stretches.place, "Give each document one row.")

    def documents(self, chunk: Chunk) -> Documents:
        self.refuse_twin_documents(chunk["documents"])
        return Documents(chunk["documents"].select(*RECORDS), self.name)

    def _reader(self, is_partial: bool = False) -> RecordReader:
        holds_outputs = self.stretches.all[0].holds == "outputs"
        outputs = holds_outputs or self.with_outputs
        return RecordReader(self.hints, cases=not holds_outputs, outputs=outputs, is_partial=is_partial)

    def _chunks(self, stretch: Stretch, reader: RecordReader, found: Findings) -> Iterator[Chunk]:
        wanted = None
        if stretch.holds == "documents":
            name, frames = "documents", document_chunks(stretch, _CHUNK_BYTES)
        elif stretch.holds == "judgments" and (wanted := judgment_columns(stretch)):
            name, frames, found.has_judgments = "judgments", judgment_frames(stretch, wanted), True
        elif stretch.holds == "outputs" and (wanted := ranking_columns(stretch)):
            name, frames = "pairs", pair_frames(stretch, wanted)
        else:
            found.forms = {(): stretch.source.name}
            yield from reader.chunks(stretch, found, _CHUNK_BYTES)
            return
        found.forms = {tuple(wanted or ()): stretch.source.name}
        for frame in frames:
            # A sheet in which no grade has been filled in yet is not an empty file.
            found.rows += max(frame.height, name == "judgments")
            if name == "pairs":
                found.repeats |= dict.fromkeys(frame["repeat"].unique() if "repeat" in frame.columns else [None], 0)
            yield {name: frame}

    def _refuse_faults(self, found: Findings) -> None:
        if found.fault:
            raise found.fault
        if len(found.forms) > 1:
            raise differing_forms(*sorted(found.forms.values())[:2])
        if not found.rows:
            raise no_rows(self.source.where)
        for file in found.fields:
            for name, path in found.unfound[file].items():
                # One of several files may well have no error or cost. If it had no gold, its cases could not fail.
                if name in GOLD or all(name in one for one in found.unfound.values()):
                    others = (one for one in (*found.seen, *found.example_paths) if one != path)
                    raise names.no_such_column(name, path, list(others)).at(file)
        check_namesakes(found.namesakes, self.source.columns, self.name, self.stretches.place)
        if None in found.repeats and len(found.repeats) > 1:
            place = self.stretches.place(found.repeats[None])
            raise InputError("the row has no `repeat`, though others have", "Number every row's repeat.", place=place)
        if self.stretches.all[0].holds == "judgments" and not found.has_judgments:
            raise InputError("the file holds no judgments", "Give rows of query, document and grade.")


def _warn_of_lost_answers(unfound: Mapping[str, Mapping[str, str]]) -> None:
    """One file may have no tool calls, or may have them under another path. There, no call could fail."""
    for name in names.ANSWER:
        for file in [file for file in unfound if name in unfound[file]][:1]:
            message = "%s: unlike in other files, no row has %s, so none has `%s`. Check that it was not renamed."
            log.warning(message, file, quoted(unfound[file][name]), name)


def _warn_of_a_lost_repeat(file: str, repeats: Collection[str | None]) -> None:
    """Numbers that lie far apart are seeds, and say nothing of those between them."""
    numbers = {int(one) for one in map(str, repeats) if one.isdecimal() and len(one) < 5}
    if len(numbers) == len(repeats) > 1 and max(numbers) <= 2 * len(numbers):
        for lost in sorted(set(range(1, max(numbers))) - numbers)[:1]:
            log.warning("%s has the repeat %s, but no repeat %s. Is a file missing?", file, max(numbers), lost)


def differing_forms(one: str, other: str) -> InputError:
    return InputError(f"{one} and {other} do not have the same columns", "Give all parts the same form.")


def read_judgments(source: Source) -> pl.DataFrame:
    return Reading.judgments(*Reading.of(source, "judgments").whole())


def read_pairs(source: Source) -> pl.DataFrame:
    """The `case` and `item` of each pair that a file lists in any form of judgments, whatever it says of them."""
    reading = Reading.of(source, "judgments")
    with naming(source.name):
        columns = (table := reading.stretches.all[0].table).columns
        if isinstance(table, Trec) and columns is QRELS and not source.format and not table.has_usual_iterations:
            cause = "its four columns have no header, and the second is not the 0 that TREC's judgments have there"
            raise InputError(cause, "Add a header such as `user_id item_id rating time`, or say `format: trec`.")
    if "document" in source.columns or names.called(names.JUDGMENT["document"], columns):
        without_grades = source.model_copy(update={"columns": source.columns | {"grade": None}})
        reading = Reading.of(without_grades, "judgments")
    return Reading.judgments(*reading.whole()).select("case", "item")


def read_documents(source: Source) -> Documents:
    return Reading.documents(*Reading.of(source, "documents").whole())
