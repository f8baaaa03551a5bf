"""One `serve`, on its own server, through a night on which everything goes wrong."""

import json
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pytest
from prefect.client.schemas.schedules import CronSchedule, IntervalSchedule

from scoregate.flows.schedules import Period, two_periods
from tests.support.flows import Slack, StallingJudge, graded
from tests.support.stack import ONE_AT_A_TIME, Api, free_port, scoregate

SECRET = "T0-B0-hush-hush"
SCHEDULED = "evaluate/night-scheduled"


@contextmanager
def serving(project, home, slack, port, *options, **variables):
    variables |= {"PREFECT_HOME": home, "PREFECT_API_URL": None, "PREFECT_RUNNER_POLL_FREQUENCY": 1}
    command = "serve", "suite.yaml", "--port", port, "--keep", 1, *options
    with scoregate(project.folder, *command, SCOREGATE_NOTIFY=f"{slack.url}/{SECRET}", **variables) as process:
        process.says("Serving")
        yield process, Api(f"http://127.0.0.1:{port}/api")


def test_a_scheduled_run_outlives_its_server_and_serve_is_continued_and_someone_is_told(project, home):
    port, yearly = free_port(), ("--cron", "0 2 29 2 *")
    with StallingJudge(first=2) as model, Slack() as slack:
        system = {"openai": {"model": "m", "base_url": model.url}, "concurrency": 1}
        keys = {"systems": {"app": system}, "scorers": {"right": {"type": "exact"}}}
        project.suite(graded(4), name="night", gates=[{"metric": "rubric/right", "at_least": 0.9}], **keys)
        with serving(project, home, slack, port, *yearly) as (process, api):
            killed = api.trigger(SCHEDULED)
            process.until(lambda: model.holds(1) and "scoregate.folder" in api.get(f"/flow_runs/{killed}")["labels"])
            process.until(lambda: list(project.folder.rglob("*.outputs")))
            process.process.kill()
            assert process.leaves_nothing_running()
        (folder,) = project.folder.glob(".scoregate/runs/night/*")

        with serving(project, home, slack, port, *yearly) as (process, api):
            assert api.final_state(killed)["name"] == "Crashed"
            slack.told("night", "Crashed", str(folder))
            assert len(api.post("/automations/filter")) == 2

            continued = api.trigger(SCHEDULED)
            process.until(lambda: model.holds(2))
            api.trigger(SCHEDULED)
            slack.told("Cancelled", "still going")

            process.member("scoregate.flows.local.server").kill()
            process.says("started again")
            process.until(api.is_up)
            model.go_on.set()
            assert process.until(lambda: api.final_state(continued))["name"] == "GateFailed"
            slack.told("GateFailed", "rubric/right at least 0.9", str(folder))
            assert len(model.calls) == 4 + 1

            api.trigger("evaluate/night-on-demand", suite="<!channel>.yaml")
            slack.told("Failed", "Refused", "&lt;!channel&gt;")

            again = api.trigger("evaluate/night-on-demand")
            process.until(lambda: api.final_state(again))
            assert len(list(project.folder.glob(".scoregate/runs/night/*"))) == 1
            assert not folder.exists()
            assert SECRET not in process.output + json.dumps(
                [api.post(f"/{kind}/filter") for kind in ("automations", "block_documents", "deployments")]
            )
    assert {(call.path, call.headers["content-type"]) for call in slack.calls} == {
        (f"/v1/{SECRET}", "application/json")
    }
    assert not [path for path in project.folder.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()]


def test_someone_is_told_of_a_missed_deadline_and_of_two_periods_without_a_result(project, home):
    with StallingJudge(first=0) as server, Slack() as slack:
        project.suite(graded(2), name="night", scorers={"j": server.judge()})
        options = "--every", "8s", "--deadline", "12s"
        with serving(project, home, slack, free_port(), *options, **ONE_AT_A_TIME):
            slack.told("Failed", "deadline, 12 seconds", "/.scoregate/runs/night/")
            slack.told("no scheduled run of night has finished for 16 seconds")


def at(day, hour, minute=0, second=0):
    return datetime(2026, 3, day, hour, minute, second, tzinfo=UTC)


@pytest.mark.parametrize(
    ("schedule", "now", "period"),
    [
        (CronSchedule(cron="0 2 * * *"), at(10, 2), (at(10, 2), at(11, 2))),
        (CronSchedule(cron="0 2 * * *", timezone="Europe/Oslo"), at(10, 15), (at(10, 1), at(11, 1))),
        (CronSchedule(cron="0 2 * * *"), at(11, 1, 59, 30), (at(10, 2), at(12, 2))),
        (CronSchedule(cron="0 2 * * 1-5"), at(15, 12), (at(13, 2), at(16, 2))),
        (IntervalSchedule(interval=timedelta(hours=6), anchor_date=at(1, 1)), at(10, 8), (at(10, 7), at(10, 13))),
    ],
)
def test_a_period_runs_from_the_last_due_time_to_the_next_that_is_a_minute_away(schedule, now, period):
    assert Period.around(now, [schedule]) == period


def test_two_periods_allow_for_the_weekend():
    assert two_periods(CronSchedule(cron="0 2 * * 1-5")) == timedelta(days=4)
