"""What a label belongs to, and what a rater is shown of it."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from msgspec import Struct

from scoregate.core.digests import digest
from scoregate.core.files.columns.conversations import conversation_of, input_as_text
from scoregate.core.records.case import Case, Output, as_text, in_any_form, why_unanswered
from scoregate.core.records.dataset import Batch
from scoregate.core.records.labels import Subject
from scoregate.core.records.messages import Message, readable
from scoregate.core.records.tables import REQUEST, Documents
from scoregate.scorers.ranking.order import top_items

_ITEMS_SHOWN = 10


def input_digest(case: Case) -> str:
    """A case that asks nothing is known by its id alone."""
    request = {name: value for name in REQUEST if (value := getattr(case, name)) is not None}
    return digest("scoregate.input/1", in_any_form(request, REQUEST) or case.id)


def why_no_answer(output: Output | None) -> str | None:
    if (reason := why_unanswered(output)) or output is None:
        return reason
    holds_any = output.text is not None or output.ranked or output.tool_calls or output.extracted is not None
    return None if holds_any else "missing_output"


class AnswerToLabel(Struct, frozen=True, dict=True):
    case: Case
    output: Output
    ranking: Sequence[str] | None

    @cached_property
    def subject(self) -> Subject:
        """Of all that the system said and did. What it read, thought or spent plays no part."""
        output = self.output
        parts: dict[str, Any] = {
            "text": output.text,
            "said": self._said if len(self._said) > 1 else None,
            "calls": [[call["name"], call.get("arguments")] for call in output.tool_calls or ()] or None,
            "unread": output.messages if output.unread is not None else None,
            "ranking": self.ranking,
            "extracted": output.extracted,
        }
        answer = digest("scoregate.answer/1", {name: part for name, part in parts.items() if part is not None})
        return Subject(case=self.case.id, input=input_digest(self.case), answer=answer)

    def shown(self, columns: Sequence[str], with_gold: bool, documents: Documents | None) -> dict[str, str]:
        """Nothing in it names the system or gives a score away."""
        case, output = self.case, self.output
        is_more_than_text = output.tool_calls or len(self._said) > 1
        more = {
            "requested": case.requested,
            "conversation": readable(self._conversation) if is_more_than_text else None,
            "ranking": None if self.ranking is None else _listed(self.ranking, documents),
            "extracted": output.extracted,
            "contexts": "\n\n".join(output.contexts or ()) or None,
            "expected": "\n".join(case.references) if with_gold and case.references else None,
        }
        for path in (path for path in columns if more.get(path) is None):
            more[path] = value if (value := case.lookup(path)) is not None else output.lookup(path)
        texts = {name: as_text(value) for name, value in more.items() if value is not None}
        return texts | {"input": input_as_text(case), "answer": output.text or ""}

    @cached_property
    def _conversation(self) -> list[Message]:
        return conversation_of(self.case, self.output) or []

    @cached_property
    def _said(self) -> list[str]:
        return [message.text for message in self._conversation if message.role == "assistant" and message.text]


def answers_in(batch: Batch) -> Iterator[AnswerToLabel]:
    rankings = top_items(batch.outputs.ranked)
    for case, output in batch.pairs:
        if output and not why_no_answer(output):
            yield AnswerToLabel(case, output, rankings.get(case.id, []) if output.ranked else None)


def _listed(ranking: Sequence[str], documents: Documents | None) -> str:
    records = documents.by_id if documents else {}
    lines = (
        f"{rank}. {item}" + (f": {as_text(text)}" if (text := records.get(item, {}).get("text")) else "")
        for rank, item in enumerate(ranking[:_ITEMS_SHOWN], 1)
    )
    return "\n".join(lines) or "(an empty list)"
