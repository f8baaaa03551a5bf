"""`--outputs-from`: a live system's outputs in an earlier run stand in for calls."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from scoregate.core.digests import canonical
from scoregate.core.records.case import Case, in_any_form
from scoregate.core.records.dataset import Dataset
from scoregate.core.records.tables import RECORDS, Cases, Outputs
from scoregate.core.store.runs import StoredRun
from scoregate.systems.base import LiveSystem

REUSED = "reused"
"""In the journal, this mark stands for the earlier run's output."""


@dataclass(frozen=True)
class EarlierOutputs:
    """Those of one part."""

    run: StoredRun
    number: int
    parts: int

    def marks(self, name: str, system: LiveSystem, cases: Cases, repeat: int) -> dict[str, dict[str, Any]]:
        """For the cases that the system would be shown as it was then, and on which it did not fail."""
        answered = {output.id for output in self._outputs(name, repeat) if output.error is None}
        then = {case.id: _request(system, case) for case in self._dataset.cases.shared if case.id in answered}
        same = (case.id for case in cases.shared if case.id in then and then[case.id] == _request(system, case))
        return {case: {"id": case, REUSED: True} for case in same}

    def added_to(self, outputs: Outputs, name: str, repeat: int, ids: list[str]) -> Outputs:
        kept = self._outputs(name, repeat).among(pl.Series(ids, dtype=pl.String))
        both = (
            (new, old.select(new.columns)) for new, old in ((outputs.table, kept.table), (outputs.ranked, kept.ranked))
        )
        table, ranked = map(pl.concat, both)
        return Outputs(table, ranked)

    def _outputs(self, name: str, repeat: int) -> Outputs:
        repeats = self._dataset.systems.get(name, ())
        return repeats[repeat - 1] if repeat <= len(repeats) else Outputs(RECORDS.to_frame())

    @cached_property
    def _dataset(self) -> Dataset:
        return self.run.inputs.dealt(self.number, self.parts).dataset(self.run.inputs.repeats)


def _request(system: LiveSystem, case: Case) -> bytes:
    visible = system.visible(case)
    return canonical(in_any_form(visible, frozenset(visible)))
