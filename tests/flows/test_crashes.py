"""After a crash no case is lost or counted twice, only calls in flight are paid again, and nothing is left running."""

import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

import psutil
import pytest

from scoregate.core.errors import RunError
from tests.support.chat_server import ChatServer
from tests.support.flows import (
    EXACT,
    StallingJudge,
    as_flow,
    graded,
    manifest_of,
    report_of,
    summary,
    unanswered,
    undisturbed,
)
from tests.support.project import COMMAND
from tests.support.stack import PATIENCE, Process, recorded, scoregate, until

CASES, IN_FLIGHT = 40, 4


def judged(project, server, **scorers):
    return project.suite(graded(CASES), scorers=EXACT | scorers | {"help": server.judge(concurrency=IN_FLIGHT)})


def counting_scorer(project):
    """Notes each case that it is called for, in the file `scored`."""
    note = f"with open({str(project.folder / 'scored')!r}, 'a') as file: print(case.id, file=file)"
    project.file("counting.py", f"def note(case, output):\n    {note}\n    return 1\n")
    return {"type": "python", "function": "counting:note", "version": "1"}


def test_a_worker_killed_in_mid_shard_costs_only_that_shard_again(project, api):
    scored = project.folder / "scored"
    project.file(
        "checks.py",
        f"""import os, signal
def dies_once(case, output):
    with open({str(scored)!r}, "a+") as file:
        file.seek(0)
        first_time = case.id not in file.read().split()
        print(case.id, file=file)
    if case.id == "c7" and first_time:
        os.kill(os.getpid(), signal.SIGKILL)
    return output.text == "[good]"
""",
    )
    suite = project.suite(
        graded(20), scorers={"own": {"type": "python", "function": "checks:dies_once", "version": "1"}}
    )
    run = as_flow(suite, shard_size=5)
    assert sorted(scored.read_text().split()) == sorted(f"c{n}" for n in [*range(20), 5, 6, 7])
    assert (summary(run, "rubric/own").value, summary(run, "rubric/own").cases) == (0.75, 20)
    assert report_of(run.location) == undisturbed(suite)
    assert [state for _, state in api.ended_tasks(manifest_of(run.location)["flow_run_id"], 5)] == ["Completed"] * 5


def test_a_case_that_kills_every_worker_fails_alone(project, api):
    project.file(
        "app.py",
        """import os
def answer(case):
    return os._exit(1) if case["id"] == "c1" else case["input"].upper()
def check(case, output):
    return os._exit(1) if case.id == "c2" else 1
""",
    )
    scorers = EXACT | {"own": {"type": "python", "function": "app:check", "version": "1"}}
    run = as_flow(
        project.suite(unanswered(4), systems={"app": {"python": "app:answer"}}, scorers=scorers), shard_size=2
    )
    right, own = summary(run, "rubric/right"), summary(run, "rubric/own")
    assert (right.value, right.cases, right.excluded) == (1, 3, {"system_error": 1})
    assert (own.value, own.cases, own.excluded) == (1, 2, {"system_error": 1, "unscored:scorer_failed": 1})
    flow_run = manifest_of(run.location)["flow_run_id"]
    assert api.final_state(flow_run)["name"] == "Completed"
    until(lambda: {task["state_name"] for task in api.of_run("task_runs", flow_run)} == {"Completed", "Crashed"})


def run_out_of_memory(job):
    return bytearray(2**60)


def test_a_task_that_runs_out_of_memory_says_what_to_do(project, api, monkeypatch):
    monkeypatch.setattr("scoregate.tasks.score.measuring.score", run_out_of_memory)
    with pytest.raises(RunError, match=r"failed on its worker: MemoryError\. Most likely memory ran out\. Allow 1 GB"):
        as_flow(project.suite(graded(2), scorers=EXACT))


def test_a_worker_killed_among_judge_calls_repeats_only_its_calls_in_flight(project, cluster):
    with ThreadPoolExecutor() as background, StallingJudge(first=12) as server:
        suite = judged(project, server)
        running = background.submit(copy_context().run, as_flow, suite, cluster)
        until(lambda: running.done() or server.holds(IN_FLIGHT))
        for process in (one for worker in cluster.workers for one in worker.family()):
            if any(one.raddr and one.raddr.port == server.server_port for one in process.net_connections()):
                process.kill()
        server.go_on.set()
        run = running.result()
        assert len(server.calls) == CASES + IN_FLIGHT
        assert report_of(run.location) == undisturbed(suite)


@pytest.mark.parametrize(
    ("stop", "exit_code", "state"),
    [(signal.SIGKILL, -9, "Running"), (signal.SIGTERM, -15, "Crashed"), (signal.SIGINT, 130, "Crashed")],
    ids=["kill -9", "SIGTERM", "Ctrl-C"],
)
def test_a_stopped_run_leaves_nothing_running_and_resumes_to_the_same_report(
    project, home, cluster, stop, exit_code, state
):
    out = project.folder / "out"
    with StallingJudge(first=12) as server:
        suite = judged(project, server, counted=counting_scorer(project))
        command = "run", suite, "--workers", 2, "--shard-size", 20, "--out", out
        with scoregate(project.folder, *command, PREFECT_HOME=home, PREFECT_API_URL=None) as run:
            run.until(lambda: server.holds(IN_FLIGHT))
            os.killpg(run.process.pid, stop)
            assert run.exit_code() == exit_code, run.output
            assert run.leaves_nothing_running()
        assert "Traceback" not in run.output
        assert not (out / "run.json").exists()
        assert recorded(home, "select state_name from flow_run") == [(state,)]

        server.go_on.set()
        as_flow(suite, cluster, out=out, resume=True)
        assert len(server.calls) == CASES + IN_FLIGHT
        assert len((project.folder / "scored").read_text().split()) == CASES
        assert report_of(out) == undisturbed(suite)


def test_a_killed_flow_stops_its_work_on_a_cluster_that_stays(project, cluster):
    with StallingJudge(first=12) as server:
        suite, said = judged(project, server), [len(worker.output) for worker in cluster.workers]
        with scoregate(project.folder, "run", suite, "--dask", cluster.address) as run:
            run.until(lambda: server.holds(IN_FLIGHT))
            run.process.kill()
        workers = list(zip(cluster.workers, said, strict=True))
        until(lambda: any("this task was stopped too" in worker.output[before:] for worker, before in workers))
        server.go_on.set()
        assert len(server.calls) == 12 + IN_FLIGHT

        resumed = as_flow(suite, cluster, resume=True)
        assert len(server.calls) <= CASES + IN_FLIGHT
        assert report_of(resumed.location) == undisturbed(suite)
    assert len(list((project.folder / ".scoregate/runs/test").iterdir())) == 1


def test_a_lost_cluster_is_a_plain_error(project, api):
    before = set(psutil.Process().children(recursive=True))
    with ThreadPoolExecutor() as background, StallingJudge(first=0) as server:
        running = background.submit(copy_context().run, as_flow, judged(project, server))
        until(lambda: running.done() or server.holds(IN_FLIGHT))
        (parent,) = set(psutil.Process().children()) - before
        os.killpg(parent.pid, signal.SIGKILL)
        with pytest.raises(RunError, match=r"Lost the Dask cluster.*--resume"):
            running.result(PATIENCE)


def test_a_full_disk_is_a_plain_error_that_harms_nothing_and_can_be_resumed(project, cluster):
    """A limit on the size of files stands for the full disk: the kernel refuses a write half way, as it would then."""
    out = project.folder / "out"
    project.run(graded(4), {"out": out}, scorers=EXACT)
    before = {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}
    limited = "import os, resource, sys; resource.setrlimit(resource.RLIMIT_FSIZE, (9000,) * 2); os.execv(sys.argv[1], sys.argv[1:])"  # noqa: E501
    with ChatServer() as server:
        suite = judged(project, server)
        command = COMMAND, "run", suite, "--dask", cluster.address, "--shard-size", 10, "--out", out, "--overwrite"
        with Process([sys.executable, "-B", "-c", limited, *command], project.folder, PYTHONDONTWRITEBYTECODE=1) as run:
            assert run.exit_code() == 1, run.output
            assert run.leaves_nothing_running()
        assert f"Cannot write {project.folder}" in run.output
        assert "Traceback" not in run.output
        assert {path: path.read_bytes() for path in before} == before
        assert not list(project.folder.rglob("*.partial"))

        as_flow(suite, cluster, out=out, overwrite=True, resume=True)
        assert len(server.calls) == CASES
        assert report_of(out) == undisturbed(suite)
