"""Progress on stderr. Quick work shows nothing, and does not pay for importing the bar."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import Event, Thread

from scoregate.core.progress import Progress
from scoregate.reports.terminal.screen import is_watched, tell
from scoregate.reports.text import one_line

_SECONDS_BETWEEN_FRAMES = 0.1


@dataclass
class _Stage:
    label: str
    total: int
    done: int = 0
    over: Event = field(default_factory=Event)

    def advance(self, done: int) -> None:
        self.done = done


@dataclass(frozen=True)
class TerminalProgress(Progress):
    """A bar on a terminal; elsewhere a plain line now and then, so that a CI log shows life."""

    seconds_before_a_bar: float = 0.5
    seconds_between_lines: float = 15

    @contextmanager
    def stage(self, label: str, total: int) -> Iterator[Callable[[int], None]]:
        stage = _Stage(one_line(label), total)
        watcher = Thread(target=self._draw if is_watched(sys.stderr) else self._log, args=(stage,), daemon=True)
        watcher.start()
        try:
            yield stage.advance
        finally:
            stage.over.set()
            watcher.join()

    def _log(self, stage: _Stage) -> None:
        while not stage.over.wait(self.seconds_between_lines):
            tell(f"{stage.label}: {stage.done:,} of {stage.total:,}")

    def _draw(self, stage: _Stage) -> None:
        if stage.over.wait(self.seconds_before_a_bar):
            return
        from rich import console, progress

        bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(),
            console=console.Console(stderr=True),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
        )
        task = bar.add_task(stage.label, total=stage.total, completed=stage.done)
        with bar:
            while not stage.over.wait(_SECONDS_BETWEEN_FRAMES):
                bar.update(task, completed=stage.done, refresh=True)
