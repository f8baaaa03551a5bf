"""Ends this process when native code holds the interpreter, so that no thread of ours can act.

A regular expression that backtracks is the usual cause. The timer of `faulthandler` needs no interpreter: it writes
to a file, and exits with 1.
"""

import faulthandler
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

_GRACE = 2.0
_LONGEST = 10**8


def exit_after(seconds: float, note: IO[bytes] | int) -> None:
    faulthandler.dump_traceback_later(min(seconds, _LONGEST), exit=True, file=note)


def cancel_exit() -> None:
    faulthandler.cancel_dump_traceback_later()


class Watchdog:
    """For a worker that is replaced when it dies. Until it is `guarding`, it does nothing."""

    def __init__(self) -> None:
        self._note: IO[bytes] | None = None
        self._timeout: float | None = None
        self._lock, self._is_armed = threading.Lock(), False

    @contextmanager
    def guarding(self, note: Path) -> Iterator[None]:
        """One job. The `note` outlasts it only if the process dies, and has content only if that was our doing."""
        with note.open("wb") as self._note:
            try:
                yield
            finally:
                self._note = None
                self.feed()
                note.unlink(missing_ok=True)

    @contextmanager
    def limit(self, timeout: float) -> Iterator[None]:
        """For calls to users' code that may each take so long."""
        self._timeout = timeout
        try:
            self.feed()
            yield
        finally:
            self._timeout = None
            self.feed()

    def feed(self) -> None:
        """Shows that the interpreter is free. Call it a few times a second."""
        with self._lock:
            if (note := self._note) and (timeout := self._timeout):
                exit_after(timeout + _GRACE, note)
                self._is_armed = True
            elif self._is_armed:
                cancel_exit()
                self._is_armed = False


watchdog = Watchdog()
