"""Which of the Python files beside a suite a module needs, found by reading its imports."""

import ast
import sys
from collections.abc import Iterator
from importlib.machinery import PathFinder
from pathlib import Path

from scoregate.core.errors import InputError, quoted

MAX_SOURCE_BYTES = 8 * 2**20


def files_of(module: str) -> tuple[str, str]:
    """Where a module may be, as a package or else as a file."""
    path = module.replace(".", "/")
    return f"{path}/__init__.py", f"{path}.py"


def needed_sources(folder: Path, modules: list[str]) -> dict[str, bytes]:
    """The sources of these modules and all that they import from the folder, by path. Installed modules have none."""
    sources: dict[str, bytes] = {}
    waiting, seen, size = list(modules), set(), 0
    while waiting:
        if (module := waiting.pop()) in seen or not module:
            continue
        seen.add(module)
        package = module.rpartition(".")[0]
        waiting.append(package)
        if (file := _file_beside(folder, module)) is None:
            continue
        if (size := size + (folder / file).stat().st_size) > MAX_SOURCE_BYTES:
            raise InputError(
                f"{quoted(modules[0])} needs more than {MAX_SOURCE_BYTES >> 20} MB of Python source beside the suite",
                "Install it as a package, on the workers too.",
            )
        try:
            sources[file] = (folder / file).read_bytes()
        except OSError as error:
            raise InputError(f"cannot read {file}: {error.strerror}", "Check its permissions.") from None
        waiting += _imports(sources[file], module if file.endswith("/__init__.py") else package)
    return sources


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
    except (SyntaxError, ValueError):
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
