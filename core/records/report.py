"""`report.json`: the result of a run. It holds no time, host or path, so two reports can be compared as bytes."""

import re
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, field_validator

from scoregate.core.errors import Exit
from scoregate.core.options import Options, added
from scoregate.core.records.measures import Metric

Decision = Literal["pass", "fail", "unknown"]
Finding = Literal["identical", "underpowered", "worse", "better", "no_difference", "unknown"]
Interval = tuple[float | None, float | None]
Beats = dict[str, list[str]]
"""On one metric: for each system, those that it is shown to be better than."""

_ROLES_IN_1_0 = {
    "curve": r"classification/.+/reliability/.+",
    "secondary": r"cost_per_1000|(model/)?(rubric/[^/]+/.+|ranking/.+/(judged|short)@\d+|agreement/.+/(?!exact$)[^/]+)",
    "main": r".*",
}
_ROUTINE_IN_1_0 = r"(acceptance_)?coverage|(model/)?ranking/.+/short@\d+"

_T = TypeVar("_T")
IfAny = Annotated[_T | None, Field(exclude_if=lambda value: value is None)]


class Document(BaseModel):
    """The base of what scoregate stores as JSON. Keys that a later version adds are passed over."""

    model_config = ConfigDict(frozen=True, serialize_by_alias=True, validate_by_name=True, defer_build=True)

    def to_json(self) -> bytes:
        return self.model_dump_json(indent=2).encode() + b"\n"


class AcrossRepeats(Document):
    mean: float
    sd: float | None
    min: float
    max: float


class Confusion(Document):
    """`matrix[i][j]` counts the cases that side a put at level i and side b at level j."""

    levels: list[str]
    matrix: list[list[int]]


class Ratings(Document):
    """What a corrected mean rests on. It is as precise as the mean of `worth` ratings would be without the judge."""

    cases: int
    worth: int
    slope: float
    lost: IfAny[int] = None
    """How many cases have a rating with no score to go with it. A case counts by the share of its rated repeats."""


class Summary(Document):
    """One metric of one system, overall or in a slice."""

    value: float | None
    unknown: str | None = None
    cases: int
    interval: Interval | None = None
    interval_method: str | None = None
    excluded: dict[str, int] = {}
    counts: dict[str, int] = {}
    across_repeats: IfAny[AcrossRepeats] = None
    confusion: IfAny[Confusion] = None
    ratings: IfAny[Ratings] = None
    unchecked: IfAny[float] = None
    """The mean share of a measured case's items that a constraint could not check."""


class Comparison(Document):
    """A candidate against the baseline on one metric, over the cases that both measured."""

    delta: float | None = None
    interval: Interval | None = None
    wins: int = 0
    losses: int = 0
    ties: int = 0
    p: float | None = None
    p_adjusted: float | None = None
    verdict: Finding
    reason: str
    pairs: int = 0
    samples: IfAny[tuple[int, int]] = None
    """The candidate's and the baseline's cases, where they are not paired."""
    coverage: float | None = None
    excluded: dict[str, int] = {}
    unstable: IfAny[int] = None
    noise_floor: IfAny[float] = None


class Place(Document):
    metric: str
    slice: IfAny[str] = None


class GateResult(Document):
    gate: str
    verdict: Decision
    reason: str
    metric: IfAny[str] = None
    decided_in: IfAny[list[Place]] = None
    """What its verdict turns on, unless that is just `metric` over all cases."""

    @property
    def places(self) -> list[Place]:
        return self.decided_in or ([Place(metric=self.metric)] if self.metric else [])


class SliceResult(Document):
    cases: int
    metrics: dict[str, Summary]
    versus_baseline: IfAny[dict[str, Comparison]] = None


class StaleOutputs(Document):
    """Those that repeat another input than their case's."""

    count: int
    cases: list[str]
    """The case of each, in the order of the ids. A long list is cut off."""


class SystemResult(Document):
    repeats: int
    verdict: Decision
    unknown: IfAny[str] = None
    """Why no gate can vouch for this system: it answered no case."""
    stale_outputs: IfAny[StaleOutputs] = None
    about: IfAny[dict[str, Any]] = None
    metrics: dict[str, Summary]
    slices: dict[str, SliceResult] = {}
    versus_baseline: dict[str, Comparison] = {}
    gates: list[GateResult] = []


class ScorerIdentity(Document):
    digest: str
    config: dict[str, Any]
    opaque: bool = False
    metrics: list[str] = []


class BaselineUsed(Document):
    """`kind` says whether the name is one of the run's systems, a recorded baseline, or neither."""

    name: str
    kind: Literal["system", "recorded", "absent"]
    metrics: IfAny[dict[str, Summary]] = None
    rescored: IfAny[list[str]] = None
    """The scorers under which this run scored a recorded baseline's outputs again."""
    slices: IfAny[dict[str, SliceResult]] = None


class Selection(Document):
    rank_by: list[str]
    ranked: list[str]
    unranked: list[str]
    decided_by: IfAny[str] = None
    """The first metric on which the winner and the runner-up differ."""
    lead: IfAny[Comparison] = None
    """On that metric, the winner against the runner-up."""


class Statistics(Options):
    """The settings of intervals and tests."""

    level: float = Field(0.95, ge=0.5, le=0.9999, description="The confidence level; alpha is 1 minus this.")
    resamples: int = Field(2000, ge=100, le=100_000, description="Draws of the bootstrap.")
    seed: int = Field(0, ge=0, description="Seeds the bootstrap, the permutation test and `--sample`.")
    paired: bool = added(True, "With `false`, the candidate and the baseline are two independent samples.")
    cluster_by: str | None = added(None, "A column. Cases that share its value are resampled together.")

    @property
    def alpha(self) -> float:
        return round(1 - self.level, 12)


class Report(Document):
    format: Literal["scoregate.report/1"] = Field("scoregate.report/1", alias="schema")
    suite: str
    dataset: str
    cases: int
    split: IfAny[str] = None
    limit: IfAny[int] = None
    sample: IfAny[int] = None
    partial: IfAny[bool] = None
    """Its cases were picked by name or because they had failed, so its figures say nothing of the others."""
    outputs_from: IfAny[str] = None
    """The run whose live outputs it has used again."""
    verdict: Decision
    baseline: IfAny[BaselineUsed] = None
    selection: IfAny[Selection] = None
    statistics: Statistics
    scorers: dict[str, ScorerIdentity]
    systems: dict[str, SystemResult]
    beats: IfAny[dict[str, Beats]] = None
    """By metric, where there are three systems or more. It is empty where they are too many to test all pairs."""
    definitions: dict[str, Metric]
    """Every reported metric, in the report's order: deterministic ones first, then those under `model/`."""

    @field_validator("definitions", mode="before")
    @classmethod
    def _with_the_roles_that_1_0_did_not_store(cls, definitions: Any) -> Any:
        def completed(name: str, stored: Any) -> Any:
            if not isinstance(stored, dict) or "role" in stored:
                return stored
            role = next(role for role, names in _ROLES_IN_1_0.items() if re.fullmatch(names, name, re.DOTALL))
            return stored | {"role": role, "routine": bool(re.fullmatch(_ROUTINE_IN_1_0, name))}

        is_a_map = isinstance(definitions, dict)
        return {name: completed(name, one) for name, one in definitions.items()} if is_a_map else definitions

    @property
    def exit_code(self) -> Exit:
        return {"pass": Exit.PASSED, "fail": Exit.GATE_FAILED, "unknown": Exit.GATE_UNKNOWN}[self.verdict]

    def rulings(self) -> list[tuple[str, GateResult]]:
        """All that the verdict rests on, each with its system: the gates, and the demand to answer at all."""
        rulings = []
        for name, system in self.systems.items():
            if system.unknown:
                rulings.append((name, GateResult(gate="answers a case", verdict="unknown", reason=system.unknown)))
            rulings += [(name, gate) for gate in system.gates]
        return rulings

    def scorer_of(self, metric: str) -> ScorerIdentity | None:
        return next((scorer for scorer in self.scorers.values() if metric in scorer.metrics), None)
