import os

# Prefect reads these on import, and would otherwise report usage to outside hosts.
os.environ["DO_NOT_TRACK"] = "1"
os.environ["PREFECT_SERVER_ANALYTICS_ENABLED"] = "false"
for variable in [name for name in os.environ if name.startswith(("OPENAI_", "AZURE_OPENAI_", "PREFECT_API_"))]:
    del os.environ[variable]
os.environ["OPENAI_BASE_URL"] = "http://127.0.0.1:9/v1"

import pytest  # noqa: E402
from hypothesis import HealthCheck, settings  # noqa: E402

from tests.support.project import Project  # noqa: E402

settings.register_profile(
    "quick", derandomize=True, database=None, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
