"""How fast one service is called: within the limits that the suite states, and slower while the server pushes back."""

import math

from scoregate.calls.limits import Limits
from scoregate.calls.replies import CHARACTERS_A_TOKEN, USUAL_REPLY_TOKENS

FIRST_BACKOFF, LONGEST_BACKOFF = 0.5, 30.0

_REFUSALS_TAKEN_AT_THEIR_WORD = 5


def backoff(failures: int) -> float:
    return min(FIRST_BACKOFF * 2.0 ** min(failures - 1, 20), LONGEST_BACKOFF)


class Pace:
    """It reads no clock: all times are given to it, in seconds."""

    def __init__(self, limits: Limits) -> None:
        self.window = limits.concurrency
        """How many calls may be in flight."""
        self.paused_until = -math.inf
        self._limits = limits
        self._next_request = self._next_token = self._narrowed_at = -math.inf
        self._replies_at_this_width = self._refusals = 0
        self._further_tokens = float(USUAL_REPLY_TOKENS)

    @property
    def opens_at(self) -> float:
        return max(self.paused_until, self._next_request, self._next_token)

    def start(self, characters: int, now: float) -> float:
        """Spaces the attempts evenly. Returns the tokens that it expects this one to use."""
        expected = max(0.0, characters / CHARACTERS_A_TOKEN + self._further_tokens)
        self._next_request = now + 60 / self._limits.requests_per_minute
        self._next_token = now + 60 * expected / self._limits.tokens_per_minute
        return expected

    def count(self, characters: int, expected: float, used: int) -> None:
        """Later calls wait for the tokens that a call used beyond what was expected, or get those that it left."""
        self._next_token += 60 * (used - expected) / self._limits.tokens_per_minute
        self._further_tokens = (self._further_tokens + used - characters / CHARACTERS_A_TOKEN) / 2

    def recover(self, *, widen: bool) -> None:
        """After a reply. The window grows by a quarter once more calls than it holds have got through."""
        self._refusals = 0
        self._replies_at_this_width += widen
        if self._replies_at_this_width > self.window:
            self.window = min(self.window + max(1, self.window // 4), self._limits.concurrency)
            self._replies_at_this_width = 0

    def narrow(self, started: float, now: float, at_most: int | None = None) -> bool:
        """Halves the window, unless that was done since this call `started`. Returns whether it did."""
        self._replies_at_this_width = 0
        if started <= self._narrowed_at:
            return False
        self.window, self._narrowed_at = max(1, min(self.window // 2, self.window if at_most is None else at_most)), now
        return True

    def refuse(self, asked: float, started: float, now: float) -> None:
        """After a 429. A server that keeps refusing after the waits that it has `asked` for gets longer ones."""
        self._refusals += self.narrow(started, now)
        doubts = self._refusals - _REFUSALS_TAKEN_AT_THEIR_WORD if asked else max(1, self._refusals)
        self.pause(max(asked, backoff(doubts) if doubts > 0 else 0), now)

    def pause(self, seconds: float, now: float) -> None:
        self.paused_until = max(self.paused_until, now + seconds)
