"""All that a run scores, and the part of it that a scorer is handed at a time."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Self

import polars as pl
from msgspec import Struct
from msgspec.structs import replace

from scoregate.core.records.case import Case, Output
from scoregate.core.records.measures import Measure, measure_columns, measure_frame
from scoregate.core.records.tables import Cases, Documents, Outputs


class Batch(Struct, frozen=True, eq=False, dict=True):
    """Some cases, with one system's outputs for them in one repeat. Repeats count from 1.

    It is equal only to itself, so it can be a key.
    """

    system: str
    repeat: int
    cases: Cases
    outputs: Outputs
    documents: Documents | None = None
    baseline: "Batch | None" = None
    """For a scorer that compares with it. A recorded one has only the cases that it answered as they stand."""

    @cached_property
    def answers(self) -> list[Output | None]:
        """For every case, in order, its output if it has one."""
        return list(chain.from_iterable(self.outputs.answers_to(self.cases.ids)))

    def in_handfuls(self) -> Iterator[tuple[list[Case], list[Output | None]]]:
        """A few cases at a time with their answers, none of which is kept."""
        return zip(self.cases.in_handfuls(), self.outputs.answers_to(self.cases.ids), strict=True)

    @cached_property
    def pairs(self) -> list[tuple[Case, Output | None]]:
        return list(zip(self.cases.shared, self.answers, strict=True))

    def among(self, ids: pl.Series) -> Self:
        return replace(self, cases=self.cases.among(ids), outputs=self.outputs.among(ids))

    def measured(self, metric: str, measures: Sequence[Measure], ids: Sequence[str] | None = None) -> pl.DataFrame:
        """The rows of one metric, from a measure for every case in order, or for each of `ids`."""
        cases = self.cases.ids if ids is None else pl.Series(ids, dtype=pl.String)
        return measure_frame(self.system, self.repeat, cases, metric, measure_columns(measures))


class Dataset(Struct, frozen=True):
    """Cases, and for each system its outputs, repeat by repeat."""

    cases: Cases
    systems: Mapping[str, Sequence[Outputs]]
    documents: Documents | None = None

    def batches(self, system: str | None = None) -> Iterator[Batch]:
        for name, repeats in self.systems.items():
            if system in (None, name):
                for repeat, outputs in enumerate(repeats, 1):
                    yield Batch(name, repeat, self.cases, outputs, self.documents)

    def narrowed_to(self, cases: Cases) -> Self:
        """These cases alone, with only the outputs that answer them."""
        systems = {name: [one.among(cases.ids) for one in repeats] for name, repeats in self.systems.items()}
        return replace(self, cases=cases, systems=systems)

    @property
    def repeats(self) -> dict[str, int]:
        return {name: len(repeats) for name, repeats in self.systems.items()}

    def items(self) -> pl.Series:
        """The ids of all that is ranked or judged. A catalogue may dwarf the run, and only these have to be kept."""
        return pl.concat([self.cases.judgments["item"], *(batch.outputs.ranked["item"] for batch in self.batches())])
