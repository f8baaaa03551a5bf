"""The process of a local Dask cluster: it imports once, forks a scheduler and workers, and replaces workers that die.

Dask's own LocalCluster imports everything again in each worker and after each death, takes seconds to close,
and needs a `__main__` guard in the script that starts it.
"""

import asyncio
import multiprocessing
import os
import sys
import time
from collections.abc import Callable
from importlib import import_module
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

from scoregate.core.collector import collector_paused
from scoregate.flows import LOOPBACK
from scoregate.flows.local.child import Parent
from scoregate.flows.quiet import quietly

_ON_LOOPBACK: dict[str, Any] = {"host": LOOPBACK, "dashboard": False, "dashboard_address": f"{LOOPBACK}:0"}
_SETTINGS: dict[str, Any] = {
    "distributed.scheduler.allowed-failures": 1,
    # A scorer may hold the interpreter for minutes. A worker that has died is known by its closed connection.
    "distributed.scheduler.worker-ttl": None,
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # These three feed a dashboard that is not there, and take time from the scorers.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "10s",
}


def main(parent: Parent) -> None:
    order = parent.order()
    # Polars starts threads as it is imported, and threads do not survive a fork: each worker imports it for itself.
    with collector_paused(freeze=True), quietly():
        import_module("scoregate.flows.worker")
    from dask.system import CPU_COUNT

    os.environ.setdefault("POLARS_MAX_THREADS", str(max(1, CPU_COUNT // order["workers"])))
    # Where memory has run out, Polars can hang for good in printing its backtrace.
    os.environ["RUST_BACKTRACE"] = "0"
    receiver, sender = multiprocessing.Pipe(duplex=False)
    scheduler = _start(_schedule, sender)
    sender.close()
    address = receiver.recv()
    workers = [_start(_work, address, order["path"]) for _ in range(order["workers"])]
    parent.answer(address=address)
    while parent.is_alive and scheduler.is_alive():
        workers = [worker if worker.is_alive() else _start(_work, address, order["path"]) for worker in workers]
        time.sleep(0.05)


def _start(role: Callable[..., Any], *arguments: object) -> BaseProcess:
    # The system libraries of macOS do not survive a fork. A daemon could not start processes for a user's scorer.
    context: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    process: BaseProcess = context.Process(target=_play, args=(role, *arguments), daemon=False)
    process.start()
    return process


def _play(role: Callable[..., Any], *arguments: object) -> None:
    import dask.config

    try:
        with quietly(), dask.config.set(_SETTINGS):
            asyncio.run(role(*arguments))
    finally:
        # A thread that is still in a job would keep the process alive, and so keep it from being replaced.
        os._exit(0)


async def _schedule(sender: Connection) -> None:
    from distributed import Scheduler

    async with Scheduler(port=0, **_ON_LOOPBACK) as scheduler:
        sender.send(scheduler.address)
        await scheduler.finished()


async def _work(scheduler: str, path: list[str]) -> None:
    from distributed import Worker

    sys.path[:] = path
    async with Worker(scheduler, nthreads=1, memory_limit=0, **_ON_LOOPBACK) as worker:
        await worker.finished()


if __name__ == "__main__":
    Parent().attend(main)
