"""deployments/prefect.yaml, with a real process worker and the installed wheel."""

import json
from contextlib import suppress

import httpx

from tests.support.flows import graded, manifest_of
from tests.support.project import REPOSITORY
from tests.support.stack import Process
from tests.support.wheels import python_with_the_wheel


def test_a_process_worker_runs_the_three_deployments_from_the_wheel(project, api):
    python = python_with_the_wheel(project.folder)
    where = (
        "def where(case, output):\n    import scoregate.tasks\n    return '/environment/' in scoregate.tasks.__file__\n"
    )
    project.file("checks.py", where)
    scorers = {"from_wheel": {"type": "python", "function": "checks:where", "version": "1"}}
    suite, store = project.suite(graded(4), scorers=scorers), project.folder / "store"
    prefect = python, "-m", "prefect", "--no-prompt"

    start = "worker", "start", "--pool", "scoregate", "--type", "process", "--install-policy", "never"
    with Process([*prefect, *start], project.folder / "worker", PREFECT_WORKER_QUERY_SECONDS=1) as worker:

        def pool_is_there():
            with suppress(httpx.HTTPStatusError):
                return api.get("/work_pools/scoregate")["base_job_template"]

        worker.until(pool_is_there)
        deploy = "deploy", "--all", "--prefect-file", REPOSITORY / "deployments/prefect.yaml"
        with Process(
            [*prefect, *deploy], project.folder / "desk", SCOREGATE_SUITE=suite, SCOREGATE_STORE=store
        ) as desk:
            assert desk.exit_code() == 0, desk.output

        nightly, on_demand = api.deployment("evaluate/nightly"), api.deployment("evaluate/on-demand")
        assert [(entry["schedule"]["cron"], entry["active"]) for entry in nightly["schedules"]] == [("0 2 * * *", True)]
        assert nightly["global_concurrency_limit"] is None
        for same in ("entrypoint", "parameters", "work_pool_name"):
            assert nightly[same] == on_demand[same]
        api.post(f"/deployments/{nightly['id']}/pause_deployment")

        evaluation = api.trigger("evaluate/on-demand", limit=3)
        assert worker.until(lambda: api.final_state(evaluation))["name"] == "Completed", worker.output
        (folder,) = (store / "runs/test").iterdir()
        assert manifest_of(folder)["flow_run_id"] == evaluation
        metric = json.loads((folder / "report.json").read_bytes())["systems"]["default"]["metrics"]["rubric/from_wheel"]
        assert (metric["value"], metric["cases"]) == (1, 3)

        replay = api.trigger("replay/replay", run=str(folder))
        assert worker.until(lambda: api.final_state(replay))["message"] == f"Reproduced {folder}.", worker.output
