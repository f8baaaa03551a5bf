"""A process that serves this one and never outlives it. `Child` is the parent's side, and `Parent` the child's.

The child starts importing at once, reads one order, and answers with its address or with why it has none.
"""

import json
import multiprocessing
import os
import select
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn, Self

from scoregate.core.errors import RunError
from scoregate.flows.messages import first_line

START_SECONDS = 300
_STOP_SECONDS = 2
SERVED_BY = "SCOREGATE_SERVED_BY"


class Child:
    """`python -m module` in a process group of its own, so that one signal ends it and all that it started."""

    def __init__(self, module: str, what: str) -> None:
        if os.name != "posix":
            raise RunError(f"Starting {what} needs Linux or macOS. Use --inline, or run under WSL.")
        self._what = what
        # -P keeps the working folder off the path, where a user's module could hide one that Prefect imports.
        command = [sys.executable, "-P", "-m", module, str(os.getpid())]
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, bufsize=0, start_new_session=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def has_ended(self) -> bool:
        """It is not collected yet, so its id still names its group when `stop` comes."""
        import psutil

        return bool(psutil.Process(self._process.pid).status() == psutil.STATUS_ZOMBIE)

    def order(self, **order: object) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError), self._process.stdin as orders:
            orders.write(json.dumps(order).encode())

    def address(self) -> str:
        """Waits until the child is ready."""
        answers = self._process.stdout
        assert answers
        if not select.select([answers], [], [], START_SECONDS)[0]:
            raise RunError(f"Cannot start {self._what}: it was not ready after {START_SECONDS} seconds.")
        answer = json.loads(answers.readline() or '{"failure": "its process ended"}')
        if "failure" in answer:
            raise RunError(f"Cannot start {self._what}: {answer['failure'].rstrip('.')}.")
        return str(answer["address"])

    def stop(self) -> None:
        """The child is asked first, since only it can collect its own children, which would else stay as zombies."""
        assert self._process.stdout
        if self._process.returncode is None:
            with self._process, suppress(ProcessLookupError, PermissionError):
                os.kill(self._process.pid, signal.SIGUSR1)
                select.select([self._process.stdout], [], [], _STOP_SECONDS)
                os.killpg(self._process.pid, signal.SIGKILL)


class Parent:
    """What the child knows of the process that started it."""

    def __init__(self) -> None:
        self._pid = int(sys.argv[1])
        self._answers = os.dup(1)
        # Standard output is the report's alone.
        os.dup2(2, 1)
        signal.signal(signal.SIGUSR1, lambda *_: end_group())

    @property
    def is_alive(self) -> bool:
        return os.getppid() == self._pid

    def order(self) -> dict[str, Any]:
        text = sys.stdin.read()
        return dict(json.loads(text)) if text else end_group()

    def answer(self, **answer: str) -> None:
        with suppress(BrokenPipeError):
            os.write(self._answers, json.dumps(answer).encode() + b"\n")

    def attend(self, work: Callable[["Parent"], None]) -> NoReturn:
        try:
            work(self)
        except Exception as error:
            self.answer(failure=first_line(error))
        finally:
            end_group()

    def watch(self) -> None:
        _when_orphaned(self._pid, end_group)


def stop_with_serve() -> None:
    """Ends a flow run that `scoregate serve` started, should that process be killed."""
    if pid := os.environ.pop(SERVED_BY, None):
        _when_orphaned(int(pid), lambda: os.kill(os.getpid(), signal.SIGKILL))


def _when_orphaned(parent: int, act: Callable[[], object]) -> None:
    def wait() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        act()

    threading.Thread(target=wait, daemon=True).start()


def end_group() -> NoReturn:
    children = multiprocessing.active_children()
    for child in children:
        child.kill()
    for child in children:
        child.join(_STOP_SECONDS)
    os.killpg(0, signal.SIGKILL)
    os._exit(1)
