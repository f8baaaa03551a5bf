"""Which Python files a module needs, found by reading its imports."""

import ast
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from hashlib import sha256
from importlib.machinery import PathFinder
from importlib.util import find_spec
from inspect import getattr_static
from itertools import takewhile
from pathlib import Path
from typing import Any

from scoregate.core.errors import InputError, quoted
from scoregate.core.usercode.source_folders import checksums_below

MAX_SOURCE_BYTES = 8 * 2**20

_HIDDEN_IMPORT = re.compile(
    rb"""import_module(\((?!\s*["'][\w.]+["']\s*\))|\s+as\b)|import \*|sys\.path"""
    rb"|__import__|spec_from_file_location|run_path|run_module|resolve_name"
)

_first_read: dict[str, tuple[object, bytes]] = {}
"""By module, with its spec, which each import or reload makes anew."""


def files_of(module: str) -> tuple[str, str]:
    """Where a module may be, as a package or else as a file."""
    path = module.replace(".", "/")
    return f"{path}/__init__.py", f"{path}.py"


def needed_sources(folder: Path, modules: list[str]) -> dict[str, bytes]:
    """The sources of these modules and all that they import from the folder, by path. Installed modules have none."""
    sources, size = dict[str, bytes](), 0
    for _, file, source in _walk(
        modules, lambda module: ((name := _file_beside(folder, module)) and folder / name) or None
    ):
        if (size := size + len(source)) > MAX_SOURCE_BYTES:
            raise InputError(
                f"{quoted(modules[0])} needs more than {MAX_SOURCE_BYTES >> 20} MB of Python source beside the suite",
                "Install it as a package, on the workers too.",
            )
        sources[file.relative_to(folder).as_posix()] = source
    return sources


def source_checksums(modules: list[str], folder: Path | None = None, loaded: Iterable[str] = ()) -> list[Any]:
    """Of all that these modules may run, also outside the folder, as under `pip install -e`.

    Of the installed packages, only the modules' own count. Where a source does not tell what it imports, so do
    the whole folder, every package that was met, and the modules that their import has `loaded`.
    """
    packages = {module.partition(".")[0] for module in modules}

    def locate(module: str) -> Path | None:
        if folder and (name := _file_beside(folder, module)):
            return folder / name
        file = _file_elsewhere(module)
        return None if file and _is_a_library(file) and module.partition(".")[0] not in packages else file

    found = list(_walk(modules, locate))
    sources, folders = {module: versions_in_use(module, source) for module, _, source in found}, list[Path]()
    if any(map(_HIDDEN_IMPORT.search, sources.values())):
        files = {module: file for module in loaded if (file := users_own_file(module))}
        sources |= {name: versions_in_use(name, _read(file)) for name, file in files.items() if _is_source(file)}
        packages_met = {top for module, file, _ in found for top in _packages_around(module, file)[-1:]}
        folders += filter(None, (folder, *sorted(packages_met)))
    return [{name: sha256(source).hexdigest() for name, source in sources.items()}, *map(checksums_below, folders)]


def versions_in_use(module: str, source: bytes) -> bytes:
    """Its source, and the earlier one too if it was edited after its import. This process runs that, a new one not."""
    if (spec := getattr_static(sys.modules.get(module), "__spec__", None)) is None:
        return source
    if module not in _first_read or _first_read[module][0] is not spec:
        _first_read[module] = spec, source
    return b"\n".join(dict.fromkeys([_first_read[module][1], source]))


def users_own_file(module: str) -> Path | None:
    """That of an imported module, unless it is a library's. A plain `getattr` would run one that is loaded lazily."""
    name = getattr_static(sys.modules.get(module), "__file__", None)
    if not isinstance(name, str) or module.partition(".")[0] in {"scoregate", *sys.stdlib_module_names}:
        return None
    return None if _is_a_library(file := Path(name)) else file


def _is_source(file: Path) -> bool:
    return file.suffix == ".py" and file.is_file()


def _is_a_library(file: Path) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(file.parts)


def _walk(modules: list[str], locate: Callable[[str], Path | None]) -> Iterator[tuple[str, Path, bytes]]:
    waiting, seen = list(modules), set()
    while waiting:
        if (module := waiting.pop()) in seen or not module:
            continue
        seen.add(module)
        waiting.append(package := module.rpartition(".")[0])
        if file := locate(module):
            yield module, file, (source := _read(file))
            waiting += _imports(source, module if file.name == "__init__.py" else package)


def _packages_around(module: str, file: Path) -> list[Path]:
    """Their folders, from the inside out. Those that the module's name has need no `__init__.py`."""
    named = module.split(".")[:-1]
    return list(takewhile(lambda place: place.name in named or (place / "__init__.py").is_file(), file.parents))


def _read(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}", "Check its permissions.") from None


def _file_elsewhere(module: str) -> Path | None:
    top, _, rest = module.partition(".")
    if top in sys.stdlib_module_names or top == "scoregate":
        return None
    files = [getattr(sys.modules.get(module), "__file__", None) or ""]
    with suppress(ImportError, ValueError):
        if (spec := find_spec(top)) and rest:
            files += [f"{place}/{file}" for place in spec.submodule_search_locations or () for file in files_of(rest)]
        elif spec:
            files.append(spec.origin or "")
    return next(filter(_is_source, map(Path, files)), None)


def _file_beside(folder: Path, module: str) -> str | None:
    top = module.partition(".")[0]
    file = next((file for file in files_of(module) if (folder / file).is_file()), None)
    if file is None or top in sys.stdlib_module_names or top in ("scoregate", "__main__"):
        return None
    if any((folder / one).is_file() for one in files_of(top)):
        return file
    # As in Python itself, a folder without `__init__.py` gives way to an installed package of its name.
    installed = PathFinder.find_spec(top)
    return None if installed and installed.origin and "site-packages" in installed.origin else file


def _imports(source: bytes, package: str) -> Iterator[str]:
    """Every module that the source may import, inside functions and through `import_module("name")` too."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return  # The import itself will say what is wrong, if it ever comes to this file.
    for node in ast.walk(tree):
        match node:
            case ast.Import(names=names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(module=module, names=names, level=level):
                base = ".".join(filter(None, [package.rsplit(".", level - 1)[0] if level else "", module]))
                yield from (f"{base}.{alias.name}".lstrip(".") for alias in names)
            case ast.Call(
                func=ast.Name(id="import_module") | ast.Attribute(attr="import_module"),
                args=[ast.Constant(value=str(name)), *_],
            ) if all(map(str.isidentifier, name.split("."))):
                yield name
