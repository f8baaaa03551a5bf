"""The `evaluate` flow: one run of a suite.

Every task carries its flow, so the scheduler imports this module too. The steps are imported only when they run.
"""

from contextlib import ExitStack
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from prefect import State, flow
from prefect.states import Completed, Failed

from scoregate.core.progress import Progress
from scoregate.flows.deployed import as_deployed
from scoregate.flows.engine import engine_on
from scoregate.flows.records import FlowProgress, attach_run
from scoregate.flows.services import Cluster

if TYPE_CHECKING:
    from scoregate.core.records.report import Report
    from scoregate.core.records.run import Run
    from scoregate.tasks.load import Loaded

_GATES_NAMED = 5


@dataclass
class Handover:
    """What a caller in this process has ready for the flow, and what it gets back. None of it fits in a parameter."""

    loaded: "Loaded"
    cluster: Cluster
    progress: Progress
    server_stops: bool = False
    run: "Run | None" = None


handed_over: ContextVar[Handover | None] = ContextVar("handed_over", default=None)


@flow(name="evaluate", persist_result=False, retries=0)
def evaluate(
    suite: str,
    store: str | None = None,
    split: str | None = None,
    limit: int | None = None,
    offline: bool = False,
    vars: dict[str, str] | None = None,
    dask: str | None = None,
) -> State[Any]:
    """Scores a suite and judges its gates. Ends as GateFailed or GateUnknown unless every gate passes.

    Args:
        suite: The suite file, on the machine that runs the flow.
        store: A folder or URL for runs, cached replies and baselines. Default: the suite's own.
        split: Only the cases of this split.
        limit: Only this many cases.
        offline: Use cached judge replies only.
        vars: Values for the suite's ${NAME} placeholders. Prefect keeps them, so give no secrets.
        dask: The address of a Dask scheduler. Default: a local cluster for this run.
    """
    return _evaluate(suite, dask, store=store, split=split, limit=limit, offline=offline, vars=vars or {})


def _evaluate(suite: str, dask: str | None, **options: Any) -> State[Any]:
    """Apart from the flow, whose own code and globals are copied into every task."""
    if given := handed_over.get():
        return _execute(given)

    from scoregate.tasks.load import Request, load

    def from_scratch(stack: ExitStack) -> State[Any]:
        return _execute(Handover(load(Request(Path(suite), **options)), Cluster(stack, dask), Progress()))

    return as_deployed(from_scratch)


def _execute(given: Handover) -> State[Any]:
    from scoregate.tasks.pipeline import execute

    with engine_on(given.cluster, server_stops=given.server_stops) as engine:
        run = given.run = execute(given.loaded, engine, FlowProgress(given.progress))
        attach_run(run.report.suite, run.location)
    if run.report.verdict == "pass":
        return Completed(message=f"Passed. The run is in {run.location}.")
    name = "GateFailed" if run.report.verdict == "fail" else "GateUnknown"
    return Failed(name=name, message=f"{_why(run.report)}The run is in {run.location}.")


def _why(report: "Report") -> str:
    gates = [
        f"{name}: {gate.gate}: {gate.reason.rstrip('.')}. "
        for name, gate in report.rulings()
        if gate.verdict == report.verdict
    ]
    return "".join(gates[:_GATES_NAMED])
