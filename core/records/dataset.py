"""All that a run scores, and the part of it that a scorer is handed at a time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import polars as pl

from scoregate.core.records.case import Case, Output
from scoregate.core.records.measures import Measure, measure_columns, measure_frame
from scoregate.core.records.tables import Cases, Documents, Outputs


@dataclass(frozen=True)
class Batch:
    """Some cases, with one system's outputs for them in one repeat. Repeats count from 1."""

    system: str
    repeat: int
    cases: Cases
    outputs: Outputs
    documents: Documents | None = None

    @cached_property
    def pairs(self) -> list[tuple[Case, Output | None]]:
        """Every case, in order, with its output if it has one."""
        outputs = {output.id: output for output in self.outputs}
        return [(case, outputs.get(case.id)) for case in self.cases]

    def among(self, ids: pl.Series) -> Self:
        return replace(self, cases=self.cases.among(ids), outputs=self.outputs.among(ids))

    def measured(self, metric: str, measures: Sequence[Measure], ids: Sequence[str] | None = None) -> pl.DataFrame:
        """The rows of one metric, from a measure for every case in order, or for each of `ids`."""
        cases = self.cases.ids if ids is None else pl.Series(ids, dtype=pl.String)
        return measure_frame(self.system, self.repeat, cases, metric, measure_columns(measures))


@dataclass(frozen=True)
class Dataset:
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

    def without_unused_documents(self) -> Self:
        """A catalogue may dwarf the run; only what is ranked or judged has to travel and be kept."""
        if self.documents is None:
            return self
        ranked = [outputs.ranked["item"] for repeats in self.systems.values() for outputs in repeats]
        return replace(self, documents=self.documents.among(pl.concat([self.cases.judgments["item"], *ranked])))
