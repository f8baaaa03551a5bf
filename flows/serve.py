"""`scoregate serve`: deployments that this process runs itself, with no work pool."""

import asyncio
import os
from contextlib import ExitStack, suppress
from datetime import timedelta
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zoneinfo import available_timezones

from scoregate.calls.endpoint import is_web_address
from scoregate.core.errors import InputError, RunError, quoted, suggestion
from scoregate.core.store.folder import Folder
from scoregate.flows.local.child import SERVED_BY
from scoregate.flows.messages import first_line, without_password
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
    deadline: timedelta | None = None,
    keep: int | None = None,
    notify: str | None = None,
    sample: int | None = None,
) -> None:
    """Serves until Ctrl-C or SIGTERM, then pauses the schedules. `port` is that of our own server, if one is needed."""
    from httpx import HTTPError
    from prefect.settings import PREFECT_UI_URL

    from scoregate.flows.notify import set_up_notices
    from scoregate.flows.supervisor import PatientRunner, supervised

    if notify is not None and not is_web_address(notify):
        raise InputError("the address for --notify is no URL", "Give one that starts with https:// or http://.")
    schedule = _schedule(cron, timezone, every)
    for suite in suites if schedule else ():
        # Nobody gives a scheduled run its variables, and nobody is there to read its refusal.
        read_suite(suite, variables)
    parameters = {
        "store": store and str(Folder.at(store)),
        "dask": dask,
        "vars": variables or None,
        "deadline": deadline and f"{deadline.total_seconds():.0f}s",
        "keep": keep,
        "sample": sample,
    }
    by_suite = {
        name: _deployments(name, {"suite": str(suite), **parameters}, schedule)
        for name, suite in _named(suites).items()
    }
    deployments = [*chain(*by_suite.values()), _replay(dask)]
    os.environ[SERVED_BY] = str(os.getpid())
    os.environ.setdefault("PREFECT_LOGGING_EXTRA_LOGGERS", "scoregate")
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        api = Api(stack)
        url = stack.enter_context(api.used(whole=True, port=port))
        try:
            runner = PatientRunner(name="scoregate")
            ids: dict[str, Any] = {one.name: runner.add_deployment(one) for one in deployments}
            for name, own in by_suite.items():
                set_up_notices(name, [ids[one.name] for one in own], notify)
            stack.enter_context(supervised(api, url, list(ids.values())))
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


def _named(suites: list[Path]) -> dict[str, Path]:
    from scoregate.flows.records import slug

    named: dict[str, Path] = {}
    for suite in dict.fromkeys(suite.resolve() for suite in suites):
        if (other := named.setdefault(slug(suite_name(suite)), suite)) != suite:
            cause = f"its deployments would have the same names as those of {other}"
            raise InputError(cause, "Give the suites different names.", str(suite))
    return named


def _deployments(name: str, parameters: dict[str, Any], schedule: "Schedule | None") -> list["RunnerDeployment"]:
    from scoregate.flows.evaluate import evaluate
    from scoregate.flows.schedules import SCHEDULED

    return [
        _deployment(evaluate, f"{name}-scheduled", parameters, SCHEDULED, schedule=schedule),
        _deployment(evaluate, f"{name}-on-demand", parameters),
    ]


def _replay(dask: str | None) -> "RunnerDeployment":
    from scoregate.flows.replay import replay

    return _deployment(replay, "replay", {"dask": dask})


def _deployment(flow: Any, name: str, parameters: dict[str, Any], *tags: str, **options: Any) -> "RunnerDeployment":
    from prefect.deployments.runner import RunnerDeployment
    from prefect.types.entrypoint import EntrypointType

    given = {key: value for key, value in parameters.items() if value is not None}
    made = RunnerDeployment.from_flow(
        flow, name, parameters=given, tags=["scoregate", *tags], entrypoint_type=EntrypointType.MODULE_PATH, **options
    )
    # Said outright, so that a deployment of this name that had a work pool or a limit loses it.
    made.work_pool_name = made.work_queue_name = made.concurrency_limit = made.concurrency_options = None
    return made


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
