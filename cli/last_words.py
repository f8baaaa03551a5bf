"""Why a command has died, said by a second process, since the command itself cannot."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from datetime import timedelta
from threading import Thread
from typing import IO

from scoregate.core.errors import MORE_MEMORY
from scoregate.core.stopping import past_the
from scoregate.core.watchdog import cancel_exit, exit_after

_SECONDS_TO_STOP_INLINE, _SECONDS_TO_STOP_A_FLOW = 10, 60
_STDERR = 2
_KILLED = (
    "The run's process has ended abruptly. Unless it was told to stop, or your own code crashed it, "
    f"most likely memory ran out. {MORE_MEMORY}"
)
# It forks, so as to be no child of the command: users' code may wait for all children.
# Its input is a dot if the command ends in order, the watchdog's note if that ends it, and else empty.
_SPEAKER = """
import os, sys
if not os.fork() and (heard := os.read(0, 1)) != b".":
    print(sys.argv[2 if heard else 1], file=sys.stderr)
"""


@contextmanager
def last_words(deadline: timedelta | None, inline: bool) -> Iterator[None]:
    """For a run that the system or Polars kills for want of memory. One that does not heed its deadline is ended."""
    if deadline is None:
        # A container's first process takes all others with it, and would get the speaker back as its child.
        with nullcontext() if os.getpid() == 1 else _speaker(_KILLED):
            yield
        return
    grace = _SECONDS_TO_STOP_INLINE if inline else _SECONDS_TO_STOP_A_FLOW
    with _speaker(_KILLED, f"The run broke: {past_the(deadline)}") as ear:
        exit_after(deadline.total_seconds() + grace, ear)
        try:
            yield
        finally:
            cancel_exit()


@contextmanager
def _speaker(*words: str) -> Iterator[IO[bytes] | int]:
    """Gives its input or, where none can start, stderr. Its stdout stays empty, and ends when it does."""
    command, speaker = [sys.executable, "-I", "-S", "-c", _SPEAKER, *words], None
    if os.name == "posix":
        with suppress(OSError):
            speaker = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)
    if speaker is None:
        yield _STDERR
        return
    assert speaker.stdin
    # A scorer's pool of forked processes may outlive the command, and must not hold the input open.
    os.register_at_fork(after_in_child=speaker.stdin.close)
    try:
        # Waiting here for the fork would add 2% to a small run.
        Thread(target=speaker.wait, daemon=True).start()
        yield speaker.stdin
    finally:
        speaker.communicate(b".")
