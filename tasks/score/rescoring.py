"""A recorded baseline is its outputs. Where its kept scores no longer fit the suite, they are made again."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Self

import polars as pl
from msgspec import Struct
from msgspec.structs import asdict, replace

from scoregate.core.files.columns.answers import read_answer
from scoregate.core.records.case import Case
from scoregate.core.records.dataset import Batch, Dataset
from scoregate.core.records.measures import GOLD_REASONS, ROW_KEY, MetricPattern, conformed, rows_of, stacked
from scoregate.core.records.report import Report
from scoregate.core.records.run import Run
from scoregate.core.records.tables import RECORDS, Cases, Documents, Outputs, ids_without, parsed, record_table
from scoregate.core.store.runs import StoredRun
from scoregate.scorers.base import Scorer, Scorers
from scoregate.scorers.rubric import ONE_NOT_RATED, RubricScorer, rubric_scorer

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


class Rescoring(Struct, frozen=True, dict=True):
    """A baseline's share in one shard."""

    baseline: RecordedBaseline
    recorded: Run
    pairs: Dataset
    """Today's cases that the baseline answered as they stand, with its outputs under the baseline's name."""
    reworded: pl.Series
    altered: Mapping[str, pl.Series]
    """For each scorer, the pairs that were in its scope, and in which something that it reads has changed since."""
    without_relevant: pl.Series
    """The pairs that had a relevant judgment, and have none now."""
    emptied: pl.Series
    """Those, and the pairs that have lost a field or a column, or have left a scorer's scope."""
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

        edited = _edited(before, cases)
        emptied = [pl.Series("id", [new.id for old, new in edited if _filled_in(old) - _filled_in(new)], pl.String)]
        altered, due = {}, {}
        for key, scorer in scorers.items():
            now, then = scorer.ids_in_scope(cases), scorer.ids_in_scope(before.among(cases.ids))
            seen_otherwise = (new.id for old, new in edited if scorer.columns_seen(old) != scorer.columns_seen(new))
            emptied.append(ids_without(then, now))
            causes = [emptied[-1], pl.Series("id", seen_otherwise, pl.String)]
            if scorer.depends_on_gold:
                causes.append(with_new_gold)
            altered[key] = then.filter(then.is_in(pl.concat(causes).implode()))
            causes += [ids_without(now, then), *(one["id"] for one in read_anew)]
            if scorer.reads("documents", cases):
                causes.append(_with_edited_documents(pairs, recorded.dataset.documents))
            ids = cases.ids if key in baseline.outdated else pl.concat(causes).unique().sort()
            if len(ids) or key in baseline.incomplete:
                due[key] = ids
        without_relevant = ids_without(_with_relevant(before.among(cases.ids)), _with_relevant(cases))
        emptied.append(without_relevant.rename("id"))
        return cls(baseline, recorded, pairs, reworded, altered, without_relevant, pl.concat(emptied), due)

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
        still_says = ~is_void | _IN_THE_GOLD
        lost_gold = self._lost_gold(rows, scorers)
        marked = conformed(lost_gold.with_columns(excluded=pl.lit("case_changed")))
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
                .then(pl.lit("case_changed"))
                .otherwise(pl.lit("case_removed"))
            )
            for metric in (one for one in scorer.metrics(key, scorers) if not isinstance(one, MetricPattern)):
                absent = keys.join(rows_of(rows, metric.name), on=ROW_KEY, how="anti")
                frames.append(conformed(absent.with_columns(metric=pl.lit(metric.name), excluded=reason)))
        return self._with_lost_ratings(stacked(frames), scorers)

    def _with_lost_ratings(self, rows: pl.DataFrame, scorers: Scorers) -> pl.DataFrame:
        """A case that is no pair is not scored again. Its row must still show whether people were to rate it."""
        is_lost = ~_is_in(self.pairs.cases.ids) | (pl.col("excluded") == "case_changed")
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

    def _lost_gold(self, rows: pl.DataFrame, scorers: Scorers) -> pl.DataFrame:
        """To take a case's gold away, or to take it out of scope, is to take the case away."""
        is_lost = [pl.lit(False)]
        for key, scorer in scorers.items():
            is_own = pl.col("metric").is_in([metric.name for metric in scorer.metrics(key, scorers)])
            is_lost.append((is_own | self._is_of(key, scorers)) & _is_in(self.altered[key]) & _IN_THE_GOLD)
            if scorer.reads("judgments", self.pairs.cases):
                is_lost.append(is_own & _is_in(self.altered[key]) & _is_in(self.without_relevant))
        # For a metric that the baseline never had, no kept row says whether the case had gold.
        had_gold = pl.col("metric").is_in(list(self.recorded.report.definitions)) | _is_in(self.emptied)
        due = rows.filter(had_gold).join(self._kept.filter(_IN_THE_GOLD), on=_KEY, how="anti")
        lost = due.filter(pl.any_horizontal(is_lost))
        return due.filter(pl.any_horizontal(*is_lost, *self._resting_on(lost, scorers))) if lost.height else lost

    def _resting_on(self, lost: pl.DataFrame, scorers: Scorers) -> Iterator[pl.Expr]:
        """The rows that are lost with these: a panel's with its judges', say, or a corrected mean's with a rating."""
        declared = [(scorer, metric) for key, scorer in scorers.items() for metric in scorer.metrics(key, scorers)]
        behind = {metric.name: scorer.metrics_behind(metric, scorers) for scorer, metric in declared}

        def all_behind(name: str) -> list[str]:
            return [further for one in behind.get(name, ()) for further in (one, *all_behind(one))]

        for scorer, metric in declared:
            if behind[metric.name]:
                cases = lost.filter(pl.col("metric").is_in(all_behind(metric.name)))["case"]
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


def _edited(before: Cases, now: Cases) -> list[tuple[Case, Case]]:
    """The cases that are not stored alike, as they were and as they are."""
    ids = now.table.join(before.table, on=("id", "record"), how="anti")["id"]
    old = {case.id: case for case in before.among(ids)}
    return [(old[case.id], case) for case in now.among(ids)]


def _filled_in(case: Case) -> set[str]:
    given = asdict(case) | dict(case.columns)
    return {name for name, value in given.items() if value not in (None, "", [], {})}


def _with_relevant(cases: Cases) -> pl.Series:
    return cases.judgments.filter(pl.col("grade") > 0)["case"].unique()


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
