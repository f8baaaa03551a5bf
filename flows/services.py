"""The Prefect API and the Dask cluster of a run: the configured ones, or else our own for as long as they are needed.

Each starts when it is made and is waited for when it is used, so that both start while this process imports Prefect.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from scoregate.core.errors import RunError, quoted
from scoregate.core.progress import log
from scoregate.flows.local.child import START_SECONDS, Child
from scoregate.flows.messages import first_line, without_password

if TYPE_CHECKING:
    from distributed import Client

_CONNECT_SECONDS = 10


class Api:
    def __init__(self, stack: ExitStack) -> None:
        stack.callback(self._stop)
        self._server: Child | None = None
        # Only Prefect can tell whether a profile names an API, so the server starts in case none does.
        if not os.environ.get("PREFECT_API_URL"):
            self._server = self._start()
        self.is_ours = False

    def _start(self) -> Child:
        return Child("scoregate.flows.local.server", "a Prefect server")

    def _stop(self) -> None:
        if self._server:
            self._server.stop()

    def keep_up(self, url: str) -> None:
        """Starts a whole server of ours again, at the same address, if it has died."""
        if self.is_ours and self._server and self._server.has_ended:
            log.warning("The Prefect server has died, and is started again.")
            dead, self._server = self._server, self._start()
            dead.stop()
            self._server.order(whole=True, port=urlsplit(url).port)
            self._server.address()

    @contextmanager
    def used(self, *, whole: bool = False, port: int | None = 0) -> Iterator[str]:
        """Makes this Prefect's API, and yields its URL. A `whole` server of ours has the UI and runs schedules."""
        from prefect.context import FlowRunContext
        from prefect.settings import (
            PREFECT_API_URL,
            PREFECT_CLIENT_CSRF_SUPPORT_ENABLED,
            PREFECT_CLIENT_SERVER_VERSION_CHECK_ENABLED,
            temporary_settings,
        )

        from scoregate.flows.worker import api_failure, send_records

        outer_flow = FlowRunContext.get()
        url = PREFECT_API_URL.value() or (outer_flow and str(outer_flow.client.api_url).rstrip("/"))
        if not url:
            self._server, self.is_ours = self._server or self._start(), True
            self._server.order(whole=whole, port=port)
            url = self._server.address()
        else:
            self._stop()
        # A fresh server takes over half a second to answer these two questions, and of our own we know the answers.
        questions = PREFECT_CLIENT_CSRF_SUPPORT_ENABLED, PREFECT_CLIENT_SERVER_VERSION_CHECK_ENABLED
        unasked: dict[Any, bool] = dict.fromkeys(questions if self.is_ours and not whole else (), False)
        with temporary_settings({PREFECT_API_URL: url, **unasked}):
            if not self.is_ours and (failure := api_failure()):
                raise RunError(
                    f"Cannot reach the Prefect API at {without_password(url)}: {failure}. "
                    "Start it, or unset PREFECT_API_URL to use an embedded server."
                )
            try:
                yield url
            finally:
                send_records()


class Cluster:
    def __init__(self, stack: ExitStack, address: str | None, workers: int | None = None) -> None:
        self.address, self._workers = address, workers or _cores()
        self.notes = None if address else Path(stack.enter_context(TemporaryDirectory(prefix="scoregate-")))
        """Where a worker of ours notes that it had to kill itself."""
        self._local = None if address else stack.enter_context(Child("scoregate.flows.local.cluster", "a Dask cluster"))
        if self._local:
            self._local.order(workers=self._workers, path=[str(entry) for entry in sys.path])

    @contextmanager
    def connected(self) -> Iterator["Client"]:
        """A client that runs a Prefect task where it is given one."""
        from prefect_dask.client import PrefectDaskClient

        address = self._local.address() if self._local else self.address
        try:
            seconds = START_SECONDS if self._local else _CONNECT_SECONDS
            client: Client = PrefectDaskClient(address, timeout=seconds, set_as_default=False)  # type: ignore[no-untyped-call]
        except Exception as error:
            raise RunError(
                f"Cannot reach a Dask scheduler at {quoted(address)}: {first_line(error.__cause__ or error)}. "
                "Give the address that `dask scheduler` prints, such as tcp://host:8786."
            ) from error
        try:
            if self._local:
                client.wait_for_workers(self._workers, timeout=START_SECONDS)
            yield client
        finally:
            client.close()


def _cores() -> int:
    """Dask's count, which heeds a container's limit."""
    from dask.system import CPU_COUNT

    return int(CPU_COUNT)
