"""The real servers of the flow tests, all on loopback. Each starts when a test first needs it, and serves all tests."""

import fcntl
import os
import re
import shutil
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from secrets import token_hex

import httpx
import psutil
import pytest

from tests.support.project import COMMAND

BIN = Path(sys.executable).parent
OTHER_PYTHON = Path(sys.prefix, "other-python/bin/python")
PATIENCE = 240
KEY_VARIABLE, KEY = "TEST_JUDGE_KEY", "sk-only-the-workers-have-it"
ONE_AT_A_TIME = {"PREFECT_RUNNER_PROCESS_LIMIT": 1}
"""For a schedule of seconds, whose runs would else come faster than they can start, and take every core."""

_MARK = "SCOREGATE_TEST_FAMILY"
_FINAL = ("COMPLETED", "FAILED", "CRASHED", "CANCELLED")
_DASK_ON_LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


def until(condition, explain=lambda: ""):
    """Returns the condition's first true value. It looks ever less often, since a look may cost a server 20 ms."""
    began = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - began
        assert waited < PATIENCE, f"Waited {PATIENCE} s in vain. {explain()}"
        time.sleep(min(0.05 + waited / 10, 0.5))
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


class Process:
    """A command and all that it starts. They are known by a variable that they inherit, so orphans count too."""

    def __init__(self, command, folder, **variables):
        self._mark = token_hex(8)
        Path(folder).mkdir(parents=True, exist_ok=True)
        self._log = Path(folder) / f"{self._mark}.log"
        environment = os.environ | {"PYTHONUNBUFFERED": "1", "COLUMNS": "500", _MARK: self._mark} | variables
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                list(map(str, command)),
                cwd=folder,
                env={name: str(value) for name, value in environment.items() if value is not None},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        while family := self.family():
            for member in family:
                with suppress(psutil.NoSuchProcess):
                    member.kill()

    @property
    def output(self):
        return self._log.read_text(errors="replace")

    def until(self, condition):
        """Fails at once if the command ends first."""

        def met():
            ended = self.process.poll() is not None
            value = condition()
            assert value or not ended, self.output
            return value

        return until(met, lambda: self.output)

    def says(self, pattern):
        return self.until(lambda: re.search(pattern, self.output))

    def exit_code(self):
        until(lambda: self.process.poll() is not None, lambda: self.output)
        return self.process.returncode

    def family(self):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get(_MARK) == self._mark and process.status() != psutil.STATUS_ZOMBIE:
                    found.append(process)
        return found

    def leaves_nothing_running(self):
        return until(lambda: not self.family(), lambda: str([one.cmdline() for one in self.family()]))

    def member(self, module):
        """The process that was started as `python -m module`."""
        return next(one for one in self.family() if module in one.cmdline())

    def hosts(self):
        """Every address that the family listens on or is connected to."""
        connections = [connection for member in self.family() for connection in member.net_connections("inet")]
        return {end.ip for connection in connections for end in (connection.laddr, connection.raddr) if end}


def scoregate(folder, *arguments, **variables):
    return Process([COMMAND, *arguments], folder, **variables)


def recorded(home, query, *values):
    """What an embedded server, now gone, left in a Prefect home."""
    (file,) = Path(home).glob("scoregate/*/prefect.db")
    with closing(sqlite3.connect(file)) as database:
        return database.execute(query, values).fetchall()


class Api:
    """What a Prefect server has on record, read over plain HTTP."""

    def __init__(self, url):
        self.url = url
        self._client = httpx.Client(base_url=url, headers={"Connection": "close"}, timeout=PATIENCE, trust_env=False)

    def is_up(self):
        with suppress(httpx.TransportError):
            return self._client.get("/health").is_success
        return False

    def get(self, path):
        return self._request("GET", path)

    def post(self, path, **body):
        return self._request("POST", path, json=body)

    def _request(self, method, path, **options):
        def answered():
            response = self._client.request(method, path, **options)
            # While its database is locked, the server asks its clients to try again.
            return response.status_code != httpx.codes.SERVICE_UNAVAILABLE and response

        return until(answered).raise_for_status().json()

    def of_run(self, kind, flow_run_id):
        """Its `task_runs` or `artifacts`."""
        return self.post(f"/{kind}/filter", flow_runs={"id": {"any_": [flow_run_id]}})

    def ended_tasks(self, flow_run_id, count):
        """The state of each task by its name. The server writes them down a little after they end."""

        def ended():
            tasks = [task for task in self.of_run("task_runs", flow_run_id) if task["state_type"] in _FINAL]
            return len(tasks) >= count and sorted((task["name"], task["state_name"]) for task in tasks)

        return until(ended, lambda: str(self.of_run("task_runs", flow_run_id)))

    def artifact(self, flow_run_id, description):
        (found,) = (one for one in self.of_run("artifacts", flow_run_id) if one["description"] == description)
        return found["data"]

    def deployment(self, name):
        return self.get(f"/deployments/name/{name}")

    def trigger(self, name, at=None, **parameters):
        state = {"type": "SCHEDULED", "state_details": {"scheduled_time": at.isoformat()} if at else {}}
        path = f"/deployments/{self.deployment(name)['id']}/create_flow_run"
        return self.post(path, parameters=parameters, state=state)["id"]

    def runs_of(self, name):
        return self.post("/flow_runs/filter", deployments={"id": {"any_": [self.deployment(name)["id"]]}})

    def final_state(self, flow_run_id):
        """The state in which the flow run ended, or None while it goes on."""
        state = self.get(f"/flow_runs/{flow_run_id}")["state"]
        return state if state["type"] in _FINAL else None


@pytest.fixture(scope="session")
def migrated(tmp_path_factory):
    """A folder with an empty Prefect database. It takes seconds to make, so all test processes copy the same one."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    with (base / "migrated.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (base / "migrated").exists():
            folder = tmp_path_factory.mktemp("migrating")
            command = BIN / "prefect", "server", "database", "upgrade", "--yes"
            with Process(command, folder, PREFECT_HOME=folder) as upgrade:
                assert upgrade.exit_code() == 0, upgrade.output
            folder.rename(base / "migrated")
    return base / "migrated"


@pytest.fixture
def home(migrated, tmp_path):
    """A Prefect home in which an embedded server finds its database made."""
    shutil.copytree(migrated, tmp_path / "home/scoregate" / version("prefect"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def prefect_server(migrated, tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("prefect-server"), free_port()
    command = [BIN / "prefect", "server", "start", "--host", "127.0.0.1", "--port", port, "--no-ui"]
    shutil.copytree(migrated, folder, dirs_exist_ok=True)
    with Process(command, folder, PREFECT_HOME=folder) as server:
        api = Api(f"http://127.0.0.1:{port}/api")
        server.until(api.is_up)
        yield api


@pytest.fixture
def api(prefect_server, monkeypatch):
    """The shared server, as the API of this process and of those that it starts."""
    from prefect.settings import PREFECT_API_URL, temporary_settings

    monkeypatch.setenv("PREFECT_API_URL", prefect_server.url)
    with temporary_settings({PREFECT_API_URL: prefect_server.url}):
        yield prefect_server


class DaskCluster:
    """`dask scheduler` and `dask worker` as a team would start them, each in a folder of its own."""

    def __init__(self, stack, folder):
        self._folder, self.s3_port = folder, free_port()
        self.s3_variables = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.s3_port}",
            "AWS_ACCESS_KEY_ID": "testing",
            "AWS_SECRET_ACCESS_KEY": "testing",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }
        port = free_port()
        self.address = f"tcp://127.0.0.1:{port}"
        command = [BIN / "dask", "scheduler", "--port", port, *_DASK_ON_LOOPBACK]
        self.scheduler = stack.enter_context(Process(command, folder / "scheduler"))
        self.workers = [stack.enter_context(self._worker(name, **{KEY_VARIABLE: KEY})) for name in ("one", "two")]
        self.until_workers(2)

    def _worker(self, name, *flags, python=sys.executable, **variables):
        options = "--name", name, "--nthreads", 1, *_DASK_ON_LOOPBACK, *flags
        command = [Path(python).with_name("dask"), "worker", self.address, *options]
        variables = {"PREFECT_API_URL": None, **self.s3_variables, **variables}
        return Process(command, self._folder / name, **variables)

    @contextmanager
    def extra_worker(self, name, **variables):
        with self._worker(name, "--no-nanny", **variables) as worker:
            self.until_workers(3)
            yield worker
        self.until_workers(2)

    def until_workers(self, count):
        from distributed import Client

        with Client(self.address, timeout=PATIENCE, set_as_default=False) as client:
            self.scheduler.until(lambda: len(client.nthreads()) == count)


@pytest.fixture(scope="session")
def dask_cluster(tmp_path_factory):
    with ExitStack() as stack:
        yield DaskCluster(stack, tmp_path_factory.mktemp("dask"))


@pytest.fixture
def cluster(dask_cluster, api):
    """The shared cluster, with both workers back if an earlier test killed one."""
    dask_cluster.until_workers(2)
    return dask_cluster
