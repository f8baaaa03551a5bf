"""How a run tells its user what it is doing."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

log = logging.getLogger("scoregate")


Notice = tuple[str, Sequence[object]]
"""A warning that is yet to be given: its template and arguments."""

_kept: ContextVar[list[Notice] | None] = ContextVar("kept", default=None)

News = int | str
"""How many more things a step has done, or a line that the user should see at once."""
Listener = Callable[[News], None]

_listener: ContextVar[Listener] = ContextVar("listener", default=lambda news: None)


class Count(int):
    """An argument of `warn` that is summed over the parts of a run."""

    def __str__(self) -> str:
        return f"{int(self):,}"


def warn(template: str, subject: str, *arguments: object) -> None:
    """For code that sees a part of a run, perhaps on a worker. The user gets one warning for a template and subject."""
    if (kept := _kept.get()) is None:
        log.warning(template, subject, *arguments)
    else:
        kept.append((template, (subject, *arguments)))


@contextmanager
def warnings_kept() -> Iterator[list[Notice]]:
    token = _kept.set(kept := list[Notice]())
    try:
        yield kept
    finally:
        _kept.reset(token)


def merged(notices: Iterable[Notice]) -> list[Notice]:
    """A notice may have passed through JSON, so any whole number in it is taken for a count."""
    sums: dict[tuple[str, object], list[object]] = {}
    for template, arguments in notices:
        first = sums.get((template, arguments[0]), [0 if isinstance(one, int) else one for one in arguments])
        sums[template, arguments[0]] = [
            Count(a + b) if isinstance(a, int) and isinstance(b, int) else a
            for a, b in zip(first, arguments, strict=True)
        ]
    return [(template, arguments) for (template, _), arguments in sums.items()]


def give_warnings(notices: Iterable[Notice]) -> None:
    for template, arguments in merged(notices):
        log.warning(template, *arguments)


@contextmanager
def news_going_to(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def listener() -> Listener:
    """Whom a step tells its news while it runs, from any of its threads."""
    return _listener.get()


class Progress:
    """Says nothing. The terminal and the flow each put their own in its place."""

    @contextmanager
    def stage(self, label: str, total: int) -> Iterator[Callable[[int], None]]:
        """Yields a function to call, from any thread, with how much of `total` is done so far."""
        yield lambda done: None
