"""What looks wrong in one part of a run's inputs, though another part may show that it is not."""

from collections.abc import Iterable
from typing import NamedTuple, Self

from scoregate.core.errors import InputError
from scoregate.core.progress import log


class Doubt(NamedTuple):
    """A warning or a refusal. It stands unless some part clears its `topic`, by giving it no `message`."""

    topic: str
    message: str | InputError | None

    @classmethod
    def unless(cls, is_cleared: object, message: str | InputError) -> Self:
        return cls(str(message), None if is_cleared else message)


def settle(doubts: Iterable[Doubt]) -> None:
    """Given the doubts of all parts, raises or warns of the first on each topic that stands."""
    messages: dict[str, str | InputError | None] = {}
    for topic, message in doubts:
        messages[topic] = message and messages.get(topic, message)
    for message in filter(None, messages.values()):
        if isinstance(message, InputError):
            raise message
        log.warning("%s", message)
