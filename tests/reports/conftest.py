import pytest

from tests.reports.browser import browse, browser, explore, serve, view, visit  # noqa: F401
from tests.reports.shop import hostile, shop
from tests.support.project import Project


@pytest.fixture(scope="session")
def shop_run(tmp_path_factory):
    return shop(Project(tmp_path_factory.mktemp("shop")))


@pytest.fixture(scope="session")
def hostile_run(tmp_path_factory):
    return hostile(Project(tmp_path_factory.mktemp("hostile")))
