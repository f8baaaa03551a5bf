"""The one event loop on which users' async functions run, so that a client made by one call serves the next."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from scoregate.core.stopping import interrupt

_SECONDS_TO_RESPOND = 0.5


class Awaiting:
    """One awaitable on the loop, as another thread sees it."""

    def __init__(self, awaitable: Awaitable[Any]) -> None:
        self.thread = _LoopThread.running()
        self.future = asyncio.run_coroutine_threadsafe(_caught(awaitable), self.thread.loop)

    def result(self) -> Any:
        value, error = self.future.result()
        if error is not None:
            raise error
        return value

    def cancel(self) -> None:
        self.future.cancel()
        self.thread.retire_if_blocked()


async def _caught(awaitable: Awaitable[Any]) -> tuple[Any, BaseException | None]:
    # SystemExit in a task would stop the loop for every other call.
    try:
        return await awaitable, None
    except (SystemExit, KeyboardInterrupt) as error:
        return None, error


class _LoopThread(threading.Thread):
    current: "_LoopThread | None" = None
    choosing = threading.Lock()

    def __init__(self) -> None:
        super().__init__(name="scoregate-loop", daemon=True)
        self.loop = asyncio.new_event_loop()
        self.loop.set_default_executor(_DaemonExecutor())

    @classmethod
    def running(cls) -> "_LoopThread":
        with cls.choosing:
            if cls.current is None or not cls.current.is_alive():
                cls.current = cls()
                cls.current.start()
            return cls.current

    def run(self) -> None:
        self.loop.run_forever()

    def retire_if_blocked(self) -> None:
        """An async function that never awaits holds up the whole loop, so later calls get a new one."""
        responded = threading.Event()
        self.loop.call_soon_threadsafe(responded.set)
        if _LoopThread.current is self and not responded.wait(_SECONDS_TO_RESPOND):
            _LoopThread.current = None
            interrupt(self)


class _DaemonExecutor(ThreadPoolExecutor):
    """Python waits for a pool's threads at exit, so a hang inside `asyncio.to_thread` would never let it end."""

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()

        def run() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(function(*args, **kwargs))
                except BaseException as error:
                    future.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        return future
