"""The errors that reach a user as one plain message, and the exit codes."""

from collections.abc import Iterable
from difflib import get_close_matches
from enum import IntEnum

RESUME = "Continue with --resume, which keeps what is done."
MORE_MEMORY = (
    "Allow 1 GB for each worker, or for a run with --inline. "
    "Fewer --workers or a smaller --shard-size need less, and --resume keeps what is done."
)
OUT_OF_MEMORY = f"Most likely memory ran out. {MORE_MEMORY}"

_NO_ROOM_FOR_A_THREAD = ("can't start new thread", "can't spawn worker thread", "kind: WouldBlock")
"""As Python and Polars say it. Under a limit on memory, a thread's stack is often the first thing not to fit."""


class Exit(IntEnum):
    PASSED = 0
    BROKE = 1
    USAGE = 2
    REFUSED = 4
    GATE_FAILED = 11
    GATE_UNKNOWN = 12
    NOT_REPRODUCED = 13


class ScoregateError(Exception):
    """An error whose message is all that a user needs."""


class RunError(ScoregateError):
    """The run broke on something outside its inputs: the store, a server, an endpoint."""


class NotReproduced(ScoregateError):
    """A replay came out differently. `differences` names each file, case and metric."""

    def __init__(self, differences: list[str]) -> None:
        super().__init__(differences)
        self.differences = differences

    def __str__(self) -> str:
        return "\n".join(self.differences)


class InputError(ScoregateError):
    """The input is refused: `file, place: cause. hint`. The hint's public name is `mend`."""

    def __init__(self, cause: str, mend: str = "", file: str = "", place: str = "") -> None:
        # All four go to Exception, so that the error survives the pickling between a worker and the flow.
        super().__init__(cause, mend, file, place)
        self.cause, self.hint, self.file, self.place = cause, mend, file, place

    @property
    def mend(self) -> str:
        return self.hint

    def at(self, file: str, place: str = "") -> "InputError":
        """The same error, with the file and place filled in where its raiser did not know them."""
        return self if self.file else InputError(self.cause, self.hint, file, self.place or place)

    def __str__(self) -> str:
        where = ", ".join(part for part in (self.file, self.place) if part)
        cause = self.cause if self.cause.endswith("?") else f"{self.cause.rstrip('.')}."
        return f"{where}{': ' if where else ''}{cause} {self.hint}".strip()


def is_out_of_memory(error: BaseException) -> bool:
    """Where a buffer cannot grow, Polars passes that on as an error of I/O that gives no cause."""
    said = str(error)
    has_no_cause = (type(error) is OSError and not said) or said.endswith("underlying IO error: ")
    return isinstance(error, MemoryError) or has_no_cause or any(sign in said for sign in _NO_ROOM_FOR_A_THREAD)


def shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def quoted(text: object, limit: int = 80) -> str:
    """Users' text for a message: in quotes, on one line, and short."""
    return repr(shortened(str(text), limit))


def suggestion(word: str, choices: Iterable[str]) -> str:
    """The hint for a misspelt name: the nearest choice, or else the first few."""
    names = list(dict.fromkeys(choices))
    if close := get_close_matches(word, names, n=1):
        return f"Did you mean {quoted(close[0], 200)}?"
    if not names:
        return "There are none to choose from."
    return f"Choose from: {', '.join(names[:30])}{', …' if len(names) > 30 else ''}."
