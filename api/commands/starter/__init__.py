"""`scoregate init`: a small suite to start from."""

from importlib.resources import files
from pathlib import Path

from scoregate.core.errors import InputError
from scoregate.core.store.folder import Folder


def write_starter(folder: Path, kind: str) -> None:
    given = sorted(files(__name__).joinpath(kind).iterdir(), key=lambda file: file.name, reverse=True)
    if taken := [file.name for file in given if (folder / file.name).exists()]:
        raise InputError("it is there already, and would be lost", "Name another folder.", str(folder / taken[0]))
    for file in given:
        Folder.at(folder).write(file.name, file.read_bytes())
