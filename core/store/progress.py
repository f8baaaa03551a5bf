"""How far a living run has come, for whoever looks at the store."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from threading import Event, Thread
from typing import Literal

from pydantic import Field

from scoregate.core.errors import InputError, RunError
from scoregate.core.progress import Progress
from scoregate.core.records.report import Document
from scoregate.core.store.documents import read_document
from scoregate.core.store.folder import Folder

SECONDS_BETWEEN_POSTS = 2.0

_FILE = "progress.json"


class Stage(Document):
    format: Literal["scoregate.progress/1"] = Field("scoregate.progress/1", alias="schema")
    label: str
    done: int
    total: int


def stage_in(work: Folder) -> Stage | None:
    with suppress(InputError):
        return read_document(work, _FILE, Stage)
    return None


@dataclass
class _Watched(Progress):
    shown: Progress
    latest: tuple[str, int, int] | None = None

    @contextmanager
    def stage(self, label: str, total: int) -> Iterator[Callable[[int], None]]:
        def advance(done: int) -> None:
            self.latest = label, done, total
            show(done)

        with self.shown.stage(label, total) as show:
            self.latest = label, 0, total
            yield advance


@contextmanager
def posted(progress: Progress, work: Folder) -> Iterator[Progress]:
    """The same progress, which also goes to the run's folder in `work/` now and then."""
    watched, is_over = _Watched(progress), Event()

    def post() -> None:
        last = None
        while not is_over.wait(SECONDS_BETWEEN_POSTS):
            if (latest := watched.latest) and latest != last:
                label, done, total = last = latest
                with suppress(RunError):
                    work.write(_FILE, Stage(label=label, done=done, total=total).to_json())

    (poster := Thread(target=post, name="scoregate-progress", daemon=True)).start()
    try:
        yield watched
    finally:
        is_over.set()
        poster.join()
