"""What a judge sees of an output: its answer, or the whole conversation."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Literal

from scoregate.core.errors import quoted
from scoregate.core.files.columns.conversations import conversation_of, recorded_messages
from scoregate.core.files.columns.transcripts import Transcript
from scoregate.core.options import added
from scoregate.core.records.case import Case, Output, why_unanswered
from scoregate.core.records.dataset import Dataset
from scoregate.core.records.messages import readable
from scoregate.core.records.tables import Cases
from scoregate.core.records.verdict import Unscored
from scoregate.scorers.base import InputPart, Scorers
from scoregate.scorers.doubts import Doubt
from scoregate.scorers.models.base import ModelJudge

_TRANSCRIPTS_LOOKED_AT = 200


class JudgeOfAnswers(ModelJudge):
    sees: Literal["answer", "conversation"] = added(
        "answer", "With `conversation`, the judge gets the [whole transcript](agents.md#judging-a-conversation)."
    )

    def reads(self, field: str, cases: Cases) -> bool:
        return self.sees == "conversation" and field in ("messages", "tool_calls")

    def inspect(self, name: str, part: InputPart, scorers: Scorers) -> Iterable[Doubt]:
        return [*super().inspect(name, part, scorers), *self._doubts_about_turns(name, part.chosen)]

    def _seen(self, case: Case, output: Output | None) -> str | Unscored:
        if (reason := why_unanswered(output)) or output is None:
            return Unscored(str(reason))
        if self.sees == "answer":
            return Unscored("missing_output") if output.text is None else output.text
        if output.unread is not None:
            return Unscored("unscored:unread_calls")
        if output.text is None and not output.tool_calls:
            return Unscored("missing_output")
        messages = conversation_of(case, output)
        return Unscored("unscored:turns_missing") if messages is None else readable(messages)

    def _doubts_about_turns(self, name: str, dataset: Dataset) -> Iterator[Doubt]:
        if self.sees == "conversation":
            for batch in dataset.batches():
                yield Doubt.unless(
                    next(batch.outputs.naming("messages", "wrapped"), None),
                    f"No output of {quoted(batch.system)} has `messages`, so {quoted(name)} sees only the input, the "
                    "calls and the answer.",
                )
        is_meant = "sees" in self.model_fields_set or "messages" in self.show or self._reads("messages")
        if not is_meant and _has_several_turns(dataset):
            yield Doubt.unless(
                False,
                f"There are conversations of several turns, and {quoted(name)} judges only their last answer. Give "
                "it `sees: conversation`, or `sees: answer` if that is meant.",
            )


def _has_several_turns(dataset: Dataset) -> bool:
    if any(len(case.turns or ()) > 1 for case in dataset.cases.with_field("turns")):
        return True
    return any(
        len(Transcript.of(recorded_messages(output.messages, output.wrapped)).turns) > 1
        for batch in dataset.batches()
        for output in islice(batch.outputs.naming("messages", "wrapped"), _TRANSCRIPTS_LOOKED_AT)
    )
