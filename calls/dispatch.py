"""The retry loop of all calls to one service, whether that is a judge's endpoint or a live system.

One process makes all calls to a service at a time. So its limits and pauses need no word between workers.
"""

import heapq
import math
import random
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from time import monotonic
from typing import Any, NamedTuple

from scoregate.calls.failures import FAILURES_IN_AN_OUTAGE, RETRIED, CallFailed, Streak, outage
from scoregate.calls.limits import Limits, Policy
from scoregate.calls.pace import Pace, backoff
from scoregate.calls.replies import Reply
from scoregate.calls.stragglers import Span, Stragglers
from scoregate.core.errors import RESUME, RunError
from scoregate.core.usercode import pool
from scoregate.core.usercode.calls import describe
from scoregate.core.usercode.pool import Outcome, Overdue, Work
from scoregate.core.wording import duration

PATIENCE = 600.0
"""The seconds without a call through after which a run stops."""

_FEWEST_FAILURES_TO_LOSE_PATIENCE = 3
"""One call with a long `timeout` can take all of it."""
_SECONDS_BETWEEN_NEWS = 1.0
_SECONDS_BETWEEN_LOOKS = 0.05
_GRACE_FOR_CALLS_IN_FLIGHT = 10.0
_PAUSE_WORTH_A_LINE = 10.0
_MOST_TIMES_IN_A_QUEUE = 3
_REFUSALS_BEFORE_OTHERS_GO_FIRST = 6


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
    sequel: Callable[[Any, float], "Call | None"] | None = None
    """Given its value and its seconds, the call that goes on with the same subject. Only the last one is heard of."""


class Ended(NamedTuple):
    subject: Any
    value: Any
    failure: CallFailed | None
    seconds: float


@dataclass(frozen=True)
class Service:
    name: str
    limits: Limits
    is_remote: bool = True
    counts_stragglers: bool = True
    stragglers: Stragglers = field(default_factory=Stragglers)


@dataclass(eq=False)
class _History:
    """Of one call. `place` is its number in the order of first attempts."""

    call: Call
    place: int
    retries_used: int = 0
    times_in_a_queue: int = 0
    refusals: int = 0
    replies_at_refusal: int | None = None
    tokens: int | None = None

    def keep(self, value: Any) -> Any:
        if isinstance(value, Reply) and (tokens := value.tokens):
            self.tokens = sum(tokens)
        return self.call.keep(value)


@dataclass(eq=False, slots=True)
class _Try(Work):
    history: _History
    span: Span
    expected_tokens: float
    replies_before: int
    window: int


class Dispatch:
    """`hear` is given the calls that have ended, about once a second. It may stop the rest with a `RunError`.

    A failed call is `held` back until one that is sent afterwards gets through, since it may be part of an outage.
    """

    def __init__(
        self,
        service: Service,
        calls: Iterable[Call],
        hear: Callable[[list[Ended]], None],
        say: Callable[[str], None],
    ) -> None:
        self.streak = Streak(service.name)
        self._service, self._hear, self._say = service, hear, say
        self._pace, self._stragglers = Pace(service.limits), service.stragglers
        self._untried, self._places, self._turns = iter(calls), count(), count()
        self._following = next(self._untried, None)
        self._again: list[tuple[float, int, _History]] = []
        self._ended: list[Ended] = []
        self._held: deque[tuple[float, Ended]] = deque()
        self._running = self._replies = self._failures_since_reply = 0
        self._last_reply = self._last_news = monotonic()
        self._named_pause_until, self._has_named_the_queue = -math.inf, False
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

    def note_reply(self) -> None:
        """The service has answered, also if that is only a part of a call."""
        self._replies += 1
        self._last_reply, self._failures_since_reply = monotonic(), 0

    def take(self) -> _Try | None:
        self._stragglers.release(now := monotonic())
        if self._stop or self._is_full or now < max(self._pace.opens_at, self._next_due):
            return None
        if self._following is None or (self._again and self._again[0][0] <= now):
            history = heapq.heappop(self._again)[2]
        else:
            history, self._following = _History(self._following, next(self._places)), next(self._untried, None)
        self._running += 1
        call = history.call
        span, expected = self._stragglers.span(call.policy.timeout, now), self._pace.start(call.characters, now)
        work = partial(call.send, span.hangs_up - now), call.policy.timeout, history.keep, self._service.is_remote
        return _Try(*work, history, span, expected, self._replies, self._pace.window)

    def report(self, attempt: _Try, outcome: Outcome) -> None:
        self._running -= 1
        try:
            if isinstance(outcome.error, RunError):
                raise outcome.error
            if outcome.error is None:
                self._answered(attempt, outcome)
            else:
                self._failed(attempt, outcome.error, outcome.seconds)
        except RunError as error:
            self._halt(error)

    def seconds_to_wait(self) -> float | None:
        now = monotonic()
        if now - self._last_news >= _SECONDS_BETWEEN_NEWS:
            self._pass_on_news()
        if not (self._running or self._stop) and self._next_due < math.inf:
            self._stop_if_waiting_is_in_vain(now)
        if self._stop:
            return self._stop[1] - now if self._running and now < self._stop[1] else None
        if self._next_due == math.inf:
            return math.inf if self._running else None
        return _SECONDS_BETWEEN_LOOKS if self._is_full else max(self._pace.opens_at, self._next_due) - now

    @property
    def _is_full(self) -> bool:
        return self._running + len(self._stragglers.running) >= self._pace.window

    @property
    def _next_due(self) -> float:
        """While many calls wait for another try, no new one starts: the service may be down."""
        if self._following is not None and len(self._again) < FAILURES_IN_AN_OUTAGE:
            return -math.inf
        return self._again[0][0] if self._again else math.inf

    def _answered(self, attempt: _Try, outcome: Outcome) -> None:
        history, is_slow = attempt.history, outcome.seconds > attempt.timeout / 2
        self.note_reply()
        self._pace.recover(widen=not is_slow)
        self._stragglers.replied(monotonic(), outcome.seconds, is_slow=is_slow)
        if history.tokens is not None:
            self._pace.count(history.call.characters, attempt.expected_tokens, history.tokens)
        self.streak.answer(history.place)
        # The queue is only inferred, so the time that it seems to have cost stays in a system's latency.
        seconds = outcome.seconds + history.times_in_a_queue * attempt.timeout
        if history.call.sequel and (sequel := history.call.sequel(outcome.value, seconds)):
            self._try_again(_History(sequel, next(self._places)), monotonic())
            self._release_held(attempt)
        else:
            self._got_through(attempt, Ended(history.call.subject, outcome.value, None, seconds))

    def _got_through(self, attempt: _Try, ended: Ended) -> None:
        self._release_held(attempt)
        self._ended.append(ended)

    def _release_held(self, attempt: _Try) -> None:
        while self._held and self._held[0][0] <= attempt.span.started and not self._stop:
            self._ended.append(self._held.popleft()[1])

    def _failed(self, attempt: _Try, error: BaseException, seconds: float) -> None:
        history, call, failure, now = attempt.history, attempt.history.call, _failure_of(error), monotonic()
        self._failures_since_reply += 1
        if isinstance(error, Overdue):
            is_free = self._timed_out_in_a_queue(attempt, error, now)
        else:
            is_free = self._slow_down(attempt, failure, now)

        if is_free:
            is_stuck = history.refusals >= _REFUSALS_BEFORE_OTHERS_GO_FIRST and self._following is not None
            self._try_again(history, max(now, self._pace.paused_until) + backoff(history.refusals) if is_stuck else now)
        elif failure.fault in RETRIED and history.retries_used < call.policy.retries:
            history.retries_used += 1
            pause = failure.retry_after or backoff(history.retries_used) * random.uniform(1, 1.25)
            self._try_again(history, now + pause)
        elif failure.fault in ("rejected", "this_case") and (halves := call.halves()):
            for half in halves:
                self._try_again(_History(half, next(self._places)), now)
        else:
            self._give_up(attempt, Ended(call.subject, None, failure, seconds), failure)

        has_tried_enough = self._failures_since_reply >= _FEWEST_FAILURES_TO_LOSE_PATIENCE
        if has_tried_enough and now - self._last_reply > PATIENCE and self._following is not None:
            cause = f"no call has got through for {duration(PATIENCE)}, and the last failed with {failure}"
            raise outage(self._service.name, cause, failure.hint)

    def _timed_out_in_a_queue(self, attempt: _Try, error: Overdue, now: float) -> bool:
        if error.thread and self._service.counts_stragglers:
            self._stragglers.running[error.thread] = attempt.span
        may_be = self._service.is_remote and attempt.history.times_in_a_queue < _MOST_TIMES_IN_A_QUEUE
        replies = self._replies - attempt.replies_before
        if not (may_be and self._stragglers.waited_in_a_queue(attempt.span, attempt.window, replies)):
            return False
        attempt.history.times_in_a_queue += 1
        self._pace.narrow(attempt.span.started, now, at_most=replies // 2)
        if not self._has_named_the_queue:
            self._has_named_the_queue = True
            self._say(
                f"Calls to {self._service.name} time out while others are answered slowly, so they seem to wait in a "
                "queue. They are sent again, fewer at a time. Lower `concurrency`, or raise `timeout`."
            )
        return True

    def _slow_down(self, attempt: _Try, failure: CallFailed, now: float) -> bool:
        """As far as the failure asks for that. Returns whether it is a 429 that uses up no retry."""
        history, is_free = attempt.history, False
        if failure.fault == "limited":
            self._pace.refuse(failure.retry_after, attempt.span.started, now)
            others_get_through = self._running > 0 or history.replies_at_refusal != self._replies
            is_free = history.call.policy.waits_out_limits or others_get_through
            history.refusals, history.replies_at_refusal = history.refusals + 1, self._replies
        elif failure.fault in RETRIED:
            self._pace.pause(failure.retry_after, now)
        until = self._pace.paused_until
        if until - max(now, self._named_pause_until) >= _PAUSE_WORTH_A_LINE and until - now < PATIENCE:
            self._named_pause_until = until
            self._say(f"Pausing calls to {self._service.name} for {duration(until - now)}, to wait out {failure}")
        return is_free

    def _try_again(self, history: _History, due: float) -> None:
        heapq.heappush(self._again, (due, next(self._turns), history))

    def _give_up(self, attempt: _Try, ended: Ended, failure: CallFailed) -> None:
        if failure.fault == "this_case":
            self._last_reply, self._failures_since_reply = monotonic(), 0
            self._got_through(attempt, ended)
        else:
            self._held.append((monotonic(), ended))
        self.streak.fail(attempt.history.place, failure)

    def _stop_if_waiting_is_in_vain(self, now: float) -> None:
        if (until := self._pace.paused_until) > now and until - self._last_reply > PATIENCE:
            wait = f"it refuses calls, and the next pause is {duration(until - now)}"
            cause = f"{wait}. A run waits {duration(PATIENCE)} at most with no call through"
            self._halt(outage(self._service.name, cause, "To give up on calls that it always refuses, set `retries`."))
        elif self._is_full and all(now - span.times_out > PATIENCE for span in self._stragglers.running.values()):
            # Their failures stand, or a resumed run would hang on the same cases.
            stuck = CallFailed(f"no answer within {duration(PATIENCE)}")
            self._ended += [*self.held, *(Ended(one.call.subject, None, stuck, PATIENCE) for _, _, one in self._again)]
            cause = f"calls that timed out {duration(PATIENCE)} ago still run, and `concurrency` allows no more"
            self._halt(RunError(f"{cause}. {RESUME}"))

    def _halt(self, error: RunError) -> None:
        self._stop = self._stop or (error, monotonic() + _GRACE_FOR_CALLS_IN_FLIGHT)

    def _pass_on_news(self) -> None:
        ended, self._ended, self._last_news = self._ended, [], monotonic()
        try:
            self._hear(ended)
        except RunError as error:
            self._halt(error)


def call_once(
    service: str, send: Callable[[float], Any], policy: Policy, say: Callable[[str], None], hint: str = ""
) -> Any:
    """For a call that the run cannot do without."""
    ended: list[Ended] = []
    dispatch = Dispatch(Service(service, Limits(1)), [Call(None, send, lambda value: value, policy)], ended.extend, say)
    dispatch.run()
    ((_, value, failure, _),) = ended + dispatch.held
    if failure:
        raise outage(service, failure.message, hint or failure.hint)
    return value


def _failure_of(error: BaseException) -> CallFailed:
    if isinstance(error, CallFailed):
        # A copy has no `__context__`, which may hold a request's headers and does not survive pickling.
        return CallFailed(*error.args)
    return CallFailed(describe(error), "silent" if isinstance(error, Overdue) else "passing")
