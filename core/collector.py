"""Keeps Python's garbage collector from searching what imports make. It is on again for all real work."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused(*, freeze: bool = False) -> Iterator[None]:
    """Imports make lasting objects, a million in Prefect's case, and searching them takes up to a third of the time.

    `freeze` keeps them out of all later searches too. It is for a process of our own, and not for a caller's.
    """
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if freeze:
            gc.freeze()
        elif not gc.get_freeze_count():
            # This counts them all as old, without the two searches that would take them there.
            gc.freeze()
            gc.unfreeze()
        if was_on:
            gc.enable()
