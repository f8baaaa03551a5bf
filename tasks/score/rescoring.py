"""A recorded baseline is its outputs. Where its kept scores no longer fit the suite, they are made again."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple, Self

import polars as pl
from msgspec import Struct
from msgspec.structs import replace

from scoregate.core.files.columns.answers import read_answer
from scoregate.core.records.dataset import Batch, Dataset
from scoregate.core.records.measures import (
    CASE_CHANGED,
    GOLD_REASONS,
    ROW_KEY,
    MetricPattern,
    conformed,
    rows_of,
    stacked,
)
from scoregate.core.records.report import Report
from scoregate.core.records.run import Run
from scoregate.core.records.tables import RECORDS, Documents, Outputs, ids_without, parsed, record_table
from scoregate.core.store.runs import StoredRun
from scoregate.scorers.base import Scorer, Scorers
from scoregate.scorers.rubric import ONE_NOT_RATED, RubricScorer, rubric_scorer
from scoregate.tasks.score.edits import Edit, edits_between

_KEY = (*ROW_KEY, "metric")
_IN_THE_GOLD = pl.col("excluded").cast(pl.String).is_in(GOLD_REASONS)


class RecordedBaseline(Struct, frozen=True):
    """What holds for all of a baseline's cases."""

    name: str
    run: StoredRun
    outdated: frozenset[str]
    """The scorers whose kept scores were made by other rules."""
    incomplete: frozenset[str]
    """Those, and the scorers that have a metric to derive anew."""
    reread: bool

    @classmethod
    def of(cls, name: str, run: StoredRun, scorers: Scorers, reread: bool = True) -> Self:
        """With `reread`, outputs that an earlier release stored are read as today's are: without thinking, say."""
        outdated = frozenset(key for key in scorers if _is_outdated(key, scorers, run))
        lacking = (key for key in scorers if _lacks_a_metric(key, scorers, run.report, outdated))
        return cls(name, run, outdated, outdated.union(lacking), reread)

    def is_always_rescored(self, name: str, scorers: Scorers) -> bool:
        """By a scorer's nature or, unless its own rules have changed, by that of a scorer that it reads."""
        metrics = () if name in self.outdated else scorers[name].metrics(name, scorers)
        read = (source for metric in metrics for source in metric.sources)
        return any(scorers[one].rescores_baseline for one in (name, *read))


class Edited(NamedTuple):
    """Of the pairs that were in a scorer's scope."""

    altered: pl.Series
    """Something that it may read has changed."""
    depleted: pl.Series
    """They have left its scope, or something that it reads has only shrunk."""


class Rescoring(Struct, frozen=True, dict=True):
    """A baseline's share in one shard."""

    baseline: RecordedBaseline
    recorded: Run
    pairs: Dataset
    """Today's cases that the baseline answered as they stand, with its outputs under the baseline's name."""
    reworded: pl.Series
    edited: Mapping[str, Edited]
    """By scorer."""
    due: Mapping[str, pl.Series]
    """For each scorer that has any metric to make again, the cases that it must score first."""

    @classmethod
    def of(cls, baseline: RecordedBaseline, recorded: Run, dataset: Dataset, scorers: Scorers) -> Self:
        before, (kept,) = recorded.dataset.cases, recorded.dataset.systems.values()
        reworded = dataset.cases.reworded_since(before)
        cases = dataset.cases.among(ids_without(before.ids, reworded))
        documents = _with_those_since_removed(dataset.documents, recorded.dataset.documents)
        repeats = [outputs.among(cases.ids) for outputs in kept]
        read_anew = [_read_anew(outputs) if baseline.reread else RECORDS.to_frame() for outputs in repeats]
        repeats = [
            replace(one, table=one.table.update(new, on="id")) for one, new in zip(repeats, read_anew, strict=True)
        ]
        pairs = Dataset(cases, {baseline.name: repeats}, documents)
        with_new_gold = ids_without(dataset.cases.changed_since(before), reworded)

        edits = edits_between(before, cases, with_new_gold)
        edited, due = {}, {}
        for key, scorer in scorers.items():
            now, then = scorer.ids_in_scope(cases), scorer.ids_in_scope(before.among(cases.ids))
            left = ids_without(then, now)
            causes = [left, _ids_of(one for one in edits if one.changes_columns_of(scorer))]
            if scorer.depends_on_gold:
                causes.append(with_new_gold)
            edited[key] = Edited(
                altered=_among(then, *causes),
                depleted=_among(then, left, _ids_of(one for one in edits if one.takes_from(scorer))),
            )
            causes += [ids_without(now, then), *(one["id"] for one in read_anew)]
            if scorer.reads("documents", cases):
                causes.append(_with_edited_documents(pairs, recorded.dataset.documents))
            ids = cases.ids if key in baseline.outdated else pl.concat(causes).unique().sort()
            if len(ids) or key in baseline.incomplete:
                due[key] = ids
        return cls(baseline, recorded, pairs, reworded, edited, due)

    def batches(self, scorer: str) -> Iterator[Batch]:
        if len(ids := self.due.get(scorer, pl.Series())):
            yield from self.pairs.narrowed_to(self.pairs.cases.among(ids)).batches()

    def still_valid(self, scorers: Scorers) -> pl.DataFrame:
        """The kept rows of the pairs, less those that are being made again."""
        rows = self._kept.filter(_is_in(self.pairs.cases.ids))
        for key, ids in self.due.items():
            rows = rows.filter(~(_is_in(ids) & self._is_of(key, scorers)))
        return rows

    def completed(self, rows: pl.DataFrame, scorers: Scorers) -> pl.DataFrame:
        """The pairs' rows, with rows for the cases that are no pairs, since those count against a gate."""
        is_void = pl.any_horizontal(False, *(self._is_of(key, scorers) for key in self.baseline.outdated))
        is_labelled = self._labelled_since(scorers)
        still_says = pl.when(_IN_THE_GOLD).then(~is_labelled).otherwise(~is_void)
        lost_gold = self._lost_gold(rows, scorers, had_no_gold=_IN_THE_GOLD & ~is_labelled)
        marked = lost_gold.with_columns(excluded=pl.lit(CASE_CHANGED, pl.Categorical()))
        rows = stacked(
            [
                rows.join(lost_gold, on=_KEY, how="anti"),
                marked,
                self._kept.filter(~_is_in(self.pairs.cases.ids), still_says),
            ]
        )
        keys, frames = rows_of(self._kept, "coverage").select(ROW_KEY), [rows]
        for key, scorer in scorers.items():
            reason = (
                pl.when(_is_in(self.pairs.cases.ids))
                .then(pl.lit("unscored:scores_missing"))
                .when(~_is_in(scorer.ids_in_scope(self.recorded.dataset.cases)))
                .then(pl.lit("out_of_scope"))
                .when(_is_in(self.reworded))
                .then(pl.lit(CASE_CHANGED))
                .otherwise(pl.lit("case_removed"))
            )
            for metric in (one for one in scorer.metrics(key, scorers) if not isinstance(one, MetricPattern)):
                absent = keys.join(rows_of(rows, metric.name), on=ROW_KEY, how="anti")
                frames.append(conformed(absent.with_columns(metric=pl.lit(metric.name), excluded=reason)))
        return _with_scores_kept(self._with_lost_ratings(stacked(frames), scorers))

    def _with_lost_ratings(self, rows: pl.DataFrame, scorers: Scorers) -> pl.DataFrame:
        """A case that is no pair is not scored again. Its row must still show whether people were to rate it."""
        is_lost = ~_is_in(self.pairs.cases.ids) | (pl.col("excluded") == CASE_CHANGED)
        for metric in (one for key, scorer in scorers.items() for one in scorer.metrics(key, scorers)):
            if metric.reducer == "corrected":
                is_unrated = (pl.col("metric") == metric.name) & is_lost & pl.col("paired").is_null()
                drawn = self._drawn(metric.sources[0], rows.filter(is_unrated)["case"], scorers)
                is_drawn = is_unrated & pl.struct(drawn.columns).is_in(drawn.to_struct().implode())
                rows = rows.with_columns(counts=pl.when(is_drawn).then(pl.lit(ONE_NOT_RATED)).otherwise("counts"))
        return rows

    def _drawn(self, name: str, ids: pl.Series, scorers: Scorers) -> pl.DataFrame:
        """The answers to these cases that have or await a rating, or that only code or a model could rule out."""
        rater, recorded, key = rubric_scorer(name, scorers), self.recorded.dataset, ("case", "repeat")
        cases = recorded.cases.among(ids)
        batches = () if rater.runs_user_code else recorded.narrowed_to(cases).batches()
        today = stacked(frame for batch in map(rater.scoped, batches) for frame in rater.measure(name, batch))
        kept, anew = (rater.ratings(name, rows) for rows in (self._kept, today))
        rated = pl.concat([kept, anew]).filter(pl.any_horizontal(pl.col("paired", "counts").is_not_null()))
        in_scope = rows_of(self._kept, "coverage").filter(_is_in(rater.ids_in_scope(cases)))
        in_doubt = in_scope.join(anew, on=key, how="anti") if name in self.baseline.outdated else in_scope.clear()
        return pl.concat([rated.select(key), in_doubt.select(key)])

    def _lost_gold(self, rows: pl.DataFrame, scorers: Scorers, had_no_gold: pl.Expr) -> pl.DataFrame:
        """To take a case's gold away, or to take it out of scope, is to take the case away."""
        is_depleted, is_excused_anew = [pl.lit(False)], [pl.lit(False)]
        for key, scorer in scorers.items():
            is_own = pl.col("metric").is_in([metric.name for metric in scorer.metrics(key, scorers)])
            is_depleted.append((is_own | self._is_of(key, scorers)) & _is_in(self.edited[key].depleted))
            # For a metric that the baseline never had, no kept row says whether the case had gold.
            is_excused_anew.append(self._is_of(key, scorers) & _is_in(self.edited[key].altered) & _IN_THE_GOLD)
        due = rows.join(self._kept.filter(had_no_gold), on=_KEY, how="anti")
        lost = stacked([rows.filter(pl.any_horizontal(is_depleted)), due.filter(pl.any_horizontal(is_excused_anew))])
        if lost.is_empty():
            return lost
        return due.filter(pl.any_horizontal(*is_depleted, *is_excused_anew, *self._resting_on(lost, scorers)))

    def _labelled_since(self, scorers: Scorers) -> pl.Expr:
        """Labels may come after a baseline is recorded, and its kept rows then call those answers out of scope."""
        recorded, rows = self.recorded.dataset, [pl.lit(False)]
        for key, scorer in scorers.items():
            ids = pl.concat([ids_without(recorded.cases.ids, self.pairs.cases.ids), self.edited[key].depleted])
            if scorer.rescores_baseline and isinstance(scorer, RubricScorer) and len(ids):
                batches = map(scorer.scoped, recorded.narrowed_to(recorded.cases.among(ids)).batches())
                today = stacked(frame for batch in batches for frame in scorer.measure(key, batch))
                labelled = rows_of(today, scorer.score_metric(key)).filter(pl.col("excluded").is_null())
                rows += [self._is_of(key, scorers) & _is_in(labelled["case"]), *self._resting_on(labelled, scorers)]
        return pl.any_horizontal(rows)

    def _resting_on(self, rows: pl.DataFrame, scorers: Scorers) -> Iterator[pl.Expr]:
        """The rows that are made of these: a panel's of its judges', say, or a corrected mean's of a rating."""
        declared = [(scorer, metric) for key, scorer in scorers.items() for metric in scorer.metrics(key, scorers)]
        behind = {metric.name: scorer.metrics_behind(metric, scorers) for scorer, metric in declared}

        def all_behind(name: str) -> list[str]:
            return [further for one in behind.get(name, ()) for further in (one, *all_behind(one))]

        for scorer, metric in declared:
            if behind[metric.name]:
                cases = rows.filter(pl.col("metric").is_in(all_behind(metric.name)))["case"]
                was_in_scope = scorer.ids_in_scope(self.recorded.dataset.cases)
                yield (pl.col("metric") == metric.name) & _is_in(cases) & _is_in(was_in_scope)

    @cached_property
    def _kept(self) -> pl.DataFrame:
        return self.recorded.measures.with_columns(system=pl.lit(self.baseline.name, pl.Categorical()))

    def _is_of(self, scorer: str, scorers: Scorers) -> pl.Expr:
        declared, kept = scorers[scorer].metrics(scorer, scorers), self.recorded.report.definitions
        return pl.col("metric").is_in([name for name in kept if any(metric.covers(name) for metric in declared)])


def _is_outdated(name: str, scorers: Scorers, recorded: StoredRun) -> bool:
    scorer, kept = scorers[name], recorded.report.scorers.get(name)
    if kept is None or kept.digest != scorer.digest(scorers) or scorer.rescores_baseline:
        return True
    guarded = [metric.name for metric in scorer.metrics(name, scorers) if metric.judged_share]
    lacks_strict_values = pl.col("metric").is_in(guarded) & pl.col("excluded").is_null() & pl.col("paired").is_null()
    if guarded and recorded.measures_where(lacks_strict_values).height:
        return True
    # A rubric's further metrics follow from its scores, which need not be paid for again.
    return not isinstance(scorer, RubricScorer) and not _always_reported(name, scorer, scorers) <= set(kept.metrics)


def _lacks_a_metric(name: str, scorers: Scorers, recorded: Report, outdated: frozenset[str]) -> bool:
    """Whether a metric that follows from the kept scores is new, or rests on another scorer's that are."""
    kept = recorded.definitions
    return any(
        not outdated.isdisjoint(metric.sources)
        or metric.name not in kept
        or kept[metric.name].sources != metric.sources
        for metric in scorers[name].metrics(name, scorers)
        if metric.name in _always_reported(name, scorers[name], scorers)
    )


def _always_reported(name: str, scorer: Scorer, scorers: Scorers) -> set[str]:
    return {metric.name for metric in scorer.metrics(name, scorers) if not metric.is_sparse}


def _with_scores_kept(rows: pl.DataFrame) -> pl.DataFrame:
    """A changed case that could still be scored is only counted as such, since its score can still prove a loss."""
    has_a_score = (pl.col("excluded") == CASE_CHANGED) & pl.col("numerator").is_not_null()
    others = ("," + pl.col("counts").str.strip_prefix("{")).fill_null("}")
    return rows.with_columns(
        excluded=pl.when(has_a_score).then(None).otherwise("excluded"),
        counts=pl.when(has_a_score).then(f'{{"{CASE_CHANGED}":1' + others).otherwise("counts"),
    )


def _among(ids: pl.Series, *groups: pl.Series) -> pl.Series:
    return ids.filter(ids.is_in(pl.concat(groups).implode()))


def _ids_of(edits: Iterable[Edit]) -> pl.Series:
    return pl.Series("id", [edit.new.id for edit in edits], pl.String)


def _with_edited_documents(pairs: Dataset, before: Documents | None) -> pl.Series:
    """The cases whose lists hold a document that has been added or edited."""
    now, then = (RECORDS.to_frame() if one is None else one.table for one in (pairs.documents, before))
    edited = then["id"] if pairs.documents is None else now.join(then, on=("id", "record"), how="anti")["id"]
    lists = pl.concat(batch.outputs.ranked for batch in pairs.batches())
    return lists.filter(pl.col("item").is_in(edited.implode()))["case"].rename("id")


def _read_anew(outputs: Outputs) -> pl.DataFrame:
    """The records that today's rules read otherwise."""
    changed = []
    for stored in parsed(outputs.table):
        read_answer(record := dict(stored))
        if record != stored:
            changed.append(record)
    return record_table(changed)


def _with_those_since_removed(today: Documents | None, then: Documents | None) -> Documents | None:
    if today is None or then is None:
        return today
    return replace(today, table=pl.concat([today.table, then.among(ids_without(then.ids, today.ids)).table]))


def _is_in(ids: pl.Series) -> pl.Expr:
    return pl.col("case").is_in(ids.implode())
