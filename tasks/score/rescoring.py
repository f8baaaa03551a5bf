"""A recorded baseline is its outputs. Where its kept scores no longer fit the suite, they are made again."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple, Self

import polars as pl
from msgspec import Struct
from msgspec.structs import replace

from scoregate.core.files.columns.answers import read_answer
from scoregate.core.records.dataset import Batch, Dataset
from scoregate.core.records.report import Report
from scoregate.core.records.run import Run
from scoregate.core.records.tables import RECORDS, Documents, Outputs, ids_without, parsed, record_table
from scoregate.core.store.runs import StoredRun
from scoregate.scorers.base import Scorer, Scorers
from scoregate.scorers.rubric import RubricScorer
from scoregate.tasks.score.edits import Edit, edits_between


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
        rows = self.kept.filter(is_among(self.pairs.cases.ids))
        for key, ids in self.due.items():
            rows = rows.filter(~(is_among(ids) & self.is_of(key, scorers)))
        return rows

    @cached_property
    def kept(self) -> pl.DataFrame:
        return self.recorded.measures.with_columns(system=pl.lit(self.baseline.name, pl.Categorical()))

    def is_of(self, scorer: str, scorers: Scorers) -> pl.Expr:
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


def is_among(ids: pl.Series) -> pl.Expr:
    return pl.col("case").is_in(ids.implode())
