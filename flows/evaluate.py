"""The `evaluate` flow: one run of a suite.

Every task carries its flow, so the scheduler imports this module too. The steps are imported only when they run.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from prefect import Flow, State, flow
from prefect.states import Completed, Failed

from scoregate.core.progress import Progress
from scoregate.flows.deployed import as_deployed
from scoregate.flows.engine import engine_on
from scoregate.flows.records import FlowProgress, attach_run
from scoregate.flows.services import Cluster

if TYPE_CHECKING:
    from scoregate.core.records.report import Report
    from scoregate.core.store.runs import StoredRun
    from scoregate.tasks.load import Loaded

_GATES_NAMED = 5


class Evaluation:
    """A loaded suite and where to run it. `run` is the result, which stands even if Prefect then breaks off."""

    def __init__(self, loaded: "Loaded", cluster: Cluster, progress: Progress, server_stops: bool = False) -> None:
        self._loaded, self._cluster, self._progress, self._server_stops = loaded, cluster, progress, server_stops
        self.run: StoredRun | None = None

    @property
    def parameters(self) -> dict[str, Any]:
        """As the deployed flow would be given them. Prefect keeps these, so a variable's value is hidden."""
        request = self._loaded.request
        return {
            "suite": self._loaded.opened.suite.name if isinstance(request.suite, Mapping) else str(request.suite),
            "store": request.store and str(request.store),
            "split": request.split,
            "limit": request.limit,
            "offline": request.offline,
            "vars": dict.fromkeys(request.vars, "(hidden)"),
            "dask": self._cluster.address,
        }

    def __reduce__(self) -> tuple[Any, ...]:
        """Prefect sends a flow's arguments along with every task, and no task has a use for the suite's data."""
        return dict, (self.parameters,)

    def execute(self) -> State[Any]:
        from scoregate.tasks.pipeline import execute

        with engine_on(self._cluster, server_stops=self._server_stops) as engine:
            run = self.run = execute(self._loaded, engine, FlowProgress(self._progress))
            attach_run(run.report.suite, run.location)
        if run.report.verdict == "pass":
            return Completed(message=f"Passed. The run is in {run.location}.")
        name = "GateFailed" if run.report.verdict == "fail" else "GateUnknown"
        return Failed(name=name, message=f"{_why(run.report)}The run is in {run.location}.")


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
    from scoregate.tasks.load import Request, load

    return as_deployed(
        lambda stack: Evaluation(load(Request(Path(suite), **options)), Cluster(stack, dask), Progress()).execute()
    )


class _FlowOfAnEvaluation(Flow[[Evaluation], State[Any]]):
    def serialize_parameters(self, parameters: dict[str, Any]) -> dict[str, Any]:
        evaluation: Evaluation = parameters["evaluation"]
        return evaluation.parameters


def _execute(evaluation: Evaluation) -> State[Any]:
    return evaluation.execute()


evaluate_loaded = _FlowOfAnEvaluation(
    _execute, name="evaluate", persist_result=False, retries=0, validate_parameters=False
)
"""The same flow for a caller in this process, which loads first so that a refusal need not wait for a server."""


def _why(report: "Report") -> str:
    gates = [
        f"{name}: {gate.gate}: {gate.reason.rstrip('.')}. "
        for name, gate in report.rulings()
        if gate.verdict == report.verdict
    ]
    return "".join(gates[:_GATES_NAMED])
