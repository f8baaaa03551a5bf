"""Calling a user's function many times, so that an exception, an exit or a hang costs only its own call."""

import math
import threading
from collections.abc import Awaitable, Callable, Sequence
from inspect import isawaitable
from queue import SimpleQueue
from time import perf_counter
from typing import Any, NamedTuple

from scoregate.core.usercode.threads import interrupt

_LONGEST_MESSAGE = 500
_LONGEST_WAIT = 0.5  # A waiting thread notices `interrupt` only when it wakes.


class Outcome(NamedTuple):
    value: Any
    error: BaseException | None
    seconds: float


class Overdue(Exception):
    """The call did not return in time."""


def describe(error: BaseException) -> str:
    """The error on one short line."""
    try:
        message = " ".join(str(error).split()).encode(errors="replace").decode()
    except Exception:
        message = ""
    text = message if isinstance(error, Overdue) else f"{type(error).__name__}: {message}".removesuffix(": ")
    return text[:_LONGEST_MESSAGE]


def call_each(
    function: Callable[..., Any],
    arguments: Sequence[tuple[Any, ...]],
    timeout: float,
    concurrency: int = 1,
    keep: Callable[[Any], Any] = lambda value: value,
) -> list[Outcome]:
    """One outcome for each tuple of arguments, in order. The function may be async.

    `keep` turns a returned value into what is kept of it, before the next call can change it. The calls run on daemon
    threads while this one only watches the clock, so a call costs no thread switch. A thread that overruns is left.
    """
    return _Calls(function, arguments, timeout, keep).run(min(concurrency, len(arguments)))


class _Caller(threading.Thread):
    """A thread that is used again, because what a module opens on import, such as SQLite, may be tied to its thread."""

    every: list["_Caller"] = []
    choosing = threading.Lock()

    def __init__(self) -> None:
        super().__init__(name="scoregate-call", daemon=True)
        self.work: SimpleQueue[_Calls] = SimpleQueue()
        self.busy = False
        self.cancel: Callable[[], None] | None = None

    @classmethod
    def take(cls) -> "_Caller":
        """The oldest that is idle."""
        with cls.choosing:
            cls.every = [caller for caller in cls.every if caller.is_alive()]
            caller = next((caller for caller in cls.every if not caller.busy), None)
            if caller is None:
                cls.every.append(caller := cls())
                caller.start()
            caller.busy = True
            return caller

    def run(self) -> None:
        while self.work.get().serve(self):
            pass

    def wait_for(self, awaitable: Awaitable[Any]) -> Any:
        from scoregate.core.usercode.loop import Awaiting

        awaiting = Awaiting(awaitable)
        self.cancel = awaiting.cancel
        try:
            return awaiting.result()
        finally:
            self.cancel = None

    def abandon(self) -> None:
        cancel = self.cancel
        interrupt(self)
        if cancel:
            cancel()


class _Calls:
    def __init__(
        self,
        function: Callable[..., Any],
        arguments: Sequence[tuple[Any, ...]],
        timeout: float,
        keep: Callable[[Any], Any],
    ) -> None:
        self.function, self.timeout, self.keep = function, timeout, keep
        self.waiting = enumerate(arguments)
        self.outcomes: dict[int, Outcome] = {}
        self.overdue = Overdue(f"no answer within {timeout:g} s")
        self.lock = threading.Lock()
        self.caller_left = threading.Condition(self.lock)
        self.callers: dict[_Caller, tuple[int, float]] = {}
        """The call that each thread is making, and when it began."""

    def run(self, concurrency: int) -> list[Outcome]:
        with self.lock:
            try:
                for _ in range(concurrency):
                    self._add_caller()
                while self.callers:
                    earliest = min(perf_counter(), *(began for _, began in self.callers.values()))
                    self.caller_left.wait(min(earliest + self.timeout - perf_counter(), _LONGEST_WAIT))
                    self._replace_overdue_callers()
            finally:
                # After Ctrl-C in a notebook the process lives on, and the calls must not.
                while self.callers:
                    self.callers.popitem()[0].abandon()
        return [self.outcomes[index] for index in range(len(self.outcomes))]

    def serve(self, caller: _Caller) -> bool:
        """Makes calls until none is left. False if the thread was abandoned meanwhile."""
        index, outcome = 0, None
        while True:
            with self.lock:
                if caller not in self.callers:
                    return False
                if outcome is not None:
                    self.outcomes[index] = outcome
                if (following := next(self.waiting, None)) is None:
                    del self.callers[caller]
                    caller.busy = False
                    self.caller_left.notify()
                    return True
                index, arguments = following
                self.callers[caller] = index, perf_counter()
            outcome = self._call(caller, arguments)

    def _call(self, caller: _Caller, arguments: tuple[Any, ...]) -> Outcome:
        began = perf_counter()
        try:
            value = self.function(*arguments)
            if isawaitable(value):
                value = caller.wait_for(value)
            seconds = perf_counter() - began
            if seconds > self.timeout:
                return Outcome(None, self.overdue, seconds)
            return Outcome(self.keep(value), None, seconds)
        except BaseException as error:
            return Outcome(None, error, perf_counter() - began)

    def _add_caller(self) -> None:
        caller = _Caller.take()
        self.callers[caller] = -1, math.inf
        caller.work.put(self)

    def _replace_overdue_callers(self) -> None:
        now = perf_counter()
        for caller, (index, began) in list(self.callers.items()):
            if now - began >= self.timeout:
                self.outcomes[index] = Outcome(None, self.overdue, now - began)
                del self.callers[caller]
                caller.abandon()
                self._add_caller()
