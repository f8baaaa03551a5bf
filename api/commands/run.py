"""Loads a suite, and only then starts the engine that was asked for."""

from scoregate.core.progress import Progress
from scoregate.core.stopping import Stopper
from scoregate.core.store.runs import StoredRun
from scoregate.tasks.engine import Inline
from scoregate.tasks.load import RunRequest, load
from scoregate.tasks.pipeline import execute


def run_suite(
    request: RunRequest,
    *,
    inline: bool,
    workers: int | None,
    dask: str | None,
    progress: Progress,
    stopper: Stopper | None = None,
) -> StoredRun:
    loaded = load(request, stopper)
    if inline:
        return execute(loaded, Inline(), progress)
    from scoregate.flows.launch import run_as_flow

    return run_as_flow(loaded, workers=workers, dask=dask, progress=progress)
