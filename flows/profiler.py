"""Keeps Dask's profiler from freezing a worker on Python 3.11.

It calls `sys._current_frames` a hundred times a second. If garbage is collected within that call while another thread
starts, the two wait for each other for good (python/cpython#106883). Python 3.12 never collects there.
"""

import gc
import sys
import threading
from types import FrameType

_current_frames = sys._current_frames
_one_at_a_time = threading.RLock()


def make_safe() -> None:
    if sys.version_info < (3, 12):
        sys._current_frames = _frames_without_collecting


def _frames_without_collecting() -> dict[int, FrameType]:
    with _one_at_a_time:
        was_on = gc.isenabled()
        gc.disable()
        try:
            return _current_frames()
        finally:
            if was_on:
                gc.enable()
