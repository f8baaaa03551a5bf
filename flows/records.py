"""What the Prefect API is told of a run: its report, the end of each task, and its own.

The run folder is the result, so a failure here is a warning and never stops the run.
"""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from typing import Any
from uuid import UUID

from httpx import HTTPError
from prefect import State
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import ArtifactCreate
from prefect.context import get_run_context
from prefect.exceptions import ObjectNotFound
from prefect.runtime import flow_run
from prefect.states import Completed, Crashed, Failed

from scoregate.core.progress import log
from scoregate.core.records.report import Report
from scoregate.core.store.folder import Folder
from scoregate.flows.messages import first_line

_GATES_NAMED = 5
_SECONDS_WITHOUT_NEWS = 10
_FINAL = ["COMPLETED", "FAILED", "CRASHED", "CANCELLED"]


def _client() -> SyncPrefectClient:
    client = get_run_context().client
    assert isinstance(client, SyncPrefectClient)
    return client


@contextmanager
def _or_warn(what: str) -> Iterator[None]:
    try:
        yield
    except HTTPError as error:
        log.warning("The Prefect API did not take %s: %s.", what, first_line(error))


def _attach(markdown: str, description: str, key: str | None = None) -> None:
    with _or_warn("an artifact"):
        new = ArtifactCreate(type="markdown", key=key, data=markdown, description=description, flow_run_id=flow_run.id)
        _client().create_artifact(new)


def slug(name: str) -> str:
    """A suite's name in the letters that Prefect allows in keys."""
    return "-".join(re.findall("[a-z0-9]+", name.lower()))[:100] or f"suite-{sha256(name.encode()).hexdigest()[:8]}"


def attach_run(suite: str, location: str) -> None:
    """Links the run folder and attaches its `report.md`, under keys that gather the runs of one suite."""
    folder = Folder.at(location)
    name = slug(suite)
    url = Path(folder.location).as_uri() if folder.is_local else folder.location
    _attach(f"[{folder}]({url})", "The run folder", f"{name}-folder")
    if report := folder.read("report.md"):
        _attach(report.decode(), "The report", f"{name}-report")


def attach_differences(differences: list[str]) -> None:
    _attach("\n".join(f"    {line}" for line in "\n".join(differences).splitlines()), "What differs")


def state_of(report: Report, location: str) -> State[Any]:
    """In which the flow run of a finished run ends."""
    if report.verdict == "pass":
        return Completed(message=f"Passed. The run is in {location}.")
    rulings = ((name, gate) for name, gate in report.rulings() if gate.verdict == report.verdict)
    reasons = [f"{name}: {gate.gate}: {gate.reason.rstrip('.')}. " for name, gate in rulings]
    name = "GateFailed" if report.verdict == "fail" else "GateUnknown"
    return Failed(name=name, message=f"{''.join(reasons[:_GATES_NAMED])}The run is in {location}.")


class TaskRecords:
    """Workers report tasks as events, which the server writes down a little later. A dead worker reports nothing."""

    def __init__(self, flow_run_id: UUID) -> None:
        self._flow_run_id = flow_run_id
        self._ended = 0
        self._open: set[UUID] = set()

    def began(self, task_run_id: UUID) -> None:
        self._open.add(task_run_id)

    def ended(self, task_run_id: UUID | None = None) -> None:
        """A task that reports its own end."""
        self._ended += 1
        self._open -= {task_run_id}

    def settle(self, *, wait: bool) -> None:
        """Ends the records that would stay Running. With `wait`, returns only when the server has all the others."""
        crashed: Any = Crashed(message="Its worker died, or the run stopped first.")
        with _or_warn("the task records"):
            if wait:
                self._wait()
            for task_run_id in self._open:
                with suppress(ObjectNotFound):
                    if not _client().read_task_run(task_run_id).end_time:
                        _client().set_task_run_state(task_run_id, crashed, force=True)

    def _wait(self) -> None:
        ended = {"flow_run_id": {"any_": [str(self._flow_run_id)]}, "state": {"type": {"any_": _FINAL}}}
        recorded, news_at = 0, time.monotonic()
        while time.monotonic() - news_at < _SECONDS_WITHOUT_NEWS:
            count = _client().request("POST", "/task_runs/count", json={"task_runs": ended}).json()
            if count >= self._ended:
                return
            if count > recorded:
                recorded, news_at = count, time.monotonic()
            time.sleep(0.05)
