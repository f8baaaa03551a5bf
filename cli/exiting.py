"""Ends the command even where a call that was left behind still has threads, which Python would wait for."""

import atexit
import os
from threading import Timer

from scoregate.core.stopping import interrupted

_SECONDS_FOR_THREADS = 5


def limit_the_wait(code: int) -> None:
    """Call it just before the exit. It does nothing unless a call, or the whole run, was interrupted."""
    if interrupted.is_set():
        timer = Timer(_SECONDS_FOR_THREADS, _exit_now, [code])
        timer.daemon = True
        timer.start()
        # Exit handlers run once the threads have ended, and may take as long as they need.
        atexit.register(timer.cancel)


def _exit_now(code: int) -> None:
    import multiprocessing

    for child in multiprocessing.active_children():
        child.kill()
    os._exit(code)
