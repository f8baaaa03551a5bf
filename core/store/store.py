"""The store's layout. Every entry is a file of its own, so concurrent runs need no lock, on a disk or on S3."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from hashlib import sha256
from itertools import chain, islice
from pathlib import Path
from secrets import token_hex
from shlex import quote
from typing import Literal

from msgspec import Struct
from pydantic import Field

from scoregate.core.digests import bare
from scoregate.core.errors import InputError, RunError, quoted, suggestion
from scoregate.core.progress import log
from scoregate.core.records.report import Document, Report
from scoregate.core.records.run import Manifest, PastRun
from scoregate.core.store.documents import read_document
from scoregate.core.store.folder import Folder
from scoregate.core.store.runs import MANIFEST, REPORT, StoredRun, read_manifest
from scoregate.core.wording import to_the_minute

DEFAULT_STORE = ".scoregate"
RUN_OR_NAME_THE_STORE = "Run a suite, or name its store with --store."

_BASELINE_NAME = re.compile(r"\w[\w.@+-]{0,99}")
_RUN_ID = re.compile(r"[\w-]{1,100}")
_RUN_FOLDER = re.compile(r"(?P<store>.+)/runs/[^/]+/(?P<id>[^/]+)")
_RECENT = ("latest", "previous")
_ENTRIES_AHEAD = 2


class BaselineEntry(Document):
    """Names the version that a baseline stands for. Writing it is what moves the baseline, all at once."""

    format: Literal["scoregate.baseline/1"] = Field("scoregate.baseline/1", alias="schema")
    version: str
    recorded_from: str


class Look(Document):
    format: Literal["scoregate.look/1"] = Field("scoregate.look/1", alias="schema")
    run: str
    suite: str
    held_out: str


class Pruned(Document):
    format: Literal["scoregate.pruned/1"] = Field("scoregate.pruned/1", alias="schema")
    at: str


def new_id() -> str:
    """Unique, and later ones sort later."""
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"[:-3] + f"-{token_hex(3)}"


def time_of(run_id: str) -> datetime | None:
    """When an id was made; None for a name that is none."""
    with suppress(ValueError):
        if re.fullmatch(r"\d{8}-\d{6}-\d{3}-[0-9a-f]{6}", run_id):
            return datetime.strptime(run_id[:15], "%Y%m%d-%H%M%S").replace(tzinfo=UTC)
    return None


class Store(Struct, frozen=True):
    folder: Folder

    @classmethod
    def at(cls, location: str | Path | None, beside: Path | None = None) -> "Store":
        return cls(Folder.at(location or DEFAULT_STORE, beside))

    @classmethod
    def of_run(cls, reference: str | None, location: str | None) -> "Store":
        """Unless one is named, a run's folder leads to the store that knows the run, if that is still there.

        The folder may come from anyone, so it leads to a URL only if it lies there itself.
        """
        folder = Folder.at(reference or "")
        manifest = reference and not location and read_document(folder, MANIFEST, Manifest)
        if manifest and not cls.at(None).past_run(manifest.id):
            theirs = cls.at(manifest.settings.get("store"))
            if not (theirs.folder.is_local or theirs.contains(folder)):
                log.warning("The run's suite looks for labels in %s. To use that store, give --store.", theirs.folder)
            elif theirs.past_run(manifest.id):
                return theirs
        return cls.at(location)

    @property
    def option(self) -> str:
        """What a command in a hint needs at its end, to find this store."""
        return "" if self == Store.at(None) else f" --store {quote(str(self.folder))}"

    def contains(self, folder: Folder) -> bool:
        return folder.location.startswith(f"{self.folder}/")

    @property
    def cache(self) -> Folder:
        return self.folder / "cache"

    @property
    def work(self) -> Folder:
        """A subfolder for each unfinished run."""
        return self.folder / "work"

    @property
    def schedules(self) -> Folder:
        """The lease of each schedule."""
        return self.folder / "schedules"

    def note_pruned(self, run_id: str, at: str) -> None:
        self.folder.write(f"pruned/{run_id}.json", Pruned(at=at).to_json())

    def run_folder(self, suite: str, run_id: str) -> Folder:
        return self.folder / "runs" / folder_name(suite) / run_id

    def location_of(self, folder: Folder) -> str:
        """A folder inside the store is kept by its relative path, so that the store can be moved or copied."""
        return folder.location.removeprefix(f"{self.folder}/")

    def at_location(self, location: str) -> Folder:
        return Folder(location) if "://" in location or Path(location).is_absolute() else self.folder / location

    def remember(self, run: PastRun) -> None:
        entry = run.model_copy(update={"location": self.location_of(Folder(run.location))})
        self.folder.write(f"history/{folder_name(run.suite)}/{run.id}.json", entry.to_json())

    def history(self, suite: str | None = None) -> list[PastRun]:
        """Oldest first."""
        return sorted(self._latest_begun_first(suite), key=lambda run: (run.finished, run.id))

    def latest(
        self, suite: str, last: int, is_wanted: Callable[[PastRun], bool] = bool, before: str = ""
    ) -> list[PastRun]:
        """Oldest first. With `before`, those that began before the run with that id."""
        runs = filter(is_wanted, self._latest_begun_first(suite, before))
        return sorted(islice(runs, last), key=lambda run: (run.finished, run.id))

    def trend(self, suite: str, last: int, before: str = "") -> list[PastRun]:
        return self.latest(suite, last, lambda run: not run.partial, before)

    def _latest_begun_first(self, suite: str | None, before: str = "") -> Iterator[PastRun]:
        history = self.folder / "history"
        suites = history.names() if suite is None else [folder_name(suite)]
        entries = sorted((name, folder) for folder in suites for name in (history / folder).names())
        earlier = ((name, folder) for name, folder in reversed(entries) if not before or name < before)
        return filter(None, (self._entry(folder, name) for name, folder in earlier))

    def suites(self) -> list[str]:
        """The names of those that have a history."""
        history = self.folder / "history"
        entries = ((history / folder, name) for folder in history.names() for name in (history / folder).names()[-1:])
        return sorted(run.suite for folder, name in entries if (run := read_document(folder, name, PastRun)))

    def locate(self, reference: str) -> Folder:
        """The folder of a finished run, given its path, its id, `latest` or `previous`."""
        folder = Folder.at(reference)
        if folder.has(MANIFEST) or (reference not in _RECENT and folder.names()):
            return folder
        if reference in _RECENT:
            return self._recent(reference)
        self._refuse_if_pruned(folder.location.rpartition("/")[2])
        if past := self.past_run(reference):
            if not self.still_holds(past):
                cause = f"the run {reference} is no longer there: its folder was overwritten or removed"
                raise InputError(cause, "`scoregate history` still has its figures.", str(self.folder_of(past)))
            return self.folder_of(past)
        if _RUN_ID.fullmatch(reference) and (self.work / reference).names():
            raise InputError(f"the run {reference} has not finished", "`scoregate history` says how to continue it.")
        if in_a_store := _RUN_FOLDER.fullmatch(folder.location):
            Store(Folder(in_a_store["store"]))._refuse_if_pruned(in_a_store["id"])
        if "/" in reference:
            raise InputError("there is no run's folder here", "Check the path.", reference)
        cause = f"{quoted(reference, 200)} is no run's folder, and not in {self.folder}"
        known = [*_RECENT * bool((self.folder / "history").names()), *self.baselines()]
        raise InputError(cause, suggestion(reference, known) if known else RUN_OR_NAME_THE_STORE)

    def open(self, reference: str) -> StoredRun:
        """A finished run or a recorded baseline."""
        if not Folder.at(reference).has(MANIFEST) and (baseline := self.baseline(reference)):
            return baseline
        folder = self.locate(reference)
        read_manifest(folder)
        return StoredRun.at(folder)

    def baselines(self) -> list[str]:
        return [name.removesuffix(".json") for name in (self.folder / "baselines").names() if name.endswith(".json")]

    def baseline_entry(self, name: str) -> BaselineEntry | None:
        return read_document(self.folder, f"baselines/{name}.json", BaselineEntry)

    def baseline(self, name: str) -> StoredRun | None:
        """By its name, or by the id of one of its versions."""
        if not _BASELINE_NAME.fullmatch(name):
            return None
        entry = self.baseline_entry(name)
        folder = self.folder / "baselines" / (entry.version if entry else name)
        return StoredRun.at(folder) if entry or folder.has(REPORT) else None

    def record_baseline(self, name: str, run: StoredRun, report: Report) -> str | None:
        """Keeps the one system that `report` has.

        Returns the version that it replaced, which `open` takes. That stays, as a run may be reading it.
        """
        if name in _RECENT or not _BASELINE_NAME.fullmatch(name):
            hint = "Use letters, digits and . _ - + @, and neither `latest` nor `previous`."
            raise InputError(f"{quoted(name)} cannot name a baseline", hint)
        run.require_intact(system := next(iter(report.systems)))
        before = None
        with suppress(InputError):
            before = self.baseline_entry(name)
        entry = BaselineEntry(version=new_id(), recorded_from=run.location)
        folder = self.folder / "baselines" / entry.version
        try:
            run.write_alone(system, report, folder)
        except BaseException:
            with suppress(RunError):
                folder.remove()
            raise
        self.folder.write(f"baselines/{name}.json", entry.to_json())
        return before.version if before else None

    def count_look(self, look: Look) -> int:
        """Enters a run in the ledger, once however often it is resumed, and returns all looks at its held-out cases."""
        looks = self.folder / "ledger" / bare(look.held_out)
        looks.write(f"{look.run}.json", look.to_json())
        return sum(name.endswith(".json") for name in looks.names())

    def _refuse_if_pruned(self, run_id: str) -> None:
        if _RUN_ID.fullmatch(run_id) and (pruned := read_document(self.folder, f"pruned/{run_id}.json", Pruned)):
            cause = f"the run {run_id} was pruned at {to_the_minute(pruned.at)}"
            raise InputError(cause, "`scoregate history` still has its figures.", str(self.folder))

    def folder_of(self, run: PastRun) -> Folder:
        return self.at_location(run.location)

    def still_holds(self, run: PastRun) -> bool:
        manifest = read_document(self.folder_of(run), MANIFEST, Manifest)
        return manifest is not None and manifest.id == run.id

    def past_run(self, run_id: str) -> PastRun | None:
        history = self.folder / "history"
        suites = history.names() if _RUN_ID.fullmatch(run_id) else []
        return next(filter(None, (self._entry(suite, f"{run_id}.json") for suite in suites)), None)

    def _entry(self, suite: str, name: str) -> PastRun | None:
        try:
            return read_document(self.folder / "history" / suite, name, PastRun)
        except InputError as error:
            log.warning("Left out of the history: %s", error)
            return None

    def _recent(self, which: str) -> Folder:
        """`previous` is the run before `latest`, of the same suite."""
        runs = self._newest_first((self.folder / "history").names())
        if which == "previous" and (latest := next(filter(self.still_holds, runs), None)):
            runs = (run for run in self._newest_first([folder_name(latest.suite)]) if run.id != latest.id)
        newest = list(islice(runs, 1))
        found = next(filter(self.still_holds, chain(newest, runs)), None)
        if found is None:
            for run in newest:
                self._refuse_if_pruned(run.id)
            raise InputError(f"there is no {which} run in {self.folder}", RUN_OR_NAME_THE_STORE)
        return self.folder_of(found)

    def _newest_first(self, suites: list[str]) -> Iterator[PastRun]:
        """By when they finished, reading only a few entries ahead.

        An entry's name tells when its run began. One that was resumed much later is found by when it was written.
        """
        times = {
            (name, suite): time for suite in suites for name, time in (self.folder / "history" / suite).times().items()
        }
        by_start, by_writing = (
            sorted(times, reverse=True),
            sorted(times, key=lambda key: (times[key], key), reverse=True),
        )
        entries: dict[tuple[str, str], PastRun | None] = {}
        for given in range(len(times)):
            for key in (*by_start[: given + _ENTRIES_AHEAD], *by_writing[: given + _ENTRIES_AHEAD]):
                if key not in entries:
                    entries[key] = self._entry(key[1], key[0])
            if waiting := {key: run for key, run in entries.items() if run}:
                newest = max(waiting, key=lambda key: (waiting[key].finished, key))
                entries[newest] = None
                yield waiting[newest]


def folder_name(name: str) -> str:
    """For a name that a user chose. No two are alike, even to a file system that ignores case."""
    if re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,59}", name):
        return name
    plain = re.sub(r"[^a-z0-9]+", "-", name.lower())[:50].strip("-")
    return f"{plain}.{sha256(name.encode()).hexdigest()[:8]}".lstrip(".")
