"""Sets the process up for a command that scores. A caller in Python keeps its own settings."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager

_POLARS_ALLOCATOR = "_RJEM_MALLOC_CONF"


@contextmanager
def importing() -> Iterator[None]:
    """Modules stay until the exit, so the garbage collector is spared searching them, as they load and afterwards."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def configure_numpy_and_polars() -> None:
    """Before they are imported, and only where no user's code runs, since that would inherit the settings."""
    # NumPy's BLAS threads would spin for 2^28 cycles after its import, waiting for work that never comes.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    # With an arena for each of Polars' threads, the memory that one has freed is of no use to the next.
    arenas = f"narenas:{max((os.cpu_count() or 1) // 2, 1)}"
    os.environ[_POLARS_ALLOCATOR] = ",".join(filter(None, (arenas, os.environ.get(_POLARS_ALLOCATOR))))
