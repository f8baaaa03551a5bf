"""The answers that people are asked to label: all those of a random sample of cases, with nothing to tell whose."""

from collections.abc import Iterator
from typing import NamedTuple

import polars as pl
from msgspec.structs import replace

from scoregate.core.errors import InputError
from scoregate.core.options import STORED
from scoregate.core.progress import log
from scoregate.core.records.dataset import Batch
from scoregate.core.records.digesting import sample_keys
from scoregate.core.records.labels import Subject
from scoregate.core.records.report import Report
from scoregate.core.records.run import Run
from scoregate.core.records.tables import ids_without
from scoregate.core.store.runs import StoredRun
from scoregate.scorers.labels.scorer import Labelled
from scoregate.scorers.labels.subjects import answers_in


class Item(NamedTuple):
    subject: Subject
    shown: dict[str, str]


def labels_scorers(report: Report) -> dict[str, Labelled]:
    configs = {name: one.config for name, one in report.scorers.items() if one.config["type"] == "labels"}
    return {name: Labelled.model_validate(config, context=STORED) for name, config in configs.items()}


def blind_queue(stored: StoredRun, name: str, cases: int) -> list[Item]:
    """The cases come in the order in which `run --sample` takes them, so every run asks about the same ones."""
    report, scorer = stored.report, labels_scorers(stored.report)[name]
    if report.partial:
        cause = "it is a partial run, whose cases are no random sample"
        raise InputError(cause, "Label a run without --case or --failed-in.", stored.location)
    if report.limit:
        log.warning("The run took only its first cases, so these labels are no random sample of the others.")
    ids = pl.concat(scorer.ids_in_scope(stored.inputs.cases(number)) for number in stored.inputs.parts)
    queue: list[list[Item]] = []
    for some in ids.gather(sample_keys(ids, report.statistics.seed).arg_sort()).to_frame().iter_slices(2 * cases):
        by_case = _items_by_case(stored.in_memory(stored.excerpt(some.to_series())), scorer)
        queue += [by_case[case] for case in some.to_series() if case in by_case]
        if len(queue) >= cases:
            break
    return [item for items in queue[:cases] for item in items]


def all_batches(run: Run) -> Iterator[Batch]:
    """The run's own, and a recorded baseline's for the cases that it is paired on."""
    yield from run.dataset.batches()
    if run.recorded_baseline and run.report.baseline and run.report.statistics.paired:
        own, earlier = run.dataset.cases, run.recorded_baseline.dataset
        same = own.among(ids_without(own.ids, own.reworded_since(earlier.cases)))
        for batch in earlier.narrowed_to(same.among(earlier.cases.ids)).batches():
            yield replace(batch, system=run.report.baseline.name)


def _items_by_case(run: Run, scorer: Labelled) -> dict[str, list[Item]]:
    """Equal answers are one item. A case's items go by their digests, so that no system is always the first."""
    found: dict[Subject, Item] = {}
    for batch in all_batches(run):
        for answer in (one for one in answers_in(batch) if one.subject not in found):
            found[answer.subject] = Item(answer.subject, answer.shown(scorer.show, scorer.reads_gold, batch.documents))
    by_case: dict[str, list[Item]] = {}
    for subject in sorted(found, key=lambda one: one.key("")):
        by_case.setdefault(subject.case, []).append(found[subject])
    return by_case
