"""The cases of a recorded baseline that have been removed, reworded or stripped of their gold. Gates must see them."""

from collections.abc import Iterator

import polars as pl

from scoregate.core.records.measures import (
    CASE_CHANGED,
    CASE_REMOVED,
    GOLD_REASONS,
    ROW_KEY,
    MetricPattern,
    conformed,
    rows_of,
    stacked,
)
from scoregate.core.records.tables import ids_without
from scoregate.scorers.base import Scorers
from scoregate.scorers.rubric import ONE_NOT_RATED, RubricScorer, rubric_scorer
from scoregate.tasks.score.rescoring import Rescoring, is_among

_KEY = (*ROW_KEY, "metric")
_IN_THE_GOLD = pl.col("excluded").cast(pl.String).is_in(GOLD_REASONS)


class LostCases:
    """Those of one shard."""

    def __init__(self, rescoring: Rescoring, scorers: Scorers) -> None:
        self.rescoring, self.scorers = rescoring, scorers
        self._kept, self._recorded, self._pairs = rescoring.kept, rescoring.recorded.dataset, rescoring.pairs.cases.ids

    def added_to(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The pairs' rows, with rows for the cases that are no pairs, since those count against a gate."""
        is_void = pl.any_horizontal(False, *(self._is_of(key) for key in self.rescoring.baseline.outdated))
        is_labelled = self._labelled_since()
        still_says = pl.when(_IN_THE_GOLD).then(~is_labelled).otherwise(~is_void)
        lost_gold = self._lost_gold(rows, had_no_gold=_IN_THE_GOLD & ~is_labelled)
        marked = lost_gold.with_columns(excluded=pl.lit(CASE_CHANGED, pl.Categorical()))
        rows = stacked(
            [
                rows.join(lost_gold, on=_KEY, how="anti"),
                marked,
                self._kept.filter(~is_among(self._pairs), still_says),
            ]
        )
        keys, frames = rows_of(self._kept, "coverage").select(ROW_KEY), [rows]
        for key, scorer in self.scorers.items():
            reason = (
                pl.when(is_among(self._pairs))
                .then(pl.lit("unscored:scores_missing"))
                .when(~is_among(scorer.ids_in_scope(self._recorded.cases)))
                .then(pl.lit("out_of_scope"))
                .when(is_among(self.rescoring.reworded))
                .then(pl.lit(CASE_CHANGED))
                .otherwise(pl.lit(CASE_REMOVED))
            )
            for metric in (one for one in scorer.metrics(key, self.scorers) if not isinstance(one, MetricPattern)):
                absent = keys.join(rows_of(rows, metric.name), on=ROW_KEY, how="anti")
                frames.append(conformed(absent.with_columns(metric=pl.lit(metric.name), excluded=reason)))
        return _with_scores_kept(self._with_lost_ratings(stacked(frames)))

    def _with_lost_ratings(self, rows: pl.DataFrame) -> pl.DataFrame:
        """A case that is no pair is not scored again. Its row must still show whether people were to rate it."""
        is_lost = ~is_among(self._pairs) | (pl.col("excluded") == CASE_CHANGED)
        for metric in (one for key, scorer in self.scorers.items() for one in scorer.metrics(key, self.scorers)):
            if metric.reducer == "corrected":
                is_unrated = (pl.col("metric") == metric.name) & is_lost & pl.col("paired").is_null()
                drawn = self._drawn(metric.sources[0], rows.filter(is_unrated)["case"])
                is_drawn = is_unrated & pl.struct(drawn.columns).is_in(drawn.to_struct().implode())
                rows = rows.with_columns(counts=pl.when(is_drawn).then(pl.lit(ONE_NOT_RATED)).otherwise("counts"))
        return rows

    def _drawn(self, name: str, ids: pl.Series) -> pl.DataFrame:
        """The answers to these cases that have or await a rating, or that only code or a model could rule out."""
        rater, recorded, key = rubric_scorer(name, self.scorers), self._recorded, ("case", "repeat")
        cases = recorded.cases.among(ids)
        batches = () if rater.runs_user_code else recorded.narrowed_to(cases).batches()
        today = stacked(frame for batch in map(rater.scoped, batches) for frame in rater.measure(name, batch))
        kept, anew = (rater.ratings(name, rows) for rows in (self._kept, today))
        rated = pl.concat([kept, anew]).filter(pl.any_horizontal(pl.col("paired", "counts").is_not_null()))
        in_scope = rows_of(self._kept, "coverage").filter(is_among(rater.ids_in_scope(cases)))
        in_doubt = (
            in_scope.join(anew, on=key, how="anti") if name in self.rescoring.baseline.outdated else in_scope.clear()
        )
        return pl.concat([rated.select(key), in_doubt.select(key)])

    def _lost_gold(self, rows: pl.DataFrame, had_no_gold: pl.Expr) -> pl.DataFrame:
        """To take a case's gold away, or to take it out of scope, is to take the case away."""
        is_depleted, is_excused_anew = [pl.lit(False)], [pl.lit(False)]
        for key, scorer in self.scorers.items():
            is_own = pl.col("metric").is_in([metric.name for metric in scorer.metrics(key, self.scorers)])
            is_depleted.append((is_own | self._is_of(key)) & is_among(self.rescoring.edited[key].depleted))
            # For a metric that the baseline never had, no kept row says whether the case had gold.
            is_excused_anew.append(self._is_of(key) & is_among(self.rescoring.edited[key].altered) & _IN_THE_GOLD)
        due = rows.join(self._kept.filter(had_no_gold), on=_KEY, how="anti")
        lost = stacked([rows.filter(pl.any_horizontal(is_depleted)), due.filter(pl.any_horizontal(is_excused_anew))])
        if lost.is_empty():
            return lost
        return due.filter(pl.any_horizontal(*is_depleted, *is_excused_anew, *self._resting_on(lost)))

    def _labelled_since(self) -> pl.Expr:
        """Labels may come after a baseline is recorded, and its kept rows then call those answers out of scope."""
        recorded, rows = self._recorded, [pl.lit(False)]
        for key, scorer in self.scorers.items():
            ids = pl.concat([ids_without(recorded.cases.ids, self._pairs), self.rescoring.edited[key].depleted])
            if scorer.rescores_baseline and isinstance(scorer, RubricScorer) and len(ids):
                batches = map(scorer.scoped, recorded.narrowed_to(recorded.cases.among(ids)).batches())
                today = stacked(frame for batch in batches for frame in scorer.measure(key, batch))
                labelled = rows_of(today, scorer.score_metric(key)).filter(pl.col("excluded").is_null())
                rows += [self._is_of(key) & is_among(labelled["case"]), *self._resting_on(labelled)]
        return pl.any_horizontal(rows)

    def _resting_on(self, rows: pl.DataFrame) -> Iterator[pl.Expr]:
        """The rows that are made of these: a panel's of its judges', say, or a corrected mean's of a rating."""
        declared = [
            (scorer, metric) for key, scorer in self.scorers.items() for metric in scorer.metrics(key, self.scorers)
        ]
        behind = {metric.name: scorer.metrics_behind(metric, self.scorers) for scorer, metric in declared}

        def all_behind(name: str) -> list[str]:
            return [further for one in behind.get(name, ()) for further in (one, *all_behind(one))]

        for scorer, metric in declared:
            if behind[metric.name]:
                cases = rows.filter(pl.col("metric").is_in(all_behind(metric.name)))["case"]
                was_in_scope = scorer.ids_in_scope(self._recorded.cases)
                yield (pl.col("metric") == metric.name) & is_among(cases) & is_among(was_in_scope)

    def _is_of(self, scorer: str) -> pl.Expr:
        return self.rescoring.is_of(scorer, self.scorers)


def _with_scores_kept(rows: pl.DataFrame) -> pl.DataFrame:
    """A changed case that could still be scored is only counted as such, since its score can still prove a loss."""
    has_a_score = (pl.col("excluded") == CASE_CHANGED) & pl.col("numerator").is_not_null()
    others = ("," + pl.col("counts").str.strip_prefix("{")).fill_null("}")
    return rows.with_columns(
        excluded=pl.when(has_a_score).then(None).otherwise("excluded"),
        counts=pl.when(has_a_score).then(f'{{"{CASE_CHANGED}":1' + others).otherwise("counts"),
    )
