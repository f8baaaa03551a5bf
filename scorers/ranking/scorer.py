"""The `ranking` scorer: its options and its conventions."""

from collections.abc import Iterable, Mapping
from functools import cache
from math import inf, ulp
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
import polars as pl
from msgspec.structs import replace
from pydantic import BeforeValidator, Field, PrivateAttr, field_validator
from pydantic.json_schema import SkipJsonSchema

from scoregate.core.errors import InputError
from scoregate.core.files import Source
from scoregate.core.options import STORED, added
from scoregate.core.records.case import Case, why_unanswered
from scoregate.core.records.dataset import Batch, Dataset
from scoregate.core.records.measures import Metric
from scoregate.core.records.report import Report, ScorerIdentity
from scoregate.core.records.tables import JUDGMENTS, Cases, Outputs
from scoregate.core.stats.sample import Whole
from scoregate.core.store.folder import Folder
from scoregate.core.store.frames import read_table, to_parquet
from scoregate.core.store.runs import EXCLUSIONS
from scoregate.scorers.base import InputPart, LoadContext, Scorer, Scorers, scorer_digest
from scoregate.scorers.doubts import Doubt
from scoregate.scorers.ranking import refusals
from scoregate.scorers.ranking.cut import Convention, Cut, Gain
from scoregate.scorers.ranking.exclusions import Exclusions
from scoregate.scorers.ranking.formulas import HIGHEST_GRADE_FOR_ERR
from scoregate.scorers.ranking.lists import Lists
from scoregate.scorers.ranking.names import K_OF_A_WHOLE_LIST, OUTRANKS, Name, parse_names, with_companions
from scoregate.scorers.ranking.order import Ties
from scoregate.scorers.ranking.rows import Rows
from scoregate.scorers.ranking.trace import Trace, trace_files, traced

_LARGEST_EXPONENT = 1000
_ANY_GAIN = ulp(0)
_BY_CONVENTION = {
    "judged": {"missing": "exclude", "duplicates": "exclude"},
    "trec": {"missing": "zero", "duplicates": "refuse"},
    "complete": {"missing": "refuse", "duplicates": "refuse"},
}
_GAINS: dict[str | None, Gain] = {"log2": "linear", "exp-log2": "exponential"}


def _spellings(given: Any) -> Any:
    """One name stands for a list of one, and an object of ir_measures for its name."""
    several = given if isinstance(given, Iterable) and not isinstance(given, str | Mapping) else [given]
    return [str(one) if type(one).__module__.startswith("ir_measures") else one for one in several]


def _source(given: Any) -> Any:
    """A mapping with text in it is a file's options, unless it brings its `data` along."""
    is_options = isinstance(given, Mapping) and "data" not in given and any(isinstance(v, str) for v in given.values())
    return given if given is None or is_options or isinstance(given, int | float) else Source.of(given)


class Ranking(Scorer):
    """Compares ranked lists with relevance judgments, as `ranking/<name>/<metric>`.

    See [the measures](measures.md) for their names, and [rankings](rankings.md) for the conventions.
    """

    type: Literal["ranking"] = "ranking"
    asked: Annotated[tuple[str, ...], BeforeValidator(_spellings)] = Field(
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
    depth: Annotated[int, Field(ge=1)] | None = added(None, "Cuts each list to this length first, as `trec_eval -M`.")
    exclude: Annotated[Source | None, BeforeValidator(_source)] = Field(
        None, exclude=True, description="A file of queries and items. These pairs leave the lists before any cut."
    )
    exclude_digest: SkipJsonSchema[str | None] = added(None, "Set on loading, to stand for the pairs in `exclude`.")
    backfill_positions: int = Field(0, ge=0, le=100, description="Adds `backfill@p1` and so on, up to this position.")
    trace: bool = Field(False, description="Writes every returned and every missed document to the run's `trace/`.")

    operational: ClassVar[frozenset[str]] = frozenset({"asked", "backfill_positions", "trace"})

    _exclusions: Exclusions | None = PrivateAttr(None)

    @field_validator("asked")
    @classmethod
    def _in_our_spelling(cls, asked: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(str(name) for spelling in asked for name in parse_names(spelling)))

    @classmethod
    def as_in(cls, report: Report, name: str) -> Self:
        """The scorer of a finished run."""
        kept = report.scorers[name]
        return cls.model_validate(kept.config | {"metrics": list(map(str, names_in(kept).values()))}, context=STORED)

    @property
    def cuts(self) -> list[int | None]:
        """How far down each of its metrics of quality looks."""
        return [one.k for one in self._names() if not one.describes_the_list]

    @property
    def highest_threshold(self) -> float:
        """The highest grade that any of its metrics needs for an item to be relevant."""
        return max([self.relevant_at_least, *_thresholds_in(self.asked)])

    @property
    def highest_grade(self) -> tuple[float, str]:
        """The highest that its metrics can take, and why."""
        if any(one.kind == "err" for one in self._names()):
            return HIGHEST_GRADE_FOR_ERR, "the highest that `err` knows"
        if self.gain == "exponential" or any(one.dcg == "exp-log2" for one in self._names()):
            return _LARGEST_EXPONENT, "too large for 2^g − 1"
        return inf, ""

    def resolve(self, name: str, context: LoadContext) -> Self:
        return self.loaded(context.folder)

    def loaded(self, folder: Path) -> Self:
        """With the pairs of `exclude`, whose path starts from `folder`."""
        exclusions = Exclusions.read(self.exclude.beside(folder)) if self.exclude else None
        scorer = self.model_copy(update={"exclude": None, "exclude_digest": exclusions and exclusions.digest})
        scorer._exclusions = exclusions
        return scorer

    def restored(self, name: str, run: Folder) -> Self:
        scorer = self.model_copy()
        scorer._exclusions = Exclusions(read_table(run, _copy_of_exclusions(name))) if self.exclude_digest else None
        return scorer

    def for_unpaired(self, name: str, baseline: Folder) -> Self | None:
        lacks_exclusions = self.exclude_digest and not baseline.has(_copy_of_exclusions(name))
        return None if lacks_exclusions else self.restored(name, baseline)

    def gold_seen(self, case: Case, relevance: Mapping[str, float]) -> dict[str, Any]:
        """With no relevant item left, both sides may score 0. So that is a loss, however it came about."""
        best = max(relevance.values(), default=-inf)
        reached = [least for least in (_ANY_GAIN, self.relevant_at_least, *_thresholds_in(self.asked)) if best >= least]
        return {"relevance": relevance, "reached": reached, "top": case.expected_top, "below": case.expected_below}

    def config(self, scorers: Scorers) -> dict[str, Any]:
        return super().config(scorers) | {"missing": self._rule("missing"), "duplicates": self._rule("duplicates")}

    def digest(self, scorers: Scorers) -> str:
        """The second revision left the scores alone but for `missing: zero` and `complete`, so other digests stay."""
        is_revised = self._rule("missing") == "zero" or self.convention == "complete"
        return scorer_digest(self.config(scorers), 2 if is_revised else 1)

    def metrics(self, name: str, scorers: Scorers) -> list[Metric]:
        metrics = [self._declared(f"ranking/{name}", one) for one in self._names()]
        return metrics + [Metric(f"ranking/{name}/backfill@p{p}", "lower") for p in self._backfill_positions()]

    @property
    def needs_one_part(self) -> bool:
        """Under `complete`, each query is held against the documents of all the others."""
        return self.convention == "complete"

    def inspect(self, name: str, part: InputPart, scorers: Scorers) -> Iterable[Doubt]:
        given = part.as_read
        of_gold = self._check_grades(given.cases)
        if self._exclusions:
            of_gold += self._exclusions.doubts(given, self.relevant_at_least)
        if part.documents is not None:
            refusals.require_known_expectations(given.cases, part.documents)
        if self.convention == "complete":
            # Narrowing drops the judgments of unknown queries, which must be refused where all cases are in scope.
            cases = given.cases.among(self.ids_in_scope(given.cases)) if self.only else given.cases
            items = refusals.require_complete_judgments(cases, part.documents)
            for batch in given.batches():
                refusals.require_complete_lists(given.cases, self.scoped(batch).outputs, items)
        if "refuse" in (self._rule("missing"), self._rule("duplicates")) or self.convention == "complete":
            for batch in part.chosen.batches():
                self.refuse_bad_lists(self.rows(self.scoped(batch)))
        return of_gold + [
            Doubt.unless(batch.outputs.has_lists, f"Scorer {name}: no output in {batch.outputs.file} has a `ranking`.")
            for batch in given.batches()
        ]

    def inspect_lists(self, outputs: Outputs) -> list[Doubt]:
        """For lists that are streamed, and so were not in the part that `inspect` saw."""
        return [self._exclusions.doubt_about_items(outputs.ranked["item"])] if self._exclusions else []

    def measure(self, name: str, batch: Batch) -> list[pl.DataFrame]:
        return self.frames(name, self.rows(batch))

    def frames(self, name: str, rows: Rows) -> list[pl.DataFrame]:
        @cache
        def cut(k: int | None, rel: float | None, dcg: str | None, judged_only: bool | None) -> Cut:
            threshold = self.relevant_at_least if rel is None else rel
            return Cut(rows.lists, k, self.convention, threshold, _GAINS.get(dcg, self.gain), bool(judged_only))

        frames = []
        for one in self._names():
            metric = f"ranking/{name}/{one}"
            if one.kind == OUTRANKS:
                frames.append(rows.outranks(metric))
            else:
                top = cut(one.k, one.rel, one.dcg, one.judged_only)
                frames.append((rows.description if one.describes_the_list else rows.quality)(metric, one, top))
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
        excluded = {"excluded": self._exclusions.of(dataset.cases)} if self._exclusions else {}
        if not self.trace or not len(dataset.cases):
            return excluded
        traces = [
            self.traced(self.scoped(batch), batch.system + f"#{batch.repeat}" * (dataset.repeats[batch.system] > 1))
            for batch in dataset.batches()
        ]
        return excluded | dict(zip(Trace._fields, map(pl.concat, zip(*traces, strict=True)), strict=True))

    def files(
        self, name: str, exhibits: Mapping[str, pl.DataFrame], cases: pl.Series, scorers: Scorers
    ) -> dict[str, bytes]:
        files = {}
        if self._exclusions:
            files[_copy_of_exclusions(name)] = to_parquet(exhibits["excluded"].sort("case", "item"))
        if self.trace:
            tracing = [other for other in scorers.values() if isinstance(other, Ranking) and other.trace]
            folder, trace = (
                "trace" if len(tracing) == 1 else f"trace/{name}",
                Trace(exhibits["returned"], exhibits["missed"]),
            )
            files |= {f"{folder}/{file}": content for file, content in trace_files([trace], cases).items()}
        return files

    def _declared(self, prefix: str, one: Name) -> Metric:
        if one.kind == OUTRANKS:
            return Metric(f"{prefix}/{one}")
        metric = Metric(f"{prefix}/{one}", one.measure.direction, reducer=one.measure.reducer)
        if one.describes_the_list:
            return metric.replace(role="secondary", routine=one.kind == "short")
        if self.convention == "judged" or one.judged_only:
            return metric.replace(judged_share=f"{prefix}/judged@{one.k or K_OF_A_WHOLE_LIST}")
        return metric

    def _rule(self, option: Literal["missing", "duplicates"]) -> str:
        return getattr(self, option) or _BY_CONVENTION[self.convention][option]

    def _names(self) -> list[Name]:
        return with_companions([name for spelling in self.asked for name in parse_names(spelling)])

    def _backfill_positions(self) -> range:
        return range(1, self.backfill_positions + 1)

    def _check_grades(self, cases: Cases) -> list[Doubt]:
        grades, file = cases.judgments["grade"], cases.judgments_file or cases.file
        highest, why = self.highest_grade
        if (grades > highest).any():
            hint = "Use `gain: linear`." if highest == _LARGEST_EXPONENT else "Scale the grades down, or drop `err`."
            raise InputError(f"a grade is above {highest}, {why}", hint, file)
        if grades.is_empty():
            return []
        unreached = f"No grade in {file} reaches {self.highest_threshold:g}, so nothing counts as relevant there."
        doubts = [Doubt.unless((grades >= self.highest_threshold).any(), unreached)]
        if "convention" in self.model_fields_set:
            return doubts
        only_relevant = InputError(
            "the judgments name only relevant items, so the default convention `judged` would drop every other "
            "item from the lists, and MRR could only be 1",
            "Add `convention: trec` to count unjudged items as not relevant, or judge some items as not relevant.",
            file,
        )
        return [*doubts, Doubt.unless((grades < self.relevant_at_least).any(), only_relevant)]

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
        removed: Whole = np.zeros(len(batch.cases), np.int64)
        if self._exclusions:
            batch, removed = self._exclusions.applied(batch)
        lists = Lists(batch.cases.ids, batch.outputs.ranked, self._gold(batch), self.ties, is_complete, self.depth)
        is_invalid = (lists.copies > 0) & (self._rule("duplicates") != "keep_first")
        if self._rule("missing") == "refuse":
            is_invalid |= lists.length == 0
        if is_complete:
            is_invalid |= lists.count(lists.judged.case) < lists.length
        return Rows(batch, lists, self._rule("missing") == "zero", is_invalid, removed)

    def refuse_bad_lists(self, rows: Rows) -> None:
        if self._rule("duplicates") == "refuse":
            refusals.require_no_copies(rows)
        if self._rule("missing") == "refuse":
            refusals.require_every_list(rows)
        if self.convention == "complete":
            refusals.require_no_holes(rows)


def names_in(kept: ScorerIdentity) -> dict[str, Name]:
    """By metric, the measures that a finished run has reported for a scorer of rankings."""
    ends = {metric: metric.rpartition("/")[2] for metric in kept.metrics}
    return {metric: parse_names(end)[0] for metric, end in ends.items() if not end.startswith("backfill@")}


@cache
def _thresholds_in(asked: tuple[str, ...]) -> list[float]:
    return [name.rel for spelling in asked for name in parse_names(spelling) if name.rel is not None]


def _copy_of_exclusions(scorer: str) -> str:
    return f"{EXCLUSIONS}/{scorer}.parquet"


def _without_failed_lists(batch: Batch) -> Batch:
    """A list that came with an error or an abstention is no answer."""
    failed = [output.id for output in batch.outputs.naming("error", "abstained") if why_unanswered(output)]
    if not failed:
        return batch
    return replace(
        batch, outputs=replace(batch.outputs, ranked=batch.outputs.ranked.filter(~pl.col("case").is_in(failed)))
    )
