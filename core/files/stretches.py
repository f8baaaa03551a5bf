"""A source as stretches: its files, with the large ones cut where their form allows, to be read side by side."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from math import ceil
from pathlib import PurePath
from typing import Any, Self

from msgspec import Struct
from msgspec.structs import astuple, replace

from scoregate.core.errors import InputError
from scoregate.core.files.faults import naming
from scoregate.core.files.formats.forms import Holds, has_spans, open_table, weight_of
from scoregate.core.files.formats.picked import Picked
from scoregate.core.files.formats.table import Table
from scoregate.core.files.formats.text import Span, TextFile
from scoregate.core.files.locations import changed_since, files_of, size_of
from scoregate.core.files.logs.log import Log
from scoregate.core.files.markers import may_be_empty, require_empty_from_the_start
from scoregate.core.files.source import Source
from scoregate.core.files.stamps import Stamp
from scoregate.core.progress import warn

_LINE_BITS = 32
_NAMES_A_FORM = re.compile(r"\.[a-z]+2?")


class Stretch(Struct, frozen=True, dict=True):
    """`weight` is about how many bytes its rows take in memory. `size` is the file's, if it is one that has a size."""

    source: Source
    holds: Holds
    size: int | None
    weight: int
    number: int
    is_one_of_several: bool
    span: Span | None = None

    @cached_property
    def table(self) -> Table:
        table = open_table(self.source, self.holds, self.span)
        for gap in table.gaps if isinstance(table, Log) else ():
            warn(f"%s: {gap.replace('%', '%%')}.", self.source.name)
        return Picked(table, self.source.where, self.is_one_of_several) if self.source.where else table

    @property
    def offset(self) -> int:
        """Added to a line's number, it gives the row's: one number that orders the rows of the whole source."""
        return self.number << _LINE_BITS

    def place(self, row: int) -> str:
        """Names a row, with its file where the source has several."""
        try:
            place = self.table.place(row - self.offset)
        except InputError:
            place = f"row {row - self.offset}"
        return f"{self.source.name}, {place}" if self.is_one_of_several else place

    def close(self) -> None:
        """Lets go of the table, unless it could not be opened again, as that of a pipe cannot."""
        if self.size is not None:
            self.__dict__.pop("table", None)

    def __reduce__(self) -> tuple[Any, ...]:
        """Only the name travels to a worker."""
        source = self.source if self.source.data is None else self.source.holding([])
        return Stretch, astuple(replace(self, source=source))


class Stretches(Struct, frozen=True):
    name: str
    all: tuple[Stretch, ...]
    files: tuple[Stretch, ...]
    """As they were before any was cut."""
    pattern: str
    stamps: Mapping[str, Stamp]
    """By path, the files that have a size, as they were when the pattern was looked up."""

    @classmethod
    def of(cls, source: Source, holds: Holds) -> Self:
        """A stretch for each file."""
        with naming(source.name):
            listed = files_of(source)
        stamps = {file.path: stamp for file, stamp in listed if stamp.size is not None}
        files = [(file, stamp) for file, stamp in listed if not _is_a_placeholder(file, stamp.size, stamps)]
        stretches = tuple(
            Stretch(file, holds, stamp.size, weight, number, file is not source)
            for number, ((file, stamp), weight) in enumerate(zip(files, _weights(files), strict=True))
        )
        return cls(source.name, stretches, stretches, source.path, stamps)

    def require_unchanged(self) -> None:
        """Once they have been read. A link that moved on meanwhile would have given half of each day's files."""
        with naming(self.name):
            changed = set(changed_since(self.stamps, self.pattern) if self.stamps else ())
        for file in (one.source for one in self.files if one.source.path in changed):
            cause = "it was replaced or removed while the inputs were being read"
            raise InputError(cause, "Run again once nothing writes there.", file.name)

    def cut(self, weight: int) -> Self:
        """With the files that weigh more cut into spans, where their form allows."""
        stretches: list[Stretch] = []
        for whole in self.all:
            count, size = ceil(whole.weight / weight), whole.size or 0
            with naming(whole.source.name):
                if count < 2 or not has_spans(whole.source, whole.holds):
                    stretches.append(replace(whole, number=len(stretches)))
                    continue
            for n in range(count):
                span = size * n // count, size * (n + 1) // count
                stretches.append(replace(whole, weight=whole.weight // count, number=len(stretches), span=span))
        return replace(self, all=tuple(stretches))

    def uncut(self) -> Self:
        return replace(self, all=self.files)

    @property
    def weight(self) -> int:
        return sum(stretch.weight for stretch in self.all)

    def file_of(self, row: int) -> str:
        return self.all[row >> _LINE_BITS].source.name

    def place(self, row: int) -> str:
        return self.all[row >> _LINE_BITS].place(row)


def _is_a_placeholder(file: Source, size: int | None, paths: Collection[str]) -> bool:
    with naming(file.name):
        if not may_be_empty(file.path, size, paths):
            return False
        if not size:
            require_empty_from_the_start(file.path, size_of)
        elif TextFile(file.path).start:
            return False
    warn(
        "%s is empty, as the first part of a Spark job may be, and is left out. If it had rows, copy it again.",
        file.name,
    )
    return True


def _weights(files: Sequence[tuple[Source, Stamp]]) -> list[int]:
    """The largest file with a suffix, such as `.gz`, tells how much the others with it weigh for their size."""
    suffixes = [PurePath(file.path.partition("::")[0]).suffix.lower() for file, _ in files]
    kinds = [suffix if _NAMES_A_FORM.fullmatch(suffix) else "" for suffix in suffixes]
    sizes, per_byte = [stamp.size or 0 for _, stamp in files], {}
    for place in sorted(range(len(files)), key=sizes.__getitem__, reverse=True):
        if kinds[place] not in per_byte:
            with naming((file := files[place][0]).name):
                per_byte[kinds[place]] = weight_of(file) if sizes[place] else 1.0
    return [ceil(per_byte[kind] * size) for kind, size in zip(kinds, sizes, strict=True)]
