"""Keeps `serve` going: its runner through an outage of the API, its own server, and the ends of its runs."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import copy_context
from datetime import UTC, datetime
from typing import Any, Self
from uuid import UUID

from httpx import HTTPError, HTTPStatusError
from prefect import State, get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.sorting import FlowRunSort
from prefect.runner import Runner
from prefect.states import Crashed

from scoregate.core.errors import RESUME, ScoregateError
from scoregate.core.progress import log
from scoregate.core.records.report import Report
from scoregate.core.store.documents import required
from scoregate.core.store.folder import Folder
from scoregate.core.store.lease import Lease
from scoregate.core.store.runs import REPORT, read_manifest
from scoregate.flows.messages import first_line
from scoregate.flows.notify import announce
from scoregate.flows.records import state_of
from scoregate.flows.reporter import FOLDER_LABEL, LEASE_LABEL
from scoregate.flows.services import Api
from scoregate.flows.worker import for_a_while

_SECONDS_BETWEEN_LOOKS, _SECONDS_BETWEEN_SEARCHES = 1.0, 3.0
_SECONDS_FOR_THE_RUNNER = 20
"""It records the end of a process that it has stopped some seconds later, and knows better why it ended."""
_TOLD_LABEL, _RUNS_LOOKED_AT = "scoregate.told", 20
_UNDER_WAY = {"state": {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}}
_ENDED = {"state": {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED", "CANCELLED"]}}}


class PatientRunner(Runner):
    """Prefect's own stops after three failed polls, and takes the runs that it has started with it."""

    async def __aenter__(self) -> Self:
        await super().__aenter__()
        client: Any = self._client
        poll = client.get_scheduled_flow_runs_for_deployments

        async def patiently(*arguments: Any, **options: Any) -> Any:
            try:
                return await poll(*arguments, **options)
            except HTTPError as error:
                log.warning("The Prefect API does not answer: %s. No run can start until it does.", first_line(error))
                return []

        client.get_scheduled_flow_runs_for_deployments = patiently
        return self


@contextmanager
def supervised(api: Api, url: str, deployments: Sequence[UUID]) -> Iterator[None]:
    is_over = threading.Event()

    def keep_the_server_up() -> None:
        while not is_over.wait(_SECONDS_BETWEEN_LOOKS):
            try:
                api.keep_up(url)
            except ScoregateError as error:
                log.warning("%s", error)

    def keep_searching() -> None:
        while not is_over.wait(_SECONDS_BETWEEN_SEARCHES):
            ends.see_to()

    with get_client(sync_client=True) as client:
        ends = _Ends(client, deployments)
        ends.see_to()
        for duty in keep_the_server_up, keep_searching:
            threading.Thread(target=copy_context().run, args=[duty], daemon=True).start()
        try:
            yield
        finally:
            is_over.set()
            for_a_while(ends.see_to)


class _Ends:
    """Ends the runs that died with an earlier `serve` or while the API was down, and announces all that have ended."""

    def __init__(self, client: SyncPrefectClient, deployments: Sequence[UUID]) -> None:
        self._client, self._deployments, self._serving_since = client, deployments, datetime.now(UTC)
        self._dead_since: dict[UUID, float] = {}

    def see_to(self) -> None:
        """Where the API is down, or refuses a change to one run, the next search tries again."""
        with suppress(Exception):
            for run in self._runs(_UNDER_WAY):
                with suppress(HTTPStatusError):
                    self._end_if_dead(run)
            never_started = {"start_time": {"is_null_": True}, "expected_start_time": {"before_": datetime.now(UTC)}}
            started = self._runs(_ENDED | {"end_time": {"is_null_": False}}, "END_TIME_DESC")
            for run in reversed(started + self._runs(_ENDED | never_started, "EXPECTED_START_TIME_DESC")):
                with suppress(HTTPStatusError):
                    self._announce_once(run)

    def _runs(self, which: dict[str, Any], sort: str | None = None) -> list[FlowRun]:
        ours = FlowRunFilter.model_validate({"deployment_id": {"any_": list(self._deployments)}, **which})
        return self._client.read_flow_runs(
            flow_run_filter=ours, sort=FlowRunSort(sort) if sort else None, limit=_RUNS_LOOKED_AT
        )

    def _end_if_dead(self, run: FlowRun) -> None:
        if not (run.state and _is_dead(run, self._serving_since)):
            return
        end, dead_since = _end_of(run), self._dead_since.setdefault(run.id, time.monotonic())
        is_the_runners = end.is_crashed() and run.state.timestamp > self._serving_since
        if is_the_runners and time.monotonic() - dead_since < _SECONDS_FOR_THE_RUNNER:
            return
        # It may have recorded its own end just before it went.
        if self._client.read_flow_run(run.id).state_id == run.state_id:
            # Release 1.0 had a concurrency limit. With that gone, Prefect cannot end a run that still leases its slot.
            if slot := run.state.state_details.deployment_concurrency_lease_id:
                self._client.release_concurrency_slots_with_lease(slot)
            self._client.set_flow_run_state(run.id, end, force=True)

    def _announce_once(self, run: FlowRun) -> None:
        labels, state = run.labels or {}, run.state
        if not state or labels.get(_TOLD_LABEL) == str(state.id):
            return
        if LEASE_LABEL in labels or state.timestamp > self._serving_since:
            announce(self._client, run, state)
            self._client.update_flow_run_labels(run.id, {_TOLD_LABEL: str(state.id)})


def _is_dead(run: FlowRun, serving_since: datetime) -> bool:
    """A run has a lease from its first second. One that is retried still has that of its last attempt."""
    if run.state is None:
        return False
    lease = Lease.model_validate_json(str(label)) if (label := (run.labels or {}).get(LEASE_LABEL)) else None
    if lease and lease.is_alive:
        return False
    is_its_own = lease and run.state.timestamp.timestamp() <= lease.renewed
    return bool(is_its_own or run.state.timestamp < serving_since)


def _end_of(run: FlowRun) -> State[Any]:
    labels = run.labels or {}
    if location := labels.get(FOLDER_LABEL):
        with suppress(ScoregateError):
            if read_manifest(folder := Folder(str(location))).flow_run_id == str(run.id):
                return state_of(required(folder, REPORT, Report), str(folder))
    return Crashed(message=f"Its process has gone without recording its end. {RESUME}")
