"""Why a command has died, said by a second process, since the command itself cannot."""

import faulthandler
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from scoregate.core.errors import MORE_MEMORY
from scoregate.core.stopping import past_the
from scoregate.core.watchdog import exit_after

_SECONDS_TO_STOP_INLINE, _SECONDS_TO_STOP_A_FLOW = 10, 60
_KILLED = (
    "The run's process has ended abruptly. Unless it was told to stop, or your own code crashed it, "
    f"most likely memory ran out. {MORE_MEMORY}"
)
# Its input ends when the command does, and holds anything only if the watchdog has ended that.
_SPEAKER = "import sys; print(sys.argv[2 if sys.stdin.buffer.read() else 1], file=sys.stderr)"


@contextmanager
def last_words(deadline: timedelta | None, inline: bool) -> Iterator[None]:
    """For a run that the system or Polars kills for want of memory. One that does not heed its deadline is ended."""
    overdue = [] if deadline is None else [f"The run broke: {past_the(deadline)}"]
    command = [sys.executable, "-I", "-S", "-c", _SPEAKER, _KILLED, *overdue]
    try:
        speaker = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True)
    except OSError:
        speaker = None
    if speaker is None:
        yield
        return
    assert speaker.stdin
    if deadline is not None:
        grace = _SECONDS_TO_STOP_INLINE if inline else _SECONDS_TO_STOP_A_FLOW
        exit_after(deadline.total_seconds() + grace, speaker.stdin)
    try:
        yield
    finally:
        if deadline is not None:
            faulthandler.cancel_dump_traceback_later()
        speaker.kill()
        speaker.communicate()
