"""The `ranking` scorer: its options, its conventions and its refusals."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from typing import Annotated, Any, ClassVar, Literal, Self, SupportsInt

import polars as pl
from pydantic import Field, field_validator

from scoregate.core.errors import InputError, quoted
from scoregate.core.options import ONE_OR_MORE, STORED
from scoregate.core.records.case import why_unanswered
from scoregate.core.records.dataset import Batch, Dataset
from scoregate.core.records.measures import Metric
from scoregate.core.records.report import Report
from scoregate.core.records.tables import JUDGMENTS, Cases
from scoregate.scorers.base import InputPart, Scorer, Scorers, scorer_digest
from scoregate.scorers.doubts import Doubt
from scoregate.scorers.ranking import identity
from scoregate.scorers.ranking.formulas import Convention, Cut, Gain
from scoregate.scorers.ranking.lists import Lists
from scoregate.scorers.ranking.names import K_OF_A_WHOLE_LIST, Name, parse_names, with_companions
from scoregate.scorers.ranking.order import Ties
from scoregate.scorers.ranking.rows import Rows
from scoregate.scorers.ranking.trace import Trace, trace_files, traced

_LARGEST_EXPONENT = 1000
_BY_CONVENTION = {
    "judged": {"missing": "exclude", "duplicates": "exclude"},
    "trec": {"missing": "zero", "duplicates": "refuse"},
    "complete": {"missing": "refuse", "duplicates": "refuse"},
}


class Ranking(Scorer):
    """Compares ranked lists with relevance judgments, as `ranking/<name>/<metric>`.

    The metrics are `precision@k`, `recall@k`, `f1@k`, `hit@k`, `mrr`, `map` and `ndcg` (each whole or `@k`), `rprec`,
    `bpref` and `outranks`. `judged@k` and `short@k` come with every k in use. See [rankings](rankings.md).
    """

    type: Literal["ranking"] = "ranking"
    asked: Annotated[tuple[str, ...], ONE_OR_MORE] = Field(
        ("ndcg@10", "mrr", "map", "precision@10", "recall@100"),
        alias="metrics",
        min_length=1,
        max_length=200,
        description="The metrics to report. The spellings of trec_eval and ir_measures are accepted too.",
    )
    convention: Convention = Field(
        "judged", description="An unjudged item is dropped (`judged`), not relevant (`trec`) or refused (`complete`)."
    )
    relevant_at_least: float = Field(1, ge=0, description="The lowest grade that counts as relevant.")
    gain: Gain = Field("linear", description="What a grade g adds to nDCG: g, or 2^g − 1.")
    ties: Ties = Field("id_desc", description="The order of equal scores in a map or table: by id, or as in the file.")
    missing: Literal["zero", "exclude", "refuse"] | None = Field(
        None,
        description="What becomes of a case with no output; a failed call is never 0. Default: by convention.",
    )
    duplicates: Literal["keep_first", "exclude", "refuse"] | None = Field(
        None, description="What becomes of a list that holds an id twice. The convention sets the default."
    )
    backfill_positions: int = Field(0, ge=0, le=100, description="Adds `backfill@p1` and so on, up to this position.")
    trace: bool = Field(False, description="Writes every returned and every missed document to the run's `trace/`.")

    operational: ClassVar[frozenset[str]] = frozenset({"asked", "backfill_positions", "trace"})

    @field_validator("asked")
    @classmethod
    def _in_our_spelling(cls, asked: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(str(name) for spelling in asked for name in parse_names(spelling)))

    @classmethod
    def as_in(cls, report: Report, name: str) -> Self:
        """The scorer of a finished run."""
        kept = report.scorers[name]
        asked = [metric.rpartition("/")[2] for metric in kept.metrics if "/backfill@" not in metric]
        return cls.model_validate(kept.config | {"metrics": asked}, context=STORED)

    @property
    def cuts(self) -> list[int | None]:
        """How far down each of its metrics of quality looks."""
        return [one.k for one in self._names() if not one.describes_the_list]

    def config(self, scorers: Scorers) -> dict[str, Any]:
        return super().config(scorers) | {"missing": self._rule("missing"), "duplicates": self._rule("duplicates")}

    def digest(self, scorers: Scorers) -> str:
        """The second revision left the scores alone but for `missing: zero` and `complete`, so other digests stay."""
        is_revised = self._rule("missing") == "zero" or self.convention == "complete"
        return scorer_digest(self.config(scorers), 2 if is_revised else 1)

    def metrics(self, name: str, scorers: Scorers) -> list[Metric]:
        metrics = []
        for one in self._names():
            guarded = self.convention == "judged" and not one.describes_the_list and one.kind != "outranks"
            share = f"ranking/{name}/judged@{one.k or K_OF_A_WHOLE_LIST}" if guarded else None
            direction: Literal["lower", "higher"] = "lower" if one.kind == "short" else "higher"
            metrics.append(Metric(f"ranking/{name}/{one}", direction, judged_share=share))
        return metrics + [Metric(f"ranking/{name}/backfill@p{p}", "lower") for p in self._backfill_positions()]

    @property
    def needs_one_part(self) -> bool:
        """Under `complete`, each query is held against the documents of all the others."""
        return self.convention == "complete"

    def inspect(self, name: str, part: InputPart, scorers: Scorers) -> Iterable[Doubt]:
        given = part.as_read
        of_grades = self._check_grades(given.cases)
        if part.documents is not None:
            identity.require_known_expectations(given.cases, part.documents)
        if self.convention == "complete":
            # Narrowing drops the judgments of unknown queries, which must be refused where all cases are in scope.
            cases = given.cases.among(self.ids_in_scope(given.cases)) if self.only else given.cases
            items = identity.require_complete_judgments(cases, part.documents)
            for batch in given.batches():
                identity.require_complete_lists(given.cases, self.scoped(batch).outputs, items)
        if "refuse" in (self._rule("missing"), self._rule("duplicates")) or self.convention == "complete":
            for batch in part.chosen.batches():
                self.refuse_bad_lists(self.rows(self.scoped(batch)))
        return of_grades + [
            Doubt.unless(batch.outputs.has_lists, f"Scorer {name}: no output in {batch.outputs.file} has a `ranking`.")
            for batch in given.batches()
        ]

    def measure(self, name: str, batch: Batch) -> list[pl.DataFrame]:
        return self.frames(name, self.rows(batch))

    def frames(self, name: str, rows: Rows) -> list[pl.DataFrame]:
        @cache
        def cut(k: int | None) -> Cut:
            return Cut(rows.lists, k, self.convention, self.relevant_at_least, self.gain)

        frames = []
        for one in self._names():
            metric = f"ranking/{name}/{one}"
            if one.kind == "outranks":
                frames.append(rows.outranks(metric))
            else:
                frames.append((rows.description if one.describes_the_list else rows.quality)(metric, one, cut(one.k)))
        if positions := self._backfill_positions():
            entries = rows.lists.entries(positions[-1])
            frames += [rows.backfill(f"ranking/{name}/backfill@p{p}", p, entries) for p in positions]
        return frames

    def unjudged(self, batch: Batch, depth: int | None) -> pl.DataFrame:
        """The `case`, `item` and `position` of each entry without a judgment, in the lists that can be measured."""
        rows = self.rows(batch)
        holes = rows.lists.entries(depth).filter(pl.col("grade").is_null())
        return holes.filter(~rows.is_invalid[holes["index"].to_numpy()]).select("case", "item", "position")

    def traced(self, batch: Batch, label: str) -> Trace:
        return traced(label, self.rows(batch).lists.entries(), self._gold(batch), self.relevant_at_least)

    def exhibits(self, name: str, dataset: Dataset, baseline: Dataset | None) -> dict[str, pl.DataFrame]:
        if not self.trace or not len(dataset.cases):
            return {}
        traces = [
            self.traced(self.scoped(batch), batch.system + f"#{batch.repeat}" * (dataset.repeats[batch.system] > 1))
            for batch in dataset.batches()
        ]
        return dict(zip(Trace._fields, map(pl.concat, zip(*traces, strict=True)), strict=True))

    def files(
        self, name: str, exhibits: Mapping[str, pl.DataFrame], cases: pl.Series, scorers: Scorers
    ) -> dict[str, bytes]:
        tracing = [other for other in scorers.values() if isinstance(other, Ranking) and other.trace]
        folder = "trace" if len(tracing) == 1 else f"trace/{name}"
        return {f"{folder}/{file}": content for file, content in trace_files([Trace(**exhibits)], cases).items()}

    def _rule(self, option: Literal["missing", "duplicates"]) -> str:
        return getattr(self, option) or _BY_CONVENTION[self.convention][option]

    def _names(self) -> list[Name]:
        return with_companions([name for spelling in self.asked for name in parse_names(spelling)])

    def _backfill_positions(self) -> range:
        return range(1, self.backfill_positions + 1)

    def _check_grades(self, cases: Cases) -> list[Doubt]:
        grades, file = cases.judgments["grade"], cases.judgments_file or cases.file
        if self.gain == "exponential" and (grades > _LARGEST_EXPONENT).any():
            raise InputError(
                f"a grade is above {_LARGEST_EXPONENT}, too large for 2^g − 1", "Use `gain: linear`.", file
            )
        if "convention" in self.model_fields_set or grades.is_empty():
            return []
        only_relevant = InputError(
            "the judgments name only relevant items, so the default convention `judged` would drop every other "
            "item from the lists, and MRR could only be 1",
            "Add `convention: trec` to count unjudged items as not relevant, or judge some items as not relevant.",
            file,
        )
        return [Doubt.unless((grades < self.relevant_at_least).any(), only_relevant)]

    def _gold(self, batch: Batch) -> pl.DataFrame:
        """The judgments, in which an `expected_top` is relevant and everything else in its list is judged not to be."""
        tops = [(case.id, case.expected_top) for case in batch.cases.with_field("expected_top")]
        if not tops:
            return batch.cases.judgments
        top = pl.DataFrame(tops, {"case": pl.String, "item": pl.String}, orient="row")
        others = batch.outputs.ranked.select("case", "item").join(top, on="case", how="semi")
        grades = (max(1.0, self.relevant_at_least), 0.0 if self.relevant_at_least else -1.0)
        graded = [pairs.with_columns(grade=grade, copies=1) for pairs, grade in zip((top, others), grades, strict=True)]
        stated = pl.concat(graded).unique(("case", "item"), keep="first").cast(JUDGMENTS)
        return pl.concat([batch.cases.judgments.join(top, on="case", how="anti"), stated])

    def rows(self, batch: Batch) -> Rows:
        """A list that the convention does not allow is excluded. In a file it has been refused before."""
        batch, is_complete = _without_failed_lists(batch), self.convention == "complete"
        lists = Lists(batch.cases.ids, batch.outputs.ranked, self._gold(batch), self.ties, is_complete)
        is_invalid = (lists.copies > 0) & (self._rule("duplicates") != "keep_first")
        if self._rule("missing") == "refuse":
            is_invalid |= lists.length == 0
        if is_complete:
            is_invalid |= lists.count(lists.judged.case) < lists.length
        return Rows(batch, lists, self._rule("missing") == "zero", is_invalid)

    def refuse_bad_lists(self, rows: Rows) -> None:
        batch, lists = rows.batch, rows.lists

        def refusal(index: SupportsInt, cause: str, hint: str) -> InputError:
            file = batch.outputs.file or f"system {batch.system}"
            return InputError(cause, hint, file, f"query {quoted(lists.ids[int(index)])}")

        if self._rule("duplicates") == "refuse" and lists.first_copy.height:
            index, item = lists.first_copy.select("index", "item").row(0)
            hint = "Remove the copy, or set `duplicates` to `keep_first`."
            raise refusal(index, f"the document {quoted(item)} is ranked twice", hint)
        if self._rule("missing") == "refuse":
            for reason, cases in [*rows.without_a_list.items(), ("empty_ranking", lists.length == 0)]:
                if cases.any():
                    hint = "Add its list, or choose the convention `judged` or `trec`."
                    raise refusal(cases.argmax(), f"every query needs a list, and this one has none ({reason})", hint)
        if self.convention == "complete" and (holes := lists.count(lists.judged.case) < lists.length).any():
            hint = "Judge it, or choose the convention `judged` or `trec`."
            raise refusal(holes.argmax(), "its list holds a document with no judgment", hint)


def _without_failed_lists(batch: Batch) -> Batch:
    """A list that came with an error or an abstention is no answer."""
    failed = [output.id for output in batch.outputs.naming("error", "abstained") if why_unanswered(output)]
    if not failed:
        return batch
    return replace(
        batch, outputs=replace(batch.outputs, ranked=batch.outputs.ranked.filter(~pl.col("case").is_in(failed)))
    )
