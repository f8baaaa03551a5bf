"""The `relevance_judge` scorer: a model labels the items that the judgments leave out."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, Self
from urllib.parse import quote

import orjson
import polars as pl
from msgspec.structs import replace
from pydantic import Field

from scoregate.calls.rounds import Inquiry, Topic
from scoregate.calls.views import case_view, relevance_by_case
from scoregate.core.digests import digest
from scoregate.core.errors import InputError, quoted, suggestion
from scoregate.core.progress import Count, warn
from scoregate.core.records.case import as_text
from scoregate.core.records.dataset import Batch
from scoregate.core.records.measures import MODEL_PREFIX, Metric, conformed, exclusion
from scoregate.core.records.tables import JUDGMENTS
from scoregate.scorers.asking import Settlement
from scoregate.scorers.base import InputPart, LoadContext, Scorers
from scoregate.scorers.doubts import Doubt
from scoregate.scorers.models.base import SHOWN_COLUMNS, JudgeWithLevels
from scoregate.scorers.models.verdicts import JudgeVerdict
from scoregate.scorers.ranking.scorer import Ranking

_PROMPT = "Query:{{ input }}\n" + SHOWN_COLUMNS + "The document to judge:{{ document }}"
_NOT_ASKED = JudgeVerdict(None, "the case has no input, or the item has no text in `documents`", "nothing_to_judge")
_POOL = pl.Schema(
    {"case": pl.String, "item": pl.String, "grade": pl.Float64, "detail": pl.String, "unscored": pl.String}
)
_PAIR = ("case", "item")
_GRADED = re.compile(r'^("(?:[^"\\]|\\.)*") is graded (\d+)\. ?(.*)$', re.MULTILINE)


class RelevanceJudge(JudgeWithLevels):
    """Asks a model to grade the unjudged items of a ranking, and reports its metrics again as `model/ranking/…`.

    The level's index is the grade, and given judgments always win. A list that holds an item which got no verdict is
    excluded. See [judges](judges.md).
    """

    type: Literal["relevance_judge"] = "relevance_judge"
    ranking: str = Field(description="The `ranking` scorer whose holes are filled.")
    depth: int = Field(10, ge=1, le=10_000, description="How far down each system's list is pooled.")
    rubric: str = Field(
        "How relevant is the document to the query?", min_length=1, description="The question that the judge answers."
    )

    own_names = frozenset({"document", "item"})
    rescores_baseline = True
    pools_systems = True

    @property
    def requests_an_answer(self) -> int:
        return self.depth * self.samples

    @property
    def default_prompt(self) -> str:
        return _PROMPT

    def config(self, scorers: Scorers) -> dict[str, Any]:
        return super().config(scorers) | {"ranking_digest": self._ranking(scorers).digest(scorers)}

    def metrics(self, name: str, scorers: Scorers) -> list[Metric]:
        return [
            one.replace(name=MODEL_PREFIX + one.name, judged_share=one.judged_share and MODEL_PREFIX + one.judged_share)
            for one in self._ranking(scorers).metrics(self.ranking, scorers)
        ]

    def metrics_behind(self, metric: Metric, scorers: Scorers) -> list[str]:
        return [metric.name.removeprefix(MODEL_PREFIX)]

    def resolve(self, name: str, context: LoadContext) -> Self:
        ranking = self._ranking(context.scorers)
        if (lowest := ranking.highest_threshold) > len(self.levels) - 1:
            cause = f"no level reaches the ranking's `relevant_at_least` of {lowest:g}"
            raise InputError(cause, "A level's index is its grade: give a level for each grade from 0 up.")
        highest, why = ranking.highest_grade
        if len(self.levels) - 1 > highest:
            raise InputError(f"a level's index is above {highest}, {why}", f"Give at most {highest + 1} levels.")
        for other, scorer in context.scorers.items():
            if other != name and isinstance(scorer, RelevanceJudge) and scorer.ranking == self.ranking:
                raise InputError(f"{quoted(other)} fills the same ranking", "Give each its own `ranking` scorer.")
        return super().resolve(name, context)

    def inspect(self, name: str, part: InputPart, scorers: Scorers) -> Iterable[Doubt]:
        if part.documents is None or not part.documents.has_text:
            raise InputError("a relevance judge needs the items' text", "Add `documents`, with `id` and `text`.")
        if self._reads("input"):
            no_text = InputError("a relevance judge needs the queries' text", "Add `cases`, with `id` and `input`.")
            yield Doubt.unless(any(case.input is not None for case in part.chosen.cases), no_text)
        yield from super().inspect(name, part, scorers)

    def inquiries(self, name: str, batch: Batch, scorers: Scorers) -> Iterator[Inquiry]:
        ranking, request_for, needs_input = self._ranking(scorers), self._request_maker(), self._reads("input")
        holes = self._holes(ranking, batch)
        cases = {case.id: case for case in batch.cases.among(holes["case"])}
        documents = batch.documents.among(holes["item"]).by_id if batch.documents else {}
        relevance = relevance_by_case(batch.cases.judgments) if self.reads_gold else {}
        for case_id, item in holes.iter_rows():
            case, document = cases[case_id], documents.get(item, {})
            if document.get("text") in (None, "") or (needs_input and case.input is None):
                continue
            view = case_view(case, self.show, self.reads_gold, relevance.get(case_id))
            request = request_for(case, {"document": as_text(document["text"]), "item": document}, [view])
            judged = digest("scoregate.document/1", document)
            yield Topic(batch.system, batch.repeat, case_id, item, judged), self._verdict(name, request)

    def settle(
        self, name: str, findings: Sequence[tuple[Topic, JudgeVerdict]], batches: Sequence[Batch], scorers: Scorers
    ) -> Settlement:
        ranking = self._ranking(scorers)
        readings = {(topic.case, topic.item): verdict for topic, verdict in findings}
        holes = {pair for batch in batches for pair in self._holes(ranking, batch).iter_rows()}
        if not_asked := sorted(holes - readings.keys()):
            example = "case {} and item {}".format(*map(quoted, not_asked[0]))
            message = "Scorer %s: %s pairs cannot be judged, such as %s: %s."
            warn(message, name, Count(len(not_asked)), example, _NOT_ASKED.detail)
        pool = pl.DataFrame([(*pair, *readings.get(pair, _NOT_ASKED)) for pair in sorted(holes)], _POOL, orient="row")
        labels, gaps = pool.drop_nulls("grade"), pool.drop_nulls("unscored")
        frames = [frame for batch in batches for frame in self._measured(batch, labels, gaps, scorers)]
        return Settlement(frames, {"labels": labels.select(*_PAIR, "grade")})

    def files(
        self, name: str, exhibits: Mapping[str, pl.DataFrame], cases: pl.Series, scorers: Scorers
    ) -> dict[str, bytes]:
        return {f"labels/{name}.model-labelled.qrels": _as_trec(exhibits["labels"].sort(_PAIR))}

    def _ranking(self, scorers: Scorers) -> Ranking:
        rankings = {name: scorer for name, scorer in scorers.items() if isinstance(scorer, Ranking)}
        if self.ranking not in rankings:
            raise InputError(f"there is no ranking scorer {quoted(self.ranking)}", suggestion(self.ranking, rankings))
        return rankings[self.ranking]

    def _holes(self, ranking: Ranking, batch: Batch) -> pl.DataFrame:
        return ranking.unjudged(ranking.scoped(batch), self.depth).select(_PAIR)

    def _measured(
        self, batch: Batch, labels: pl.DataFrame, gaps: pl.DataFrame, scorers: Scorers
    ) -> Iterator[pl.DataFrame]:
        """A list that holds a pair with no verdict is excluded, under the reason of the first such item by id."""
        ranking = self._ranking(scorers)
        scoped = ranking.scoped(batch)
        excluded = {case: exclusion("out_of_scope") for case in set(batch.cases.ids) - set(scoped.cases.ids)}
        held = gaps.join(scoped.outputs.ranked, on=_PAIR, how="semi").sort(_PAIR).unique("case", keep="first")
        for case, item, _, detail, unscored in held.iter_rows():
            excluded[case] = exclusion(f"unscored:{unscored}", f"item {quoted(item)}: {detail}")
        if excluded:
            ids = sorted(excluded)
            for metric in self.metrics("", scorers):
                yield batch.measured(metric.name, [excluded[case] for case in ids], ids)

        added = labels.select(*_PAIR, "grade", copies=1).cast(JUDGMENTS)
        cases = replace(batch.cases, judgments=pl.concat([batch.cases.judgments, added]))
        filled = replace(batch, cases=cases).among(batch.cases.ids.filter(~batch.cases.ids.is_in(list(excluded))))
        frames = ranking.measure(self.ranking, filled) if len(filled.cases) else []
        if frames:
            said = _in_words(labels.join(filled.outputs.ranked, on=_PAIR, how="semi"))
            frames[0] = frames[0].drop("detail").join(said, on="case", how="left")
        for frame in frames:
            yield conformed(frame.with_columns(metric=MODEL_PREFIX + pl.col("metric").cast(pl.String)))


def grades_in(detail: str) -> dict[str, tuple[float, str]]:
    """The model's grade and words for each item of a list, from the `detail` of the first metric."""
    return {orjson.loads(item): (float(grade), words) for item, grade, words in _GRADED.findall(detail)}


def _in_words(labels: pl.DataFrame) -> pl.DataFrame:
    lines = [
        (case, f"{orjson.dumps(item).decode()} is graded {grade:g}. {' '.join((words or '').split())}".strip())
        for case, item, grade, words, _ in labels.sort(_PAIR).iter_rows()
    ]
    by_case = pl.DataFrame(lines, {"case": pl.String, "detail": pl.String}, orient="row").group_by("case")
    return by_case.agg(pl.col("detail").str.join("\n"))


def _as_trec(labels: pl.DataFrame) -> bytes:
    rows = labels.iter_rows()
    return "".join(f"{_one_field(case)} 0 {_one_field(item)} {grade:g}\n" for case, item, grade in rows).encode()


def _one_field(text: str) -> str:
    """TREC files cannot hold white space in an id, so it is percent-encoded."""
    return re.sub(r"\s|^#", lambda found: quote(found[0]), text)
