"""Every run ends: at its deadline, when it is cancelled, and whatever becomes of its workers or of Prefect."""

import platform
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

import pytest

import scoregate as package
from scoregate.core.errors import RunError
from tests.support.flows import EXACT, StallingJudge, as_flow, graded, summary, unanswered
from tests.support.stack import OTHER_PYTHON, PATIENCE, Process, free_port, scoregate, until

ADAPTIVE = """import sys, time
from distributed import LocalCluster
if __name__ == "__main__":
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_port": int(sys.argv[1])}
    cluster = LocalCluster(n_workers=0, threads_per_worker=1, **options)
    cluster.adapt(minimum=0, maximum=2, interval="200ms", wait_count=50)
    print("ready")
    time.sleep(600)
"""
WAITS_FOR_GO = """import os, pathlib, time
def answer(case):
    here = pathlib.Path(__file__)
    here.with_name(f"{os.getpid()}.pid").touch()
    while not (here.with_name("go").exists() or len(list(here.parent.glob("*.pid"))) >= WORKERS):
        time.sleep(0.05)
    return case["input"].upper()
"""


def in_background(pool, *arguments, **options):
    return pool.submit(copy_context().run, as_flow, *arguments, **options)


def test_code_that_holds_the_interpreter_costs_its_own_case_and_no_other_scorer(project, api):
    project.file(
        "app.py",
        """import re
hold = lambda: re.match("(a+)+$", "a" * 80 + "!")
def answer(case):
    return hold() if case["id"] == "c1" else case["input"].upper()
def slow(case, output):
    return hold() if case.id == "c2" else 1
def fine(text):
    return 1
""",
    )
    scorers = {name: {"type": "python", "function": f"app:{name}", "timeout": 0.5} for name in ("slow", "fine")}
    systems = {"app": {"python": "app:answer", "timeout": 0.5}}
    run = as_flow(project.suite(unanswered(4), systems=systems, scorers=scorers), shard_size=2)
    assert summary(run, "rubric/slow").excluded == {"system_error": 1, "unscored:scorer_deadline": 1}
    assert summary(run, "rubric/fine").excluded == {"system_error": 1}


@pytest.mark.parametrize("ending", ["Cancelled", "Failed"])
def test_a_run_that_is_cancelled_or_overdue_stops_its_calls_and_can_be_resumed(project, api, cluster, ending):
    with ThreadPoolExecutor() as background, StallingJudge(first=2) as server:
        suite = project.suite(graded(6), name=ending, scorers={"j": server.judge(concurrency=1)})
        deadline = 5 if ending == "Failed" else None
        running = background.submit(copy_context().run, package.run, suite, dask=cluster.address, deadline=deadline)
        until(lambda: running.done() or server.holds(1))
        flow_run = api.post("/flow_runs/filter", sort="START_TIME_DESC", limit=1)[0]["id"]
        if not deadline:
            api.post(f"/flow_runs/{flow_run}/set_state", state={"type": "CANCELLING"})
        with pytest.raises(RunError, match=r"(deadline|cancelled in Prefect).*--resume"):
            running.result(PATIENCE)
        assert api.final_state(flow_run)["name"] == ending
        assert len(server.calls) <= 3
        time.sleep(1)
        server.go_on.set()
        as_flow(suite, cluster, resume=True)
    assert len(server.calls) <= 6 + 1


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP], ids=["dies", "freezes"])
def test_without_its_api_a_run_goes_on_and_ends_soon_after_its_folder_is_written(project, home, fate):
    out, theirs = project.folder / "out", project.folder / "theirs.db"
    project.file(
        "home/profiles.toml",
        f'[profiles.ephemeral]\nPREFECT_API_DATABASE_CONNECTION_URL = "sqlite+aiosqlite:///{theirs}"',
    )
    variables = {"PREFECT_HOME": home, "PREFECT_API_URL": None}
    with StallingJudge(first=2) as server:
        suite = project.suite(
            graded(4), scorers=EXACT | {"j": server.judge()}, gates=[{"metric": "rubric/right", "at_least": 0.9}]
        )
        with scoregate(project.folder, "run", suite, "--workers", 1, "--out", out, **variables) as run:
            run.until(lambda: server.holds(1))
            run.member("scoregate.flows.local.server").send_signal(fate)
            server.go_on.set()
            assert run.exit_code() == 11, run.output
            assert time.time() - (out / "run.json").stat().st_mtime < 30
            assert run.leaves_nothing_running()
    assert "rubric/right at least 0.9" in run.output
    assert "Traceback" not in run.output
    assert not theirs.exists()
    assert not (home / "prefect.db").exists()


def test_a_worker_on_another_python_is_named_and_gets_no_work_whenever_it_joins(project, cluster, caplog):
    assert OTHER_PYTHON.exists(), "Run `make other-python`."
    theirs = subprocess.check_output([OTHER_PYTHON, "--version"], text=True).split()[1]
    fault = f"(late): it has Python {theirs}, not {platform.python_version()}"
    project.file("app.py", WAITS_FOR_GO.replace("WORKERS", "3"))
    suite = project.suite(unanswered(6), systems={"app": {"python": "app:answer"}}, scorers=EXACT)
    with ThreadPoolExecutor() as background:
        running = in_background(background, suite, cluster, shard_size=1)
        until(lambda: running.done() or len(list(project.folder.glob("*.pid"))) == 2)
        with cluster.extra_worker("late", python=OTHER_PYTHON, PYTHONPATH=None) as late:
            try:
                late.until(lambda: running.done() or fault in caplog.text)
            finally:
                project.file("go", "")
            assert summary(running.result(PATIENCE), "rubric/right").cases == 6
            assert fault in caplog.text
            at_work = list(project.folder.glob("*.pid"))
            assert len(at_work) == 2

            for mark in at_work:
                mark.unlink()
            with pytest.raises(RunError, match=re.escape(fault)):
                as_flow(suite, cluster)
            assert not list(project.folder.glob("*.pid"))
            assert late.process.poll() is None, late.output


def test_an_adaptive_cluster_grows_for_the_run_from_no_workers(project, api):
    project.file("app.py", WAITS_FOR_GO.replace("WORKERS", "2"))
    suite, port = project.suite(unanswered(40), systems={"app": {"python": "app:answer"}}, scorers=EXACT), free_port()
    with Process([sys.executable, project.file("adaptive.py", ADAPTIVE), port], project.folder) as cluster:
        cluster.says("ready")
        report = package.run(suite, dask=f"tcp://127.0.0.1:{port}", shard_size=10)
    assert (report.systems["app"].metrics["rubric/right"].cases, len(list(project.folder.glob("*.pid")))) == (40, 2)
