"""The errors that reach a user as one plain message, and the exit codes."""

from collections.abc import Iterable
from difflib import get_close_matches
from enum import IntEnum

RESUME = "Continue with --resume, which keeps what is done."
OUT_OF_MEMORY = (
    "Most likely memory ran out. Give each worker 1 GB, or run fewer with --workers. "
    "A smaller --shard-size needs less, and --resume keeps what is done."
)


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
