"""`scoregate init`: a small suite to start from."""

from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path

from scoregate.core.errors import InputError
from scoregate.core.store.folder import Folder


def write_starter(folder: Path, kind: str) -> None:
    given = sorted(files(__name__).joinpath(kind).iterdir(), key=lambda file: file.name, reverse=True)
    write_new(folder, {file.name: file.read_bytes() for file in given if file.is_file()})


def write_new(folder: Path, contents: Mapping[str, bytes]) -> None:
    if taken := [name for name in contents if (folder / name).exists() or (folder / name).is_symlink()]:
        raise InputError("it is there already, and would be lost", "Name another folder.", str(folder / taken[0]))
    for name, content in contents.items():
        Folder.at(folder).write(name, content)
