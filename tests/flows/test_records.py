"""What a flow run leaves in Prefect's API."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from pathlib import Path

import psutil
import pytest

from scoregate.core.errors import RunError
from tests.support.chat_server import ChatServer, problem
from tests.support.flows import EXACT, StallingJudge, as_flow, graded, manifest_of, report_of, summary, undisturbed
from tests.support.stack import until


def test_every_shard_and_the_aggregation_are_recorded_as_completed(project, api, cluster):
    run = as_flow(project.suite(graded(12), scorers=EXACT), cluster, shard_size=5)
    manifest = manifest_of(run.location)
    tasks = api.ended_tasks(manifest["flow_run_id"], 4)
    assert tasks[0][0].startswith("aggregate")
    assert [name for name, _ in tasks[1:]] == ["score cases 1-5", "score cases 11-12", "score cases 6-10"]
    assert {state for _, state in tasks} == {"Completed"}
    assert (manifest["engine"], api.final_state(manifest["flow_run_id"])["name"]) == ("prefect-dask", "Completed")


@pytest.mark.parametrize("shard_size", [1, None])
def test_the_flow_and_inline_give_the_same_bytes(project, cluster, shard_size):
    ranked = [{"relevance": {"a": n % 3, "b": 1}, "ranking": ["x", "a", "b"][n % 3 :]} for n in range(8)]
    cases = [case | more for case, more in zip(graded(8), ranked, strict=True)]
    with ChatServer() as server:
        scorers = EXACT | {"search": {"type": "ranking", "metrics": ["ndcg@3", "mrr"]}, "help": server.judge()}
        suite = project.suite(cases, scorers=scorers)
        run = as_flow(suite, cluster, shard_size=shard_size)
        assert summary(run, "model/rubric/help").value == (6 * 2 + 2 * 0) / 8
        assert report_of(run.location) == undisturbed(suite)


def test_a_run_shows_its_progress_links_its_folder_and_attaches_its_report(project, api, cluster):
    run = as_flow(project.suite(graded(4), scorers=EXACT), cluster)
    flow_run, folder = manifest_of(run.location)["flow_run_id"], Path(run.location)
    assert api.artifact(flow_run, "Scoring cases") == 100
    assert folder.as_uri() in api.artifact(flow_run, "The run folder")
    assert api.artifact(flow_run, "The report") == (folder / "report.md").read_text()


def test_progress_among_judge_calls_reaches_the_api_and_starts_no_second_server(project, api, cluster):
    def shown():
        filters = {
            "artifacts": {"type": {"any_": ["progress"]}},
            "flow_runs": {"state": {"type": {"any_": ["RUNNING"]}}},
        }
        return [one["data"] for one in api.post("/artifacts/filter", **filters) if one["description"] == "Asking slow"]

    before = psutil.Process().children()
    with ThreadPoolExecutor() as background, StallingJudge(first=1) as server:
        suite = project.suite(graded(4), scorers={"slow": server.judge(concurrency=1)})
        running = background.submit(copy_context().run, as_flow, suite, cluster)
        until(lambda: running.done() or shown() == [25])
        server.go_on.set()
        running.result()
    assert psutil.Process().children() == before


@pytest.mark.parametrize(("last", "name"), [({"text": "wrong"}, "GateFailed"), ({"error": "down"}, "GateUnknown")])
def test_a_gate_that_does_not_pass_names_the_failed_state(project, api, cluster, last, name):
    cases = [*graded(1), {"id": "last", "expected": "right", **last}]
    run = as_flow(project.suite(cases, scorers=EXACT, gates=[{"metric": "rubric/right", "at_least": 0.9}]), cluster)
    state = api.final_state(manifest_of(run.location)["flow_run_id"])
    assert (state["type"], state["name"]) == ("FAILED", name)
    assert "rubric/right at least 0.9" in state["message"]


def test_prefect_is_not_told_the_values_of_variables(project, api, cluster):
    suite = project.suite(graded(1), scorers={"right": {"type": "exact", "expected": "${word}"}})
    run = as_flow(suite, cluster, vars={"word": "hush-hush"})
    parameters = api.get(f"/flow_runs/{manifest_of(run.location)['flow_run_id']}")["parameters"]
    assert list(parameters["vars"]) == ["word"]
    assert "hush-hush" not in json.dumps(parameters)


def test_an_error_on_a_worker_reaches_the_caller_as_itself(project, cluster):
    with ChatServer(lambda call: problem(401, "bad key")) as server, pytest.raises(RunError, match="401"):
        as_flow(project.suite(graded(4), scorers={"help": server.judge()}), cluster)


def test_a_deployed_flow_refuses_bad_input_in_its_state(project, api):
    from scoregate.flows.evaluate import evaluate

    state = evaluate(str(project.suite("absent.jsonl", scorers=EXACT)), return_state=True)
    assert state.is_failed()
    assert state.message.startswith("Refused: ")
    assert "absent.jsonl" in state.message


def test_the_replay_flow_ends_as_not_reproduced_when_the_report_was_edited(project, api, cluster):
    from scoregate.flows.replay import replay

    folder = Path(project.run(graded(4), scorers=EXACT).location)
    assert replay(str(folder), cluster.address, return_state=True).is_completed()
    assert [path.name for path in folder.parent.iterdir()] == [folder.name]

    (folder / "report.json").write_bytes(report_of(folder).replace(b"0.75", b"0.95"))
    state = replay(str(folder), cluster.address, return_state=True)
    assert (state.is_failed(), state.name) == (True, "NotReproduced")
    assert "rubric/right" in api.artifact(str(state.state_details.flow_run_id), "What differs")
