"""Runs one evaluation on three Dask workers, with its inputs and store on S3, and checks what it leaves behind."""

import json
import os
import signal
import sys
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx

from benchmarks.cluster.data import CASES, Judge, upload_suite
from benchmarks.cluster.machines import Machine, Network, leave_host_network
from scoregate.core.store.folder import Folder
from tests.support.stack import BIN, Api, free_port

WORKERS = 3
BUCKET = "evals"
STORE = f"s3://{BUCKET}/store"
STEPS = {"ingest", "score", "pool", "write"}
SECONDS_FOR_RECORDS = 30


def forget_callers_services() -> None:
    """So that no setting of the caller's leads to a real bucket, API or proxy."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "FSSPEC_", "PREFECT_", "DASK_", "OPENAI_")) or name.lower().endswith("_proxy"):
            del os.environ[name]
    os.environ.update(
        AWS_ACCESS_KEY_ID="testing",
        AWS_SECRET_ACCESS_KEY="testing",
        AWS_DEFAULT_REGION="us-east-1",
        AWS_EC2_METADATA_DISABLED="true",
        AWS_CONFIG_FILE=os.devnull,
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
        DO_NOT_TRACK="1",
        PREFECT_SERVER_ANALYTICS_ENABLED="false",
    )


def start_cluster(stack: ExitStack, network: Network, workers: list[Machine]) -> tuple[Api, str]:
    """Returns the Prefect API and the scheduler's address, once all is ready."""

    def dask(machine: Machine, *arguments: object) -> tuple[object, ...]:
        return (
            BIN / "dask",
            *arguments,
            "--host",
            machine.host,
            "--no-dashboard",
            f"--dashboard-address={machine.host}:0",
        )

    machine, port = network.machine("prefect"), free_port()
    command = BIN / "prefect", "server", "start", "--host", machine.host, "--port", port, "--no-ui"
    prefect, api = stack.enter_context(machine.start(*command)), Api(f"http://{machine.host}:{port}/api")

    machine, port = network.machine("s3"), free_port()
    s3 = stack.enter_context(machine.start(BIN / "moto_server", "--host", machine.host, "--port", port))
    endpoint = os.environ["AWS_ENDPOINT_URL"] = f"http://{machine.host}:{port}"

    machine, port = network.machine("scheduler"), free_port()
    stack.enter_context(machine.start(*dask(machine, "scheduler", "--port", port))).says("Scheduler at")
    address = f"tcp://{machine.host}:{port}"

    for worker in [stack.enter_context(one.start(*dask(one, "worker", address, "--nthreads", 1))) for one in workers]:
        worker.says("Registered to")
    s3.says("Running on")
    httpx.put(f"{endpoint}/{BUCKET}").raise_for_status()
    prefect.until(api.is_up)
    return api, address


def check(holds: bool, claim: str) -> bool:
    print(f"{'ok' if holds else 'FAILED':<8}{claim}", flush=True)
    return holds


def exits_0(machine: Machine, what: str, *arguments: object, **variables: object) -> bool:
    started = time.monotonic()
    with machine.start(BIN / "scoregate", *arguments, **variables) as command:
        if code := command.exit_code():
            print(command.output)
    return check(code == 0, f"{what} exits with {code} after {time.monotonic() - started:.1f} s")


def completed_tasks(api: Api) -> Counter[str]:
    """By step. The server writes them down a little after they end."""
    deadline = time.monotonic() + SECONDS_FOR_RECORDS
    while True:
        tasks = api.post("/task_runs/filter")
        steps = Counter(task["name"].split()[0] for task in tasks if task["state_type"] == "COMPLETED")
        if (steps.keys() >= STEPS and steps.total() == len(tasks)) or time.monotonic() > deadline:
            return steps
        time.sleep(1)


def evaluate(stack: ExitStack, network: Network) -> bool:
    own = network.machine("command", own_disk=False)
    workers = [network.machine(f"worker-{number}") for number in range(1, WORKERS + 1)]
    api, scheduler = start_cluster(stack, network, workers)
    judge = stack.enter_context(Judge(network.host))
    suite, inline = own.folder / "suite.yaml", own.folder / "inline"
    own.folder.mkdir(exist_ok=True)
    suite.write_text(json.dumps(upload_suite(f"s3://{BUCKET}/inputs", judge)))

    results = []
    if network.hides_folders:
        hidden = own.sees(suite) and not any(worker.sees(suite) for worker in workers)
        results.append(check(hidden, "no worker sees the command's folder"))
    if not exits_0(own, "the run", "run", suite, "--dask", scheduler, "--store", STORE, PREFECT_API_URL=api.url):
        return False
    runs = Folder.at(f"{STORE}/runs/cluster")
    (name,) = runs.names()
    run, calls, tasks = runs / name, len(judge.calls), completed_tasks(api)
    parts = len(document(run, "inputs/index.json")["parts"])
    counts = ", ".join(f"{step} {count}" for step, count in sorted(tasks.items()))
    results += [
        check(parts > 1, f"its {CASES} cases make {parts} parts"),
        check(calls == len(judge.attempts) > 0, f"the judge had {calls} calls, {len(judge.attempts)} of them distinct"),
        check(tasks.keys() >= STEPS, f"Prefect's completed tasks include {', '.join(sorted(STEPS))}: {counts}"),
        exits_0(own, "the replay from S3", "replay", run),
        # With a store of its own, it cannot lean on the cluster's cached replies.
        exits_0(own, "the inline run", "run", suite, "--inline", "--store", own.folder / "store", "--out", inline),
        check(Folder.at(inline).read("report.json") == run.read("report.json"), "both have the same report.json"),
    ]
    seconds = document(run, "run.json")["seconds"]
    print("Seconds on the cluster:", ", ".join(f"{step} {taken:.1f}" for step, taken in seconds.items()))
    return all(results)


def document(folder: Folder, name: str) -> dict[str, Any]:
    return json.loads(b"".join(folder.chunks(name)))


def main() -> int:
    refusal = leave_host_network()
    forget_callers_services()
    # The servers run in sessions of their own, so only an orderly exit ends them.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    with TemporaryDirectory(prefix="scoregate-cluster-") as folder, ExitStack() as stack:
        network = Network(stack, Path(folder), isolated=refusal is None)
        if refusal:
            print(f"Cannot make network namespaces: {refusal}")
            print("They need Linux with user namespaces allowed, util-linux (unshare, nsenter) and iproute2 (ip).")
            print("Falling back to loopback, with a working directory for each process on one shared disk.")
        else:
            print(f"The command, Prefect, S3, the scheduler and {WORKERS} workers each get a network namespace.")
            if not network.hides_folders:
                print("Mount namespaces are not allowed here, so their working directories are on one shared disk.")
        sys.stdout.flush()
        return 0 if evaluate(stack, network) else 1


if __name__ == "__main__":
    sys.exit(main())
