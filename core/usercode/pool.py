"""The threads on which every call is made, so that an exception, an exit or a hang costs only its own call.

A thread takes its next call itself while the one that started the pool only watches the clock, so a call costs no
thread switch.
"""

import math
import threading
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from inspect import isawaitable
from queue import SimpleQueue
from time import perf_counter
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from scoregate.core.stopping import interrupt

_LONGEST_WAIT = 0.5  # A waiting thread notices `interrupt` only when it wakes.


@dataclass(eq=False, slots=True)
class Work:
    """`function` may be async. `keep` turns its value into what is kept, on the same thread but off the clock.

    One that is abandoned is interrupted wherever it stands, unless it `ends_itself`. An HTTP client has to: an
    interrupt can leave its pool of connections locked, and then all other calls hang.
    """

    function: Callable[[], Any]
    timeout: float
    keep: Callable[[Any], Any]
    ends_itself: bool


class Outcome(NamedTuple):
    value: Any
    error: BaseException | None
    seconds: float


class Overdue(Exception):
    """The call did not return in time. It runs on for as long as its `thread` is alive."""

    def __init__(self, timeout: float, thread: threading.Thread | None = None) -> None:
        super().__init__(f"no answer within {timeout:g} s")
        self.thread = thread


AnyWork = TypeVar("AnyWork", bound=Work)


class Schedule(Protocol[AnyWork]):
    """Decides what runs when. The pool calls one of its methods at a time."""

    def take(self) -> AnyWork | None:
        """What may start now, if anything."""

    def report(self, work: AnyWork, outcome: Outcome) -> None: ...

    def seconds_to_wait(self) -> float | None:
        """How long it has nothing to start, unless work ends before. None ends the pool, and abandons what runs."""


def run(schedule: Schedule[AnyWork]) -> None:
    _Pool(schedule).watch()


def end_if_abandoned() -> None:
    """For work that `ends_itself`, at each place where it safely can."""
    if isinstance(thread := threading.current_thread(), _Caller) and thread.is_abandoned:
        raise SystemExit


class _Caller(threading.Thread):
    """A thread that is used again, because what a module opens on import, such as SQLite, may be tied to its thread."""

    every: list["_Caller"] = []
    choosing = threading.Lock()

    def __init__(self) -> None:
        super().__init__(name="scoregate-call", daemon=True)
        self.pools: SimpleQueue[_Pool[Any]] = SimpleQueue()
        self.busy = self.is_abandoned = False
        self.deadline = math.inf
        self.cancel: Callable[[], None] | None = None

    @classmethod
    def take(cls) -> "_Caller":
        """The oldest that is idle."""
        with cls.choosing:
            caller = next((caller for caller in cls.every if not caller.busy and caller.is_alive()), None)
            if caller is None:
                cls.every = [*(caller for caller in cls.every if caller.is_alive()), caller := cls()]
                caller.start()
            caller.busy = True
            return caller

    def run(self) -> None:
        while self.pools.get().serve(self):
            pass

    def perform(self, work: Work) -> Outcome:
        began = perf_counter()
        self.deadline = began + work.timeout
        try:
            value = work.function()
            if isawaitable(value):
                value = self._wait_for(value)
            self.deadline, seconds = math.inf, perf_counter() - began
            if seconds > work.timeout or self.is_abandoned:
                return Outcome(None, Overdue(work.timeout), seconds)
            return Outcome(work.keep(value), None, seconds)
        except BaseException as error:
            self.deadline = math.inf
            return Outcome(None, error, perf_counter() - began)

    def abandon(self, work: Work) -> None:
        cancel, self.is_abandoned = self.cancel, True
        if not work.ends_itself:
            interrupt(self)
        if cancel:
            cancel()

    def _wait_for(self, awaitable: Awaitable[Any]) -> Any:
        from scoregate.core.usercode.loop import Awaiting

        awaiting = Awaiting(awaitable)
        self.cancel = awaiting.cancel
        try:
            return awaiting.result()
        finally:
            self.cancel = None


class _Pool(Generic[AnyWork]):
    def __init__(self, schedule: Schedule[AnyWork]) -> None:
        self.schedule = schedule
        # An interrupted thread can leave `with condition` holding its lock, but never `with lock`.
        self.lock = threading.Lock()
        self.changed = threading.Condition(self.lock)
        self.running: dict[_Caller, AnyWork] = {}
        self.fault: BaseException | None = None
        """What the schedule raised on a caller's thread."""

    def watch(self) -> None:
        with self.lock:
            try:
                self._start_more()
                while (seconds := self.schedule.seconds_to_wait()) is not None:
                    now = perf_counter()
                    deadlines = (min(caller.deadline - now, work.timeout) for caller, work in self.running.items())
                    self.changed.wait(min(seconds, _LONGEST_WAIT, *deadlines))
                    if self.fault:
                        raise self.fault
                    self._abandon_overdue()
                    self._start_more()
            finally:
                # After Ctrl-C in a notebook the process lives on, and the calls must not.
                while self.running:
                    caller, work = self.running.popitem()
                    caller.abandon(work)

    def serve(self, caller: _Caller) -> bool:
        """Makes calls until none can start. False if the thread was abandoned meanwhile."""
        work = self.running.get(caller)
        while work is not None:
            outcome = caller.perform(work)
            with self.lock:
                if caller not in self.running:
                    return False
                if (work := self._after(work, outcome)) is None:
                    del self.running[caller]
                    caller.busy = False
                    self.changed.notify()
                    return True
                self.running[caller] = work
        return False

    def _after(self, work: AnyWork, outcome: Outcome) -> AnyWork | None:
        try:
            self.schedule.report(work, outcome)
            return self.schedule.take()
        except BaseException as fault:
            self.fault = fault
            return None

    def _start_more(self) -> None:
        while (work := self.schedule.take()) is not None:
            self.running[caller := _Caller.take()] = work
            caller.pools.put(self)

    def _abandon_overdue(self) -> None:
        now = perf_counter()
        for caller in [caller for caller in self.running if caller.deadline <= now]:
            work = self.running.pop(caller)
            caller.abandon(work)
            self.schedule.report(work, Outcome(None, Overdue(work.timeout, caller), work.timeout))
