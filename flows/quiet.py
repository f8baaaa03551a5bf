"""Keeps the logs of Prefect and Dask off the terminal. A flow run's own log still reaches the Prefect API."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module

_NOISY = (
    *("prefect", "prefect._internal", "EventsWorker", "APILogWorker", "websockets"),
    *("distributed", "tornado", "tornado.application"),
)


@contextmanager
def quietly() -> Iterator[None]:
    """Imports both, because that is when they set up their logging."""
    root = logging.getLogger()
    handlers, level = list(root.handlers), root.level
    import_module("prefect.main")
    import_module("distributed")
    root.handlers = handlers
    root.setLevel(level)
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", module=r"(prefect|distributed|dask)\b")
        for name in _NOISY:
            stack.enter_context(_muted(logging.getLogger(name)))
        yield


@contextmanager
def _muted(logger: logging.Logger) -> Iterator[None]:
    before = logger.handlers, logger.propagate
    logger.handlers, logger.propagate = [logging.NullHandler()], False
    try:
        yield
    finally:
        logger.handlers, logger.propagate = before
