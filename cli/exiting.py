"""Ends the command even where an abandoned call still has threads or processes, which Python would wait for."""

import atexit
import os
from threading import Timer
from typing import TYPE_CHECKING

from scoregate.core.stopping import interrupted

if TYPE_CHECKING:
    from multiprocessing.process import BaseProcess

_SECONDS_FOR_THREADS = 5


def limit_the_wait(code: int) -> None:
    """Call it just before the exit. It does nothing unless a call, or the whole run, was interrupted."""
    if interrupted.is_set():
        # What they still print must not follow the report.
        os.dup2(2, 1)
        timer = Timer(_SECONDS_FOR_THREADS, _exit_now, [code])
        timer.daemon = True
        timer.start()
        atexit.register(_before_the_other_exit_handlers, timer)


def _before_the_other_exit_handlers(timer: Timer) -> None:
    """The threads have ended by now. Once the processes have too, the handlers may take as long as they need."""
    for child in _children():
        if not child.daemon:
            child.join()
    timer.cancel()


def _exit_now(code: int) -> None:
    for child in _children():
        child.kill()
    os._exit(code)


def _children() -> "list[BaseProcess]":
    from multiprocessing import active_children

    return active_children()
