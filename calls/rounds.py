"""A judge as a pure function of the replies so far: a generator that yields requests and is sent their answers.

It does no I/O and reads no clock. So it can be run from its start again when more replies are in, and is never stored.
"""

from collections.abc import Callable, Generator, Iterable, Sequence
from itertools import islice
from typing import Any, NamedTuple, TypeAlias, TypeVar

from scoregate.calls.replies import Reply

Finding = TypeVar("Finding")


class Request(NamedTuple):
    body: str
    """As canonical JSON. It holds no address, so replay can rebuild it anywhere."""
    sample: int = 1
    step: str | None = None
    """Tells apart the requests of a judge that makes several kinds."""
    follow_ups: int = 0
    """How many more requests its reply is likely to bring. A budget keeps room for them."""


class Answer(NamedTuple):
    """The reply, or else the reason, such as `judge_failed`, why there is none."""

    reply: Reply | None
    failure: str | None = None
    message: str | None = None


Rounds: TypeAlias = Generator[Sequence[Request], Sequence[Answer], Finding]


class Topic(NamedTuple):
    """What one finding is about."""

    system: str
    repeat: int
    case: str
    item: str | None
    subject: str
    """The digest of what is judged."""


class Question(NamedTuple):
    topic: Topic
    request: Request


Inquiry = tuple[Topic, Rounds[Any]]
Source = Callable[[Sequence[Question]], Iterable[Answer | None]]
"""Gives None for a question that is still open."""


class Hearing(NamedTuple):
    findings: list[tuple[Topic, Any]]
    exchanges: list[tuple[Question, Answer]]


def together(*several: Rounds[Finding]) -> Rounds[list[Finding]]:
    """Their findings. They ask in the same rounds, and not one after another."""
    findings: dict[int, Finding] = {}
    given: dict[int, Any] = dict.fromkeys(range(len(several)))
    while True:
        asking = {}
        for number, answers in given.items():
            try:
                asking[number] = several[number].send(answers)
            except StopIteration as end:
                findings[number] = end.value
        if not asking:
            return [findings[number] for number in range(len(several))]
        all_answers = iter((yield [request for requests in asking.values() for request in requests]))
        given = {number: list(islice(all_answers, len(requests))) for number, requests in asking.items()}


def hear(inquiries: Iterable[Inquiry], source: Source) -> Hearing:
    """Takes each inquiry as far as the source has answers. The source is asked once a round, for all of them."""
    findings, exchanges = [], list[tuple[Question, Answer]]()
    going_on: Iterable[tuple[Topic, Rounds[Any], Any]] = ((topic, rounds, None) for topic, rounds in inquiries)
    while True:
        asking = []
        for topic, rounds, answers in going_on:
            try:
                asking.append((topic, rounds, [Question(topic, request) for request in rounds.send(answers)]))
            except StopIteration as end:
                findings.append((topic, end.value))
        if not asking:
            return Hearing(findings, exchanges)
        given = iter(source([question for _, _, questions in asking for question in questions]))
        going_on = answered = []
        for topic, rounds, questions in asking:
            answers = [answer for answer in islice(given, len(questions)) if answer is not None]
            if len(answers) == len(questions):
                answered.append((topic, rounds, answers))
                exchanges += zip(questions, answers, strict=True)
