"""The `replay` flow: a kept run, computed again on Dask."""

from contextlib import ExitStack
from functools import partial
from typing import Any

from prefect import State, flow
from prefect.states import Completed, Failed

from scoregate.flows.deployed import as_deployed
from scoregate.flows.engine import engine_on
from scoregate.flows.records import attach_differences, attach_run
from scoregate.flows.reporter import Reporter
from scoregate.flows.services import Cluster


@flow(name="replay", persist_result=False, retries=0)
def replay(run: str, dask: str | None = None) -> State[Any]:
    """Computes a run again from its folder alone. Ends as NotReproduced unless the report comes out the same.

    Args:
        run: The run folder, as a path or URL.
        dask: The address of a Dask scheduler. Default: a local cluster for this run.
    """
    return as_deployed(partial(_replay, run, dask))


def _replay(run: str, dask: str | None, stack: ExitStack, reporter: Reporter) -> State[Any]:
    from scoregate.tasks import replay as replaying

    kept = replaying.open_for_replay(run)
    with engine_on(Cluster(stack, dask), reporter) as engine, reporter.stopper.watching():
        replayed = replaying.replay(kept, engine, reporter, kept.scratch if dask else None)
    if reporter.has_finished():
        attach_run(f"replay {kept.manifest.suite}", str(kept.folder))
        for lines in filter(None, (replayed.corrections_in_words(), replayed.differences)):
            attach_differences(lines)
    if replayed.reproduced:
        return Completed(message=f"Reproduced {kept.folder}.")
    return Failed(name="NotReproduced", message=f"{kept.folder} was not reproduced. {replayed.differences[0]}")
