"""One worker's share of a judge's calls: its requests, its part of the limits, and a thread for each call in flight."""

import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import ceil
from typing import NamedTuple

import numpy as np
import orjson
import polars as pl

from scoregate.calls.cache import ReplyCache
from scoregate.calls.client import ChatClient, Failure
from scoregate.core.errors import RunError
from scoregate.core.store.folder import Folder
from scoregate.scorers.asking import AskingScorer
from scoregate.scorers.models.verdicts import as_sent
from scoregate.tasks.score.judging import open_requests
from scoregate.tasks.shards import Shard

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
    work: Folder
    """Where the shards have put the texts of their requests."""

    def __str__(self) -> str:
        return f"{self.name} {self.number + 1} of {self.lanes}"

    @property
    def slots(self) -> range:
        """Its part of the scorer's `concurrency`."""
        return range(self.number, self.scorer.concurrency, self.lanes)

    def assign(self, calls: pl.DataFrame, shards: Sequence[Shard]) -> None:
        """Stores its part of the keys: in proportion to its slots, and from as few shards as can be."""
        concurrency = self.scorer.concurrency
        turns = np.sort(np.arange(calls.height) % concurrency % self.lanes)
        mine = calls.filter(turns == self.number).group_by("shard", maintain_order=True).agg("key")
        self.folder.write(f"keys-{self.number}", orjson.dumps([(shards[n], keys) for n, keys in mine.iter_rows()]))

    def requests(self) -> Iterator[tuple[str, str | None]]:
        """Its keys, each with its request unless the cache has the reply. Only one shard's are held at a time."""
        for shard, keys in orjson.loads(self.folder.read(f"keys-{self.number}") or b"[]"):
            cached, requests = self.cache.found(keys), open_requests(self.work, Shard(**shard))
            yield from ((key, None if key in cached else requests[key]) for key in keys)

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
    if not lane.folder.has(RUNNING):
        return LaneResult({})
    try:
        if (address := lane.scorer.address) != lane.address:
            raise RunError(f"A worker would call {address}, not {lane.address}. Give all the same environment.")
        with ChatClient(lane.scorer, _Pace(lane).wait, lane.proven) as client:
            return LaneResult(_Crew(lane, client, lane.requests()).run())
    except RunError as error:
        lane.folder.remove(RUNNING)
        return LaneResult({}, error)


@dataclass
class _Crew:
    """The threads of one lane. They are daemons, so that Ctrl-C need not wait for a slow reply."""

    lane: Lane
    client: ChatClient
    waiting: Iterator[tuple[str, str | None]]
    finished: list[str] = field(default_factory=list)
    taking: threading.Lock = field(default_factory=threading.Lock)
    failures: dict[str, Failure] = field(default_factory=dict)
    error: Exception | None = None
    halted: bool = False

    def run(self) -> dict[str, Failure]:
        lane = self.lane
        threads = [threading.Thread(target=self._work, daemon=True) for _ in lane.slots]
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
                with self.taking:
                    if (taken := next(self.waiting, None)) is None:
                        return
                key, request = taken
                if request is not None:
                    self._call(key, request)
                self.finished.append(key)
            except Exception as error:
                if not self.halted:
                    self.error, self.halted = error, True

    def _call(self, key: str, request: str) -> None:
        outcome = self.client.complete(as_sent(request))
        if isinstance(outcome, Failure):
            self.failures[key] = outcome
        else:
            self.lane.cache.put(key, outcome.raw)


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
