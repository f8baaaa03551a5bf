"""Stands in for people: it labels a run's blind queue by a rule."""

from scoregate.commands.label.queue import blind_queue
from scoregate.core.records.labels import Label
from scoregate.core.store.labels import LabelFolder
from scoregate.core.store.store import Store
from tests.support.project import stored


def label(project, run, level_of, scorer="people", sample=1000, rater="first", **more):
    """`level_of` gets what a rater would see. Returns the queue."""
    items = blind_queue(stored(run), scorer, sample)
    labels = [Label(subject=one.subject, rater=rater, level=level_of(one.shown), **more) for one in items]
    LabelFolder.of(Store.at(None, project.folder), scorer).add(labels)
    return items
