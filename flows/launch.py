"""Runs the `evaluate` flow from this process. Importing this module imports neither Prefect nor Dask."""

from collections.abc import Mapping
from contextlib import ExitStack
from typing import TYPE_CHECKING

from scoregate.core.errors import RunError
from scoregate.core.progress import Progress, log
from scoregate.flows.addresses import without_password
from scoregate.flows.local.child import collector_paused, first_line
from scoregate.flows.quiet import quietly
from scoregate.flows.services import Api, Cluster

if TYPE_CHECKING:
    from scoregate.core.records.run import Run
    from scoregate.tasks.load import Loaded


def run_as_flow(loaded: "Loaded", *, workers: int | None, dask: str | None, progress: Progress) -> "Run":
    """Returns the run whatever its gates said, raises what a step raised, and stops all that it started."""
    with ExitStack() as stack:
        api, cluster = Api(stack), Cluster(stack, dask, workers)
        with collector_paused():
            stack.enter_context(quietly())
            from httpx import HTTPError
            from prefect.exceptions import PrefectSignal

            from scoregate.flows.evaluate import Handover, evaluate, handed_over

        url = stack.enter_context(api.used())
        request, handover = loaded.request, Handover(loaded, cluster, progress, server_stops=api.is_ours)
        stack.callback(handed_over.reset, handed_over.set(handover))
        try:
            state = evaluate(
                suite=loaded.plan.name if isinstance(request.suite, Mapping) else str(request.suite),
                store=request.store and str(request.store),
                split=request.split,
                limit=request.limit,
                offline=request.offline,
                vars=dict.fromkeys(request.vars, "(hidden)"),  # Prefect would keep a value, which may be a secret.
                dask=dask,
                return_state=True,
            )
        except (HTTPError, PrefectSignal) as error:
            failure = f"The Prefect API at {without_password(url)} broke off the flow run: {first_line(error)}."
            if handover.run is None:
                raise RunError(failure) from error
            log.warning("%s The run itself is complete.", failure)
            return handover.run
        if handover.run is None:
            state.result(_sync=True)  # type: ignore[call-overload]
            raise RunError(f"The flow run ended as {state.name}. {state.message}")
        return handover.run
