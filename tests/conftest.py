import atexit
import os
import shutil
import tempfile

for variable in [name for name in os.environ if name.startswith(("OPENAI_", "AZURE_OPENAI_", "PREFECT_", "AWS_"))]:
    del os.environ[variable]
# The developer's own Prefect profile could name a real API.
os.environ["PREFECT_HOME"] = tempfile.mkdtemp(prefix="prefect-home-")
atexit.register(shutil.rmtree, os.environ["PREFECT_HOME"], ignore_errors=True)
# Prefect reads these on import, and would otherwise report usage to outside hosts.
os.environ["DO_NOT_TRACK"] = "1"
os.environ["PREFECT_SERVER_ANALYTICS_ENABLED"] = "false"
os.environ["OPENAI_BASE_URL"] = "http://127.0.0.1:9/v1"

import pytest  # noqa: E402
from hypothesis import HealthCheck, settings  # noqa: E402

from tests.support.project import Project  # noqa: E402
from tests.support.stack import api, cluster, dask_cluster, prefect_server  # noqa: E402, F401

settings.register_profile(
    "quick", derandomize=True, database=None, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def judging(tmp_path, impatient):
    from tests.support.judging import Judging

    return Judging(tmp_path)


@pytest.fixture
def impatient(monkeypatch):
    """Shortens the waits between the calls of this process."""
    monkeypatch.setattr("scoregate.calls.pace.FIRST_BACKOFF", 0.01)
    monkeypatch.setattr("scoregate.calls.stragglers.LISTEN_ON", (0.2, 0.2))
    monkeypatch.setattr("scoregate.calls.batches.FIRST_POLL", 0.01)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share servers, or a file's fixtures, go to one process, so that those are set up once."""
    for item in items:
        shares_servers = {"prefect_server", "dask_cluster"} & set(item.fixturenames)
        item.add_marker(pytest.mark.xdist_group("servers" if shares_servers else item.nodeid.partition("::")[0]))
