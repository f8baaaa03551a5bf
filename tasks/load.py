"""The first step, before any server starts or anything is written. A small run's refusals all come here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from time import monotonic
from typing import Any

import polars as pl

from scoregate.core.digests import digest
from scoregate.core.errors import InputError, quoted, suggestion
from scoregate.core.progress import Progress, log
from scoregate.core.records.dataset import Dataset
from scoregate.core.records.parts import count_parts
from scoregate.core.records.run import Manifest
from scoregate.core.stopping import Stopper
from scoregate.core.store.attempt import Attempt, Selection, attempt_at
from scoregate.core.store.documents import read_document
from scoregate.core.store.folder import Folder
from scoregate.core.store.runs import MANIFEST, StoredRun
from scoregate.core.store.store import Store
from scoregate.core.usercode.code import start_afresh
from scoregate.reports.cases.failures import failed_cases
from scoregate.scorers.asking import AskingScorer
from scoregate.scorers.base import LoadContext
from scoregate.suite.model import Suite, read_suite
from scoregate.suite.validation import plan_of
from scoregate.systems.base import LiveSystem
from scoregate.tasks.engine import Inline
from scoregate.tasks.ingest.choice import Choice
from scoregate.tasks.ingest.sources import CASES, InMemory, Sources
from scoregate.tasks.prepare import Opened, Prepared, prepare

_WHAT_A_SYSTEM_IS = {"endpoint", "model", "python", "source"}
_ANSWER_OVER_CASE = 4
"""A guess at how much more a live system's answer weighs than its case."""


@dataclass(frozen=True)
class Request:
    """A suite, with the options of `scoregate run` that do not choose its engine."""

    suite: str | Path | Mapping[str, Any]
    out: str | Path | None = None
    overwrite: bool = False
    store: str | Path | None = None
    offline: bool = False
    shard_size: int | None = None
    resume: bool | datetime = False
    split: str | None = None
    limit: int | None = None
    vars: Mapping[str, str] = field(default_factory=dict)
    cases: Sequence[str] | None = None
    failed_in: str | None = None
    sample: int | None = None
    outputs_from: str | None = None

    def __post_init__(self) -> None:
        for name in ("shard_size", "limit", "sample"):
            if (value := getattr(self, name)) is not None and value < 1:
                raise InputError(f"`{name}` is {value}", "Give 1 or more, or leave it out.")
        if self.cases is not None and not self.cases and not self.failed_in:
            raise InputError("`cases` is empty", "Name a case, or leave it out to score all.")


@dataclass(frozen=True)
class Loaded:
    request: Request
    opened: Opened
    store: Store
    cache: Folder
    attempt: Attempt
    prepared: Prepared | None
    """Set for a run of one part. A larger one is read by the workers."""
    seconds: float
    stopper: Stopper


def load(request: Request, stopper: Stopper | None = None) -> Loaded:
    """The `stopper` can stop this step and all later ones."""
    with (stopper := stopper or Stopper()).watching():
        return _load(request, stopper)


def _load(request: Request, stopper: Stopper) -> Loaded:
    started = monotonic()
    start_afresh()
    suite, folder, locator = read_suite(request.suite, request.vars)
    store = Store.at(request.store) if request.store else Store.at(suite.store, folder)
    cache = store.cache if suite.cache is None else Folder.at(suite.cache, folder)
    sources = Sources.of(suite, folder)
    baseline = _recorded_baseline(suite, sources, store)
    parts = _parts(suite, sources, baseline)
    choice = Choice(request.split, request.limit, _chosen_ids(request, store), request.sample, suite.statistics.seed)
    rows = InMemory.read(sources) if parts == 1 else None

    def whole() -> Dataset:
        assert rows is not None
        return choice.applied(rows.joined(0)[0])

    plan = plan_of(suite, LoadContext(folder, suite.scorers, whole, store), locator)
    live = {}
    for name, system in suite.live_systems.items():
        with locator.blame("systems", name):
            live[name] = system.resolve(folder)
    earlier, outputs_from = _earlier_outputs(request, live, store)
    chosen: dict[str, Any] = {
        "split": request.split,
        "limit": request.limit,
        "sample": request.sample,
        "outputs_from": outputs_from,
    }
    plan = plan.model_copy(update=chosen | {"partial": choice.ids is not None or None})
    selection = Selection(
        **chosen,
        cases=None if choice.ids is None else digest("scoregate.chosen/1", choice.ids.to_list()),
        vars=digest("scoregate.vars/1", dict(request.vars)) if request.vars else None,
    )
    opened = Opened(
        suite, folder, locator, plan, live, sources, rows, choice, parts, baseline, request.cases or (), earlier
    )
    attempt = attempt_at(store, suite.name, selection, request.out, request.overwrite, request.resume)
    prepared = prepare(opened, attempt, Inline(), Progress()) if parts == 1 else None
    return Loaded(request, opened, store, cache, attempt, prepared, monotonic() - started, stopper)


def _chosen_ids(request: Request, store: Store) -> pl.Series | None:
    if request.cases is None and request.failed_in is None:
        return None
    ids = set(request.cases or ())
    if request.failed_in is not None:
        ids.update(failed_cases(run := store.open(request.failed_in))["case"])
        if not ids:
            raise InputError("no case has failed in it", "Leave out --failed-in to score all cases.", run.location)
    return pl.Series("id", sorted(ids), pl.String)


def _earlier_outputs(
    request: Request, live: Mapping[str, LiveSystem], store: Store
) -> tuple[StoredRun | None, str | None]:
    """The run, and its name for the report."""
    if request.outputs_from is None:
        if live and request.offline:
            message = "--offline spares only the judges: %s will still be called. To use a run's outputs, add %s."
            log.warning(message, ", ".join(live), "--outputs-from RUN")
        return None, None
    run = store.open(request.outputs_from)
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
    return run, manifest.id if manifest else request.outputs_from


def _recorded_baseline(suite: Suite, sources: Sources, store: Store) -> StoredRun | None:
    if (name := suite.baseline) is None or name in sources.systems:
        return None
    if (recorded := store.baseline(name)) is None:
        hint = suggestion(name, [*sources.systems, *store.baselines()])
        log.warning("The baseline %r is neither a system nor recorded in %s. %s", name, store.folder, hint)
    return recorded


def _parts(suite: Suite, sources: Sources, baseline: StoredRun | None) -> int:
    if any(scorer.needs_one_part for scorer in suite.scorers.values()):
        return 1
    answers = _ANSWER_OVER_CASE * sources.weight(CASES) * sum(one.repeats for one in suite.live_systems.values())
    # A judge's requests and bundles hold the texts again.
    copies = 1 + sum(isinstance(scorer, AskingScorer) for scorer in suite.scorers.values())
    return max(count_parts(copies * (sources.weight() + answers)), len(baseline.inputs.parts) if baseline else 1)
