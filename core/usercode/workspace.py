"""The modules of one run of one suite. They are in `sys.modules` only while that run's code is being called.

So a worker or a notebook can run one suite after another, or an edited one, and each sees its own `app`.
"""

import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from importlib.abc import MetaPathFinder, SourceLoader
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from scoregate.core.usercode.sources import files_of

# Enough for two runs that share a cluster. Each may hold a model in memory.
_WORKSPACES_KEPT = 2


class Workspace(MetaPathFinder):
    """Imports from the shipped sources. A module's `__file__` is in the suite's folder, so that it finds its data."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.sources: dict[str, bytes] = {}
        self.modules: dict[str, ModuleType] = {}
        self.tops: set[str] = set()
        self.memory: dict[str, Any] = {}
        """What must last exactly as long as the modules, such as the fact that a set-up has run."""
        self.preparing = threading.RLock()

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name.partition(".")[0] not in self.tops and not (path is None and self._adopts(name)):
            return None
        for file in files_of(name):
            location = self.folder / file
            if file in self.sources or location.is_file():
                loader = _Loader(location, self.sources[file] if file in self.sources else location.read_bytes())
                return spec_from_file_location(name, location, loader=loader)
        inner = name.replace(".", "/") + "/"
        if not any(file.startswith(inner) for file in self.sources):
            return None
        namespace = ModuleSpec(name, None, is_package=True)
        namespace.submodule_search_locations = [str(self.folder / inner)]
        return namespace

    def _adopts(self, name: str) -> bool:
        """Takes on a module whose name was computed at run time, if Python would find it in the folder."""
        files = [str(self.folder / file) for file in files_of(name) if (self.folder / file).is_file()]
        if not files or (found := PathFinder.find_spec(name)) is None or found.origin not in files:
            return False
        self.tops.add(name)
        return True

    def add(self, sources: Mapping[str, bytes]) -> None:
        self.sources |= sources
        self.tops |= {file.partition("/")[0].removesuffix(".py") for file in sources}

    def conflicts_with(self, sources: Mapping[str, bytes]) -> bool:
        return any(self.sources.get(file, source) != source for file, source in sources.items())

    def holds(self, sources: Mapping[str, bytes]) -> bool:
        return sources.items() <= self.sources.items()

    @contextmanager
    def installed(self) -> Iterator[None]:
        displaced = self._take_modules()
        sys.modules.update(self.modules)
        sys.meta_path.insert(0, self)
        sys.path.append(str(self.folder))
        try:
            # A stray `print` must not end up in the report that `--json` writes to stdout.
            with redirect_stdout(sys.stderr):
                yield
        finally:
            with suppress(ValueError):
                sys.meta_path.remove(self)
                del sys.path[-1 - sys.path[::-1].index(str(self.folder))]
            self.modules = self._take_modules()
            sys.modules.update(displaced)

    def _take_modules(self) -> dict[str, ModuleType]:
        names = [name for name in list(sys.modules) if name.partition(".")[0] in self.tops] if self.tops else []
        return {name: sys.modules.pop(name) for name in names}


class _Loader(SourceLoader):
    """Neither reads nor writes bytecode, which litters, and misses an edit that keeps the size and the second."""

    def __init__(self, location: Path, source: bytes) -> None:
        self.location, self.source = str(location), source

    def get_filename(self, fullname: str) -> str:
        return self.location

    def get_data(self, path: str) -> bytes:
        return self.source if path == self.location else Path(path).read_bytes()


class _Workspaces:
    """One is installed at a time. Threads share it, or wait their turn for another."""

    def __init__(self) -> None:
        self.kept: dict[tuple[str, Path], Workspace] = {}
        self.current: Workspace | None = None
        self.users = 0
        self.installation = ExitStack()
        self.turn = threading.Condition()

    @contextmanager
    def entered(self, edition: str, folder: Path, sources: Mapping[str, bytes]) -> Iterator[Workspace]:
        key = edition, folder
        with self.turn:
            while self.current and not (self.current is self.kept.get(key) and self.current.holds(sources)):
                self.turn.wait()
            if self.current is None:
                chosen = self._choose(key, sources)
                self.installation.enter_context(chosen.installed())
                self.current = chosen
            workspace = self.current
            self.users += 1
        try:
            yield workspace
        finally:
            with self.turn:
                self.users -= 1
                if not self.users:
                    self.current = None
                    self.installation.close()
                    self.turn.notify_all()

    def _choose(self, key: tuple[str, Path], sources: Mapping[str, bytes]) -> Workspace:
        workspace = self.kept.pop(key, None)
        if workspace is None or workspace.conflicts_with(sources):
            workspace = Workspace(key[1])
        workspace.add(sources)
        self.kept = dict([*self.kept.items(), (key, workspace)][-_WORKSPACES_KEPT:])
        return workspace


workspaces = _Workspaces()
