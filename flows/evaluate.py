"""The `evaluate` flow: one run of a suite.

Every task carries its flow, so the scheduler imports this module too. The steps are imported only when they run.
"""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from prefect import Flow, State, flow

from scoregate.core.errors import InputError, ScoregateError
from scoregate.core.progress import Progress
from scoregate.core.stopping import deadline_in
from scoregate.flows.deployed import as_deployed, state_after
from scoregate.flows.engine import engine_on
from scoregate.flows.records import attach_run, state_of
from scoregate.flows.reporter import Reporter
from scoregate.flows.services import Cluster

if TYPE_CHECKING:
    from scoregate.core.store.runs import StoredRun
    from scoregate.tasks.load import Loaded

_MOST_CASES_SHOWN = 100


class Evaluation:
    """A loaded suite and where to run it. Its `run` or its `error` stands even if Prefect then breaks off."""

    def __init__(self, loaded: "Loaded", cluster: Cluster, progress: Progress, server_stops: bool = False) -> None:
        self._loaded, self._cluster, self._progress, self._server_stops = loaded, cluster, progress, server_stops
        self.run: StoredRun | None = None
        self.error: ScoregateError | None = None

    @property
    def parameters(self) -> dict[str, Any]:
        """As the deployed flow would be given them. Prefect keeps these, so a variable's value is hidden."""
        request, deadline = self._loaded.request, self._loaded.stopper.deadline
        return {
            "suite": self._loaded.opened.suite.name if isinstance(request.suite, Mapping) else str(request.suite),
            "store": request.store and str(request.store),
            "split": request.split,
            "limit": request.limit,
            "cases": request.cases and list(request.cases[:_MOST_CASES_SHOWN]),
            "failed_in": request.failed_in,
            "sample": request.sample,
            "outputs_from": request.outputs_from,
            "offline": request.offline,
            "vars": dict.fromkeys(request.vars, "(hidden)"),
            "dask": self._cluster.address,
            "resume": bool(request.resume),
            "deadline": deadline and f"{deadline.total_seconds():.0f}s",
        }

    def __reduce__(self) -> tuple[Any, ...]:
        """Prefect sends a flow's arguments along with every task, and no task has a use for the suite's data."""
        return dict, (self.parameters,)

    def as_flow(self) -> State[Any]:
        with Reporter(self._progress, self._loaded.stopper) as reporter:
            try:
                return self.execute(reporter)
            except ScoregateError as error:
                self.error = error
                return state_after(error)

    def execute(self, reporter: Reporter) -> State[Any]:
        from scoregate.tasks.pipeline import execute

        reporter.name_folder(str(self._loaded.attempt.out))
        with engine_on(self._cluster, reporter, server_stops=self._server_stops) as engine:
            run = self.run = execute(self._loaded, engine, reporter)
        if reporter.has_finished():
            attach_run(run.report.suite, run.location)
        return state_of(run.report, run.location)


@flow(name="evaluate", persist_result=False, retries=0)
def evaluate(
    suite: str,
    store: str | None = None,
    split: str | None = None,
    limit: int | None = None,
    offline: bool = False,
    vars: dict[str, str] | None = None,
    dask: str | None = None,
    resume: bool = False,
    deadline: str | int | None = None,
    keep: int | None = None,
    cases: list[str] | None = None,
    failed_in: str | None = None,
    sample: int | None = None,
    outputs_from: str | None = None,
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
        resume: Continue the suite's latest unfinished run. A scheduled run always continues one of its own period.
        deadline: Stop after so long, such as 2h. Default for a scheduled run: when the next one is due.
        keep: Afterwards, prune the suite's runs down to this many.
        cases: Only the cases with these ids. The run is then partial.
        failed_in: Only the cases that failed in that run. The run is then partial.
        sample: Only this many cases, drawn by their ids.
        outputs_from: Take live systems' outputs from that run, where the cases are the same.
    """
    options = {"store": store, "split": split, "limit": limit, "offline": offline, "vars": vars or {}, "resume": resume}
    chosen = {"cases": cases or None, "failed_in": failed_in, "sample": sample, "outputs_from": outputs_from}
    return _evaluate(suite, dask, deadline, keep, {**options, **chosen})


def _evaluate(suite: str, dask: str | None, deadline: str | int | None, keep: int | None, options: Any) -> State[Any]:
    """Apart from the flow, whose own code and globals are copied into every task."""
    from scoregate.flows.schedules import take_turn
    from scoregate.tasks.load import RunRequest, load
    from scoregate.tasks.prune import prune_after

    def run(stack: ExitStack, reporter: Reporter) -> State[Any]:
        span = deadline_in(deadline)
        if keep is not None and keep < 1:
            raise InputError(f"`keep` is {keep}", "Give 1 or more, or leave it out.")
        if period := take_turn(stack, suite, options["store"], options["vars"]):
            span, options["resume"] = span or period.time_left(), options["resume"] or period.start
        reporter.stopper.set_deadline(span)
        loaded = load(RunRequest(Path(suite), **options), reporter.stopper)
        if keep:
            stack.callback(prune_after, loaded.store, loaded.opened.plan.name, keep)
        return Evaluation(loaded, Cluster(stack, dask), Progress()).execute(reporter)

    return as_deployed(run)


class _FlowOfAnEvaluation(Flow[[Evaluation], State[Any]]):
    def serialize_parameters(self, parameters: dict[str, Any]) -> dict[str, Any]:
        evaluation: Evaluation = parameters["evaluation"]
        return evaluation.parameters


def _execute(evaluation: Evaluation) -> State[Any]:
    return evaluation.as_flow()


evaluate_loaded = _FlowOfAnEvaluation(
    _execute, name="evaluate", persist_result=False, retries=0, validate_parameters=False
)
"""The same flow for a caller in this process, which loads first so that a refusal need not wait for a server."""
