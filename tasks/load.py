"""The first step, before any server starts or anything is written. A small run's refusals all come here."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from difflib import get_close_matches
from pathlib import Path
from time import monotonic
from typing import Any

from msgspec import Struct, field

from scoregate.core.digests import digest
from scoregate.core.errors import InputError, suggestion
from scoregate.core.progress import Progress, log
from scoregate.core.records.dataset import Dataset
from scoregate.core.records.parts import count_parts
from scoregate.core.stopping import Stopper
from scoregate.core.store.attempt import Attempt, RunSelection, attempt_at
from scoregate.core.store.folder import Folder
from scoregate.core.store.runs import StoredRun
from scoregate.core.store.store import Store
from scoregate.core.usercode.code import start_afresh
from scoregate.scorers.asking import AskingScorer
from scoregate.scorers.base import LoadContext
from scoregate.suite.model import Suite, read_suite
from scoregate.suite.validation import plan_of
from scoregate.tasks.engine import Inline
from scoregate.tasks.ingest.choice import CaseChoice, chosen_ids
from scoregate.tasks.ingest.sources import CASES, InMemory, Sources
from scoregate.tasks.prepare import Opened, Prepared, prepare
from scoregate.tasks.produce.reuse import earlier_run

_ANSWER_OVER_CASE = 4
"""A guess at how much more a live system's answer weighs than its case."""


class RunRequest(Struct, frozen=True):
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


class Loaded(Struct, frozen=True):
    request: RunRequest
    opened: Opened
    store: Store
    cache: Folder
    attempt: Attempt
    prepared: Prepared | None
    """Set for a run of one part. A larger one is read by the workers."""
    seconds: float
    stopper: Stopper


def load(request: RunRequest, stopper: Stopper | None = None) -> Loaded:
    """The `stopper` can stop this step and all later ones."""
    with (stopper := stopper or Stopper()).watching():
        return _load(request, stopper)


def _load(request: RunRequest, stopper: Stopper) -> Loaded:
    started = monotonic()
    start_afresh()
    suite, folder, locator = read_suite(request.suite, request.vars)
    store = Store.at(request.store) if request.store else Store.at(suite.store, folder)
    cache = store.cache if suite.cache is None else Folder.at(suite.cache, folder)
    sources = Sources.of(suite, folder)
    baseline = _recorded_baseline(suite, sources, store)
    parts = _parts(suite, sources, baseline)
    ids = chosen_ids(request.cases, request.failed_in, store)
    choice = CaseChoice(request.split, request.limit, ids, request.sample, suite.statistics.seed)
    rows = InMemory.read(sources) if parts == 1 else None

    def whole() -> Dataset:
        assert rows is not None
        return choice.applied(rows.joined(0)[0])

    plan = plan_of(suite, LoadContext(folder, suite.scorers, whole, store), locator)
    live = {}
    for name, system in suite.live_systems.items():
        with locator.blame("systems", name):
            live[name] = system.resolve(folder)
    earlier, outputs_from = None, None
    if request.outputs_from is not None:
        earlier, outputs_from = earlier_run(request.outputs_from, live, store)
    elif live and request.offline:
        message = "--offline spares only the judges: %s will still be called. To use a run's outputs, add %s."
        log.warning(message, ", ".join(live), "--outputs-from RUN")
    chosen: dict[str, Any] = {
        "split": request.split,
        "limit": request.limit,
        "sample": request.sample,
        "outputs_from": outputs_from,
    }
    plan = plan.model_copy(update=chosen | {"partial": choice.ids is not None or None})
    selection = RunSelection(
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


def _recorded_baseline(suite: Suite, sources: Sources, store: Store) -> StoredRun | None:
    if (name := suite.baseline) is None or name in sources.systems:
        return None
    if (recorded := store.baseline(name)) is None:
        known = [*sources.systems, *store.baselines()]
        recording = f"`scoregate baseline record latest {name}{store.option}`"
        hint = suggestion(name, known) if get_close_matches(name, known) else f"Record it with {recording}."
        log.warning("The baseline %r is neither a system nor recorded in %s. %s", name, store.folder, hint)
    return recorded


def _parts(suite: Suite, sources: Sources, baseline: StoredRun | None) -> int:
    if any(scorer.needs_one_part for scorer in suite.scorers.values()):
        return 1
    answers = _ANSWER_OVER_CASE * sources.weight(CASES) * sum(one.repeats for one in suite.live_systems.values())
    # A judge's requests and bundles hold the texts again.
    copies = 1 + sum(isinstance(scorer, AskingScorer) for scorer in suite.scorers.values())
    return max(count_parts(copies * (sources.weight() + answers)), len(baseline.inputs.parts) if baseline else 1)
