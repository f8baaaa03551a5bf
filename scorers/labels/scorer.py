"""The `labels` scorer."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from statistics import fmean, median_low
from typing import Any, Literal, Self

import polars as pl
from pydantic import Field, PrivateAttr

from scoregate.calls.views import refuse_shown_gold
from scoregate.core.digests import digest
from scoregate.core.errors import InputError, quoted
from scoregate.core.progress import log
from scoregate.core.records.case import Case
from scoregate.core.records.dataset import Batch, Dataset
from scoregate.core.records.labels import Label, Labels, Standing, Subject
from scoregate.core.records.measures import NOT_RATED, ROW_KEY, Measure, Metric, exclusion, rows_of
from scoregate.core.records.tables import Cases
from scoregate.core.store.documents import required
from scoregate.core.store.folder import Folder
from scoregate.core.store.labels import LabelFolder
from scoregate.core.wording import counted
from scoregate.scorers.agreement import agreement_metrics
from scoregate.scorers.base import LoadContext, Scorers
from scoregate.scorers.labels.sample import head_of_the_queue, holes_in
from scoregate.scorers.labels.subjects import answers_in, input_digest, why_no_answer
from scoregate.scorers.rubric import ONE_NOT_RATED, DescribedLevels, Rubric, RubricScorer, level_key

_SAMPLED, _CHOSEN = "sampled", "chosen"
_BETWEEN_RATERS = ("exact", "adjacent", "mean_abs_diff", "alpha")
_UNLABELLED = exclusion("out_of_scope")


class Labelled(DescribedLevels, RubricScorer):
    """Scores each answer by the labels that people have given it, as `rubric/<name>`: their lower median.

    An answer without a label is `out_of_scope`. Where several people have labelled an answer, `agreement/<name>/…`
    says how far they agree. See [labels](labels.md).
    """

    type: Literal["labels"] = "labels"
    rubric: str | None = Field(None, min_length=1, description="The question that the raters answer.")
    reads_gold: bool = Field(False, description="Shows the raters the reference.")
    show: tuple[str, ...] = Field((), description="Further columns that the raters see.")

    rescores_baseline = True

    _labels: Sequence[Label] = PrivateAttr(())
    _standing: Standing = PrivateAttr(default_factory=lambda: Standing(()))

    @property
    def scale(self) -> Rubric:
        return Rubric(self.levels)

    def metrics(self, name: str, scorers: Scorers) -> list[Metric]:
        return [*super().metrics(name, scorers), *self._between_raters(name)]

    def resolve(self, name: str, context: LoadContext) -> Self:
        refuse_shown_gold(self.show, self.reads_gold)
        for key, other in context.scorers.items():
            is_corrected = isinstance(other, RubricScorer) and other.scale.corrected_by == name
            if is_corrected and self.picks_by not in (None, other.picks_by):
                cause = f"its labels correct {quoted(key)}, but with `only` they are no sample of all its cases"
                raise InputError(cause, "Give both the same `only`, or drop it.")
        labels = LabelFolder.of(context.store, name).labels()
        if others := [label for label in labels if label.rubric and label.rubric != self.rubric]:
            message = (
                "Scorer %s: %s in the store answered another rubric, such as %s. If it meant something else, rename it."
            )
            log.warning(message, name, counted(len(others), "label"), quoted(others[0].rubric))
        return self._with(labels)

    def restored(self, name: str, run: Folder) -> Self:
        return self._with(required(run, _copy(name), Labels).labels)

    def notes(self, cases: Cases, seed: int) -> pl.DataFrame | None:
        sampled = self._standing.sampled
        return head_of_the_queue(cases.among(self.ids_in_scope(cases)), sampled, seed) if sampled else None

    def with_notes(self, notes: pl.DataFrame) -> Self:
        """A hole in the sample counts as an answer that was passed over, and so enters the run's copy of the labels."""
        holes = (Subject(case=case, input=asked, answer="") for case, asked in holes_in(notes))
        return self._with([*self._labels, *(Label(subject=one, rater="", level=None, skipped=True) for one in holes)])

    def dependencies(self, name: str, scorers: Scorers) -> list[Any]:
        labels = digest("scoregate.labels/1", [label.model_dump() for label in self._labels])
        return [*super().dependencies(name, scorers), labels]

    def reads(self, field: str, cases: Cases) -> bool:
        return field == "columns" and bool(self.show)

    def measure(self, name: str, batch: Batch) -> list[pl.DataFrame]:
        asked = self._labelled_inputs(batch.cases)
        known = batch.among(pl.Series(list(asked), dtype=pl.String))
        subjects = {answer.case.id: answer.subject for answer in answers_in(known)}

        def score(case: Case, reason: str | None) -> Measure:
            counts = {_SAMPLED: 1} if (case.id, asked.get(case.id)) in self._standing.sampled else {}
            if reason:
                return exclusion(reason, counts=counts)
            return self._score(subjects[case.id], counts) if case.id in subjects else _UNLABELLED

        scores = [score(case, why_no_answer(output)) for case, output in batch.pairs]
        agreed = {case: self._agreement(subject) for case, subject in subjects.items()}
        return [batch.measured(self.score_metric(name), scores)] + [
            batch.measured(one.name, [agreed.get(case, {}).get(kind, _UNLABELLED) for case in batch.cases.ids])
            for kind, one in zip(_BETWEEN_RATERS, self._between_raters(name), strict=True)
        ]

    def ratings(self, name: str, measures: pl.DataFrame) -> pl.DataFrame:
        """Only the blind labels, since those alone are a random sample."""
        is_awaited = pl.col("counts").str.contains(f'"{_SAMPLED}"') & pl.col("paired").is_null()
        counts = pl.when(is_awaited).then(pl.lit(ONE_NOT_RATED))
        return rows_of(measures, self.score_metric(name)).select(*ROW_KEY, "paired", counts=counts)

    def exhibits(self, name: str, dataset: Dataset, baseline: Dataset | None) -> dict[str, pl.DataFrame]:
        inputs = [asked for one in (dataset, baseline) if one for asked in self._labelled_inputs(one.cases).values()]
        return {"inputs": pl.DataFrame({"input": inputs}, {"input": pl.String})}

    def files(
        self, name: str, exhibits: Mapping[str, pl.DataFrame], cases: pl.Series, scorers: Scorers
    ) -> dict[str, bytes]:
        # Whether there is a sample at all decides which labels are awaited, so one of its cases is always kept.
        inputs = {*exhibits["inputs"]["input"], *(asked for _, asked in sorted(self._standing.sampled)[:1])}
        return {_copy(name): Labels(labels=[one for one in self._labels if one.subject.input in inputs]).to_json()}

    def _with(self, labels: Sequence[Label]) -> Self:
        scorer = self.model_copy()
        scorer._labels, scorer._standing = labels, Standing(labels)
        return scorer

    def _between_raters(self, name: str) -> list[Metric]:
        metrics = agreement_metrics(f"agreement/{name}", self.levels)
        return [one.replace(optional=True) for one in metrics if one.name.rpartition("/")[2] in _BETWEEN_RATERS]

    def _labelled_inputs(self, cases: Cases) -> dict[str, str]:
        """By case."""
        labelled = self._standing.inputs
        return {
            case.id: asked for case in (cases.shared if labelled else ()) if (asked := input_digest(case)) in labelled
        }

    def _score(self, subject: Subject, counts: Mapping[str, int]) -> Measure:
        if not (labels := self._standing.of(subject)):
            is_awaited = (subject.case, subject.input) in self._standing.awaited
            return exclusion("out_of_scope", counts={**counts, NOT_RATED: 1} if is_awaited else None)
        said = (
            f"{one.rater}: {one.level}" + (f" ({one.note})" if one.note else "") for _, one in sorted(labels.items())
        )
        detail, levels, blind = "\n".join(said), self._indexes(labels), self._indexes(self._standing.blind(subject))
        if levels is None or blind is None:
            return exclusion("unscored:invalid_score", f"a label is none of the levels. {detail}", counts)
        counts = {**counts, _CHOSEN: 1} if any(label.chosen for label in labels.values()) else counts
        return Measure(median_low(levels), paired=median_low(blind) if blind else None, counts=counts, detail=detail)

    def _agreement(self, subject: Subject) -> dict[str, Measure]:
        """Over all pairs of raters. Alpha takes one pair for each answer, which the answer's digest picks."""
        if not (pairs := list(combinations(self._indexes(self._standing.of(subject)) or (), 2))):
            return {}
        apart, (one, other) = [abs(a - b) for a, b in pairs], pairs[int(subject.answer[-8:], 16) % len(pairs)]
        means = fmean(step == 0 for step in apart), fmean(step <= 1 for step in apart), fmean(apart)
        return dict(zip(_BETWEEN_RATERS, (*map(Measure, means), Measure(one, paired=other)), strict=True))

    def _indexes(self, labels: Mapping[str, Label]) -> list[int] | None:
        """In the order of the raters. None if the scale has lost one of their levels."""
        indexes = {level_key(level): index for index, level in enumerate(self.levels)}
        given = [level_key(str(labels[rater].level)) for rater in sorted(labels)]
        return [indexes[level] for level in given] if indexes.keys() >= set(given) else None


def _copy(scorer: str) -> str:
    return f"inputs/labels/{scorer}.json"
