"""Leads a live system through a case's `turns`, and makes one output of its replies."""

from collections.abc import Sequence
from typing import Any
from uuid import uuid4

from scoregate.core.files.columns.conversations import recorded_messages
from scoregate.core.files.columns.transcripts import Transcript

Record = dict[str, Any]

_OF_THE_WHOLE = ("messages", "tool_calls", "wrapped", "latency_ms", "ttft_ms", "cost")


class Conversation:
    def __init__(self, turns: Sequence[str]) -> None:
        self._turns, self._id = turns, str(uuid4())
        self._calls: list[Record] = []
        self._replies: list[Record] = []
        self._history: list[Record] = []
        self._transcript: list[Record] = []

    def __str__(self) -> str:
        return f"turn {len(self._replies) + 1} of {len(self._turns)}"

    @property
    def is_over(self) -> bool:
        return len(self._replies) == len(self._turns)

    @property
    def next_turn(self) -> Record:
        """What the system is shown."""
        turn = self._turns[len(self._replies)]
        messages = [*self._history, {"role": "user", "content": turn}]
        return {"input": turn, "messages": messages, "conversation_id": self._id}

    def hear(self, reply: Record) -> None:
        """Calls that a reply only lists go into the transcript, but not back to a system, which may want results."""
        given = recorded_messages(reply.get("messages"), reply.get("wrapped"))
        whole, read = Transcript.of(given), Transcript.of(new := self._new_among(given))
        if read.answer is None and whole.answer and reply.get("text") == whole.answer.text:
            # It is an earlier turn's.
            del reply["text"]
        asked, text, calls = self.next_turn["messages"][-1], reply.get("text"), reply.get("tool_calls") or []
        are_from_messages = calls == [call.as_record() for call in whole.calls]
        self._calls += [call.as_record() for call in read.calls] if are_from_messages else calls
        listed = [call for call in calls if all(call["name"] != one.name for one in whole.calls)]
        said = {"role": "assistant", "content": text or ""}
        closing = [] if text is None or (read.answer and text in (read.answer.text or "")) else [said]
        self._history += [asked, *new, *closing] if "messages" in reply or len(new) > 1 else [asked, said]
        self._transcript += [asked, *[{"role": "assistant", "tool_calls": listed}] * bool(listed), *new, *closing]
        self._replies.append(reply)

    def output(self) -> Record:
        """The last reply, with the messages, the calls, the time and the cost of all."""
        replies = self._replies
        output = {field: value for field, value in replies[-1].items() if field not in _OF_THE_WHOLE}
        output |= {"messages": self._transcript, "tool_calls": self._calls}
        output["found"] = sorted({path for reply in replies for path in reply.get("found", ())})
        for field in "latency_ms", "cost":
            if all(field in reply for reply in replies):
                output[field] = sum(reply[field] for reply in replies)
        for field in "ttft_ms", "unread", "cut_off":
            if found := [reply[field] for reply in replies if field in reply]:
                output[field] = found[0]
        return output

    def _new_among(self, messages: list[Record]) -> list[Record]:
        """A system may return the whole conversation, or only what it adds."""
        turn = self._turns[len(self._replies)]
        echoes = [place for place, message in enumerate(messages) if Transcript.of([message]).turns == [turn]]
        if not echoes:
            # It has reworded the turns, as by adding passages to them.
            echoes = [place for place, message in enumerate(messages) if Transcript.of([message]).turns]
            return messages[echoes[-1] + 1 :] if len(echoes) == len(self._replies) + 1 else messages
        times_said = self._turns[: len(self._replies) + 1].count(turn)
        return messages[echoes[:times_said][-1] + 1 :]
