"""The process of a Prefect server on loopback: a minimal one for a single run, or a whole one for `serve`."""

import asyncio
import fcntl
import logging
import os
import socket
import warnings
from contextlib import suppress
from pathlib import Path

from scoregate.core.collector import collector_paused
from scoregate.flows import LOOPBACK
from scoregate.flows.local.child import Parent

_USUAL_PORT = 4200

# One run needs its states, logs and artifacts recorded, and nothing else.
_MINIMAL = {
    "PREFECT_SERVER_UI_ENABLED": False,
    "PREFECT_SERVER_CSRF_PROTECTION_ENABLED": False,
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": False,
    "PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION": False,
    "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": False,
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_ENABLED": False,
    "PREFECT_SERVER_EVENTS_STREAM_OUT_ENABLED": False,
}


def main(parent: Parent) -> None:
    parent.watch()
    logging.disable()
    warnings.simplefilter("ignore")
    with collector_paused(freeze=True):
        import uvicorn
        from prefect.context import refresh_global_settings_context
        from prefect.server.api.server import create_app

    order = parent.order()
    listener = _listen(order["port"])
    port = listener.getsockname()[1]
    address = f"http://{LOOPBACK}:{port}/api"
    home = _own_home()
    database = f"sqlite+aiosqlite:///{home}/prefect.db"
    settings = {
        # Under both of its names, since a profile or a file may set either.
        "PREFECT_SERVER_DATABASE_CONNECTION_URL": database,
        "PREFECT_API_DATABASE_CONNECTION_URL": database,
        "PREFECT_SERVER_MEMO_STORE_PATH": home / "memo_store.toml",
        "PREFECT_SERVER_UI_API_URL": address,
        "PREFECT_SERVER_DATABASE_MIGRATE_ON_START": False,
        # Prefect's default lets any page that is open in a browser on this machine call the API.
        "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": f"http://{LOOPBACK}:{port},http://localhost:{port}",
    }
    os.environ.update({name: str(value) for name, value in (settings | ({} if order["whole"] else _MINIMAL)).items()})
    refresh_global_settings_context()

    async def serve() -> None:
        with collector_paused(freeze=True):
            await _migrate(home)
            app = create_app(ephemeral=not order["whole"])
        async with app.router.lifespan_context(app):
            parent.answer(address=address)
            await uvicorn.Server(uvicorn.Config(app, lifespan="off", log_config=None)).serve([listener])

    asyncio.run(serve())


def _listen(port: int | None) -> socket.socket:
    """Port 0 is any free port, and None is Prefect's usual one if that is free."""
    if port is None:
        with suppress(OSError):
            return _listen(_USUAL_PORT)
    listener = socket.create_server((LOOPBACK, port or 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _own_home() -> Path:
    """One for each version of Prefect, which cannot start on a database that a later one has migrated."""
    from prefect import __version__
    from prefect.settings import get_current_settings

    home = get_current_settings().home.absolute() / "scoregate" / __version__
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    return home


async def _migrate(home: Path) -> None:
    """Two servers that create one database at once would break it, so they take turns."""
    from prefect.server.database import provide_database_interface

    with (home / "migration.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        await provide_database_interface().create_db()


if __name__ == "__main__":
    Parent().attend(main)
