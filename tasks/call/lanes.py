"""One worker's share of a judge's calls: its requests, its part of the limits, and a thread for each call in flight."""

import threading
import time
from collections import deque
from dataclasses import dataclass, field
from math import ceil
from typing import NamedTuple

from scoregate.calls.cache import ReplyCache
from scoregate.calls.client import ChatClient, Failure
from scoregate.core.errors import RunError
from scoregate.core.store.folder import Folder
from scoregate.scorers.asking import AskingScorer
from scoregate.scorers.models.verdicts import as_sent

RUNNING = "running"
"""Lanes go on while this file is in their folder. Removing it stops them all, wherever they run."""
HEARTBEAT = 0.25
_GRACE_FOR_CALLS_IN_FLIGHT = 10.0


@dataclass(frozen=True)
class Lane:
    name: str
    scorer: AskingScorer
    address: str
    number: int
    lanes: int
    proven: bool
    cache: ReplyCache
    folder: Folder

    def __str__(self) -> str:
        return f"{self.name} {self.number + 1} of {self.lanes}"

    @property
    def slots(self) -> range:
        """Its part of the scorer's `concurrency`."""
        return range(self.number, self.scorer.concurrency, self.lanes)

    def assign(self, requests: dict[str, str]) -> None:
        """Stores its part of the requests, which is in proportion to its slots."""
        slots, concurrency = self.slots, self.scorer.concurrency
        mine = (pair for place, pair in enumerate(requests.items()) if place % concurrency in slots)
        self.folder.write(f"requests-{self.number}", (f"{key} {request}\n".encode() for key, request in mine))

    def requests(self) -> dict[str, str]:
        lines = (self.folder.read(f"requests-{self.number}") or b"").splitlines()
        return dict(line.decode().split(" ", 1) for line in lines)

    def report(self, done: int) -> None:
        self.folder.write(f"done-{self.number}", b"%d" % done)

    def done(self) -> int:
        return int(self.folder.read(f"done-{self.number}") or 0)


class LaneResult(NamedTuple):
    """The replies are in the cache. An error travels as a result, so that other lanes get to keep their last ones."""

    failures: dict[str, Failure]
    error: RunError | None = None


def call_model(lane: Lane) -> LaneResult:
    """Makes the lane's calls that the cache cannot answer, so a lane that runs twice pays once."""
    requests = lane.requests()
    cached = lane.cache.found(list(requests))
    waiting = deque((key, request) for key, request in requests.items() if key not in cached)
    if not waiting or not lane.folder.has(RUNNING):
        return LaneResult({})
    try:
        if (address := lane.scorer.address) != lane.address:
            raise RunError(f"A worker would call {address}, not {lane.address}. Give all the same environment.")
        with ChatClient(lane.scorer, _Pace(lane).wait, lane.proven) as client:
            return LaneResult(_Crew(lane, client, waiting, list(cached)).run())
    except RunError as error:
        lane.folder.remove(RUNNING)
        return LaneResult({}, error)


@dataclass
class _Crew:
    """The threads of one lane. They are daemons, so that Ctrl-C need not wait for a slow reply."""

    lane: Lane
    client: ChatClient
    waiting: deque[tuple[str, str]]
    finished: list[str]
    failures: dict[str, Failure] = field(default_factory=dict)
    error: Exception | None = None
    halted: bool = False

    def run(self) -> dict[str, Failure]:
        lane = self.lane
        threads = [threading.Thread(target=self._work, daemon=True) for _ in lane.slots[: len(self.waiting)]]
        try:
            for thread in threads:
                thread.start()
            while not _joined(threads, HEARTBEAT) and not self.halted and lane.folder.has(RUNNING):
                lane.report(len(self.finished))
        finally:
            self.halted = True
            self.client.stop()
        if self.error:
            lane.folder.remove(RUNNING)
        _joined(threads, _GRACE_FOR_CALLS_IN_FLIGHT)
        if self.error:
            raise self.error
        return dict(self.failures)

    def _work(self) -> None:
        while not self.halted:
            try:
                key, request = self.waiting.popleft()
            except IndexError:
                return
            try:
                self._call(key, request)
            except Exception as error:
                if not self.halted:
                    self.error, self.halted = error, True

    def _call(self, key: str, request: str) -> None:
        outcome = self.client.complete(as_sent(request))
        if isinstance(outcome, Failure):
            self.failures[key] = outcome
        else:
            self.lane.cache.put(key, outcome.raw)
        self.finished.append(key)


def _joined(threads: list[threading.Thread], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    for thread in threads:
        thread.join(max(0.0, deadline - time.monotonic()))
    return not any(thread.is_alive() for thread in threads)


class _Pace:
    """Spaces a lane's attempts. Several lanes take turns by the clock, and so need no word from each other."""

    def __init__(self, lane: Lane) -> None:
        rate = lane.scorer.requests_per_minute
        self._period = 60 / rate * lane.lanes if rate else 0.0
        self._phase = lane.number / lane.lanes if lane.lanes > 1 else None
        self._free_at = 0.0
        self._lock = threading.Lock()

    def wait(self) -> float:
        """Takes the next turn, and returns the seconds until it."""
        if not self._period:
            return 0.0
        with self._lock:
            now = turn = time.time()
            if self._phase is not None:
                turn = (ceil(now / self._period - self._phase) + self._phase) * self._period
            turn = max(turn, self._free_at)
            self._free_at = turn + self._period
        return turn - now
