"""The scale that a pluggable scorer declares, and how a score from outside is held to it."""

from decimal import Decimal
from math import isfinite
from numbers import Real
from typing import Any, ClassVar, Literal, Self

from msgspec.structs import replace
from pydantic import Field, model_validator

from scoregate.core.errors import quoted
from scoregate.core.records.case import as_text
from scoregate.core.records.measures import Direction, Measure, exclusion
from scoregate.core.records.verdict import Unscored, Verdict
from scoregate.scorers.base import Scorers
from scoregate.scorers.rubric import Levels, PassAt, Rubric, RubricScorer, level_key

_DEFAULT_RANGE = (0.0, 1.0)
_LONGEST_DETAIL = 500
_SEVERITIES = ("low", "med", "high", "critical")


def unscored(reason: str, detail: object = None) -> Measure:
    return exclusion(f"unscored:{reason}", _one_line(detail))


class Pluggable(RubricScorer):
    levels: Levels | None = Field(
        None, description="An ordinal scale, lowest first. A score is a level's name, and the value its mean index."
    )
    range: tuple[float, float] = Field(_DEFAULT_RANGE, description="The lowest and highest score, without `levels`.")
    threshold: float = Field(
        1.0,
        ge=0,
        le=1,
        description="In the default range, the lowest passing score. With `direction: lower`, the highest (default 0).",
    )
    pass_at: PassAt = ()
    direction: Direction = Field("higher", description="Which way is better.")
    kind: Literal["deterministic", "model"] = Field(
        "deterministic", description="`model` if a model gives the scores: the metrics' names then start with `model/`."
    )
    corrected_by: str | None = Field(
        None, description="With `kind: model`, the scorer that holds people's ratings. Adds `…/corrected`."
    )
    version: str | None = Field(None, min_length=1, description="Change it whenever the rules of scoring change.")

    operational: ClassVar[frozenset[str]] = frozenset({"pass_at", "corrected_by"})

    @model_validator(mode="before")
    @classmethod
    def _pass_at_the_best_score(cls, options: Any) -> Any:
        lower = isinstance(options, dict) and options.get("direction") == "lower"
        return {"threshold": 0.0, **options} if lower else options

    @model_validator(mode="after")
    def _has_one_scale(self) -> Self:
        if self.levels and self.range != _DEFAULT_RANGE:
            raise ValueError("give `levels` or `range`, not both")
        if self.range[0] >= self.range[1]:
            raise ValueError("`range` must run from a lower to a higher number")
        if not self._has_pass_mark and (self.pass_at or self.threshold != float(self.direction == "higher")):
            raise ValueError("`threshold` and `pass_at` need the default range of 0 to 1")
        return self

    @property
    def scale(self) -> Rubric:
        by_model = self.kind == "model"
        return Rubric(
            self.levels, self.range, self.direction, by_model, self._has_pass_mark, self.pass_at, self.corrected_by
        )

    def config(self, scorers: Scorers) -> dict[str, Any]:
        unused = () if self._has_pass_mark else ("threshold", "range") if self.levels else ("threshold",)
        return {key: value for key, value in super().config(scorers).items() if key not in unused}

    def on_scale(self, score: Any) -> Measure:
        """A level's index, or a number in the range; in the default range, true is 1. Nothing is clamped or guessed."""
        if isinstance(score, Unscored):
            return declined(score)
        if isinstance(score, Verdict):
            return self._verdict(score)
        return self._level(_plain(score), self.levels) if self.levels else self._number(score)

    @property
    def _has_pass_mark(self) -> bool:
        return not self.levels and self.range == _DEFAULT_RANGE

    def _verdict(self, verdict: Verdict) -> Measure:
        if isinstance(passed := _plain(verdict.passed), str | float) and passed not in ("", 0, 1):
            return unscored("invalid_score", f"a Verdict starts with true or false, not with {_shown(passed)}")
        measure = self.on_scale(verdict.passed if verdict.score is None else verdict.score)
        if measure.excluded:
            return measure
        severe = not verdict.passed and verdict.severity in _SEVERITIES
        return replace(
            measure,
            passed=bool(verdict.passed) if self._has_pass_mark else None,
            counts={f"severity:{verdict.severity}": 1} if severe else None,
            detail=_one_line(verdict.detail),
        )

    def _level(self, score: Any, levels: tuple[str, ...]) -> Measure:
        # A number is never taken for an index: ratings from 1 to 3 would silently move up a level.
        if isinstance(score, str | int | float):
            name = level_key(as_text(score) if isinstance(score, bool | float) else format(score))
            for index, level in enumerate(levels):
                if level_key(level) == name or score == level:
                    return Measure(float(index))
        return unscored("invalid_score", f"{_shown(score)} is none of the levels {', '.join(levels)}")

    def _number(self, score: Any) -> Measure:
        measure = number_within(score, *self.range)
        if measure.numerator is None or not self._has_pass_mark:
            return measure
        passed = (
            measure.numerator >= self.threshold if self.direction == "higher" else measure.numerator <= self.threshold
        )
        return replace(measure, passed=passed)


def declined(score: Unscored) -> Measure:
    return unscored((_one_line(score.reason) or "no_reason").removeprefix("unscored:"), score.detail)


def number_within(score: Any, low: float, high: float) -> Measure:
    """True and false are numbers only from 0 to 1."""
    score = _plain(score)
    is_number = (low, high) == _DEFAULT_RANGE if isinstance(score, bool) else isinstance(score, Real)
    if is_number and low <= score <= high and isfinite(score):
        return Measure(float(score))
    return unscored("invalid_score", f"{_shown(score)} is not a number from {low:g} to {high:g}")


def _plain(score: Any) -> Any:
    """NumPy's scalars and decimals as Python's own numbers."""
    return score.item() if getattr(score, "ndim", None) == 0 else float(score) if isinstance(score, Decimal) else score


def _shown(score: Any) -> str:
    # The repr of other objects may hold an address, which would differ from run to run.
    return quoted(score) if isinstance(score, str | int | float | None) else f"a {type(score).__name__}"


def _one_line(text: object) -> str | None:
    return " ".join(str(text or "").split())[:_LONGEST_DETAIL].encode(errors="replace").decode() or None
