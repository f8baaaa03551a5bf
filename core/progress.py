"""How a run tells its user what it is doing."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger("scoregate")


class Progress:
    """Says nothing. The terminal and the flow each put their own in its place."""

    @contextmanager
    def stage(self, label: str, total: int) -> Iterator[Callable[[int], None]]:
        """Yields a function to call, from any thread, with how much of `total` is done so far."""
        yield lambda done: None
