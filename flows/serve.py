"""`scoregate serve`: deployments that this process runs itself, with no work pool."""

import asyncio
import os
from contextlib import ExitStack, suppress
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zoneinfo import available_timezones

from scoregate.core.errors import InputError, RunError, quoted, suggestion
from scoregate.core.store.folder import Folder
from scoregate.flows.addresses import without_password
from scoregate.flows.local.child import SERVED_BY, first_line
from scoregate.flows.services import Api
from scoregate.suite.model import read_suite, suite_name

if TYPE_CHECKING:
    from prefect.deployments.runner import RunnerDeployment
    from prefect.schedules import Schedule


def serve(
    suites: list[Path],
    *,
    cron: str | None,
    timezone: str | None,
    every: timedelta | None,
    store: str | None,
    dask: str | None,
    port: int | None,
    variables: dict[str, str],
) -> None:
    """Serves until Ctrl-C or SIGTERM, then pauses the schedules. `port` is that of our own server, if one is needed."""
    from httpx import HTTPError
    from prefect.runner import Runner
    from prefect.settings import PREFECT_UI_URL

    schedule = _schedule(cron, timezone, every)
    for suite in suites if schedule else ():
        # Nobody gives a scheduled run its variables, and nobody is there to read its refusal.
        read_suite(suite, variables)
    deployments = _deployments(suites, schedule, store, dask, variables)
    os.environ[SERVED_BY] = str(os.getpid())
    os.environ.setdefault("PREFECT_LOGGING_EXTRA_LOGGERS", "scoregate")
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        api = Api(stack)
        url = stack.enter_context(api.used(whole=True, port=port))
        try:
            runner = Runner(name="scoregate")
            for deployment in deployments:
                runner.add_deployment(deployment)
            ui = url.removesuffix("/api") if api.is_ours else PREFECT_UI_URL.value()
            print(_greeting(deployments, without_password(url), without_password(ui or url)), flush=True)
            asyncio.run(runner.start())
        except* (HTTPError, RuntimeError) as errors:
            cause = first_line(errors.exceptions[0])
            raise RunError(f"Cannot serve on the Prefect API at {without_password(url)}: {cause}.") from errors


def _schedule(cron: str | None, timezone: str | None, every: timedelta | None) -> "Schedule | None":
    from prefect.schedules import Cron, Interval

    if cron is not None and every is not None:
        raise InputError("--cron and --every both set the schedule", "Give one of them.")
    if timezone is not None and timezone not in available_timezones():
        raise InputError(
            f"there is no time zone {quoted(timezone)}", suggestion(timezone, sorted(available_timezones()))
        )
    if every is not None:
        if every <= timedelta():
            raise InputError("--every must be above zero", "Give a time such as 6h.")
        return Interval(every, timezone=timezone)
    if cron is None:
        return None
    try:
        return Cron(cron, timezone=timezone)
    except ValueError as error:
        hint = "Give five fields, such as '0 2 * * *' for 02:00 each day."
        raise InputError(f"{quoted(cron)} is not a cron schedule", hint) from error


def _deployments(
    suites: list[Path], schedule: "Schedule | None", store: str | None, dask: str | None, variables: dict[str, str]
) -> list["RunnerDeployment"]:
    from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
    from prefect.deployments.runner import RunnerDeployment
    from prefect.types.entrypoint import EntrypointType

    from scoregate.flows.evaluate import evaluate
    from scoregate.flows.records import slug
    from scoregate.flows.replay import replay

    def deployment(flow: Any, name: str, parameters: dict[str, Any], **options: Any) -> RunnerDeployment:
        given = {key: value for key, value in parameters.items() if value is not None}
        made = RunnerDeployment.from_flow(
            flow, name, parameters=given, tags=["scoregate"], entrypoint_type=EntrypointType.MODULE_PATH, **options
        )
        # Said outright, so that a deployment of this name that had a work pool loses it.
        made.work_pool_name = made.work_queue_name = None
        return made

    # After a stop, every missed run is due at once: the first one runs, and this limit cancels the rest.
    one_at_a_time = ConcurrencyLimitConfig(limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW)
    named: dict[str, Path] = {}
    deployments = []
    for suite in dict.fromkeys(suite.resolve() for suite in suites):
        name = slug(suite_name(suite))
        if named.setdefault(name, suite) != suite:
            cause = f"its deployments would have the same names as those of {named[name]}"
            raise InputError(cause, "Give the suites different names.", str(suite))
        parameters = {
            "suite": str(suite),
            "store": store and str(Folder.at(store)),
            "dask": dask,
            "vars": variables or None,
        }
        deployments += [
            deployment(evaluate, f"{name}-scheduled", parameters, schedule=schedule, concurrency_limit=one_at_a_time),
            deployment(evaluate, f"{name}-on-demand", parameters),
        ]
    return [*deployments, deployment(replay, "replay", {"dask": dask})]


def _greeting(deployments: list["RunnerDeployment"], api: str, ui: str) -> str:
    on_demand = deployments[-2].full_name
    lines = [
        f"The Prefect UI is at {ui}",
        "Serving until Ctrl-C:",
        *(f"  {deployment.full_name}" for deployment in deployments),
        "Start a run with:",
        f"  PREFECT_API_URL={api} prefect deployment run {on_demand}",
    ]
    return "\n".join(lines)
