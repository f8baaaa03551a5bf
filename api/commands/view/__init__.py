"""`scoregate view`: the store in a browser, on this machine alone."""

import socket
import webbrowser
from contextlib import suppress
from threading import Thread

import uvicorn

from scoregate.commands.view.routes import application
from scoregate.commands.view.runs import OpenRuns
from scoregate.core.errors import InputError
from scoregate.core.store.store import RUN_OR_NAME_THE_STORE, Store
from scoregate.reports.terminal.screen import say, tell

_LOOPBACK, _USUAL_PORT = "127.0.0.1", 7337


def serve(run: str | None, store: str | None, port: int | None, opens_a_browser: bool) -> None:
    open_runs = OpenRuns(Store.of_run(run, store))
    if run is None and not open_runs.store.folder.names():
        raise InputError("it holds no run yet", RUN_OR_NAME_THE_STORE, str(open_runs.store.folder))
    path = "/" if run is None else open_runs.add(run)
    with listening(port) as listener:
        say(address := f"http://{_LOOPBACK}:{listener.getsockname()[1]}{path}")
        tell(f"Serving {open_runs.store.folder}. Ctrl-C stops it.")
        if opens_a_browser:
            Thread(target=webbrowser.open, args=(address,), daemon=True).start()
        settings = uvicorn.Config(
            application(open_runs), log_level="error", proxy_headers=False, ws="none", timeout_graceful_shutdown=2
        )
        with suppress(KeyboardInterrupt):
            uvicorn.Server(settings).run([listener])


def listening(port: int | None) -> socket.socket:
    try:
        return socket.create_server((_LOOPBACK, _USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return listening(0)
        raise InputError(f"the port {port} cannot be had ({error.strerror})", "Give another, or --port 0.") from None
