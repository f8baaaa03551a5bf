"""`scoregate baseline record`: keeps one system of a run under a name."""

import polars as pl

from scoregate.core.errors import InputError, quoted, suggestion
from scoregate.core.records.dataset import Dataset
from scoregate.core.records.run import Run


def as_baseline(run: Run, system: str | None) -> Run:
    """The run with that system alone. It need not be named where the run has only one candidate."""
    report, dataset = run.report, run.dataset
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

    result = report.systems[system].model_copy(update={"versus_baseline": {}, "gates": [], "verdict": "pass"})
    alone = {"systems": {system: result}, "baseline": None, "selection": None, "verdict": "pass"}
    return Run(
        report.model_copy(update=alone),
        run.measures.filter(pl.col("system") == system),
        Dataset(dataset.cases, {system: dataset.systems[system]}, dataset.documents).without_unused_documents(),
        location=run.location,
    )
