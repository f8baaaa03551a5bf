"""What runs on a Dask worker beside the steps. It must not import Polars: local workers fork after importing this."""

import asyncio
import os
import pickle
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import nullcontext, suppress
from contextvars import copy_context
from itertools import islice
from pathlib import Path
from secrets import token_hex
from threading import Thread
from typing import Any

import prefect.task_engine  # noqa: F401 - for the local workers to inherit
import prefect_dask  # noqa: F401
from distributed import get_worker
from prefect import get_client
from prefect.context import SettingsContext
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.settings import PREFECT_API_URL

from scoregate.core.errors import OUT_OF_MEMORY, RunError, ScoregateError, is_out_of_memory
from scoregate.core.progress import news_going_to
from scoregate.core.stopping import interrupt
from scoregate.core.watchdog import watchdog
from scoregate.flows import profiler
from scoregate.flows.messages import first_line, without_password
from scoregate.tasks.engine import Lost, Needs

NEWS = "scoregate"

_SEND_SECONDS = 10
_SECONDS_FOR_A_TASKS_RECORDS = 5
_API_SECONDS = 20
_SECONDS_BETWEEN_LOOKS = 0.25

profiler.make_safe()


def perform(work: bytes, token: str, note: Path | None, api_is_up: bool) -> Any:
    """The body of every task on a worker. `work` is a pickled function, which only the worker need look into.

    Its news go to the flow as Dask's events, marked with the `token`. A worker that is given a `note` may kill itself.
    """
    if note and note.exists() and note.stat().st_size:
        return Lost(was_overdue=True)
    if api_is_up:
        # Prefect sends task records in the background. If this job kills the worker, those before it must be out.
        for_a_while(lambda: EventsWorker.instance().wait_until_empty(), _SECONDS_FOR_A_TASKS_RECORDS)
    with watchdog.guarding(note) if note else nullcontext():
        return _until_cancelled(work, token)


def _until_cancelled(work: bytes, token: str) -> Any:
    """Dask lets a running task finish even when its flow is gone. This one stops, and so spends no more on calls."""
    worker, outcome = get_worker(), Future[Any]()
    task = worker.state.tasks[worker.get_current_task()]

    def attempt() -> None:
        try:
            with news_going_to(lambda news: worker.log_event(NEWS, (token, news))):
                outcome.set_result(pickle.loads(work)())
        except BaseException as error:
            outcome.set_exception(_for_the_flow(error))

    thread = Thread(target=copy_context().run, args=[attempt], daemon=True)
    thread.start()
    while not wait([outcome], _SECONDS_BETWEEN_LOOKS).done:
        watchdog.feed()
        if task.state == "cancelled":
            interrupt(thread)
            thread.join(_SEND_SECONDS)
            raise RunError("The flow run stopped, so this task was stopped too.")
    return outcome.result()


def _for_the_flow(error: BaseException) -> Exception:
    if isinstance(error, ScoregateError):
        return error
    if is_out_of_memory(error):
        return RunError(f"A task failed on its worker: {first_line(error)}. {OUT_OF_MEMORY}")
    return error if isinstance(error, Exception) else RunError(f"A task crashed on its worker: {first_line(error)}.")


def send_records() -> None:
    """Sends what Prefect still holds of task records and logs, and closes the connections that carried them."""
    for_a_while(EventsWorker.drain_all)
    for_a_while(APILogWorker.drain_all)


def drop_records() -> None:
    """For when the API is gone. Prefect would try each record in turn before this process may exit.

    It offers no way to give up, so its senders are told that they are done.
    """
    with suppress(ImportError, AttributeError):
        from prefect._internal.concurrency.services import _active_services

        for service in list(_active_services):
            service._stop()
            if service._loop and service._done_event:
                service._loop.call_soon_threadsafe(service._done_event.set)


def for_a_while(send: Callable[[], object], seconds: float = _SEND_SECONDS) -> None:
    """Gives the sending of records a bounded time, since no result depends on it.

    It gets a thread of its own, because Prefect does not wait where an event loop is running.
    """

    def attempt() -> None:
        with suppress(Exception):
            send()

    thread = Thread(target=copy_context().run, args=[attempt], daemon=True)
    thread.start()
    thread.join(seconds)


def api_failure() -> str | None:
    """Why the API of the current settings cannot be used, if it cannot."""
    try:
        with get_client({"timeout": _API_SECONDS}, sync_client=True) as client:
            client.hello()
    except Exception as error:
        return first_line(error)
    return None


def new_proof() -> str:
    """The name of a file that shows who can see a folder."""
    return f".proof-{token_hex(8)}"


def lacks(needs: Needs, proof: str, prefect: dict[str, Any] | None) -> list[str]:
    """What this worker lacks. The flow has put the file `proof` in each folder; `prefect` holds its settings."""
    from scoregate.core.files.locations import size_of

    missing = [f"the variable {name} is not set" for name in needs.variables if not os.environ.get(name)]
    for folder in needs.folders:
        try:
            if not folder.has(proof):
                missing.append(f"it does not see the store at {folder}")
        except RunError as error:
            missing.append(f"it does not see the store at {folder} ({first_line(error.__cause__ or error)})")
    missing += islice((f"it does not see {file}" for file, size in needs.files if size_of(file) != size), 1)
    if prefect:
        with SettingsContext(**prefect):
            if failure := api_failure():
                url = without_password(PREFECT_API_URL.value())
                missing.append(f"it cannot reach the Prefect API at {url} ({failure})")
    return missing


async def in_thread(function: Callable[..., Any], *arguments: object) -> Any:
    """For `Client.run`, which would otherwise hold up the worker's event loop."""
    return await asyncio.to_thread(function, *arguments)
