"""The runs that the viewer can open. A request names one by its id or as a baseline, and never by a path."""

from dataclasses import dataclass, field
from functools import lru_cache
from threading import Lock
from urllib.parse import quote

from scoregate.core.errors import InputError, quoted
from scoregate.core.records.run import Manifest, PastRun
from scoregate.core.store.documents import read_document
from scoregate.core.store.folder import Folder
from scoregate.core.store.runs import MANIFEST, StoredRun
from scoregate.core.store.store import Store
from scoregate.reports.cases.index import CaseIndex

_RUNS_KEPT_OPEN = 2


@dataclass(eq=False)
class OpenRun:
    stored: StoredRun
    entry: PastRun | None
    """None for a baseline."""
    _index: CaseIndex | None = None
    _building: Lock = field(default_factory=Lock)

    def index(self) -> CaseIndex:
        with self._building:
            if self._index is None:
                self._index = CaseIndex(self.stored)
            return self._index


class OpenRuns:
    def __init__(self, store: Store) -> None:
        self.store = store
        self._given: dict[str, Folder] = {}
        self._opened = lru_cache(_RUNS_KEPT_OPEN)(_opened)

    def add(self, reference: str) -> str:
        """Takes the run that the command names, wherever it is, and returns the path of its page."""
        folder = self.store.open(reference).folder
        manifest = read_document(folder, MANIFEST, Manifest)
        if manifest:
            self._given[manifest.id] = folder
        return path_of(manifest.id if manifest else reference)

    def open(self, name: str) -> OpenRun:
        entry = self.store.past_run(name)
        if (folder := self._given.get(name) or (self.folder_of(entry) if entry else None)) is None:
            if baseline := self.store.baseline(name):
                return self._opened(baseline.folder, None)
            raise InputError(f"there is no run or baseline {quoted(name)}", "Choose one from the list of runs.")
        if (manifest := read_document(folder, MANIFEST, Manifest)) is None or manifest.id != name:
            raise InputError(
                f"the folder of the run {name} was pruned or overwritten", "The trend still has its figures."
            )
        return self._opened(folder, name)

    def folder_of(self, run: PastRun) -> Folder | None:
        """None if the run's folder is remote and outside the store."""
        folder = self.store.folder_of(run)
        return folder if folder.is_local or self.store.contains(folder) else None


def path_of(run: str) -> str:
    return f"/runs/{quote(run, safe='')}"


def _opened(folder: Folder, run_id: str | None) -> OpenRun:
    """The id tells a folder that was overwritten from what it held before."""
    stored, manifest = StoredRun.at(folder), read_document(folder, MANIFEST, Manifest)
    if manifest is None:
        return OpenRun(stored, None)
    return OpenRun(stored, PastRun.of(stored.report, manifest.id, manifest.finished, stored.location, manifest.judges))
