"""Keeps in touch with the Prefect API on a thread of its own, so that a run never waits for it."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import copy_context
from dataclasses import dataclass
from typing import Self
from uuid import UUID

from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import ArtifactCreate, ArtifactUpdate
from prefect.exceptions import Abort, ObjectNotFound
from prefect.runtime import flow_run
from prefect.settings import PREFECT_CLIENT_MAX_RETRIES, temporary_settings

from scoregate.core.errors import RESUME, RunError
from scoregate.core.progress import Progress, log
from scoregate.core.stopping import Stopper
from scoregate.core.store.lease import SECONDS_BETWEEN_RENEWALS, Lease
from scoregate.flows.worker import drop_records

LEASE_LABEL, FOLDER_LABEL = "scoregate.lease", "scoregate.folder"

_SECONDS_BETWEEN_LOOKS = 1.0
_SECONDS_FOR_A_REQUEST = 10
_SECONDS_FOR_THE_API_TO_RETURN = 12


class CancelledRun(RunError):
    """The flow run ends as Cancelled."""


@dataclass
class _Stage:
    label: str
    percent: float = 0.0
    shown: float | None = None
    artifact: UUID | None = None


class Reporter(Progress):
    """Shows the flow run's stages as artifacts, as well as wherever `also` shows them, and stops it if it is cancelled.

    Its labels tell `serve` whether its process lives, and where its folder is.
    """

    def __init__(self, also: Progress, stopper: Stopper) -> None:
        self.stopper, self.api_is_up = stopper, True
        self._also, self._flow_run = also, UUID(flow_run.id)
        self._stages: list[_Stage] = []
        self._lease, self._labels, self._labelled = Lease.new(), dict[str, str](), dict[str, str]()
        self._is_over, self._has_told_all = threading.Event(), threading.Event()
        self._has_left, self._gives_up_at = False, 0.0

    def __enter__(self) -> Self:
        with temporary_settings({PREFECT_CLIENT_MAX_RETRIES: 0}):
            threading.Thread(target=copy_context().run, args=[self._keep_in_touch], daemon=True).start()
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        """With the API gone, `Abort` keeps Prefect from trying for minutes to record the flow run's end."""
        try:
            if isinstance(error, Exception | None) and not self.has_finished():
                drop_records()
                raise Abort("the API cannot be reached")
        finally:
            self._has_left = True
            self._is_over.set()

    def has_finished(self) -> bool:
        """Sends what is left, and returns whether the API took it. One that is being restarted is waited for, once."""
        self._gives_up_at = self._gives_up_at or time.monotonic() + _SECONDS_FOR_THE_API_TO_RETURN
        self._is_over.set()
        return self._has_told_all.wait(max(0.0, self._gives_up_at - time.monotonic()))

    def name_folder(self, location: str) -> None:
        self._labels = {FOLDER_LABEL: location}

    @contextmanager
    def stage(self, label: str, total: int) -> Iterator[Callable[[int], None]]:
        self._stages.append(stage := _Stage(label))
        with self._also.stage(label, total) as also:

            def advance(done: int) -> None:
                also(done)
                stage.percent = 100 * done / max(total, 1)

            yield advance
        stage.percent = 100

    def _keep_in_touch(self) -> None:
        failures = 0
        while not (self._has_left or self._has_told_all.is_set()):
            # Whatever the API does, the run goes on.
            with suppress(Exception), get_client({"timeout": _SECONDS_FOR_A_REQUEST}, sync_client=True) as client:
                while not self._has_left:
                    is_last = self._is_over.is_set()
                    with suppress(ObjectNotFound):
                        self._tell(client)
                    self.api_is_up, failures = True, 0
                    if is_last:
                        self._has_told_all.set()
                        return
                    self._is_over.wait(_SECONDS_BETWEEN_LOOKS)
            # A busy server drops a request now and then.
            if (failures := failures + 1) == 2 and not self._has_left:
                log.warning("The Prefect API does not answer. The run goes on without it.")
            self.api_is_up = False
            time.sleep(_SECONDS_BETWEEN_LOOKS)

    def _tell(self, client: SyncPrefectClient) -> None:
        state = client.read_flow_run(self._flow_run).state
        if state and (state.is_cancelling() or state.is_cancelled()):
            self.stopper.stop(CancelledRun(f"Its flow run was cancelled in Prefect. {RESUME}"))
        if time.time() - self._lease.renewed > SECONDS_BETWEEN_RENEWALS:
            self._lease = self._lease.renewal()
        if (labels := {LEASE_LABEL: self._lease.model_dump_json(), **self._labels}) != self._labelled:
            client.update_flow_run_labels(self._flow_run, dict(labels))
            self._labelled = labels
        for stage in list(self._stages):
            percent = stage.percent
            if stage.artifact is None:
                new = ArtifactCreate(type="progress", data=percent, description=stage.label, flow_run_id=self._flow_run)
                stage.artifact = client.create_artifact(new).id
            elif percent != stage.shown:
                client.update_artifact(stage.artifact, ArtifactUpdate(data=percent))
            stage.shown = percent
