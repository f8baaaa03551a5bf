"""`scoregate init`: a small suite to start from."""

from importlib.resources import files
from pathlib import Path

from scoregate.core.errors import InputError
from scoregate.core.store.folder import Folder

_FILES = ("suite.yaml", "cases.jsonl", "current.jsonl", "next.jsonl")


def write_starter(folder: Path) -> None:
    if taken := [name for name in _FILES if (folder / name).exists()]:
        raise InputError("it is there already, and would be lost", "Name another folder.", str(folder / taken[0]))
    for name in _FILES:
        Folder.at(folder).write(name, files(__name__).joinpath(name).read_bytes())
