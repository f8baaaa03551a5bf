"""Stopping a thread from outside, and with it a run: at its deadline, or when it is cancelled."""

import ctypes
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from time import monotonic

from scoregate.core.errors import RESUME, InputError, RunError, quoted
from scoregate.core.wording import HOW_TO_GIVE_A_SPAN, duration, span_in

_SECONDS_BETWEEN_LOOKS = 0.1
_SECONDS_TO_CLEAN_UP = 15

interrupted = threading.Event()
"""Set once any thread of this process has been."""


def interrupt(thread: threading.Thread, error: type[BaseException] = SystemExit) -> None:
    """Ends a thread that spins in Python. One that is blocked ends when it wakes.

    It must never be taken back with NULL: that slows Python 3.11 for good, and hangs it under a debugger or coverage.
    """
    interrupted.set()
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident or 0), ctypes.py_object(error))


class _Stopped(BaseException):
    """Like Ctrl-C, it passes every `except Exception`."""


class Stopper:
    """Any thread may give the `reason` to stop. It is raised in the code that is being watched, now or later."""

    def __init__(self, deadline: timedelta | None = None) -> None:
        self.reason: RunError | None = None
        self.set_deadline(deadline)

    def set_deadline(self, deadline: timedelta | None) -> None:
        """Counted from now."""
        self.deadline, self._began = deadline, monotonic()

    def stop(self, reason: RunError) -> None:
        self.reason = self.reason or reason

    @contextmanager
    def watching(self) -> Iterator[None]:
        watched, is_over, lock = threading.current_thread(), threading.Event(), threading.Lock()

        def watch() -> None:
            while not is_over.wait(_SECONDS_BETWEEN_LOOKS):
                if self._is_due():
                    with lock:
                        if not is_over.is_set():
                            interrupt(watched, _Stopped)
                    is_over.wait(_SECONDS_TO_CLEAN_UP)

        try:
            try:
                if self._is_due():
                    raise _Stopped
                threading.Thread(target=watch, name="scoregate-stopper", daemon=True).start()
                yield
            finally:
                # An interrupt that was sent before the lock was free arrives within this call, at the latest.
                with lock:
                    is_over.set()
        except _Stopped:
            is_over.set()
            raise self.reason from None  # type: ignore[misc]

    def _is_due(self) -> bool:
        if self.deadline is not None and monotonic() - self._began > self.deadline.total_seconds():
            self.stop(RunError(past_the(self.deadline)))
        return self.reason is not None


def past_the(deadline: timedelta) -> str:
    return f"It has not finished by its deadline, {duration(deadline.total_seconds())} after its start. {RESUME}"


def deadline_in(given: str | float | timedelta | None) -> timedelta | None:
    """From the Python API or a flow's parameter: `2h`, seconds, or a timedelta."""
    if given is None:
        return None
    span = (
        span_in(given)
        if isinstance(given, str)
        else timedelta(seconds=given)
        if isinstance(given, int | float)
        else given
    )
    if span is None or span <= timedelta():
        raise InputError(f"`deadline` is {quoted(given)}", HOW_TO_GIVE_A_SPAN.capitalize())
    return span
