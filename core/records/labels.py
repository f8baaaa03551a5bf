"""People's labels, and which of them stand."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Literal

from pydantic import Field

from scoregate.core.digests import bare, digest
from scoregate.core.records.report import Document, IfAny


class Subject(Document):
    """One exact answer to one input, by their digests, and the case in which it was met."""

    case: str
    input: str
    answer: str

    def key(self, scorer: str) -> str:
        """Its name in a sheet. The letter keeps a spreadsheet from taking it for a number."""
        return "k" + bare(digest("scoregate.key/1", [scorer, self.case, self.input, self.answer]))[:16]


class Label(Document):
    """With no `level`, it takes back the rater's earlier one."""

    subject: Subject
    rater: str
    level: str | None
    note: IfAny[str] = None
    chosen: bool = False
    """The rater picked the answer, and could see its system and its scores."""
    rubric: IfAny[str] = None


class Labels(Document):
    """Some labels, oldest first."""

    format: Literal["scoregate.labels/1"] = Field("scoregate.labels/1", alias="schema")
    at: IfAny[str] = None
    labels: list[Label] = []


class Sheet(Document):
    """What the keys of a sheet stand for."""

    format: Literal["scoregate.sheet/1"] = Field("scoregate.sheet/1", alias="schema")
    scorer: str
    levels: list[str]
    rubric: IfAny[str] = None
    subjects: list[Subject]


def rater_key(name: str) -> str:
    return " ".join(name.casefold().split())


class Standing:
    """Each rater's last word. A chosen label leaves a blind one in place for those who need a random sample."""

    def __init__(self, labels: Iterable[Label]) -> None:
        latest: dict[tuple[object, ...], Label] = {}
        for label in labels:
            subject = label.subject
            slot = rater_key(label.rater), subject.input, subject.answer, None if label.chosen else subject.case
            latest.pop(slot, None)
            latest[slot] = label
        self._of_answers: dict[tuple[str, str], dict[str, Label]] = defaultdict(dict)
        self._blind: dict[Subject, dict[str, Label]] = defaultdict(dict)
        for label in (one for one in latest.values() if one.level is not None):
            self._of_answers[label.subject.input, label.subject.answer][rater_key(label.rater)] = label
            if not label.chosen:
                self._blind[label.subject][rater_key(label.rater)] = label
        self.inputs = {asked for asked, _ in self._of_answers}
        self.sampled = {(subject.case, subject.input) for subject in self._blind}

    def of(self, subject: Subject) -> Mapping[str, Label]:
        """By rater, in whichever case they met the answer."""
        return self._of_answers.get((subject.input, subject.answer), {})

    def blind(self, subject: Subject) -> Mapping[str, Label]:
        return self._blind.get(subject, {})
