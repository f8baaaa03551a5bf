"""A lease says that a process is at work in a folder. It is a file that the process renews while it lives."""

import os
import random
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from hashlib import sha256
from itertools import count
from pathlib import Path
from secrets import token_hex
from typing import Literal, Self

from pydantic import Field

from scoregate.core.errors import InputError, RunError
from scoregate.core.records.report import Document
from scoregate.core.store.documents import read_document
from scoregate.core.store.folder import Folder

LEASE_SECONDS, SECONDS_BETWEEN_RENEWALS = 90.0, 15.0

_TRIES, _LONGEST_PAUSE = 6, 0.3
_CLOCKS_DIFFER = 2.0
"""The start of a process is known only from the time of booting, which is rounded."""


class Lease(Document):
    format: Literal["scoregate.lease/1"] = Field("scoregate.lease/1", alias="schema")
    host: str
    machine: str
    pid: int
    taken: float
    renewed: float

    @classmethod
    def new(cls) -> Self:
        now = time.time()
        return cls(host=socket.gethostname(), machine=_machine(), pid=os.getpid(), taken=now, renewed=now)

    def renewal(self) -> Self:
        return self.model_copy(update={"renewed": time.time()})

    @property
    def is_alive(self) -> bool:
        """Of another process on this machine we can ask the system, and need not wait for its lease to run out."""
        if self.machine != _machine() or self.pid == os.getpid():
            return time.time() - self.renewed < LEASE_SECONDS
        import psutil

        try:
            process = psutil.Process(self.pid)
            return bool(
                process.status() != psutil.STATUS_ZOMBIE and process.create_time() < self.renewed + _CLOCKS_DIFFER
            )
        except psutil.Error as error:
            return not isinstance(error, psutil.NoSuchProcess)

    def __str__(self) -> str:
        return f"process {self.pid} on {self.host}"


class Taken(InputError):
    """Another process holds the lease."""


def holder(folder: Folder, but: str = "") -> Lease | None:
    for name in folder.names():
        with suppress(InputError):
            if name != but and (lease := read_document(folder, name, Lease)) and lease.is_alive:
                return lease
    return None


def taken_by(lease: Lease, what: object) -> Taken:
    hint = f"Let it finish, or stop it. If it dies on another machine, this lasts {LEASE_SECONDS:.0f} seconds more."
    return Taken(f"the run is still going, as {lease}", hint, str(what))


@contextmanager
def leased(folder: Folder, on_loss: Callable[[RunError], None] = lambda error: None) -> Iterator[None]:
    """Raises `Taken` while another process lives in it. `on_loss` hears if one has taken this one for dead."""
    name, lease, is_over = f"{token_hex(8)}.json", Lease.new(), threading.Event()

    def renew() -> None:
        while not is_over.wait(SECONDS_BETWEEN_RENEWALS):
            with suppress(RunError):
                if folder.read(name) is None:
                    on_loss(RunError(f"Its lease in {folder} has run out, and another process has taken over."))
                    return
                folder.write(name, lease.renewal().to_json())

    renewer = threading.Thread(target=renew, name="scoregate-lease", daemon=True)
    try:
        _take(folder, name, lease)
        renewer.start()
        yield
    finally:
        is_over.set()
        if renewer.is_alive():
            renewer.join(SECONDS_BETWEEN_RENEWALS)
        with suppress(RunError):
            folder.remove(name)


def _take(folder: Folder, name: str, lease: Lease) -> None:
    """Each writes first and looks after, so of two that come at once, one at least sees the other and steps back."""
    for tries in count(1):
        folder.write(name, lease.to_json())
        others = [other for other in folder.names() if other != name]
        if (living := holder(folder, but=name)) is None:
            folder.remove_all(others)
            return
        folder.remove(name)
        if tries == _TRIES:
            raise taken_by(living, folder)
        time.sleep(random.uniform(0, _LONGEST_PAUSE))


@cache
def _machine() -> str:
    """Equal where process ids mean the same. Containers and cloned machines may share a host name."""
    marks = [socket.gethostname()]
    with suppress(OSError):
        marks += [Path("/proc/sys/kernel/random/boot_id").read_text(), str(Path("/proc/self/ns/pid").readlink())]
    return sha256(" ".join(marks).encode()).hexdigest()[:16]
