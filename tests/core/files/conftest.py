import pytest

from tests.core.files.saving import Reading


@pytest.fixture
def read(project):
    return Reading(project)
