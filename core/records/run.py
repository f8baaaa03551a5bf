"""A finished run as its readers see it, and the documents that describe runs."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

import polars as pl
from msgspec import Struct
from pydantic import Field

from scoregate.core.records.dataset import Dataset
from scoregate.core.records.measures import Role
from scoregate.core.records.report import Comparison, Decision, Document, IfAny, Interval, Report
from scoregate.core.records.tables import Outputs


class JudgeUsage(Document):
    """What one model scorer asked for and paid in one run. Tokens and cost are of new calls only."""

    endpoint: str
    requests: int = 0
    cached: int = 0
    calls: int = 0
    failed: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    answering_models: list[str] = []


class Manifest(Document):
    """`run.json`: how a run went. It is written last, so a folder without it is unfinished."""

    format: Literal["scoregate.run/1"] = Field("scoregate.run/1", alias="schema")
    id: str
    suite: str
    suite_folder: str
    started: str
    finished: str
    seconds: dict[str, float]
    versions: dict[str, str]
    engine: str
    flow_run_id: str | None = None
    settings: dict[str, Any]
    calls: int
    tokens: dict[str, int]
    cost: float | None
    judges: dict[str, JudgeUsage]
    files: dict[str, str]


class PastValue(Document):
    value: float | None
    interval: Interval | None


class PastRun(Document):
    """A run's entry in the store's history. It outlives the run's folder."""

    format: Literal["scoregate.history/1"] = Field("scoregate.history/1", alias="schema")
    id: str
    suite: str
    finished: str
    location: str
    verdict: Decision
    dataset: str
    scorers: dict[str, str]
    answering_models: dict[str, list[str]]
    systems: dict[str, dict[str, PastValue]]
    partial: IfAny[bool] = None
    unpaired: IfAny[bool] = None
    """Its cases are expected to differ from those of the run before."""
    curves: IfAny[list[str]] = None
    """The metrics that are points of a curve."""

    @classmethod
    def of(cls, report: Report, run_id: str, finished: str, location: str, judges: Mapping[str, JudgeUsage]) -> Self:
        return cls(
            id=run_id,
            suite=report.suite,
            finished=finished,
            location=location,
            verdict=report.verdict,
            dataset=report.dataset,
            partial=report.partial,
            unpaired=not report.statistics.paired or None,
            curves=[name for name, metric in report.definitions.items() if metric.role == "curve"] or None,
            scorers={name: scorer.digest for name, scorer in report.scorers.items()},
            answering_models={name: judge.answering_models for name, judge in judges.items()},
            systems={
                name: {metric: PastValue(value=one.value, interval=one.interval) for metric, one in own.metrics.items()}
                for name, own in report.systems.items()
            },
        )

    def changes_since(self, earlier: "PastRun") -> list[str]:
        """What makes this run's figures differ in meaning from an earlier run's."""
        changes = ["dataset changed"] if self.dataset != earlier.dataset and not self.unpaired else []
        for name, digest in self.scorers.items():
            if earlier.scorers.get(name, digest) != digest:
                changes.append(f"scorer {name} changed")
        for name, models in self.answering_models.items():
            if models and (before := earlier.answering_models.get(name)) and before != models:
                changes.append(f"answering model of {name} changed from {', '.join(before)} to {', '.join(models)}")
        return changes


class Run(Struct, frozen=True):
    """A report, with the evidence for some or all of its cases in memory. A recorded baseline has one system."""

    report: Report
    measures: pl.DataFrame
    dataset: Dataset
    recorded_baseline: "Run | None" = None
    location: str = ""
    rescored_baseline: pl.DataFrame | None = None
    """The recorded baseline's measures, where this run has scored any of its outputs again."""

    def outputs_of(self, name: str) -> Sequence[Outputs]:
        """A system's or the recorded baseline's, repeat by repeat."""
        if name in self.dataset.systems:
            return self.dataset.systems[name]
        return next(iter(self.recorded_baseline.dataset.systems.values())) if self.recorded_baseline else ()

    @property
    def baseline_measures(self) -> pl.DataFrame | None:
        """Those that the recorded baseline was compared by."""
        if self.rescored_baseline is None and self.recorded_baseline:
            return self.recorded_baseline.measures
        return self.rescored_baseline


class ChangedCase(Document):
    """`before` and `after` hold the output's `text`, `error` and top of its `ranking`, where it has them."""

    case: str
    input: Any = None
    metrics: dict[str, tuple[float | None, float | None]]
    before: dict[str, Any]
    after: dict[str, Any]


class SystemDifference(Document):
    before: str
    after: str
    values: dict[str, tuple[float | None, float | None]]
    metrics: dict[str, Comparison]
    changed_cases: int
    changed: list[ChangedCase]
    """The cases whose measures moved, worst first; at most a stated number of `changed_cases`."""
    roles: dict[str, Role] = Field(exclude=True)


class RunDifference(Document):
    """What `compare` finds between two runs."""

    format: Literal["scoregate.comparison/1"] = Field("scoregate.comparison/1", alias="schema")
    before: str
    after: str
    reproducible: bool | None
    """None where nothing is shown to differ, but something could not be compared."""
    cases: dict[str, list[str]]
    """The ids that were `added`, `removed` or `case_changed`."""
    settings: list[str]
    systems: list[SystemDifference]
