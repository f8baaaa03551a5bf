"""The `judge` scorer: a model puts each answer on a scale."""

from collections.abc import Iterator
from typing import Literal, Self

from pydantic import Field, model_validator

from scoregate.calls.rounds import Inquiry, Rounds, Topic
from scoregate.calls.views import case_view, output_view, relevance_by_case, subject
from scoregate.core.records.case import OUTPUT_FIELDS, Case, Output, why_unanswered
from scoregate.core.records.dataset import Batch
from scoregate.core.records.measures import Measure, exclusion
from scoregate.core.records.tables import Cases
from scoregate.core.records.verdict import Unscored
from scoregate.scorers.asking import Measures
from scoregate.scorers.base import Scorers
from scoregate.scorers.models.base import INPUT, REFERENCES, SHOWN_COLUMNS, JudgeWithLevels
from scoregate.scorers.models.seeing import JudgeOfAnswers
from scoregate.scorers.ranking.order import top_items
from scoregate.scorers.rubric import Rubric, RubricScorer

_CONTEXTS = "{% for context in contexts %}Context {{ loop.index }}:{{ context }}\n{% endfor %}\n"
_ANSWER = "The %s to judge:{{ answer }}"


class Judge(JudgeWithLevels, JudgeOfAnswers, RubricScorer):
    """Asks a model to put each answer on a scale, as `model/rubric/<name>`: the mean index of the level.

    A reply without a verdict is never a score: its case is excluded as `unscored:…`. See [judges](judges.md).
    """

    type: Literal["judge"] = "judge"
    corrected_by: str | None = Field(None, description="The scorer that holds people's ratings. Adds `…/corrected`.")

    operational = JudgeWithLevels.operational | {"corrected_by"}
    own_names = frozenset({"output", "answer", "ranking", *OUTPUT_FIELDS} - {"id"})

    @model_validator(mode="after")
    def _has_something_to_ask(self) -> Self:
        if not (self.rubric or self.prompt):
            raise ValueError("a judge needs a `rubric`: the question that it answers")
        if self.sees == "conversation" and not self._reads("answer"):
            raise ValueError("with `sees: conversation`, `prompt` needs {{ answer }}, which then is the conversation")
        return self

    @property
    def scale(self) -> Rubric:
        return Rubric(self.levels, by_model=True, corrected_by=self.corrected_by)

    @property
    def default_prompt(self) -> str:
        return INPUT + SHOWN_COLUMNS + _CONTEXTS + (REFERENCES if self.reads_gold else "") + _ANSWER % self.sees

    @property
    def depends_on_gold(self) -> bool:
        return self.reads_gold

    @property
    def reads_reference(self) -> bool:
        return self.reads_gold

    def reads(self, field: str, cases: Cases) -> bool:
        if field == "columns":
            return self.reads_gold or bool(self.show)
        return self._reads(field) or field in self.show or super().reads(field, cases)

    def inquiries(self, name: str, batch: Batch, scorers: Scorers) -> Iterator[Inquiry]:
        request_for, rankings = self._request_maker(), top_items(batch.outputs.ranked)
        relevance = relevance_by_case(batch.cases.judgments) if self.reads_gold else {}
        fields = self._template.names & self.own_names - {"output", "answer", "contexts"}
        needs_reference, needs_text = self._reads("expected", "references"), self._reads("answer", "text")

        def judge(case: Case, output: Output | None) -> Rounds[Measures]:
            return {self.score_metric(name): (yield from measure(case, output))}

        def measure(case: Case, output: Output | None) -> Rounds[Measure]:
            if needs_reference and not case.references:
                return exclusion("no_reference")
            if (reason := why_unanswered(output)) or output is None:
                return exclusion(str(reason))
            if isinstance(answer := self._seen(case, output) if needs_text else output.text, Unscored):
                return exclusion(answer.reason)
            if output.unread is not None and self.reads("tool_calls", batch.cases):
                return exclusion("unscored:unread_calls")
            seen = output_view(output, self.show, self.reads_gold, rankings.get(case.id))
            own = {"output": seen, "answer": answer, "contexts": output.contexts or ()}
            views = case_view(case, self.show, self.reads_gold, relevance.get(case.id)), seen
            request = request_for(case, own | {one: seen[one] for one in fields}, views)
            verdict = yield from self._verdict(name, request)
            return verdict.excluded() if verdict.level is None else Measure(verdict.level, detail=verdict.detail)

        for case, output in batch.pairs:
            judged = subject(output, rankings.get(case.id)) if output else ""
            yield Topic(batch.system, batch.repeat, case.id, None, judged), judge(case, output)
