"""Sends requests through the Batch API. A batch is noted in the store before it is waited for, so it is paid once."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import partial
from hashlib import sha256
from typing import Any, Literal

import orjson
from msgspec import Struct
from pydantic import Field

from scoregate.calls.client import ModelClient
from scoregate.calls.dispatch import Call, Dispatch, Service, call_once
from scoregate.calls.failures import RETRIED, CallFailed, Fault, excerpt, outage
from scoregate.calls.grouping import bounded_groups
from scoregate.calls.limits import Limits, Policy
from scoregate.calls.replies import Reply
from scoregate.calls.wire import as_sent
from scoregate.core.digests import bare
from scoregate.core.records.report import Document
from scoregate.core.store.documents import required
from scoregate.core.store.folder import Folder

MOST_LINES, MOST_BYTES = 50_000, 100 * 10**6
"""OpenAI takes files of twice that size, but one is held in memory."""
FIRST_POLL, LONGEST_POLL = 1.0, 60.0

_LEAST_TIMEOUT = 600.0
"""Files take longer than calls."""
_SECONDS_TO_DELETE = 10.0
_GOES_ON: tuple[Fault, ...] = ("hopeless", *RETRIED)
"""The faults that do not settle a line. The first that any line has decides what the retry loop does."""
_IF_LOST = "If the provider has lost the batch, only a run without --resume submits it again."
_OVER = ("completed", "expired", "failed", "cancelled")


class Submitted(Document):
    format: Literal["scoregate.batch/1"] = Field("scoregate.batch/1", alias="schema")
    file: str
    batch: str | None = None
    """None while it is not known whether a batch was started on the file."""
    keys: list[str]

    @property
    def name(self) -> str:
        return f"{sha256(self.file.encode()).hexdigest()[:16]}.json"


class Batches(Struct, frozen=True):
    """`keep` stores replies by their keys. `watch` is told how many lines are done, and may raise to stop waiting."""

    client: ModelClient
    policy: Policy
    folder: Folder
    keep: Callable[[dict[str, Reply]], None]
    watch: Callable[[int], None]
    say: Callable[[str], None]

    def answer(
        self, keys: Collection[str], requests: Callable[[Collection[str]], Iterable[tuple[str, str]]]
    ) -> dict[str, CallFailed]:
        """Returns the failures that are left after the retries. `requests` gives the bodies for some of the keys.

        To the retry loop this is one call, which fails for as long as any line is worth another batch.
        """
        failures: dict[str, CallFailed] = {}
        waiting = set(keys)

        def attempt(_: float) -> None:
            notes = (required(self.folder, name, Submitted) for name in self.folder.names())
            batches = [self._started(noted) for noted in notes if not waiting.isdisjoint(noted.keys)]
            unsent = waiting.difference(*(batch.keys for batch in batches))
            batches += map(self._submitted, bounded_groups(self._lines(requests(unsent)), MOST_LINES, MOST_BYTES))
            failed = self._collected(batches, done=len(keys) - len(waiting))
            for key in (answered := waiting - failed.keys()):
                failures.pop(key, None)
            if answered:
                dispatch.note_reply()
            failures.update(failed)
            waiting.intersection_update(key for key, failure in failed.items() if failure.fault in _GOES_ON)
            if waiting:
                raise min((failed[key] for key in waiting), key=lambda failure: _GOES_ON.index(failure.fault))

        call = Call(None, attempt, lambda value: value, self.policy._replace(timeout=math.inf))
        dispatch = Dispatch(Service(self.client.name, Limits(1)), [call], lambda ended: None, self.say)
        dispatch.run()
        return {key: ended.failure for ended in dispatch.held if ended.failure for key in waiting} | failures

    def _lines(self, requests: Iterable[tuple[str, str]]) -> Iterator[tuple[str, bytes]]:
        for key, request in requests:
            line = {"custom_id": bare(key), "method": "POST", "url": self.client.batch_path, "body": as_sent(request)}
            yield key, orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE)

    def _submitted(self, lines: dict[str, bytes]) -> Submitted:
        noted = Submitted(file=self._call(partial(self.client.upload, b"".join(lines.values()))), keys=list(lines))
        self.folder.write(noted.name, noted.to_json())
        noted = self._started(noted, may_have_started=False)
        self.say(f"Batch {excerpt(noted.batch)} of {len(lines):,} requests may take a day. --resume collects it too.")
        return noted

    def _started(self, noted: Submitted, may_have_started: bool = True) -> Submitted:
        """An attempt that seemed to fail may have started the batch all the same."""

        def start(seconds: float) -> str:
            nonlocal may_have_started
            earlier = self.client.batch_of(noted.file, seconds) if may_have_started else None
            may_have_started = True
            try:
                return earlier or self.client.start_batch(noted.file, seconds)
            except CallFailed as failure:
                if failure.fault not in RETRIED:  # The file may have expired, so a resumed run uploads another.
                    self.folder.remove(noted.name)
                raise

        if noted.batch is None:
            noted = noted.model_copy(update={"batch": self._call(start)})
            self.folder.write(noted.name, noted.to_json())
        return noted

    def _collected(self, batches: list[Submitted], done: int) -> dict[str, CallFailed]:
        failures: dict[str, CallFailed] = {}
        pause = FIRST_POLL
        while batches:
            states = [(noted, self._call(partial(self.client.batch, str(noted.batch)), _IF_LOST)) for noted in batches]
            for noted, state in states:
                if state.get("status") in _OVER:
                    failures |= self._collect(noted, state)
                    done += len(noted.keys)
            running = [(noted, state) for noted, state in states if state.get("status") not in _OVER]
            batches, until = [noted for noted, _ in running], time.monotonic() + pause
            while batches and time.monotonic() < until:
                self.watch(done - len(failures) + sum(_lines_done(state) for _, state in running))
                time.sleep(min(pause, 0.25))
            pause = min(1.5 * pause, LONGEST_POLL)
        return failures

    def _collect(self, noted: Submitted, state: dict[str, Any]) -> dict[str, CallFailed]:
        """The note goes only once the replies are kept."""
        status = state["status"]
        files = [str(file) for file in (state.get("output_file_id"), state.get("error_file_id")) if file]
        failures: dict[str, CallFailed] = {}
        replies: dict[str, Reply] = {}
        lines: dict[str, list[dict[str, Any]]] = defaultdict(list)
        for file in files:
            for line in _records(self._call(partial(self.client.download, file), _IF_LOST)):
                lines[str(line.get("custom_id"))].append(line)
        for key in noted.keys:
            try:
                replies[key] = self._reply_in(lines[bare(key)], status)
            except CallFailed as failure:
                failures[key] = failure
        self.keep(replies)
        self.folder.remove(noted.name)
        for file in noted.file, *files:
            with suppress(CallFailed):
                self.client.delete(file, _SECONDS_TO_DELETE)
        if status in ("failed", "cancelled"):
            ending = f"failed: {excerpt(state.get('errors'))}" if status == "failed" else "was cancelled"
            raise outage(self.client.name, f"the batch {excerpt(noted.batch)} {ending}")
        return failures

    def _reply_in(self, lines: list[dict[str, Any]], ending: str) -> Reply:
        if len(lines) != 1:
            raise CallFailed(f"the batch is {ending}, with {len(lines)} lines for it", "passing")
        (line,) = lines
        match line.get("response"):
            case {"status_code": int(status), "body": body} if not (status == 200 and line.get("error")):
                return self.client.reply_in(status, body)
        return self.client.reply_in(200, {"error": line.get("error") or "the line holds no response"})

    def _call(self, send: Callable[[float], Any], hint: str = "") -> Any:
        policy = Policy(max(self.policy.timeout, _LEAST_TIMEOUT), self.policy.retries)
        return call_once(f"the Batch API for {self.client.name}", send, policy, self.say, hint)


def _records(content: bytes) -> Iterator[dict[str, Any]]:
    """A line that is no record leaves its request without one, and so failed."""
    for line in content.splitlines():
        with suppress(orjson.JSONDecodeError):
            if isinstance(record := orjson.loads(line), dict):
                yield record


def _lines_done(state: dict[str, Any]) -> int:
    match state.get("request_counts"):
        case {"completed": int(completed)}:
            return completed
    return 0
