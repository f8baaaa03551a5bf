"""The calls to one service that have timed out, and what they tell of its server."""

import math
from threading import Thread
from typing import NamedTuple

LISTEN_ON = 15.0, 60.0
"""The least and the most seconds for which a connection stays open after its time-out. Between them, as long again."""

_A_MOMENT = 0.05


class Span(NamedTuple):
    """The times of one attempt."""

    started: float
    times_out: float
    hangs_up: float


class Stragglers:
    """A call that has timed out may still be running, and so keeps its place until its thread ends."""

    def __init__(self) -> None:
        self.running: dict[Thread, Span] = {}
        self._last_reply = self._last_slow_reply = -math.inf
        self._quickest = math.inf
        self._has_hung_up = self._never_answers = self._has_a_queue = False

    def span(self, timeout: float, now: float) -> Span:
        """A late reply tells when the server is free again. One that never replies is not waited for."""
        longer = _A_MOMENT if self._never_answers else min(max(timeout, LISTEN_ON[0]), LISTEN_ON[1])
        return Span(now, now + timeout, now + timeout + longer)

    def replied(self, now: float, seconds: float, *, is_slow: bool) -> None:
        self._last_reply, self._has_hung_up, self._never_answers = now, False, False
        self._quickest = min(self._quickest, seconds)
        if is_slow:
            self._last_slow_reply = now

    def release(self, now: float) -> None:
        for thread in [thread for thread in self.running if not thread.is_alive()]:
            span = self.running.pop(thread)
            if now >= span.hangs_up:
                self._has_hung_up = True
                self._never_answers = self._last_reply < span.started and not self._has_a_queue
            elif self._last_slow_reply > -math.inf:
                self._last_slow_reply = now

    def waited_in_a_queue(self, span: Span, window: int, replies: int) -> bool:
        """Whether a time-out is our own doing. `window` calls were allowed, and so many `replies` came meanwhile.

        It is if those came after a long wait, and too few for a server that works on all its calls at once. Such a
        server may also be working still on calls that we have hung up on.
        """
        at_once = (replies - 1) * self._quickest / (span.times_out - span.started) if replies else 0
        is_behind_others = window > 1 and self._last_slow_reply > span.started and at_once <= max(2, window / 4)
        self._has_a_queue |= is_behind_others
        return is_behind_others or (self._has_a_queue and self._has_hung_up)
