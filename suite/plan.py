"""How outputs are scored and judged: the part of a suite that a run folder keeps."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, SerializeAsAny, ValidationInfo, model_validator

from scoregate.core.errors import InputError, quoted
from scoregate.core.gates.gate import Gate
from scoregate.core.gates.selection import Select
from scoregate.core.options import Options
from scoregate.core.records.report import IfAny, StaleOutputs, Statistics
from scoregate.scorers.base import Scorer
from scoregate.scorers.registry import SCORERS, scorer_from

DEFAULT_SYSTEM = "default"


def parse_scorer(given: Any, info: ValidationInfo) -> Scorer:
    if isinstance(given, Scorer):
        return given
    if callable(given):
        given = {"type": "python", "function": given}
    if not isinstance(given, Mapping) or not isinstance(given.get("type"), str):
        raise ValueError(f"a scorer needs a `type`, as in {{type: exact}}. The types are {', '.join(SCORERS)}")
    try:
        return scorer_from(given, info.context)
    except InputError as error:
        raise ValueError(str(error)) from None


def _usable_in_a_metric(name: str) -> str:
    if not re.fullmatch(r"\w[\w .+-]{0,79}", name):
        raise ValueError(f"{quoted(name)} cannot name a scorer. Use letters, digits and _ . + -")
    return name


ScorerName = Annotated[str, AfterValidator(_usable_in_a_metric)]
AnyScorer = Annotated[SerializeAsAny[Scorer], BeforeValidator(parse_scorer)]


class SliceBy(Options):
    """Every value of these columns makes a slice, such as `language=de`."""

    by: tuple[str, ...] = Field((), description="The columns of the cases to slice by.")
    min_cases: int = Field(1, ge=1, description="A slice with fewer cases has every metric unknown.")

    @model_validator(mode="before")
    @classmethod
    def _columns_alone(cls, given: Any) -> Any:
        return (
            {"by": [given]} if isinstance(given, str) else {"by": given} if isinstance(given, list | tuple) else given
        )


class ScoringOptions(Options):
    """How outputs are scored and judged, wherever they come from."""

    name: str = Field("suite", min_length=1, max_length=200, description="Names the runs; the file's name if unset.")
    baseline: str | None = Field(None, description="One of the systems, or the name of a recorded baseline.")
    slices: SliceBy = Field(SliceBy(), description="A list of columns, or `{by: […], min_cases: 20}`.")
    scorers: dict[ScorerName, AnyScorer] = Field({}, description="The scorers, by the name that their metrics carry.")
    gates: tuple[Gate, ...] = Field((), description="The conditions that every system but the baseline must meet.")
    select: Select | None = Field(None, description="Chooses among the candidates that pass.")
    statistics: Statistics = Field(Statistics(), description="The settings of intervals and tests.")


class Plan(ScoringOptions):
    """`inputs/suite.json`: the resolved suite, with what the run took from outside it."""

    format: Literal["scoregate.suite/1"] = Field("scoregate.suite/1", alias="schema")
    about: dict[str, dict[str, Any]] = {}
    split: str | None = None
    limit: int | None = None
    looks: int | None = None
    sample: IfAny[int] = None
    sample_cut: IfAny[int] = None
    """The highest sample key that is taken, unless all are."""
    partial: IfAny[bool] = None
    absent: IfAny[list[str]] = None
    """The cases that a partial run was asked for, and that the suite no longer has."""
    only_named: IfAny[int] = None
    """How many cases come from a log that gives only their ids."""
    short_rows: IfAny[dict[str, int]] = None
    """By field or column, how many failed rows lack it though the answered ones have it."""
    stale_outputs: IfAny[dict[str, StaleOutputs]] = None
    """By system."""
    outputs_from: IfAny[str] = None

    @property
    def scope_columns(self) -> list[str]:
        """Those by which a scorer picks its cases."""
        return [scorer.picks_by[0] for scorer in self.scorers.values() if scorer.picks_by]

    @property
    def case_columns(self) -> list[str]:
        return list(dict.fromkeys([*self.slices.by, *self.scope_columns]))
