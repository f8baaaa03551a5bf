"""The labels that are given in the viewer: blind, from the queue, or chosen, from an open case."""

from functools import cache, lru_cache, partial
from typing import Any

import polars as pl
from pydantic import BaseModel, Field

from scoregate.commands.label.queue import Item, all_batches, blind_queue, labels_scorers
from scoregate.commands.view.runs import OpenRun
from scoregate.core.errors import InputError, quoted, suggestion
from scoregate.core.records.labels import Label, Standing, Subject, rater_key
from scoregate.core.records.run import Run
from scoregate.core.store.labels import LabelFolder
from scoregate.core.store.runs import StoredRun
from scoregate.core.store.store import Store
from scoregate.scorers.labels.scorer import Labelled
from scoregate.scorers.labels.subjects import answers_in

MOST_IN_A_QUEUE = 2000


class PostedLabel(BaseModel):
    """With a `case`, the rater chose it. Without, it comes from the blind queue of `sample` cases."""

    scorer: str
    rater: str = Field(pattern=r"\S", max_length=100)
    key: str
    level: str | None
    note: str = Field("", max_length=10_000)
    case: str | None = None
    sample: int = Field(1, ge=1, le=MOST_IN_A_QUEUE)


class Labelling:
    def __init__(self, store: Store) -> None:
        self._labels_of = cache(partial(LabelFolder.of, store))

    def queue(self, run: OpenRun, scorer: str, sample: int, rater: str) -> list[dict[str, Any]]:
        """Each item with the label that this rater has given it, and with nobody else's."""
        scorer_in(run.stored, scorer)
        standing = Standing(self._labels_of(scorer).labels())
        return [
            _with_label(item.subject, scorer, standing.blind(item.subject).get(rater_key(rater)))
            | {"shown": item.shown}
            for item in _queue(run, scorer, sample)
        ]

    def of_a_case(self, run: Run, rater: str) -> list[dict[str, Any]]:
        """For each scorer and answer of a run that has one case."""
        found = []
        for name, scorer in labels_scorers(run.report).items():
            standing = Standing(self._labels_of(name).labels())
            for batch in all_batches(run):
                place = {"scorer": name, "levels": scorer.levels, "system": batch.system, "repeat": batch.repeat}
                for subject in (answer.subject for answer in answers_in(scorer.scoped(batch))):
                    found.append(place | _with_label(subject, name, standing.of(subject).get(rater_key(rater))))
        return found

    def take(self, run: OpenRun, given: PostedLabel) -> None:
        scorer = scorer_in(run.stored, given.scorer)
        if given.level not in (None, *scorer.levels):
            raise InputError(f"{quoted(given.level)} is not on the scale", suggestion(str(given.level), scorer.levels))
        if given.case is None:
            subjects = [item.subject for item in _queue(run, given.scorer, given.sample)]
        else:
            batches = all_batches(run.stored.in_memory(run.stored.excerpt(pl.Series([given.case]))))
            subjects = [answer.subject for batch in batches for answer in answers_in(batch)]
        if (subject := next((one for one in subjects if one.key(given.scorer) == given.key), None)) is None:
            raise InputError("the run has no such answer", "Reload the page.")
        label = Label(
            subject=subject,
            rater=given.rater.strip(),
            level=given.level,
            note=given.note.strip() or None,
            chosen=given.case is not None,
            rubric=scorer.rubric,
        )
        kept = self._labels_of(given.scorer)
        kept.add([label, *([] if label.chosen else Standing(kept.labels()).skips(subjects, [label]))])


def scorer_in(stored: StoredRun, name: str) -> Labelled:
    if name not in (scorers := labels_scorers(stored.report)):
        raise InputError(f"the run has no `labels` scorer {quoted(name)}", suggestion(name, scorers))
    return scorers[name]


@lru_cache(2)
def _queue(run: OpenRun, scorer: str, sample: int) -> list[Item]:
    return blind_queue(run.stored, scorer, sample)


def _with_label(subject: Subject, scorer: str, label: Label | None) -> dict[str, Any]:
    return {"key": subject.key(scorer), "level": label and label.level, "note": (label and label.note) or ""}
