"""Where a run works and where it ends up, and how an interrupted one is found again."""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, Self

from pydantic import Field

from scoregate.core.errors import InputError
from scoregate.core.progress import log
from scoregate.core.records.report import Document
from scoregate.core.store.documents import read_document
from scoregate.core.store.folder import Folder
from scoregate.core.store.runs import MANIFEST, MEASURES, REPORT, RESCORED, measures_file
from scoregate.core.store.store import Store, new_id

_START, _UNFINISHED = "start.json", "unfinished"
_TABLES = (MEASURES, RESCORED, *map(measures_file, (MEASURES, RESCORED)))
_OURS = ("inputs", "bundles", "trace", "labels", *_TABLES, REPORT, "report.html", "report.md", "junit.xml")
_REMOTE_MOVES_AT_ONCE = 16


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

    @property
    def staged(self) -> Folder:
        """The run folder while it is being made. It lies in the store, which is all that the workers need see."""
        return self.work / "staged"

    @property
    def dealt(self) -> Folder:
        """The rows of a large run, between their files and their parts."""
        return self.work / "dealt"

    def of_inputs(self, fingerprint: str) -> Self:
        """Refuses to resume a run whose results would be wrong for these inputs."""
        if self.start.fingerprint not in ("", fingerprint):
            cause = "the suite or its inputs have changed since this run began, so it cannot be resumed"
            hint = "Run without --resume; judge replies that were paid for are still cached."
            raise InputError(cause, hint, self.start.out)
        return replace(self, start=self.start.model_copy(update={"fingerprint": fingerprint}))

    def begin(self, shard_size: int) -> int:
        """Returns the shard size to use: a resumed run keeps its own, so that its finished shards still fit."""
        size = self.start.shard_size or shard_size
        self.work.write(_START, self.start.model_copy(update={"shard_size": size}).to_json())
        self.out.write(f"{_UNFINISHED}/run-id", self.start.id.encode())
        return size

    def discard_unless_begun(self) -> None:
        if not self.work.has(_START):
            self.work.remove()

    def finish(self, files: Collection[str], manifest: bytes) -> None:
        """A run that is being replaced stays whole until all of the new one has reached its folder."""
        source = self.staged
        source.write(MANIFEST, manifest)
        if self.out.has(MANIFEST):
            _move([*files, MANIFEST], source, source := self.out / _UNFINISHED / self.start.id)
        for name in (MANIFEST, *set(self.out.names()).intersection(_OURS)):
            self.out.remove(name)
        _move(files, source, self.out)
        source.move(MANIFEST, self.out)
        self.out.remove(_UNFINISHED)
        self.work.remove()


def _move(files: Collection[str], source: Folder, target: Folder) -> None:
    with ThreadPoolExecutor(1 if source.is_local and target.is_local else _REMOTE_MOVES_AT_ONCE) as threads:
        list(threads.map(lambda name: source.move(name, target), files))


def attempt_at(store: Store, suite: str, out: str | Path | None, overwrite: bool, resume: bool) -> Attempt:
    wanted = None if out is None else Folder.at(out)
    start = _interrupted(store, suite, wanted) if resume else None
    if wanted is not None:
        _require_room(wanted, overwrite)
    if start is None:
        if resume:
            log.warning("There is no unfinished run to resume, so this one starts afresh.")
        run_id = new_id()
        location = str(wanted or store.run_folder(suite, run_id))
        start = Start(id=run_id, suite=suite, out=location, started=now(), fingerprint="")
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
