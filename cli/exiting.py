"""Ends the command even where an abandoned call still has threads or processes, which Python would wait for."""

import atexit
import os
from threading import Event, Timer

from scoregate.core.stopping import interrupted

_SECONDS_TO_END = 5


def limit_the_wait(code: int) -> None:
    """Call it just before the exit. It does nothing unless a call, or the whole run, was interrupted."""
    if interrupted.is_set():
        # What they still print must not follow the report.
        os.dup2(2, 1)
        # Exit handlers run once all threads have ended, and this one first. They may take as long as they need.
        atexit.register((threads_have_ended := Event()).set)
        timer = Timer(_SECONDS_TO_END, _stop_waiting, [code, threads_have_ended])
        timer.daemon = True
        timer.start()


def _stop_waiting(code: int, threads_have_ended: Event) -> None:
    from multiprocessing import active_children

    is_stuck = not threads_have_ended.is_set()
    for child in active_children():
        child.kill()
    if is_stuck:
        os.write(2, b"Your code still has threads running. scoregate exits without them.\n")
        os._exit(code)
