"""The first step: read and check everything. A refusal comes here, before any server starts or anything is written."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic
from typing import Any

import polars as pl

from scoregate.core.digests import digest
from scoregate.core.errors import InputError, suggestion
from scoregate.core.progress import log
from scoregate.core.records.dataset import Dataset
from scoregate.core.store.attempt import Attempt, attempt_at
from scoregate.core.store.folder import Folder
from scoregate.core.store.store import Store
from scoregate.core.usercode.code import start_afresh
from scoregate.scorers.base import LoadContext
from scoregate.suite.model import Suite, read_suite
from scoregate.suite.plan import Plan
from scoregate.suite.slicing import in_split
from scoregate.suite.validation import plan_of
from scoregate.systems.registry import LiveSystem
from scoregate.tasks.inputs import chosen, read_inputs, wanted_by
from scoregate.tasks.rescoring import Rescoring


@dataclass(frozen=True)
class Request:
    """A suite, with the options of `scoregate run` that do not choose its engine."""

    suite: str | Path | Mapping[str, Any]
    out: str | Path | None = None
    overwrite: bool = False
    store: str | Path | None = None
    offline: bool = False
    shard_size: int | None = None
    resume: bool = False
    split: str | None = None
    limit: int | None = None
    vars: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in ("shard_size", "limit"):
            if (value := getattr(self, name)) is not None and value < 1:
                raise InputError(f"`{name}` is {value}", "Give 1 or more, or leave it out.")


@dataclass(frozen=True)
class Loaded:
    request: Request
    suite: Suite
    folder: Path
    plan: Plan
    dataset: Dataset
    live: Mapping[str, LiveSystem]
    store: Store
    cache: Folder
    rescoring: Rescoring | None
    """Set where the baseline is a recorded one."""
    held_out: str | None
    """The digest of all `final_test` cases, if the run scores any of them."""
    attempt: Attempt
    seconds: float


def load(request: Request) -> Loaded:
    started = monotonic()
    start_afresh()
    suite, folder, locator = read_suite(request.suite, request.vars)
    store = Store.at(request.store) if request.store else Store.at(suite.store, folder)
    as_read = read_inputs(suite, folder)
    dataset = chosen(as_read, request.split, request.limit)
    if suite.frozen is not None and suite.frozen not in (digests := (as_read.cases.digest, dataset.cases.digest)):
        with locator.blame("frozen"):
            cause = f"the cases are frozen as {suite.frozen}, but their digest is now {digests[0]}"
            raise InputError(cause, "Restore the cases or, if the change is meant, put the new digest here.")
    plan = plan_of(suite, LoadContext(folder, suite.scorers, as_read, dataset), locator)
    plan = plan.model_copy(update={"split": request.split, "limit": request.limit})
    live = {}
    for name, system in suite.live_systems.items():
        with locator.blame("systems", name):
            live[name] = system.resolve(folder).wanting(wanted_by(suite, dataset.cases))

    rescoring = _recorded_baseline(plan, dataset, store)
    # Of all such cases, so that --limit cannot make old data look new.
    held_out = in_split(as_read.cases, "final_test").digest if len(in_split(dataset.cases, "final_test")) else None
    attempt = attempt_at(
        store, suite.name, _fingerprint(plan, dataset, live, rescoring), request.out, request.overwrite, request.resume
    )
    cache = store.cache if suite.cache is None else Folder.at(suite.cache, folder)
    return Loaded(
        request, suite, folder, plan, dataset, live, store, cache, rescoring, held_out, attempt, monotonic() - started
    )


def _recorded_baseline(plan: Plan, dataset: Dataset, store: Store) -> Rescoring | None:
    if (name := plan.baseline) is None or name in dataset.systems:
        return None
    if (recorded := store.baseline(name)) is None:
        hint = suggestion(name, [*dataset.systems, *store.baselines()])
        log.warning("The baseline %r is neither a system nor recorded in %s. %s", name, store.folder, hint)
        return None
    if plan.limit is not None and plan.limit < len(recorded.dataset.cases):
        log.warning("--limit leaves out cases of the baseline. They count as removed, against `min_coverage`.")
    rescoring = Rescoring.of(name, recorded, dataset, plan.scorers)
    if changed := [key for key in rescoring.due if not plan.scorers[key].pools_systems]:
        cause = "Scorers or gold have changed since the baseline %r was recorded"
        log.warning(f"{cause}, so its outputs are scored again by: %s.", name, ", ".join(changed))
    return rescoring


def _fingerprint(plan: Plan, dataset: Dataset, live: Mapping[str, LiveSystem], rescoring: Rescoring | None) -> str:
    """Changes with whatever would make the shards of an interrupted run wrong for this one."""
    scorers = {
        name: [scorer.digest(plan.scorers), [metric.name for metric in scorer.metrics(name, plan.scorers)]]
        for name, scorer in plan.scorers.items()
    }
    # Polars' hashes hold only within one version of it, which is long enough for a resumed run.
    tables = {
        name: str(table.with_row_index().hash_rows().bitwise_xor()) if table.height else None
        for name, table in dataset.tables().items()
    }
    systems = {name: one.model_dump(mode="json", exclude={"concurrency"}) for name, one in live.items()}
    baseline = rescoring.recorded.location if rescoring and rescoring.due else None
    return digest("scoregate.work/1", [scorers, tables, list(dataset.systems), systems, baseline, pl.__version__])
