"""Scorers that give each answer one score, reported as `rubric/<name>`, and the metrics that follow from it."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from math import comb
from typing import Annotated, Any, Self

import polars as pl
from msgspec import Struct
from pydantic import AfterValidator, Field, WithJsonSchema, model_validator
from pydantic.json_schema import SkipJsonSchema

from scoregate.core.errors import InputError, quoted, suggestion
from scoregate.core.options import Options
from scoregate.core.records.measures import (
    MODEL_PREFIX,
    NOT_RATED,
    ROW_KEY,
    Direction,
    Metric,
    conformed,
    rows_of,
    secondary,
)
from scoregate.scorers.base import LoadContext, Scorer, Scorers

ONE_NOT_RATED = f'{{"{NOT_RATED}":1}}'
AWAITED = pl.when(pl.col("counts").str.contains(f'"{NOT_RATED}"')).then("counts")
"""The counts that a score which waits for a label hands on to those that follow from it."""

_LOST_RATINGS = [f"unscored:{why}" for why in ("invalid_score", "scorer_failed", "scorer_deadline")]
_RANDOM_SAMPLE = "Free of the judge's bias only if the rated cases are a random sample of all cases."
_LEVEL = {"type": ["string", "number"]}
_LIST_OR_MAP = {
    "anyOf": [
        {"type": "array", "items": _LEVEL, "minItems": 2, "maxItems": 16},
        {"type": "object", "additionalProperties": {"type": ["string", "null"]}, "minProperties": 2},
    ]
}


def level_key(name: str) -> str:
    """Levels are the same whatever their case, and the spaces around them."""
    return name.strip().casefold()


def distinct_levels(levels: Any) -> Any:
    if len({level_key(level) for level in levels}) < len(levels):
        raise ValueError("two levels have the same name")
    return levels


Levels = Annotated[tuple[str, ...], Field(min_length=2, max_length=16), AfterValidator(distinct_levels)]
PassAt = Annotated[
    tuple[Annotated[int, Field(ge=1, le=1000)], ...],
    Field(description="Adds `pass@k` (any of k repeats passes) and `pass^k` (all of k do) for each k."),
]


class DescribedLevels(Options):
    levels: Annotated[Levels, WithJsonSchema(_LIST_OR_MAP)] = Field(
        description="2 to 16 levels, lowest first: a list, or a map from each level to its description."
    )
    level_descriptions: SkipJsonSchema[dict[str, str] | None] = Field(None, description="Taken from `levels`.")

    @model_validator(mode="before")
    @classmethod
    def _levels_from_a_map(cls, options: Any) -> Any:
        # Stored as a list, because the order of a map does not survive canonical JSON.
        if not (isinstance(options, dict) and isinstance(levels := options.get("levels"), Mapping)):
            return options
        described = {level: text for level, text in levels.items() if text is not None}
        return {**options, "levels": list(levels), "level_descriptions": described or None}

    @model_validator(mode="after")
    def _levels_have_names(self) -> Self:
        if not all(level.strip() for level in self.levels):
            raise ValueError("one of the `levels` is blank")
        return self

    @property
    def described_levels(self) -> Mapping[str, str | None]:
        return {level: (self.level_descriptions or {}).get(level) for level in self.levels}


class Rubric(Struct, frozen=True):
    """A scorer's scale, and which further metrics it offers."""

    levels: tuple[str, ...] | None = None
    range: tuple[float, float] = (0.0, 1.0)
    direction: Direction = "higher"
    by_model: bool = False
    pass_rate: bool = False
    pass_at: tuple[int, ...] = ()
    corrected_by: str | None = None

    @property
    def bounds(self) -> tuple[float, float]:
        return (0.0, len(self.levels) - 1.0) if self.levels else self.range


class RubricScorer(Scorer):
    """Gives the rows of `score_metric` alone, with `passed` where it has a pass mark. The rest is derived here."""

    @property
    @abstractmethod
    def scale(self) -> Rubric: ...

    def score_metric(self, name: str) -> str:
        return f"{MODEL_PREFIX if self.scale.by_model else ''}rubric/{name}"

    def metrics(self, name: str, scorers: Scorers) -> list[Metric]:
        scale, score = self.scale, self.score_metric(name)
        metrics = [Metric(f"{score}/at_least/{level}", scale.direction) for level in (scale.levels or ())[1:]]
        if scale.pass_rate:
            metrics.append(Metric(f"{score}/pass_rate"))
        metrics += [Metric(f"{score}/pass{kind}{k}", spans_repeats=True) for kind in "@^" for k in _ks(scale)]
        if scale.corrected_by:
            corrected = Metric(f"{score}/corrected", scale.direction, scale.bounds, "corrected", note=_RANDOM_SAMPLE)
            metrics.append(corrected.replace(sources=(scale.corrected_by,)))
        return [Metric(score, scale.direction, scale.bounds, levels=scale.levels), *secondary(metrics)]

    def measured_metrics(self, name: str, scorers: Scorers) -> list[str]:
        return [self.score_metric(name)]

    def metrics_behind(self, metric: Metric, scorers: Scorers) -> list[str]:
        return score_metrics(metric.sources, scorers)

    def resolve(self, name: str, context: LoadContext) -> Self:
        if (ratings := self.scale.corrected_by) is not None:
            if not self.scale.by_model:
                raise InputError("`corrected_by` is for model scorers", "Add `kind: model`, or drop it.")
            theirs = rubric_scorer(ratings, context.scorers).scale
            if (theirs.levels, theirs.bounds) != (self.scale.levels, self.scale.bounds):
                raise InputError(f"scale-mismatch: {quoted(ratings)} has another scale", "Give both the same levels.")
            if ratings == name:
                raise InputError("a scorer cannot correct itself", "Name the scorer that holds people's ratings.")
        return self

    def derive(self, name: str, measures: pl.DataFrame, scorers: Scorers) -> list[pl.DataFrame]:
        scale, score = self.scale, self.score_metric(name)
        if len(self.metrics(name, scorers)) == 1:
            return []
        scores = rows_of(measures, score).select(*ROW_KEY, "numerator", "denominator", "excluded", "passed", AWAITED)
        derived = {
            f"at_least/{level}": scores.with_columns(numerator=pl.col("numerator") >= index)
            for index, level in enumerate(scale.levels or ())
            if index
        }
        if scale.pass_rate:
            derived["pass_rate"] = scores.with_columns(numerator="passed")
        derived |= {f"pass{kind}{k}": _over_repeats(scores, k, kind == "^") for kind in "@^" for k in _ks(scale)}
        if scale.corrected_by:
            ratings = rubric_scorer(scale.corrected_by, scorers).ratings(scale.corrected_by, measures)
            derived["corrected"] = scores.drop("counts").join(ratings, on=ROW_KEY, how="left")
        return [
            conformed(rows.drop("passed").with_columns(metric=pl.lit(f"{score}/{ending}")))
            for ending, rows in derived.items()
        ]

    def ratings(self, name: str, measures: pl.DataFrame) -> pl.DataFrame:
        """What its rows give to those of a metric that it corrects."""
        counts = pl.when(pl.col("excluded").cast(pl.String).is_in(_LOST_RATINGS)).then(pl.lit(ONE_NOT_RATED))
        return rows_of(measures, self.score_metric(name)).select(*ROW_KEY, paired="numerator", counts=counts)


def rubric_scorer(name: str, scorers: Scorers) -> RubricScorer:
    """The scorer that another one names."""
    rubrics = {key: scorer for key, scorer in scorers.items() if isinstance(scorer, RubricScorer)}
    if name not in rubrics:
        raise InputError(f"no scorer named {quoted(name)} gives each answer a score", suggestion(name, rubrics))
    return rubrics[name]


def score_metrics(names: Iterable[str], scorers: Scorers) -> list[str]:
    return [rubric_scorer(name, scorers).score_metric(name) for name in names]


def _ks(scale: Rubric) -> list[int]:
    return sorted(set(scale.pass_at))


def _over_repeats(scores: pl.DataFrame, k: int, every: bool) -> pl.DataFrame:
    """With c passes in n repeats, pass^k is C(c, k) / C(n, k) and pass@k is 1 − C(n − c, k) / C(n, k).

    A case's scored repeats share its weight of 1, so that every repeat still has its row.
    """
    of_case = ("system", "case")
    tallied = scores.with_columns(n=pl.col("passed").count().over(of_case), c=pl.col("passed").sum().over(of_case))
    chances = [
        (n, c, comb(c, k) / comb(n, k) if every else 1 - comb(n - c, k) / comb(n, k))
        for n, c in tallied.select("n", "c").unique().iter_rows()
        if n >= k
    ]
    table = pl.DataFrame(chances, {"n": pl.UInt32, "c": pl.UInt32, "chance": pl.Float64}, orient="row")
    return tallied.join(table, on=("n", "c"), how="left").with_columns(
        numerator=pl.col("chance") / pl.col("n"),
        denominator=1 / pl.col("n"),
        excluded=pl.col("excluded").cast(pl.String).fill_null(pl.when(pl.col("n") < k).then(pl.lit("too_few_repeats"))),
    )
