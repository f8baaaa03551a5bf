"""A recorded baseline is its outputs. Where its kept scores no longer fit the suite, they are made again."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from scoregate.core.files.columns.answers import read_answer
from scoregate.core.records.case import Case
from scoregate.core.records.dataset import Batch, Dataset
from scoregate.core.records.measures import GOLD_REASONS, ROW_KEY, Metric, conformed, rows_of, stacked
from scoregate.core.records.run import Run
from scoregate.core.records.tables import RECORDS, Cases, Documents, Outputs, parsed, record_table
from scoregate.scorers.base import Scorer, Scorers
from scoregate.scorers.rubric import RubricScorer

_KEY = (*ROW_KEY, "metric")
_IN_THE_GOLD = pl.col("excluded").cast(pl.String).is_in(GOLD_REASONS)


@dataclass(frozen=True)
class Rescoring:
    recorded: Run
    pairs: Dataset
    """Today's cases that the baseline answered as they stand, with its outputs under the baseline's name."""
    reworded: pl.Series
    with_new_gold: pl.Series
    due: Mapping[str, pl.Series]
    """For each scorer that has any metric to make again, the cases that it must score first."""
    outdated: frozenset[str]
    """The scorers whose kept scores were made by other rules."""

    @classmethod
    def of(cls, name: str, recorded: Run, dataset: Dataset, scorers: Scorers, reread: bool = True) -> Self:
        """With `reread`, outputs that an earlier release stored are read as today's are: without thinking, say."""
        before, (kept,) = recorded.dataset.cases, recorded.dataset.systems.values()
        reworded = dataset.cases.reworded_since(before)
        cases = dataset.cases.among(_without(before.ids, reworded))
        documents = _with_those_since_removed(dataset.documents, recorded.dataset.documents)
        repeats = [outputs.among(cases.ids) for outputs in kept]
        read_anew = [_read_anew(outputs) if reread else RECORDS.to_frame() for outputs in repeats]
        repeats = [
            replace(one, table=one.table.update(new, on="id")) for one, new in zip(repeats, read_anew, strict=True)
        ]
        pairs = Dataset(cases, {name: repeats}, documents)
        with_new_gold = _without(dataset.cases.changed_since(before), reworded)

        outdated = frozenset(key for key in scorers if _is_outdated(key, scorers, recorded))
        edited = _edited(before, cases)
        due = {}
        for key, scorer in scorers.items():
            causes = [one["id"] for one in read_anew]
            causes.append(_without(scorer.ids_in_scope(cases), scorer.ids_in_scope(before)))
            seen_otherwise = (new.id for old, new in edited if scorer.columns_seen(old) != scorer.columns_seen(new))
            causes.append(pl.Series("id", seen_otherwise, pl.String))
            if scorer.depends_on_gold:
                causes.append(with_new_gold)
            if scorer.reads("documents", cases):
                causes.append(_with_edited_documents(pairs, recorded.dataset.documents))
            ids = cases.ids if key in outdated else pl.concat(causes).unique().sort()
            if len(ids) or key in outdated or _lacks_a_metric(key, scorers, recorded, outdated):
                due[key] = ids
        return cls(recorded, pairs, reworded, with_new_gold, due, outdated)

    @property
    def system(self) -> str:
        return next(iter(self.pairs.systems))

    def jobs(self) -> list[tuple[Dataset, frozenset[str]]]:
        """The cases to score, with the scorers that they are due to."""
        groups: dict[tuple[str, ...], set[str]] = {}
        for key, ids in self.due.items():
            groups.setdefault(tuple(ids), set()).add(key)
        return [(self._among(self.due[min(keys)]), frozenset(keys)) for ids, keys in groups.items() if ids]

    def batches(self, scorer: str) -> Iterator[Batch]:
        if len(ids := self.due.get(scorer, pl.Series())):
            yield from self._among(ids).batches()

    def still_valid(self, metrics: Mapping[str, Sequence[Metric]]) -> pl.DataFrame:
        """The kept rows of the pairs, less those that are being made again."""
        rows = self._kept.filter(_is_in(self.pairs.cases.ids))
        for key, ids in self.due.items():
            rows = rows.filter(~(_is_in(ids) & pl.col("metric").is_in([metric.name for metric in metrics[key]])))
        return rows

    def completed(self, rows: pl.DataFrame, metrics: Mapping[str, Sequence[Metric]], scorers: Scorers) -> pl.DataFrame:
        """The pairs' rows, with rows for the cases that are no pairs, since those count against a gate."""
        void = [metric.name for key in self.outdated for metric in metrics[key]]
        still_says = ~pl.col("metric").is_in(void) | _IN_THE_GOLD
        # To take a case's gold away is to take the case away.
        had_gold = self._kept.filter(_is_in(self.with_new_gold), pl.col("excluded").is_null())
        lost_gold = rows.filter(_IN_THE_GOLD).join(had_gold, on=_KEY, how="semi")
        marked = conformed(lost_gold.with_columns(excluded=pl.lit("case_changed")))
        rows = stacked(
            [
                rows.join(lost_gold, on=_KEY, how="anti"),
                marked,
                self._kept.filter(~_is_in(self.pairs.cases.ids), still_says),
            ]
        )
        keys, frames = rows_of(self._kept, "coverage").select(ROW_KEY), [rows]
        for key in self.due:
            reason = (
                pl.when(_is_in(self.pairs.cases.ids))
                .then(pl.lit("unscored:scores_missing"))
                .when(~_is_in(scorers[key].ids_in_scope(self.recorded.dataset.cases)))
                .then(pl.lit("out_of_scope"))
                .when(_is_in(self.reworded))
                .then(pl.lit("case_changed"))
                .otherwise(pl.lit("case_removed"))
            )
            for metric in metrics[key]:
                absent = keys.join(rows_of(rows, metric.name), on=ROW_KEY, how="anti")
                frames.append(conformed(absent.with_columns(metric=pl.lit(metric.name), excluded=reason)))
        return stacked(frames)

    @property
    def _kept(self) -> pl.DataFrame:
        return self.recorded.measures.with_columns(system=pl.lit(self.system, pl.Categorical()))

    def _among(self, ids: pl.Series) -> Dataset:
        return self.pairs.narrowed_to(self.pairs.cases.among(ids))


def _is_outdated(name: str, scorers: Scorers, recorded: Run) -> bool:
    scorer, kept = scorers[name], recorded.report.scorers.get(name)
    if kept is None or kept.digest != scorer.digest(scorers) or scorer.pools_systems:
        return True
    guarded = [metric.name for metric in scorer.metrics(name, scorers) if metric.judged_share]
    lacks_strict_values = pl.col("metric").is_in(guarded) & pl.col("excluded").is_null() & pl.col("paired").is_null()
    if recorded.measures.select(lacks_strict_values.any()).item():
        return True
    # A rubric's further metrics follow from its scores, which need not be paid for again.
    return not isinstance(scorer, RubricScorer) and not _always_reported(name, scorer, scorers) <= set(kept.metrics)


def _lacks_a_metric(name: str, scorers: Scorers, recorded: Run, outdated: frozenset[str]) -> bool:
    """Whether a metric that follows from the kept scores is new, or rests on another scorer's that are."""
    kept = recorded.report.definitions
    return any(
        not outdated.isdisjoint(metric.sources)
        or metric.name not in kept
        or kept[metric.name].sources != metric.sources
        for metric in scorers[name].metrics(name, scorers)
        if metric.name in _always_reported(name, scorers[name], scorers)
    )


def _always_reported(name: str, scorer: Scorer, scorers: Scorers) -> set[str]:
    return {metric.name for metric in scorer.metrics(name, scorers) if not metric.optional and "*" not in metric.name}


def _edited(before: Cases, now: Cases) -> list[tuple[Case, Case]]:
    """The cases that are not stored alike, as they were and as they are."""
    ids = now.table.join(before.table, on=("id", "record"), how="anti")["id"]
    old = {case.id: case for case in before.among(ids)}
    return [(old[case.id], case) for case in now.among(ids)]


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
    return replace(today, table=pl.concat([today.table, then.among(_without(then.ids, today.ids)).table]))


def _without(ids: pl.Series, others: pl.Series) -> pl.Series:
    return ids.filter(~ids.is_in(others.implode()))


def _is_in(ids: pl.Series) -> pl.Expr:
    return pl.col("case").is_in(ids.implode())
