"""`--outputs-from`: a live system's outputs in an earlier run stand in for calls."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import polars as pl
from msgspec import Struct

from scoregate.core.digests import canonical
from scoregate.core.errors import InputError, quoted
from scoregate.core.progress import log
from scoregate.core.records.case import Case, in_any_form
from scoregate.core.records.dataset import Dataset
from scoregate.core.records.run import Manifest
from scoregate.core.records.tables import RECORDS, Cases, Outputs
from scoregate.core.store.documents import read_document
from scoregate.core.store.runs import MANIFEST, StoredRun
from scoregate.core.store.store import Store
from scoregate.systems.base import LiveSystem
from scoregate.tasks.produce.journal import REUSED

_WHAT_A_SYSTEM_IS = {"endpoint", "model", "python", "source"}


def earlier_run(reference: str, live: Mapping[str, LiveSystem], store: Store) -> tuple[StoredRun, str]:
    """The run, and its name for the report."""
    run = store.open(reference)
    if not live:
        raise InputError("--outputs-from is for live systems, and the suite has none", "Leave it out.")
    if not (shared := [name for name in live if name in run.report.systems]):
        cause = f"it has no system {quoted(next(iter(live)))}"
        raise InputError(cause, f"Its systems are {', '.join(run.report.systems)}.", run.location)
    manifest = read_document(run.folder, MANIFEST, Manifest)
    for name, system in live.items():
        then = manifest.settings.get("systems", {}).get(name, {}) if manifest else {}
        has_changed = any(then[key] != system.settings.get(key) for key in then.keys() & _WHAT_A_SYSTEM_IS)
        if name not in shared:
            log.warning("%s has no outputs of %s, which is called for every case.", run.location, quoted(name))
        elif has_changed or (run.report.systems[name].about or {}) != system.about:
            log.warning("%s has changed since %s, so this run does not test it as it is.", quoted(name), run.location)
    if first := run.report.outputs_from:
        log.warning("%s took its outputs from the run %s, so they may be older than the system.", run.location, first)
    return run, manifest.id if manifest else reference


class EarlierOutputs(Struct, frozen=True, dict=True):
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
