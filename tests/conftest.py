import atexit
import gc
import os
import shutil
import tempfile
from pathlib import Path

import certifi

for variable in [name for name in os.environ if name.startswith(("OPENAI_", "AZURE_OPENAI_", "PREFECT_", "AWS_"))]:
    del os.environ[variable]
# The developer's own Prefect profile could name a real API.
os.environ["PREFECT_HOME"] = tempfile.mkdtemp(prefix="prefect-home-")
atexit.register(shutil.rmtree, os.environ["PREFECT_HOME"], ignore_errors=True)
# Prefect reads these on import, and would otherwise report usage to outside hosts.
os.environ["DO_NOT_TRACK"] = "1"
os.environ["PREFECT_SERVER_ANALYTICS_ENABLED"] = "false"
os.environ["OPENAI_BASE_URL"] = "http://127.0.0.1:9/v1"
# Each HTTP client loads every trusted certificate, and Prefect makes a client for each task. No test uses TLS.
os.environ["SSL_CERT_FILE"] = f"{os.environ['PREFECT_HOME']}/certificate.pem"
Path(os.environ["SSL_CERT_FILE"]).write_text("".join(certifi.contents().partition("-----END CERTIFICATE-----")[:2]))
# An idle Dask process would otherwise wake some 200 times a second to measure itself.
for timer in "ADMIN__TICK__INTERVAL", "WORKER__PROFILE__INTERVAL", "WORKER__MEMORY__MONITOR_INTERVAL":
    os.environ[f"DASK_DISTRIBUTED__{timer}"] = "500ms"
os.environ["DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__INTERVAL"] = "10s"
# NumPy's BLAS threads would spin for a tenth of a second in each process, waiting for work that never comes.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
site = Path(__file__).with_name("support") / "site"
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, (str(site), os.environ.get("PYTHONPATH"))))
# No test needs these chores of a Prefect server.
for chore in "LATE_RUNS", "PAUSE_EXPIRATIONS", "CLEANUP_RECONCILER":
    os.environ[f"PREFECT_SERVER_SERVICES_{chore}_LOOP_SECONDS"] = "600"

import polars  # noqa: E402
import pytest  # noqa: E402
from hypothesis import HealthCheck, settings  # noqa: E402

from tests.support.project import Project  # noqa: E402
from tests.support.stack import api, cluster, dask_cluster, home, migrated, prefect_server  # noqa: E402, F401

# On the tiny tables of tests, a second thread only costs time. The commands that they start still get all cores.
with pytest.MonkeyPatch.context() as patch:
    patch.setenv("POLARS_MAX_THREADS", "1")
    polars.LazyFrame({"starts": ["the threads"]}).sort("starts").collect()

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
    """Tests that share servers, or a file's fixtures, go to one process, so that those are set up once.

    Those with servers take longest and often wait, so they start first. The others fill the gaps, longest file first.
    """

    def place(item):
        if {"prefect_server", "dask_cluster"} & set(item.fixturenames):
            return 0, 0, "shared servers"
        if "home" in item.fixturenames:
            return 1, 0, "own servers"
        return 2, -item.path.stat().st_size, item.nodeid.partition("::")[0]

    items.sort(key=place)
    for item in items:
        item.add_marker(pytest.mark.xdist_group(place(item)[-1]))


def pytest_collection_finish():
    # What has been imported stays, and need not be searched for garbage again and again.
    gc.freeze()
