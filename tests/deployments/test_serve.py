"""`scoregate serve`, on a real Prefect server."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from uuid import uuid4

import httpx
import pytest
from prefect import get_client
from prefect.states import Failed, Pending, Running

from scoregate.core.errors import InputError
from scoregate.flows.notify import announce
from scoregate.flows.serve import serve
from tests.support.chat_server import ChatServer
from tests.support.flows import EXACT, Slack, StallingJudge, graded, manifest_of, report_of, undisturbed
from tests.support.project import Project
from tests.support.stack import ONE_AT_A_TIME, Api, scoregate

EAGER = {"PREFECT_RUNNER_POLL_FREQUENCY": 1}
WAITS_FOR_GO = """import pathlib, time
def for_go(case, output):
    while not pathlib.Path(__file__).with_name("go").exists():
        time.sleep(0.05)
    return 1
"""


class Served:
    """One `serve` for several tests: a suite whose gate fails, on the shared server and cluster."""

    def __init__(self, process, project, api):
        self.process, self.project, self.api = process, project, api

    def ended(self, flow_run):
        return self.process.until(lambda: self.api.final_state(flow_run))

    def folder_of(self, flow_run):
        (folder,) = (path.parent for path in self.project.folder.rglob("run.json") if flow_run in path.read_text())
        return folder


@pytest.fixture(scope="module")
def served(prefect_server, dask_cluster, tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("served"))
    gates = [{"metric": "rubric/right", "at_least": 0.9}]
    project.file("waiting.py", WAITS_FOR_GO)
    scorers = EXACT | {"waits": {"type": "python", "function": "waiting:for_go", "version": "1"}}
    suite = project.suite(graded(4), name="Help Desk", scorers=scorers, gates=gates)
    command = "serve", suite, "--cron", "0 2 29 2 *", "--timezone", "Europe/Oslo", "--dask", dask_cluster.address
    with scoregate(project.folder / "elsewhere", *command, PREFECT_API_URL=prefect_server.url, **EAGER) as process:
        process.says("Serving")
        yield Served(process, project, prefect_server)


def test_the_scheduled_deployment_has_the_cron_line_and_its_zone(served):
    (entry,) = served.api.deployment("evaluate/help-desk-scheduled")["schedules"]
    assert (entry["schedule"]["cron"], entry["schedule"]["timezone"]) == ("0 2 29 2 *", "Europe/Oslo")
    assert served.api.deployment("evaluate/help-desk-on-demand")["schedules"] == []


def test_an_on_demand_run_takes_parameters(served):
    project = served.project
    other = project.file(
        "other.yaml", {"cases": "cases.jsonl", "scorers": {"is": {"type": "exact", "expected": "${is}"}}}
    )
    parameters = {"suite": str(project.folder / other), "store": str(project.folder / "other"), "limit": 3}
    flow_run = served.api.trigger("evaluate/help-desk-on-demand", **parameters, sample=2, vars={"is": "[good]"})
    assert served.ended(flow_run)["name"] == "Completed"
    folder = served.folder_of(flow_run)
    assert folder.is_relative_to(project.folder / "other")
    assert report_of(folder) == undisturbed(project.folder / other, limit=3, sample=2, vars={"is": "[good]"})


def test_of_missed_runs_one_runs_and_ends_as_gate_failed_with_its_report_attached(served):
    missed = [datetime.now(UTC) - timedelta(days=days) for days in (3, 2, 1)]
    flow_runs = [served.api.trigger("evaluate/help-desk-scheduled", at=night) for night in missed]
    served.process.until(lambda: sum(bool(served.api.final_state(flow_run)) for flow_run in flow_runs) >= 2)
    served.project.file("go", "")
    states = {flow_run: served.ended(flow_run) for flow_run in flow_runs}
    assert sorted(state["name"] for state in states.values()) == ["Cancelled", "Cancelled", "GateFailed"]
    (failed,) = (flow_run for flow_run, state in states.items() if state["type"] == "FAILED")
    assert served.api.artifact(failed, "The report") == (served.folder_of(failed) / "report.md").read_text()
    events = {"event": {"name": ["prefect.flow-run.GateFailed"]}, "resource": {"id": [f"prefect.flow-run.{failed}"]}}
    assert served.process.until(lambda: served.api.post("/events/filter", filter=events)["total"]) == 1
    assert "Traceback" not in served.process.output


def test_the_replay_deployment_works_with_the_judge_gone(served, project):
    with ChatServer() as server:
        kept = project.run(graded(4), {"out": project.folder / "kept"}, scorers={"help": server.judge()})
    (project.folder / ".scoregate").rename(project.folder / "lost")
    flow_run = served.api.trigger("replay/replay", run=kept.location)
    assert served.ended(flow_run)["message"] == f"Reproduced {kept.location}."
    assert [state for _, state in served.api.ended_tasks(flow_run, 3)] == ["Completed"] * 3


def killed_run_of_release_1_0(api, name):
    """That release gave its deployment a concurrency limit, whose slot a run still holds after `kill -9`."""
    limit = {"concurrency_limit": 1, "concurrency_options": {"collision_strategy": "CANCEL_NEW"}}
    api.post("/deployments/", name=name, flow_id=api.post("/flows/", name="evaluate")["id"], **limit)
    flow_run = api.trigger(f"evaluate/{name}")
    with get_client(sync_client=True) as client:
        for state in Pending, Running:
            client.set_flow_run_state(flow_run, state())
    assert api.get(f"/flow_runs/{flow_run}")["state"]["state_details"]["deployment_concurrency_lease_id"]
    assert api.deployment(f"evaluate/{name}")["global_concurrency_limit"]["active_slots"] == 1
    return flow_run


def test_serve_starts_past_a_slot_of_release_1_0_and_sigterm_in_mid_run_sends_one_notice_and_pauses(project, api):
    scheduled, killed = "evaluate/brief-scheduled", killed_run_of_release_1_0(api, "brief-scheduled")
    with StallingJudge(first=0) as model, Slack() as slack:
        suite = project.suite(graded(1), name="brief", scorers={"j": model.judge()})
        with scoregate(project.folder, "serve", suite, SCOREGATE_NOTIFY=slack.url, **EAGER) as process:
            process.says("Serving")
            assert api.get(f"/flow_runs/{killed}")["state_name"] == "Crashed"
            of_the_killed = slack.told("ended as Crashed")

            stopped = api.trigger(scheduled)
            process.until(lambda: model.holds(1) and "scoregate.folder" in api.get(f"/flow_runs/{stopped}")["labels"])
            process.process.terminate()
            assert process.exit_code() == 0, process.output
            assert process.leaves_nothing_running()
        assert api.deployment(scheduled)["paused"]
        assert "Traceback" not in process.output
        assert "Crashed" not in [state["name"] for state in api.get(f"/flow_run_states/?flow_run_id={stopped}")]

        # The server sends notices in order, so none is still on its way once this one has come.
        with get_client(sync_client=True) as client:
            announce(client, client.read_flow_run(killed), Failed(id=uuid4(), message="The last word."))
        last = slack.told("The last word.")
        (notice,) = (text for text in slack.texts() if text not in (of_the_killed, last))
        assert "ended as Cancelled" in notice and len(slack.calls) == 3


def test_on_its_own_server_a_schedule_fires_by_itself_and_kill_9_leaves_nothing_running(project, home):
    with StallingJudge(first=2) as server:
        # Each run asks the live model about both cases, so the second run is held in mid-flight.
        model = {"openai": {"model": "${model}", "base_url": server.url, "prompt": "{{ input }}"}}
        suite = project.suite(graded(2), systems={"model": model}, scorers=EXACT)
        command = "serve", suite, "--every", "5s", "--port", 0, "--var", "model=m"
        with scoregate(project.folder, *command, PREFECT_HOME=home, **EAGER, **ONE_AT_A_TIME) as process:
            ui = process.says(r"The Prefect UI is at (http://127\.0\.0\.1:\d+)\n")[1]
            assert "<html" in httpx.get(ui, follow_redirects=True, trust_env=False).text
            process.until(lambda: server.holds(1))
            (fired,) = (
                run
                for run in Api(f"{ui}/api").runs_of("evaluate/test-scheduled")
                if run["end_time"] and run["state_name"] != "Cancelled"
            )
            assert (fired["auto_scheduled"], fired["state_name"]) == (True, "Completed")
            assert process.hosts() == {"127.0.0.1"}
            foreign = httpx.get(f"{ui}/api/health", headers={"Origin": "https://example.org"}, trust_env=False)
            assert "access-control-allow-origin" not in foreign.headers
            process.process.kill()
            assert process.leaves_nothing_running()
    (finished,) = project.folder.rglob("run.json")
    assert manifest_of(finished.parent)["flow_run_id"] == fired["id"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cron": "at night"}, "'at night' is not a cron schedule"),
        ({"cron": "0 2 * * *", "timezone": "Europe/Olso"}, "Did you mean 'Europe/Oslo'?"),
        ({"suites": ["suite.yaml", "twin.yaml"]}, "would have the same names"),
        ({"suites": ["absent.yaml"]}, "absent.yaml"),
        ({"suites": ["open.yaml"], "cron": "0 2 * * *"}, "Pass `--var file=VALUE`"),
    ],
)
def test_bad_input_is_refused_before_anything_is_served(project, options, message):
    project.file("twin.yaml", Path(project.suite(graded(1), scorers=EXACT)).read_text())
    project.file("open.yaml", "cases: ${file}")
    options = dict.fromkeys(["cron", "timezone", "every", "store", "dask", "port"]) | {"variables": {}} | options
    with pytest.raises(InputError, match=re.escape(message)):
        serve([project.folder / name for name in options.pop("suites", ["suite.yaml"])], **options)
