"""`scoregate baseline`: keeps one system of a run under a name, and lists those names."""

from typing import Any

from scoregate.core.errors import InputError, quoted, suggestion
from scoregate.core.progress import log
from scoregate.core.records.report import Report
from scoregate.core.store.runs import StoredRun
from scoregate.core.store.store import Store


def report_as_baseline(run: StoredRun, system: str | None) -> Report:
    """The report with that system alone. It need not be named where the run has only one candidate."""
    report = run.report
    if report.partial:
        cause = "it is a partial run, whose figures say nothing of the other cases"
        raise InputError(cause, "Record a run without --case or --failed-in.", run.location)
    if system is None:
        former = report.baseline.name if report.baseline and report.baseline.kind == "system" else None
        candidates = [name for name in report.systems if name != former] or list(report.systems)
        if len(candidates) > 1:
            raise InputError(
                f"it has several systems: {', '.join(candidates)}", "Name one with --system.", run.location
            )
        system = candidates[0]
    if system not in report.systems:
        raise InputError(f"it has no system {quoted(system)}", suggestion(system, report.systems), run.location)

    result = report.systems[system]
    slices = {name: one.model_copy(update={"versus_baseline": None}) for name, one in result.slices.items()}
    result = result.model_copy(update={"slices": slices, "versus_baseline": {}, "gates": [], "verdict": "pass"})
    alone = {"systems": {system: result}, "baseline": None, "selection": None, "beats": None, "verdict": "pass"}
    return report.model_copy(update=alone)


def described(store: Store) -> list[dict[str, Any]]:
    """Each baseline as it stands."""
    found = []
    for name in store.baselines():
        try:
            entry, run = store.baseline_entry(name), store.baseline(name)
        except InputError as error:
            log.warning("The baseline %s cannot be opened: %s", name, error)
            continue
        if entry and run:
            facts = {"suite": run.report.suite, "system": next(iter(run.report.systems)), "cases": run.report.cases}
            found.append({"name": name, **facts, "version": entry.version, "recorded_from": entry.recorded_from})
    return found
