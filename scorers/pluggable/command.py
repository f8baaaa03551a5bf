"""Running an external scorer's program, and finding the cases that make it crash or hang."""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from random import Random
from secrets import token_hex
from tempfile import TemporaryFile
from time import monotonic
from typing import IO, Any, TypeVar

from scoregate.core.errors import RunError, quoted
from scoregate.core.records.verdict import Unscored
from scoregate.core.store.folder import Folder
from scoregate.core.usercode.source_folders import checksums_below
from scoregate.core.usercode.sources import source_checksums

Item = TypeVar("Item")

MAX_PRINTED_BYTES = 256 * 2**20

# A program that fails on this many single cases from all over a batch, and on none succeeds, is taken to be broken.
CRASHES_TO_GIVE_UP = 32
HANGS_TO_GIVE_UP = 4

_DEADLINE = "scorer_deadline"
_MODULE = re.compile(r"\w[\w.-]{0,99}")
_SOURCE_SUFFIXES = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb", ".pl", ".php", ".r", ".jl", ".go", ".java")
_MOST_SOURCES = 10_000
"""Files and folders. A suite may lie at the top of a home folder, or of a whole disk."""


def locate(program: str, folder: Path) -> str | None:
    """A bare name is looked up on PATH, and a path from the suite's folder."""
    return shutil.which(str(folder / program) if "/" in program or os.sep in program else program)


def checksums_behind(command: Sequence[str], folder: Path) -> list[Any]:
    """Of the files that it names, also within a line for a shell, of their imports, and of the folder's sources."""
    if (in_the_folder := checksums_below(folder, _SOURCE_SUFFIXES, _MOST_SOURCES)) is None:
        return [token_hex(32)]
    words = [*command, *(word for argument in command for word in _words_in(argument))]
    read = (folder / word for before, word in pairwise(["", *words]) if not before.endswith(">"))
    files = dict.fromkeys(file.resolve() for file in read if os.path.isfile(file))  # noqa: PTH113 - never raises
    modules = [f"{word}.__main__" for flag, word in pairwise(words) if flag == "-m" and _MODULE.fullmatch(word)]
    return [
        in_the_folder,
        *(Folder.at(file.parent).checksum(file.name) for file in files),
        *(source_checksums([file.stem], file.parent) for file in files if file.suffix == ".py"),
        source_checksums(modules, folder),
    ]


def _words_in(line: str) -> list[str]:
    words = shlex.shlex(line, posix=True, punctuation_chars=True)
    words.whitespace_split = True
    try:
        return list(words)
    except ValueError:
        return []


def run_command(command: Sequence[str], folder: Path, given: bytes, timeout: float) -> bytes | Unscored:
    """What the program printed, or why that is of no use."""
    if (program := locate(command[0], folder)) is None or not folder.is_dir():
        raise RunError(
            f"A worker lacks the program {quoted(command[0])} or the folder {folder}. An external scorer needs both."
        )
    try:
        # Files and not pipes: a child that the program leaves behind would hold a pipe open.
        with TemporaryFile() as stdin, TemporaryFile() as stdout, TemporaryFile() as stderr:
            stdin.write(given)
            stdin.seek(0)
            process = subprocess.Popen([program, *command[1:]], cwd=folder, stdin=stdin, stdout=stdout, stderr=stderr)
            if (failure := _wait(process, timeout, (stdout, stderr))) is not None:
                return failure
            if process.returncode:
                return Unscored("scorer_failed", f"exit {process.returncode}: {_complaint(stderr)}".removesuffix(": "))
            stdout.seek(0)
            return stdout.read()
    except OSError as error:
        raise RunError(f"Cannot run {quoted(command[0])}: {error.strerror}.") from None


def isolating(attempt: Callable[[list[Item]], list[Any] | Unscored], items: list[Item]) -> list[Any]:
    """A result for each item, where `attempt` gives those of several or fails as a whole. Failures are bisected."""
    results: dict[int, Any] = {}

    def tried(indexes: list[int]) -> Unscored | None:
        outcome = attempt([items[index] for index in indexes])
        if not isinstance(outcome, Unscored):
            results.update(zip(indexes, outcome, strict=True))
            return None
        if len(indexes) == 1:
            results[indexes[0]] = outcome
        return outcome

    def bisect(indexes: list[int]) -> None:
        for half in (indexes[: len(indexes) // 2], indexes[len(indexes) // 2 :]):
            if half and tried(half) is not None and len(half) > 1:
                bisect(half)

    everything = list(range(len(items)))
    if items and tried(everything) is not None and len(items) > 1:
        hangs = 0
        for crashes, index in enumerate(Random(0).sample(everything, len(items)), 1):
            if (failure := tried([index])) is None:
                break
            hangs += failure.reason == _DEADLINE
            if crashes == CRASHES_TO_GIVE_UP or hangs == HANGS_TO_GIVE_UP:
                return [results.get(index, failure) for index in everything]
        bisect([index for index in everything if index not in results])
    return [results[index] for index in everything]


def _wait(process: subprocess.Popen[bytes], timeout: float, printed: Sequence[IO[bytes]]) -> Unscored | None:
    deadline = monotonic() + timeout
    try:
        while True:
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.02)
            if sum(os.fstat(file.fileno()).st_size for file in printed) > MAX_PRINTED_BYTES:
                return Unscored("scorer_failed", f"it printed more than {MAX_PRINTED_BYTES >> 20} MB")
            if process.returncode is not None:
                return None
            if monotonic() > deadline:
                return Unscored(_DEADLINE, f"no answer within {timeout:g} s")
    finally:
        if process.poll() is None:
            _kill_with_children(process)


def _kill_with_children(process: subprocess.Popen[bytes]) -> None:
    # The program stays in our process group, so that Ctrl-C reaches it; its children must then be found one by one.
    import psutil

    children = []
    with suppress(psutil.Error):
        children = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    process.wait()
    for child in children:
        with suppress(psutil.Error):
            child.kill()


def _complaint(stderr: IO[bytes]) -> str:
    """The last line that speaks of an error, or else the last line."""
    stderr.seek(max(0, stderr.seek(0, os.SEEK_END) - 8192))
    lines = stderr.read().decode(errors="replace").strip().splitlines() or [""]
    return next((line for line in reversed(lines) if "error:" in line.casefold()), lines[-1])
