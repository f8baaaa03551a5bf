"""The `judge` scorer: a model puts each answer on a scale."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Literal, Self

import polars as pl
from pydantic import Field, model_validator

from scoregate.core.records.case import OUTPUT_FIELDS, Case, Output, why_unanswered
from scoregate.core.records.dataset import Batch
from scoregate.core.records.measures import Measure, exclusion
from scoregate.core.records.tables import Cases
from scoregate.scorers.asking import Answer, Question, Settlement
from scoregate.scorers.base import Scorers
from scoregate.scorers.models.base import SHOWN_COLUMNS, ModelJudge
from scoregate.scorers.ranking.order import top_items
from scoregate.scorers.rubric import Rubric, RubricScorer
from scoregate.scorers.views import case_view, output_view, relevance_by_case, subject

_INPUT = "{% if input is not none %}Input:{{ input }}\n{% endif %}\n"
_CONTEXTS = "{% for context in contexts %}Context {{ loop.index }}:{{ context }}\n{% endfor %}\n"
_REFERENCES = "{% for reference in references %}An acceptable reference answer:{{ reference }}\n{% endfor %}\n"
_ANSWER = "The answer to judge:{{ answer }}"


class Judge(ModelJudge, RubricScorer):
    """Asks a model to put each answer on a scale, as `model/rubric/<name>`: the mean index of the level.

    A reply without a verdict is never a score: its case is excluded as `unscored:…`. See [judges](judges.md).
    """

    type: Literal["judge"] = "judge"
    corrected_by: str | None = Field(None, description="The scorer that holds people's ratings. Adds `…/corrected`.")

    operational = ModelJudge.operational | {"corrected_by"}
    own_names = frozenset({"output", "answer", "ranking", *OUTPUT_FIELDS} - {"id"})

    @model_validator(mode="after")
    def _has_something_to_ask(self) -> Self:
        if not (self.rubric or self.prompt):
            raise ValueError("a judge needs a `rubric`: the question that it answers")
        return self

    @property
    def scale(self) -> Rubric:
        return Rubric(self.levels, by_model=True, corrected_by=self.corrected_by)

    @property
    def default_prompt(self) -> str:
        return _INPUT + SHOWN_COLUMNS + _CONTEXTS + (_REFERENCES if self.reads_gold else "") + _ANSWER

    @property
    def depends_on_gold(self) -> bool:
        return self.reads_gold

    def columns_seen(self, case: Case) -> Any:
        template = self._template
        if self.reads_gold and "case" in template.names:
            return case.columns
        return [case.lookup(name) for name in (*self.show, *(sorted(template.names) if self.reads_gold else ()))]

    def reads(self, field: str, cases: Cases) -> bool:
        if field == "columns":
            return self.reads_gold or bool(self.show)
        return self._reads(field) or field in self.show

    def measure(self, name: str, batch: Batch) -> list[pl.DataFrame]:
        _, excluded = self._sorted_out(batch)
        return [batch.measured(self.score_metric(name), list(map(exclusion, excluded.values())), list(excluded))]

    def ask(self, name: str, batch: Batch, scorers: Scorers) -> list[Question]:
        request_for, rankings = self._request_maker(), top_items(batch.outputs.ranked)
        relevance = relevance_by_case(batch.cases.judgments) if self.reads_gold else {}
        fields = self._template.names & self.own_names - {"output", "answer", "contexts"}
        questions = []
        for case, output in self._sorted_out(batch)[0]:
            ranking = rankings.get(case.id)
            seen = output_view(output, self.show, self.reads_gold, ranking)
            own = {"output": seen, "answer": output.text, "contexts": output.contexts or ()}
            views = case_view(case, self.show, self.reads_gold, relevance.get(case.id)), seen
            request, judged = (
                request_for(case, own | {one: seen[one] for one in fields}, views),
                subject(output, ranking),
            )
            for sample in range(1, self.samples + 1):
                questions.append(Question(batch.system, batch.repeat, case.id, None, sample, judged, request))
        return questions

    def settle(self, name: str, answers: Sequence[Answer], batches: Sequence[Batch], scorers: Scorers) -> Settlement:
        measures: dict[tuple[str, int], dict[str, Measure]] = defaultdict(dict)
        for (system, repeat, case, _), (level, detail, unscored) in self._readings(name, answers).items():
            measure = exclusion(f"unscored:{unscored}", detail) if level is None else Measure(level, detail=detail)
            measures[system, repeat][case] = measure
        frames = [
            batch.measured(self.score_metric(name), list(rows.values()), list(rows))
            for batch in batches
            if (rows := measures.get((batch.system, batch.repeat)))
        ]
        return Settlement(frames, {})

    def _sorted_out(self, batch: Batch) -> tuple[list[tuple[Case, Output]], dict[str, str]]:
        """The answers to judge, and the reason for each other case: it lacks something that the prompt reads."""
        needs_reference, needs_text = self._reads("expected", "references"), self._reads("answer", "text")
        judged, excluded = [], {}
        for case, output in batch.pairs:
            if needs_reference and not case.references:
                excluded[case.id] = "no_reference"
            elif (reason := why_unanswered(output)) or output is None or (needs_text and output.text is None):
                excluded[case.id] = reason or "missing_output"
            elif output.unread is not None and self.reads("tool_calls", batch.cases):
                excluded[case.id] = "unscored:unread_calls"
            else:
                judged.append((case, output))
        return judged, excluded
