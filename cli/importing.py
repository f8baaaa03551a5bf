"""How the commands that are run most often import their work."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from scoregate.core.collector import collector_paused

_BLAS_SPIN = "OPENBLAS_THREAD_TIMEOUT"


@contextmanager
def importing() -> Iterator[None]:
    """NumPy's BLAS threads would spin for 2^28 cycles after its import, waiting for work that never comes.

    They read their setting once, so it can be gone again before users' code could inherit it.
    """
    is_ours = _BLAS_SPIN not in os.environ
    os.environ.setdefault(_BLAS_SPIN, "16")
    try:
        with collector_paused(freeze=True):
            yield
    finally:
        if is_ours:
            del os.environ[_BLAS_SPIN]
