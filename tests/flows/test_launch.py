"""`scoregate run` with nothing configured: its own server, and its own cluster."""

import asyncio
import os

import psutil

import scoregate as package
from tests.support.flows import EXACT, StallingJudge, graded, manifest_of, report_of, unanswered, undisturbed
from tests.support.stack import free_port, recorded, scoregate


def test_two_first_runs_at_once_share_a_store_and_a_home_stay_on_loopback_and_leave_only_their_records(project):
    home, gates = project.folder / "home", [{"metric": "rubric/right", "at_least": 0.9}]
    with StallingJudge(first=0) as server:
        suite = project.suite(graded(40), scorers=EXACT | {"help": server.judge(concurrency=2)}, gates=gates)
        command = "run", suite, "--workers", 2, "--shard-size", 2
        with (
            scoregate(project.folder, *command, PREFECT_HOME=home) as first,
            scoregate(project.folder, *command, PREFECT_HOME=home) as second,
        ):
            first.until(lambda: second.process.poll() is not None or server.holds(4))
            for run in (first, second):
                assert run.hosts() == {"127.0.0.1"}, run.output
                # The command and its last words, one server, and the cluster's parent, scheduler and two workers.
                assert len(run.family()) == 7
            server.go_on.set()
            for run in (first, second):
                assert run.exit_code() == 11, run.output
                assert "Traceback" not in run.output
                assert run.leaves_nothing_running()
        expected = undisturbed(suite)

    folders = list((project.folder / ".scoregate/runs/test").iterdir())
    assert [report_of(folder) for folder in folders] == [expected] * 2
    assert len(list((project.folder / ".scoregate/history/test").iterdir())) == 2
    assert recorded(home, "select state_name from flow_run") == [("GateFailed",)] * 2
    for folder in folders:
        query = "select state_name, count(*) from task_run where flow_run_id = ? group by state_name"
        # Twenty shards, two shares of the judge's calls, and the aggregation.
        assert recorded(home, query, manifest_of(folder)["flow_run_id"]) == [("Completed", 20 + 1 + 1)]


def test_a_refused_suite_starts_no_server(project):
    with scoregate(project.folder, "run", project.suite("absent.jsonl", scorers=EXACT), PREFECT_HOME="home") as run:
        assert run.exit_code() == 4
    assert not (project.folder / "home").exists()


def test_an_api_that_is_not_there_is_a_plain_error_without_its_password(project):
    address = f"127.0.0.1:{free_port()}/api"
    suite = project.suite(graded(2), scorers=EXACT)
    with scoregate(project.folder, "run", suite, PREFECT_API_URL=f"http://me:hush-hush@{address}") as run:
        assert run.exit_code() == 1
        assert run.leaves_nothing_running()
    assert f"Cannot reach the Prefect API at http://{address}" in run.output
    assert "Traceback" not in run.output
    assert "hush-hush" not in run.output


def test_a_notebook_can_run_its_own_function_on_local_workers(project, api):
    notebook, before = os.getpid(), psutil.Process().children()
    cases = [case | {"notes": "x" * 100_000} for case in unanswered(8)]  # More than a flow's parameters may hold.

    def answer(case):
        (project.folder / f"{os.getpid()}.pid").touch()
        return case["input"].upper() if os.getpid() != notebook else "not on a worker"

    async def cell():
        suite = {"name": "cell", "cases": cases, "systems": {"app": {"python": answer}}, "scorers": EXACT}
        return package.run(suite, store=project.folder, workers=2)

    assert asyncio.run(cell()).systems["app"].metrics["rubric/right"].value == 1
    assert psutil.Process().children() == before
    assert {psutil.pid_exists(int(worker.stem)) for worker in project.folder.glob("*.pid")} == {False}
