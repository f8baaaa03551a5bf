"""Where a run works and where it ends up, and how an interrupted one is found again."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import Field

from scoregate.core.errors import InputError
from scoregate.core.progress import log
from scoregate.core.records.report import Document
from scoregate.core.store.documents import read_document
from scoregate.core.store.folder import Folder
from scoregate.core.store.runs import MANIFEST, MEASURES, REPORT, RESCORED, Content
from scoregate.core.store.store import Store, new_id

_START, _UNFINISHED = "start.json", "unfinished"
_OURS = ("inputs", "bundles", "trace", "labels", REPORT, MEASURES, RESCORED, "report.html", "report.md", "junit.xml")


class Start(Document):
    """What a resumed run must know of its first attempt."""

    format: Literal["scoregate.start/1"] = Field("scoregate.start/1", alias="schema")
    id: str
    suite: str
    out: str
    started: str
    fingerprint: str
    shard_size: int | None = None


@dataclass(frozen=True)
class Attempt:
    start: Start
    work: Folder

    @property
    def out(self) -> Folder:
        return Folder(self.start.out)

    def begin(self, shard_size: int) -> int:
        """Returns the shard size to use: a resumed run keeps its own, so that its finished shards still fit."""
        size = self.start.shard_size or shard_size
        self.work.write(_START, self.start.model_copy(update={"shard_size": size}).to_json())
        self.out.write(f"{_UNFINISHED}/run-id", self.start.id.encode())
        return size

    @contextmanager
    def staging(self) -> Iterator["Staging"]:
        writer = ThreadPoolExecutor(1)
        try:
            yield Staging(self._staged, writer)
        finally:
            writer.shutdown(cancel_futures=True)

    def finish(self, staged: Iterable[str], manifest: bytes) -> None:
        self._staged.write(MANIFEST, manifest)
        for name in (MANIFEST, *_OURS):
            self.out.remove(name)
        for name in (*staged, MANIFEST):
            self._staged.move(name, self.out)
        self.out.remove(_UNFINISHED)
        self.work.remove()

    @property
    def _staged(self) -> Folder:
        return self.out / _UNFINISHED / self.start.id


@dataclass(frozen=True)
class Staging:
    """Writes files aside, so that a run that is being replaced stays whole, and in a thread, while the work goes on."""

    folder: Folder
    writer: ThreadPoolExecutor
    written: dict[str, Future[str]] = field(default_factory=dict)

    def add(self, files: Iterable[tuple[str, Content]]) -> None:
        for name, content in files:
            self.written[name] = self.writer.submit(self.folder.write, name, content)

    def checksums(self) -> dict[str, str]:
        """Each file's SHA-256, once all are written."""
        return {name: checksum.result() for name, checksum in self.written.items()}


def attempt_at(
    store: Store, suite: str, fingerprint: str, out: str | Path | None, overwrite: bool, resume: bool
) -> Attempt:
    wanted = None if out is None else Folder.at(out)
    start = _interrupted(store, suite, wanted) if resume else None
    if wanted is not None:
        _require_room(wanted, overwrite)
    if start is not None and start.fingerprint != fingerprint:
        cause = "the suite or its inputs have changed since this run began, so it cannot be resumed"
        raise InputError(cause, "Run without --resume; judge replies that were paid for are still cached.", start.out)
    if start is None:
        if resume:
            log.warning("There is no unfinished run to resume, so this one starts afresh.")
        run_id = new_id()
        location = str(wanted or store.run_folder(suite, run_id))
        start = Start(id=run_id, suite=suite, out=location, started=now(), fingerprint=fingerprint)
    return Attempt(start, store.work / start.id)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def _interrupted(store: Store, suite: str, out: Folder | None) -> Start | None:
    for run_id in reversed(store.work.names()):
        with suppress(InputError):
            start = read_document(store.work / run_id, _START, Start)
            if start and (start.suite == suite if out is None else start.out == str(out)):
                still_open = Folder(start.out).read(f"{_UNFINISHED}/run-id") == start.id.encode()
                if still_open:
                    return start
    return None


def _require_room(out: Folder, overwrite: bool) -> None:
    if out.is_local and Path(out.location).is_file():
        raise InputError("this is a file, and a run needs a folder", "Choose another --out.", str(out))
    names = out.names()
    if MANIFEST in names:
        if b'"scoregate.run/' not in (out.read(MANIFEST) or b""):
            raise InputError(f"its {MANIFEST} is not a run's, and would be lost", "Choose another --out.", str(out))
        if not overwrite:
            raise InputError(
                "it holds a finished run", "Choose another --out, or replace it with --overwrite.", str(out)
            )
        return
    theirs = [name for name in names if name in (*_OURS, _UNFINISHED)]
    if theirs and not out.has(f"{_UNFINISHED}/run-id") and not out.has("inputs/suite.json"):
        raise InputError(f"it is no run's folder, and its {theirs[0]} would be lost", "Choose another --out.", str(out))
