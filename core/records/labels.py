"""People's labels, and which of them stand."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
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
    skipped: IfAny[bool] = None
    """No label, but a note that the rater passed over this answer of the sample."""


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

    def __init__(self, labels: Sequence[Label]) -> None:
        latest: dict[tuple[object, ...], Label] = {}
        self._skipped = {label.subject for label in labels if label.skipped}
        for label in (one for one in labels if not one.skipped):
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
        self.sampled = {(subject.case, subject.input) for subject in (*self._blind, *self._skipped)}
        labelled = (label.subject for by_rater in self._of_answers.values() for label in by_rater.values())
        self.awaited = self.sampled or {(subject.case, subject.input) for subject in labelled}
        """The cases in which an answer without a label is missing evidence: the sample, or else the chosen ones."""
        self.inputs = {asked for asked, _ in self._of_answers} | {subject.input for subject in self._skipped}

    def of(self, subject: Subject) -> Mapping[str, Label]:
        """By rater, in whichever case they met the answer."""
        return self._of_answers.get((subject.input, subject.answer), {})

    def blind(self, subject: Subject) -> Mapping[str, Label]:
        return self._blind.get(subject, {})

    def skips(self, queue: Sequence[Subject], given: Iterable[Label]) -> list[Label]:
        """For the answers that come before the last of some new labels in their queue, and that nobody has labelled.

        A rater may stop anywhere. But to leave out the hard or the bad answers would bias the sample.
        """
        raters = {label.subject: label.rater for label in given if label.level is not None}
        last = max((place for place, subject in enumerate(queue) if subject in raters), default=0)
        passed = (one for one in queue[:last] if not (one in raters or one in self._blind or one in self._skipped))
        return [Label(subject=one, rater=raters[queue[last]], level=None, skipped=True) for one in passed]
