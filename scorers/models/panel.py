"""The `panel` scorer: the median of several judges. It makes no call of its own."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import polars as pl
from pydantic import Field, field_validator
from pydantic.json_schema import SkipJsonSchema

from scoregate.core.errors import InputError, quoted
from scoregate.core.records.measures import (
    GOLD_REASONS,
    ROW_KEY,
    Measure,
    Metric,
    conformed,
    exclusion,
    measure_columns,
    rows_of,
)
from scoregate.scorers.base import LoadContext, Scorers
from scoregate.scorers.models.verdicts import JudgeVerdict, lower_median
from scoregate.scorers.rubric import Levels, Rubric, RubricScorer, rubric_scorer, score_metrics


class Panel(RubricScorer):
    """Takes the lower median of judges with the same `levels`, as `model/rubric/<name>`, with `/unanimous`.

    If a member gave no verdict, the case counts only where no level could have moved the result.
    See [more judges](more-judges.md#panel).
    """

    type: Literal["panel"] = "panel"
    of: tuple[str, ...] = Field(min_length=2, max_length=99, description="The names of its judges.")
    corrected_by: str | None = Field(None, description="The scorer that holds people's ratings. Adds `…/corrected`.")
    levels: SkipJsonSchema[Levels | None] = Field(None, description="Taken from its judges.")

    operational = frozenset({"corrected_by"})
    combines = True

    @field_validator("of")
    @classmethod
    def _each_once(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if len(set(names)) < len(names):
            raise ValueError("a judge is named twice")
        return names

    @property
    def scale(self) -> Rubric:
        return Rubric(self.levels, by_model=True, corrected_by=self.corrected_by)

    def config(self, scorers: Scorers) -> dict[str, Any]:
        return super().config(scorers) | {"digests": [one.digest(scorers) for one in self._members(scorers)]}

    def metrics(self, name: str, scorers: Scorers) -> list[Metric]:
        return [*super().metrics(name, scorers), Metric(f"{self.score_metric(name)}/unanimous", role="secondary")]

    def metrics_behind(self, metric: Metric, scorers: Scorers) -> list[str]:
        return score_metrics((*self.of, *metric.sources), scorers)

    def resolve(self, name: str, context: LoadContext) -> Self:
        members = dict(zip(self.of, self._members(context.scorers), strict=True))
        levels = self.levels or members[self.of[0]].scale.levels
        for key, member in members.items():
            if member.scale.levels is None or member.scale.levels != levels or member.scale.direction != "higher":
                theirs, ours = list(member.scale.levels or ()), list(levels or ())
                scales = f"{quoted(key)} has the levels {theirs}, and the panel {ours}"
                raise InputError(f"scale-mismatch: {scales}", "Give all the same levels, from worst to best.")
            if member.opaque:
                raise InputError(f"nothing would show a change in the rules of {quoted(key)}", "Give it a `version`.")
        return super(Panel, self.model_copy(update={"levels": levels})).resolve(name, context)

    def combine(self, name: str, measures: pl.DataFrame, scorers: Scorers) -> list[pl.DataFrame]:
        keys, votes = rows_of(measures, "coverage").select(ROW_KEY), []
        for key, member in zip(self.of, self._members(scorers), strict=True):
            rows = keys.join(rows_of(measures, member.score_metric(key)), on=ROW_KEY, how="left", maintain_order="left")
            # A member has no row for a case outside its `only`.
            reason = (
                pl.when(pl.col("metric").is_null())
                .then(pl.lit("out_of_scope"))
                .otherwise(pl.col("excluded").cast(pl.String))
            )
            levels = rows.select(pl.col("numerator").cast(pl.Int64), reason).iter_rows()
            votes.append([JudgeVerdict(level, None, why) for level, why in levels])
        found, score = list(map(self._decided, zip(*votes, strict=True))), self.score_metric(name)
        return [
            conformed(keys.with_columns(**measure_columns(column), metric=pl.lit(metric)))
            for metric, column in zip((score, f"{score}/unanimous"), zip(*found, strict=True), strict=False)
        ]

    def _members(self, scorers: Scorers) -> list[RubricScorer]:
        members = [rubric_scorer(key, scorers) for key in self.of]
        if any(member.combines for member in members):
            raise InputError("a panel cannot sit on a panel", "Name the judges themselves in `of`.")
        return members

    def _decided(self, votes: Sequence[JudgeVerdict]) -> tuple[Measure, Measure]:
        """The median, and whether it is unanimous. Here `unscored` is the whole reason for a member's exclusion."""
        names, reasons = self.levels or (), [vote.unscored for vote in votes if vote.unscored]
        if len(reasons) == len(votes) and (in_the_gold := GOLD_REASONS.intersection(reasons)) == set(reasons):
            return exclusion(min(in_the_gold)), exclusion(min(in_the_gold))
        # One member's scope must not excuse a case on which the others have spoken.
        reasons = ["unscored:member_missing" if reason in GOLD_REASONS else reason for reason in reasons]
        said = (vote.unscored if vote.level is None else names[vote.level] for vote in votes)
        detail = ", ".join(f"{member}: {word}" for member, word in zip(self.of, said, strict=True))
        median, given = lower_median(votes, len(names)), {vote.level for vote in votes} - {None}
        return (
            exclusion(reasons[0], detail) if median.level is None else Measure(median.level, detail=detail),
            exclusion(reasons[0]) if reasons and len(given) < 2 else Measure(float(len(given) == 1)),
        )
