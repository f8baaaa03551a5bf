"""What a schedule means for a run: its period, from one due time to the next, and that only one runs at a time."""

import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple, Self

from prefect.context import FlowRunContext
from prefect.server.schemas.schedules import SCHEDULE_TYPES
from prefect.utilities.asyncutils import run_coro_as_sync
from pydantic import BaseModel, TypeAdapter

from scoregate.core.store.lease import LEASE_SECONDS, Taken, holder, leased
from scoregate.core.store.store import Store
from scoregate.flows.records import slug
from scoregate.flows.reporter import CancelledRun
from scoregate.suite.model import suite_store

SCHEDULED = "scheduled"
"""The tag of a deployment that runs one at a time, even while it has no schedule."""

SHORTEST_DEADLINE = timedelta(minutes=1)
"""Starting a run takes part of that. A due time that is nearer is passed over."""

_FURTHEST_BACK = timedelta(days=4096)
_DUE_TIMES_LOOKED_AT = 400


class Period(NamedTuple):
    start: datetime
    end: datetime | None

    @classmethod
    def around(cls, now: datetime, schedules: Sequence[BaseModel]) -> Self:
        span = timedelta(minutes=1)
        while not (past := _due(schedules, now - span, now)) and span < _FURTHEST_BACK:
            span *= 2
        return cls(max(past, default=now), min(_due(schedules, now + SHORTEST_DEADLINE, most=1), default=None))

    def time_left(self) -> timedelta | None:
        return None if self.end is None else self.end - datetime.now(UTC)


def two_periods(schedule: BaseModel) -> timedelta:
    """The longest two in a row, such as those over a weekend."""
    due = _due([schedule], datetime.now(UTC), most=_DUE_TIMES_LOOKED_AT)
    return max((later - earlier for earlier, later in zip(due, due[2:], strict=False)), default=_FURTHEST_BACK)


def take_turn(stack: ExitStack, suite: str, store: str | None, variables: Mapping[str, str]) -> Period | None:
    """For the flow run of a scheduled deployment, and None for any other. It is cancelled if another one is going.

    Prefect's own limit would not outlive a restart of its API, and would outlive a killed run. So the turn is a
    lease in the store.
    """
    context: Any = FlowRunContext.get()
    if not (context and context.flow_run.deployment_id):
        return None
    deployment = context.client.read_deployment(context.flow_run.deployment_id)
    if not (schedules := [entry.schedule for entry in deployment.schedules]) and SCHEDULED not in deployment.tags:
        return None
    now = max(filter(None, (datetime.now(UTC), context.flow_run.expected_start_time)))
    period = Period.around(now, schedules)
    folder = (Store.at(store) if store else suite_store(suite, variables)).schedules / slug(deployment.name)
    # The run of the period before is just now meeting its deadline.
    waits_until = time.monotonic() + LEASE_SECONDS
    while (
        schedules
        and (lease := holder(folder))
        and lease.taken < period.start.timestamp()
        and time.monotonic() < waits_until
    ):
        time.sleep(0.5)
    try:
        stack.enter_context(leased(folder))
    except Taken as taken:
        raise CancelledRun(f"It was left out, since on this schedule {taken.cause}.") from None
    return Period.around(max(now, datetime.now(UTC)), schedules)


def _due(
    schedules: Sequence[BaseModel], start: datetime, end: datetime | None = None, most: int | None = None
) -> list[datetime]:
    """Only the server's models of a schedule can tell."""
    models: list[Any] = [TypeAdapter(SCHEDULE_TYPES).validate_python(one.model_dump(mode="json")) for one in schedules]
    each: list[Any] = [run_coro_as_sync(one.get_dates(n=most, start=start, end=end)) for one in models]
    return sorted(datetime.fromtimestamp(due.timestamp(), UTC) for times in each for due in times)
