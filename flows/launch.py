"""Runs a loaded suite as a flow, from this process. Importing this module imports neither Prefect nor Dask."""

from contextlib import ExitStack
from typing import TYPE_CHECKING

from scoregate.core.collector import collector_paused
from scoregate.core.errors import RunError
from scoregate.core.progress import Progress, log
from scoregate.flows.messages import first_line, without_password
from scoregate.flows.quiet import quietly
from scoregate.flows.services import Api, Cluster

if TYPE_CHECKING:
    from scoregate.core.store.runs import StoredRun
    from scoregate.tasks.load import Loaded


def run_as_flow(loaded: "Loaded", *, workers: int | None, dask: str | None, progress: Progress) -> "StoredRun":
    """Returns the run whatever its gates said, raises what a step raised, and stops all that it started."""
    with ExitStack() as stack:
        api, cluster = Api(stack), Cluster(stack, dask, workers)
        with collector_paused():
            stack.enter_context(quietly())
            from httpx import HTTPError
            from prefect.exceptions import PrefectSignal

            from scoregate.flows.evaluate import Evaluation, evaluate_loaded
            from scoregate.flows.worker import drop_records

        url = stack.enter_context(api.used())
        evaluation = Evaluation(loaded, cluster, progress, server_stops=api.is_ours)
        try:
            state = evaluate_loaded(evaluation, return_state=True)
        except (HTTPError, PrefectSignal) as error:
            drop_records()
            failure = f"The Prefect API at {without_password(url)} has not recorded the end: {first_line(error)}."
            if evaluation.run is None:
                raise evaluation.error or RunError(failure) from error
            log.warning("%s The run itself is complete.", failure)
            return evaluation.run
        if evaluation.error:
            raise evaluation.error
        if evaluation.run is None:
            state.result(_sync=True)  # type: ignore[call-overload]
            raise RunError(f"The flow run ended as {state.name}. {state.message}")
        return evaluation.run
