"""Where a run works and where it ends up, and how an interrupted one is found again."""

from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from shlex import quote
from typing import Literal

from msgspec import Struct
from pydantic import Field

from scoregate.core.errors import InputError, RunError
from scoregate.core.progress import log
from scoregate.core.records.report import Document
from scoregate.core.store.documents import read_document
from scoregate.core.store.folder import Folder
from scoregate.core.store.lease import Lease, holder, leased, taken_by
from scoregate.core.store.runs import MANIFEST, MEASURES, PLAN, REPORT, RESCORED, measures_file
from scoregate.core.store.store import Store, new_id

LEASES = "leases"

_START, _UNFINISHED, _OVERTAKEN = "start.json", "unfinished", "overtaken"
_TABLES = (MEASURES, RESCORED, *map(measures_file, (MEASURES, RESCORED)))
_OURS = ("inputs", "bundles", "trace", "labels", *_TABLES, REPORT, "report.html", "report.md", "junit.xml")
_REMOTE_MOVES_AT_ONCE = 16


class RunSelection(Document):
    """What tells apart the runs of one suite that do not stand in for each other."""

    split: str | None = None
    limit: int | None = None
    sample: int | None = None
    outputs_from: str | None = None
    cases: str | None = None
    vars: str | None = None
    """Of both, the digest."""

    @property
    def options(self) -> str:
        """Those that choose cases by a rule, as a command has them at its end."""
        given = {"split": self.split, "limit": self.limit, "sample": self.sample}
        return "".join(f" --{name} {quote(str(value))}" for name, value in given.items() if value is not None)


class Start(Document):
    """What a resumed run must know of its first attempt."""

    format: Literal["scoregate.start/1", "scoregate.start/2"] = Field("scoregate.start/2", alias="schema")
    id: str
    suite: str
    out: str
    """Relative, if it lies in the store, so that the store can be moved or copied."""
    started: str
    selection: RunSelection = RunSelection()
    shard_size: int | None = None


class Attempt(Struct, frozen=True):
    start: Start
    store: Store
    work: Folder
    is_resumed: bool = False
    overtakes: Sequence["Attempt"] = ()
    """The earlier unfinished runs of the same selection, whose outputs are out of date once this one has finished."""

    @property
    def out(self) -> Folder:
        return self.store.at_location(self.start.out)

    @property
    def staged(self) -> Folder:
        """The run folder while it is being made. It lies in the store, which is all that the workers need see."""
        return self.work / "staged"

    @property
    def dealt(self) -> Folder:
        """The rows of a large run, between their files and their parts."""
        return self.work / "dealt"

    @property
    def holder(self) -> Lease | None:
        return holder(self.work / LEASES)

    @property
    def has_begun(self) -> bool:
        """Whether its inputs were accepted, and its folder still waits for it."""
        return self.out.read(f"{_UNFINISHED}/run-id") == self.start.id.encode()

    @property
    def is_overtaken(self) -> bool:
        return self.work.has(_OVERTAKEN)

    @contextmanager
    def held(self, on_loss: Callable[[RunError], None]) -> Iterator[None]:
        """Keeps other processes out. The work stays only if the run begins and does not finish."""
        try:
            with leased(self.work / LEASES, on_loss):
                if self.is_resumed and not self.work.has(_START):
                    raise InputError("another process has just finished or pruned it", "Run again.", str(self.out))
                self.work.write(_START, self.start.to_json())
                yield
        finally:
            with suppress(RunError):
                if not self.has_begun and not self.holder:
                    self.work.remove()

    def begin(self, asked: int | None, fitting: int) -> int:
        """Returns the shard size. A resumed run keeps its own, so that its shards still fit, unless less is asked."""
        size = min(filter(None, (self.start.shard_size, asked)), default=fitting)
        self.work.write(_START, self.start.model_copy(update={"shard_size": size}).to_json())
        self.out.write(f"{_UNFINISHED}/run-id", self.start.id.encode())
        return size

    def give_up(self) -> None:
        """Its folder no longer waits for it. A finished run that it was to replace stays."""
        if not self.out.has(MANIFEST):
            remove_run(self.out)
        self.out.remove(_UNFINISHED)

    def finish(self, files: Collection[str], manifest: bytes) -> None:
        """A run that is being replaced stays whole until all of the new one has reached its folder."""
        source = self.staged
        source.write(MANIFEST, manifest)
        if self.out.has(MANIFEST):
            source = self.out / _UNFINISHED / self.start.id
            _move([*files, MANIFEST], self.staged, source)
        remove_run(self.out)
        _move(files, source, self.out)
        source.move(MANIFEST, self.out)
        self.out.remove(_UNFINISHED)
        for earlier in self.overtakes:
            if earlier.has_begun:
                earlier.work.write(_OVERTAKEN, b"")


def remove_run(folder: Folder) -> None:
    """Only what a run has put there. `run.json` goes first, so that no part is taken for a whole."""
    for name in (MANIFEST, *set(folder.names()).intersection(_OURS)):
        folder.remove(name)


def _move(files: Collection[str], source: Folder, target: Folder) -> None:
    with ThreadPoolExecutor(1 if source.is_local and target.is_local else _REMOTE_MOVES_AT_ONCE) as threads:
        list(threads.map(lambda name: source.move(name, target), files))


def attempt_at(
    store: Store, suite: str, selection: RunSelection, out: str | Path | None, overwrite: bool, resume: bool | datetime
) -> Attempt:
    """With a time for `resume`, only a run that began since then, and has died, is continued."""
    wanted = None if out is None else Folder.at(out)
    unfinished = unfinished_runs(store, suite, wanted)
    alike = [one for one in unfinished if (one.start.suite, one.start.selection) == (suite, selection)]
    if wanted is None:
        earlier = next((one for one in reversed(alike) if _may_continue(resume, one)), None)
    else:
        earlier = next((one for one in reversed(unfinished) if one.out == wanted), None)
    if earlier and (resume or wanted) and (lease := earlier.holder):
        raise taken_by(lease, earlier.out)
    if wanted is not None:
        _require_room(wanted, overwrite)
    if earlier and resume:
        theirs = earlier.start.selection
        if theirs.model_dump(exclude={"vars"}) != selection.model_dump(exclude={"vars"}):
            hint = "Give the same --split, --limit, --sample, cases and --outputs-from as then, or another --out."
            raise InputError("the unfinished run in it is of other cases", hint, str(earlier.out))
        start = earlier.start.model_copy(update={"suite": suite, "selection": selection})
    else:
        if resume is True:
            log.warning("There is no unfinished run to resume, so this one starts afresh.")
        run_id = new_id()
        location = store.location_of(wanted or store.run_folder(suite, run_id))
        start = Start(id=run_id, suite=suite, out=location, started=now(), selection=selection)
    overtaken = [one for one in alike if one.start.id < start.id]
    return Attempt(start, store, store.work / start.id, bool(earlier and resume), overtaken)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def attempt_of(store: Store, run_id: str) -> Attempt | None:
    """None where it has not written its start."""
    start = read_document(store.work / run_id, _START, Start)
    return Attempt(start, store, store.work / run_id) if start else None


def unfinished_runs(store: Store, suite: str | None = None, out: Folder | None = None) -> list[Attempt]:
    """Those that are going or can be resumed, oldest first: all, or those of a suite and those bound for `out`."""
    found: list[Attempt] = []
    for run_id in store.work.names():
        with suppress(InputError):
            found += filter(None, [attempt_of(store, run_id)])
    return [
        one for one in found if (suite in (None, one.start.suite) or one.out == out) and (one.has_begun or one.holder)
    ]


def _may_continue(resume: bool | datetime, one: Attempt) -> bool:
    is_in_time = isinstance(resume, bool) or (datetime.fromisoformat(one.start.started) >= resume and not one.holder)
    return is_in_time and not one.is_overtaken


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
    if theirs and not out.has(f"{_UNFINISHED}/run-id") and not out.has(PLAN):
        raise InputError(f"it is no run's folder, and its {theirs[0]} would be lost", "Choose another --out.", str(out))
