"""The functions of one scorer or system, found when the suite is loaded and ready to travel to any worker."""

import inspect
import pickle
import sys
import traceback
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from hashlib import sha256
from importlib import import_module
from pathlib import Path
from secrets import token_hex
from typing import Any, Self

from scoregate.core.digests import digest
from scoregate.core.errors import InputError, RunError, quoted, suggestion
from scoregate.core.usercode.calls import call_each, describe
from scoregate.core.usercode.reference import Given, module_of, pickled, source_of, state_of
from scoregate.core.usercode.sources import files_of, needed_sources, source_checksums
from scoregate.core.usercode.workspace import Workspace, workspaces

Functions = dict[str, Callable[..., Any]]

SECONDS_TO_PREPARE = 600

_edition = token_hex(8)
_loaded_by: defaultdict[tuple[Path, str], set[str]] = defaultdict(set)
"""The modules that importing one has loaded. They are remembered, since a second import loads none."""


def start_afresh() -> None:
    """Code that is found from now on is imported anew, here and on the workers: its data files may have changed."""
    global _edition
    _edition = token_hex(8)


@dataclass
class UserCode:
    references: dict[str, str]
    """`module:name` by role, such as `function` or `setup`."""
    folder: Path
    sources: dict[str, bytes]
    given: Functions | bytes
    """The callables that came from the Python API; on a worker, their pickle."""
    edition: str
    token: str = field(default_factory=lambda: token_hex(8))

    @classmethod
    def find(cls, folder: Path, **references: str) -> Self:
        """Imports each function, from beside the suite or else installed, and refuses one that cannot be had."""
        given = {role: one.function for role, one in references.items() if isinstance(one, Given)}
        named = {role: one for role, one in references.items() if role not in given}
        sources = needed_sources(folder, [one.partition(":")[0] for one in named.values()])
        code = cls(named, folder.absolute(), sources, given, _edition)
        with code._workspace() as workspace:
            code._functions(workspace)
        return code

    @contextmanager
    def loaded(self, repeat_id: str = "") -> Iterator[Functions]:
        """The functions by role, to be called inside the block. A `setup` runs first, once a process and repeat."""
        with self._workspace() as workspace:
            with workspace.preparing:
                try:
                    functions = self._functions(workspace)
                except InputError as error:
                    hint = "A worker needs the same packages, and any data files, as the machine that starts the run."
                    raise RunError(f"On a worker, {error.cause.rstrip('.')}. {hint}") from None
                if repeat_id and "setup" in functions and repeat_id not in workspace.memory:
                    if failure := call_each(functions["setup"], [()], SECONDS_TO_PREPARE)[0].error:
                        raise RunError(f"`setup` failed{self._place(failure)}: {describe(failure)}")
                    workspace.memory[repeat_id] = True
            yield functions

    def digest(self, role: str) -> str:
        """Of the source of the function's module, whatever line ends a checkout gave it."""
        files = files_of(self.references[role].partition(":")[0]) if role in self.references else ()
        with self.loaded() as functions:
            source = next((self.sources[file] for file in files if file in self.sources), source_of(functions[role]))
        return "sha256:" + sha256(source.replace(b"\r\n", b"\n")).hexdigest()

    def fingerprint(self) -> str:
        """Changes with any source file that the functions may run, short of libraries, and with a callable's state."""
        with self.loaded() as functions:
            named = [reference.partition(":")[0] for reference in self.references.values()]
            loaded = [one for module in named for one in _loaded_by[self.folder, module]]
            checksums = source_checksums([*named, *map(module_of, functions.values())], self.folder, loaded)
        state = state_of(self.given) if self.given and isinstance(self.given, dict) else None
        return digest("scoregate.sources/1", [checksums, [self.digest(role) for role in sorted(functions)], state])

    def argument_counts(self, role: str) -> range:
        """How many arguments, up to two, the function can be called with. One that does not tell is believed."""
        with self.loaded() as functions:
            counts = [count for count in range(3) if _takes(functions[role], count)]
        return range(counts[0], counts[-1] + 1) if counts else range(0)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | ({"given": pickled(self.given)} if self.given and isinstance(self.given, dict) else {})

    def _workspace(self) -> AbstractContextManager[Workspace]:
        return workspaces.entered(self.edition, self.folder, self.sources)

    def _functions(self, workspace: Workspace) -> Functions:
        if self.token not in workspace.memory:
            functions = {role: self._imported(reference) for role, reference in self.references.items()}
            given = self.given if isinstance(self.given, dict) else self._prepared(pickle.loads, self.given)
            workspace.memory[self.token] = functions | given
        return dict(workspace.memory[self.token])

    def _imported(self, reference: str) -> Callable[..., Any]:
        module, _, path = reference.partition(":")
        if module in sys.stdlib_module_names and (self.folder / f"{module}.py").is_file():
            raise InputError(f"{module}.py has the name of a module of Python itself", "Rename it.")
        known = set(sys.modules)
        found = self._prepared(import_module, module)
        _loaded_by[self.folder, module] |= set(sys.modules) - known
        for name in path.split("."):
            if not hasattr(found, name):
                names = [one for one, value in inspect.getmembers_static(found, callable) if not one.startswith("_")]
                raise InputError(f"the module {quoted(module)} has no {quoted(path)}", suggestion(name, names))
            found = getattr(found, name)
        if not callable(found):
            raise InputError(f"{quoted(reference)} is not a function", "Name something that can be called.")
        return found  # type: ignore[no-any-return]

    def _prepared(self, load: Callable[[Any], Any], what: str | bytes) -> Any:
        """Imports on the thread that will make the calls."""
        value, error, _ = call_each(load, [(what,)], SECONDS_TO_PREPARE)[0]
        if error is None:
            return value
        name = what if isinstance(what, str) else "the function"
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            beside = [path.stem for path in sorted(self.folder.glob("*.py"))]
            hint = f"Put {files_of(name)[1]} beside the suite, or install it."
            raise InputError(
                f"there is no module {quoted(name)}", f"{hint} {suggestion(name, beside)}" if beside else hint
            )
        raise InputError(f"importing {quoted(name)} failed{self._place(error)}: {describe(error)}", "Mend the module.")

    def _place(self, error: BaseException) -> str:
        """The last line of the user's own files that the error passed through."""
        for frame in reversed(traceback.extract_tb(error.__traceback__)):
            if (file := Path(frame.filename)).is_relative_to(self.folder) and "site-packages" not in file.parts:
                return f" at {file.relative_to(self.folder)}, line {frame.lineno}"
        return ""


def _takes(function: Callable[..., Any], count: int) -> bool:
    # A decorator may supply arguments of the function that it wraps, so its own signature counts if it has a plain one.
    try:
        signature = inspect.signature(function, follow_wrapped=False)
        if any(one.kind is one.VAR_POSITIONAL for one in signature.parameters.values()):
            signature = inspect.signature(function)
        signature.bind(*range(count))
    except (TypeError, ValueError) as error:
        return isinstance(error, ValueError)
    return True
