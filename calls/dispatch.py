"""The retry loop of all calls to one service, whether that is a judge's endpoint or a live system.

One process makes all calls to a service at a time. So its limits and pauses need no word between workers.
"""

import heapq
import math
import random
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from threading import Thread
from time import monotonic
from typing import Any, NamedTuple

from scoregate.calls.failures import FAILURES_IN_AN_OUTAGE, RETRIED, CallFailed, Streak, outage
from scoregate.calls.pace import Limits, Pace, backoff
from scoregate.calls.replies import Reply
from scoregate.core.errors import RunError
from scoregate.core.usercode import pool
from scoregate.core.usercode.calls import describe
from scoregate.core.usercode.pool import Outcome, Overdue, Work

PATIENCE = 600.0
"""The seconds without a call through after which a run stops."""
LISTEN_ON = 15.0, 60.0
"""The least and the most seconds for which a connection stays open after its time-out. Between them, as long again."""

_SECONDS_BETWEEN_NEWS = 1.0
_SECONDS_BETWEEN_LOOKS = 0.05
_GRACE_FOR_CALLS_IN_FLIGHT = 10.0
_PAUSE_WORTH_A_LINE = 10.0
_TIMES_EXCUSED_BY_A_QUEUE = 3
_FAILURES_THAT_ARE_NO_CHANCE = 3


class Policy(NamedTuple):
    timeout: float
    retries: int
    waits_out_limits: bool = True
    """If not, a 429 uses up a retry when nothing has got through since the call's last one."""


@dataclass(eq=False)
class Call:
    subject: Any
    send: Callable[[float], Any]
    """Makes one attempt. It is given the seconds after which to hang up, if it has a connection."""
    keep: Callable[[Any], Any]
    policy: Policy
    characters: int = 0
    halves: Callable[[], Sequence["Call"]] = tuple
    """The calls to make in its place if it is rejected."""

    place: int | None = None
    failures: int = 0
    excuses: int = 0
    replies_at_refusal: int | None = None
    tokens: int | None = None


class Ended(NamedTuple):
    subject: Any
    value: Any
    failure: CallFailed | None
    seconds: float


@dataclass(eq=False, slots=True)
class _Try(Work):
    call: Call
    place: int
    started: float
    hangs_up: float
    expected_tokens: float
    replies_before: int
    had_company: bool


class Service(NamedTuple):
    name: str
    limits: Limits
    is_remote: bool = True
    overdue: dict[Thread, _Try] | None = None
    """The calls that timed out and still hold a place. Dispatches that follow each other may share it."""
    counts_overdue: bool = True


class Dispatch:
    """`hear` is given the calls that have ended, about once a second. It may stop the rest with a `RunError`.

    A failed call is `held` back until one that is sent afterwards gets through,
    since it may turn out to be part of an outage.
    """

    def __init__(
        self,
        service: Service,
        calls: Iterable[Call],
        hear: Callable[[list[Ended]], None],
        say: Callable[[str], None],
    ) -> None:
        self.streak = Streak(service.name)
        self._held: deque[tuple[float, Ended]] = deque()
        self._service, self._hear, self._say, self._pace = service, hear, say, Pace(service.limits)
        self._untried = iter(calls)
        self._following = next(self._untried, None)
        self._again: list[tuple[float, int, Call]] = []
        self._turns, self._places = count(), count()
        self._overdue = {} if service.overdue is None else service.overdue
        self._ended: list[Ended] = []
        self._running = self._replies = self._failed_tries = 0
        self._last_through = self._last_news = monotonic()
        self._last_slow_reply = self._paused_until_as_said = -math.inf
        self._hangs = self._has_named_the_queue = False
        self._stop: tuple[RunError, float] | None = None

    @property
    def held(self) -> list[Ended]:
        return [ended for _, ended in self._held]

    def run(self) -> None:
        try:
            pool.run(self)
        finally:
            self._pass_on_news()
        if self._stop:
            raise self._stop[0]

    def take(self) -> _Try | None:
        self._release_overdue()
        if self._stop or self._running + len(self._overdue) >= self._pace.window:
            return None
        if (now := monotonic()) < max(self._pace.opens_at, self._next_due()):
            return None
        if self._again and self._again[0][0] <= now:
            call = heapq.heappop(self._again)[2]
        else:
            assert self._following is not None
            call, self._following = self._following, next(self._untried, None)
        self._running += 1
        call.place = next(self._places) if call.place is None else call.place
        timeout = call.policy.timeout
        # A late reply shows that the server is still at work on the call. One that never replies is not waited for.
        seconds = timeout + (_SECONDS_BETWEEN_LOOKS if self._hangs else min(max(timeout, LISTEN_ON[0]), LISTEN_ON[1]))
        work = partial(call.send, seconds), timeout, partial(_kept, call)
        expected = self._pace.start(call.characters, now)
        return _Try(*work, call, call.place, now, now + seconds, expected, self._replies, self._pace.window > 1)

    def report(self, attempt: _Try, outcome: Outcome) -> None:
        self._running -= 1
        try:
            if outcome.error is None:
                self._answered(attempt, outcome)
            elif isinstance(outcome.error, RunError):
                raise outcome.error
            else:
                self._failed(attempt, outcome)
        except RunError as error:
            self._halt(error)

    def seconds_to_wait(self) -> float | None:
        now = monotonic()
        if now - self._last_news >= _SECONDS_BETWEEN_NEWS:
            self._pass_on_news()
        due = self._next_due()
        if not self._running and due < math.inf and (cause := self._why_waiting_is_in_vain(now)):
            self._halt(outage(self._service.name, cause))
        if self._stop:
            return self._stop[1] - now if self._running and now < self._stop[1] else None
        if due == math.inf:
            return math.inf if self._running else None
        if self._running + len(self._overdue) >= self._pace.window:
            return _SECONDS_BETWEEN_LOOKS
        return max(self._pace.opens_at, due) - now

    def _next_due(self) -> float:
        """While many calls wait for another try, no new one starts: the service may be down."""
        if self._following is not None and len(self._again) < FAILURES_IN_AN_OUTAGE:
            return -math.inf
        return self._again[0][0] if self._again else math.inf

    def _answered(self, attempt: _Try, outcome: Outcome) -> None:
        call, is_slow = attempt.call, outcome.seconds > attempt.timeout / 2
        self._replies += 1
        self._pace.recover(widen=not is_slow)
        if is_slow:
            self._last_slow_reply = monotonic()
        if call.tokens is not None:
            self._pace.count(call.characters, attempt.expected_tokens, call.tokens)
        self.streak.answer(attempt.place)
        self._got_through(attempt, Ended(call.subject, outcome.value, None, outcome.seconds))

    def _got_through(self, attempt: _Try, ended: Ended) -> None:
        self._last_through, self._failed_tries, self._hangs = monotonic(), 0, False
        while self._held and self._held[0][0] <= attempt.started:
            self._ended.append(self._held.popleft()[1])
        self._ended.append(ended)

    def _failed(self, attempt: _Try, outcome: Outcome) -> None:
        call, error, now = attempt.call, outcome.error, monotonic()
        assert error is not None
        is_excused = False
        if isinstance(error, Overdue):
            failure, is_excused = CallFailed(str(error), "silent"), self._waited_in_a_queue(attempt, now)
            if error.thread and self._service.counts_overdue:
                self._overdue[error.thread] = attempt
        else:
            # A copy has no `__context__`, which may hold a request's headers and does not survive pickling.
            failure = (
                CallFailed(*error.args) if isinstance(error, CallFailed) else CallFailed(describe(error), "passing")
            )
        if failure.fault == "limited":
            self._pace.refuse(failure.retry_after, attempt.started, now)
            is_excused = call.policy.waits_out_limits or self._running > 0 or call.replies_at_refusal != self._replies
            call.replies_at_refusal = self._replies
        elif failure.fault in RETRIED:
            self._pace.pause(failure.retry_after, now)
        self._name_a_long_pause(failure, now)
        self._failed_tries += 1

        if is_excused:
            self._try_again(call, now)
        elif failure.fault in RETRIED and call.failures < call.policy.retries:
            call.failures += 1
            self._try_again(call, now + (failure.retry_after or backoff(call.failures) * random.uniform(1, 1.25)))
        elif failure.fault in ("rejected", "this_case") and (halves := call.halves()):
            for half in halves:
                self._try_again(half, now)
        else:
            self._give_up(attempt, failure, outcome.seconds)
        is_silence = now - self._last_through > PATIENCE and self._failed_tries >= _FAILURES_THAT_ARE_NO_CHANCE
        if is_silence and self._following is not None:
            cause = f"no call has got through for {_duration(PATIENCE)}, and the last failed with {failure}"
            raise outage(self._service.name, cause, failure.hint)

    def _try_again(self, call: Call, due: float) -> None:
        heapq.heappush(self._again, (due, next(self._turns), call))

    def _give_up(self, attempt: _Try, failure: CallFailed, seconds: float) -> None:
        ended = Ended(attempt.call.subject, None, failure, seconds)
        if failure.fault == "this_case":
            self._got_through(attempt, ended)
        else:
            self._held.append((monotonic(), ended))
        self.streak.fail(attempt.place, failure)

    def _waited_in_a_queue(self, attempt: _Try, now: float) -> bool:
        """It did if replies kept coming meanwhile, each after a long wait. The time-out is then our own doing."""
        in_a_queue = self._service.is_remote and attempt.had_company and self._last_slow_reply > attempt.started
        if not in_a_queue or attempt.call.excuses == _TIMES_EXCUSED_BY_A_QUEUE:
            return False
        attempt.call.excuses += 1
        self._pace.narrow(attempt.started, now, at_most=(self._replies - attempt.replies_before) // 2)
        if not self._has_named_the_queue:
            self._has_named_the_queue = True
            self._say(
                f"Calls to {self._service.name} time out while others are answered slowly, so they seem to wait in a "
                "queue. They are sent again, fewer at a time. Lower `concurrency`, or raise `timeout`."
            )
        return True

    def _release_overdue(self) -> None:
        for thread in [thread for thread in self._overdue if not thread.is_alive()]:
            now = monotonic()
            attempt = self._overdue.pop(thread)
            was_answered = now < attempt.hangs_up
            self._hangs = not was_answered and self._last_through < attempt.started
            if was_answered and self._last_slow_reply > -math.inf:
                self._last_slow_reply = now

    def _name_a_long_pause(self, failure: CallFailed, now: float) -> None:
        until = self._pace.paused_until
        if until - max(now, self._paused_until_as_said) >= _PAUSE_WORTH_A_LINE and until - now < PATIENCE:
            self._paused_until_as_said = until
            self._say(f"Pausing calls to {self._service.name} for {_duration(until - now)}, to wait out {failure}")

    def _why_waiting_is_in_vain(self, now: float) -> str | None:
        if (until := self._pace.paused_until) > now and until - self._last_through > PATIENCE:
            wait = f"it refuses calls, and the next pause is {_duration(until - now)}"
            return f"{wait}. A run waits {_duration(PATIENCE)} at most with no call through"
        if len(self._overdue) >= self._pace.window:
            latest = max(attempt.started + attempt.timeout for attempt in self._overdue.values())
            if now - latest > PATIENCE:
                return f"calls that timed out {_duration(PATIENCE)} ago still run, and `concurrency` allows no more"
        return None

    def _halt(self, error: RunError) -> None:
        self._stop = self._stop or (error, monotonic() + _GRACE_FOR_CALLS_IN_FLIGHT)

    def _pass_on_news(self) -> None:
        ended, self._ended, self._last_news = self._ended, [], monotonic()
        try:
            self._hear(ended)
        except RunError as error:
            self._halt(error)


def call_once(service: str, send: Callable[[float], Any], policy: Policy, say: Callable[[str], None]) -> Any:
    """For a call that the run cannot do without."""
    ended: list[Ended] = []
    dispatch = Dispatch(Service(service, Limits(1)), [Call(None, send, lambda value: value, policy)], ended.extend, say)
    dispatch.run()
    ((_, value, failure, _),) = ended + dispatch.held
    if failure:
        raise outage(service, failure.message, failure.hint)
    return value


def _kept(call: Call, value: Any) -> Any:
    if isinstance(value, Reply) and (tokens := value.tokens):
        call.tokens = sum(tokens)
    return call.keep(value)


def _duration(seconds: float) -> str:
    return f"{seconds:,.0f} seconds" if seconds < 120 else f"{seconds / 60:,.0f} minutes"
