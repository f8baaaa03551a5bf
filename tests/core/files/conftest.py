import pytest

from tests.core.files.saving import JudgeVerdict


@pytest.fixture
def read(project):
    return JudgeVerdict(project)
