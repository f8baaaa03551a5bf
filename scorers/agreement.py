"""How far two scorers, or two sets of labels, agree."""

from collections.abc import Sequence
from typing import Literal, Self

import polars as pl
from pydantic import Field

from scoregate.core.errors import InputError, quoted
from scoregate.core.records.measures import GOLD_REASONS, MODEL_PREFIX, ROW_KEY, Metric, conformed, rows_of, secondary
from scoregate.scorers.base import LoadContext, Scorer, Scorers
from scoregate.scorers.rubric import AWAITED, RubricScorer, rubric_scorer, score_metrics


class Agreement(Scorer):
    """Compares two scorers with the same `levels`, over the cases that both scored, as `agreement/<name>/…`.

    It gives `exact`, `adjacent` (at most one level apart), `mean_abs_diff`, `kappa` (Cohen), `qwk` (quadratic
    weights) and `alpha` (Krippendorff, ordinal), with the confusion matrix. Cases that a `column` of people's ratings
    leaves empty are `out_of_scope`. If either side is a model, every name starts with `model/`.
    """

    type: Literal["agreement"] = "agreement"
    a: str = Field(description="One scorer's name: the rows of the confusion matrix.")
    b: str = Field(description="The other scorer's name: its columns.")

    def metrics(self, name: str, scorers: Scorers) -> list[Metric]:
        metrics = agreement_metrics(self._prefix(name, scorers), self._sides(scorers)[0].scale.levels or ())
        return [metric.replace(sources=(self.a, self.b)) for metric in metrics]

    def metrics_behind(self, metric: Metric, scorers: Scorers) -> list[str]:
        return score_metrics(metric.sources, scorers)

    def resolve(self, name: str, context: LoadContext) -> Self:
        a, b = (side.scale.levels for side in self._sides(context.scorers))
        if a is None or a != b:
            scales = f"{quoted(self.a)} has the levels {list(a or ())}, and {quoted(self.b)} has {list(b or ())}"
            raise InputError(f"scale-mismatch: {scales}", "Give both the same levels, in the same order.")
        return self

    def derive(self, name: str, measures: pl.DataFrame, scorers: Scorers) -> list[pl.DataFrame]:
        everything = rows_of(measures, "coverage").select(ROW_KEY)

        def side(key: str) -> pl.DataFrame:
            scorer = rubric_scorer(key, scorers)
            reason = pl.col("excluded").cast(pl.String)
            if scorer.type == "column" and not scorer.scale.by_model:
                reason = reason.replace("unscored:scores_missing", "out_of_scope")
            scores = everything.join(rows_of(measures, scorer.score_metric(key)), on=ROW_KEY, how="left")
            unseen = pl.when(pl.col("metric").is_null()).then(pl.lit("out_of_scope"))
            return scores.select(*ROW_KEY, "numerator", reason.fill_null(unseen), AWAITED)

        pairs = side(self.a).join(side(self.b), on=ROW_KEY, suffix="_b")
        in_gold = pl.when(pl.col("excluded_b").is_in(GOLD_REASONS)).then("excluded_b")
        reasons = {
            "excluded": pl.coalesce(in_gold, "excluded", "excluded_b"),
            "counts": pl.coalesce("counts", "counts_b"),
        }
        pairs = pairs.select(*ROW_KEY, a="numerator", b="numerator_b", **reasons)
        return agreement_rows(self._prefix(name, scorers), pairs)

    def _sides(self, scorers: Scorers) -> tuple[RubricScorer, RubricScorer]:
        return rubric_scorer(self.a, scorers), rubric_scorer(self.b, scorers)

    def _prefix(self, name: str, scorers: Scorers) -> str:
        return f"{MODEL_PREFIX if any(side.scale.by_model for side in self._sides(scorers)) else ''}agreement/{name}"


def agreement_metrics(prefix: str, levels: Sequence[str]) -> list[Metric]:
    others = [
        Metric(f"{prefix}/adjacent"),
        Metric(f"{prefix}/mean_abs_diff", "lower", (0.0, max(len(levels) - 1.0, 1.0))),
        Metric(f"{prefix}/kappa", "higher", (-1.0, 1.0), "kappa", levels=tuple(levels)),
        Metric(f"{prefix}/qwk", "higher", (-1.0, 1.0), "qwk", levels=tuple(levels)),
        Metric(f"{prefix}/alpha", "higher", (-1.0, 1.0), "alpha", levels=tuple(levels)),
    ]
    return [Metric(f"{prefix}/exact"), *secondary(others)]


def agreement_rows(prefix: str, pairs: pl.DataFrame) -> list[pl.DataFrame]:
    """From rows that hold the two level indexes as `a` and `b`, or else a reason in `excluded`."""
    apart = (pl.col("a") - pl.col("b")).abs()
    columns = {"exact": {"numerator": apart == 0}, "adjacent": {"numerator": apart <= 1}}
    columns["mean_abs_diff"] = {"numerator": apart}
    columns |= {kind: {"numerator": pl.col("a"), "paired": pl.col("b")} for kind in ("kappa", "qwk", "alpha")}
    return [
        conformed(pairs.with_columns(**values, denominator=1.0, metric=pl.lit(f"{prefix}/{kind}")))
        for kind, values in columns.items()
    ]
