import os
import uuid
from pathlib import Path

import pytest

from tests.support.postgres import Postgres, require_postgres
from tests.support.site import Site
from tests.support.tastes import plant


def pytest_collection_modifyitems(items):
    """Starting a site's processes is most of the suite's time, so `site` is on Postgres alone unless more is asked."""

    def is_spared(item):
        has_twin = "site" in item.fixturenames and item.callspec.params["new_database"] == "sqlite"
        return has_twin and not item.get_closest_marker("both_databases")

    if not os.environ.get("FOLDIN_TEST_THOROUGH"):
        items[:] = [item for item in items if not is_spared(item)]


@pytest.fixture(scope="session")
def postgres():
    require_postgres()
    with Postgres() as server:
        yield server


@pytest.fixture
def own_postgres():
    """One that the test may stop."""
    require_postgres()
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session", params=["sqlite", "postgres"])
def new_database(request):
    """Makes the URL of an empty database: None for the default SQLite file."""
    return request.getfixturevalue("postgres").new_database if request.param == "postgres" else lambda: None


@pytest.fixture
def site(tmp_path, new_database):
    """An empty installation."""
    with Site(tmp_path, new_database()) as site:
        yield site


@pytest.fixture
def sqlite_site(tmp_path):
    with Site(tmp_path) as site:
        yield site


@pytest.fixture
def postgres_site(tmp_path_factory, postgres):
    with Site(tmp_path_factory.mktemp("postgres"), postgres.new_database()) as site:
        yield site


@pytest.fixture(scope="session")
def shared_site(tmp_path_factory, new_database):
    with Site(tmp_path_factory.mktemp("shared"), new_database()) as site:
        yield site


@pytest.fixture(scope="session")
def server(shared_site):
    """A trained server with the planted tastes, on each database. Tests share it, so they leave those rows alone."""
    return plant(shared_site.serve())


@pytest.fixture
def user():
    return f"user-{uuid.uuid4().hex}"


@pytest.fixture
def item(server):
    """An id for an item that is deleted after the test."""
    item_id = f"item-{uuid.uuid4().hex}"
    yield item_id
    server.delete(f"/v1/items/{item_id}")


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("FOLDIN_TEST_DATA"):
        pytest.skip("set FOLDIN_TEST_DATA to a folder of the public data sets (see docs/benchmarks.md)")
    return Path(os.environ["FOLDIN_TEST_DATA"]).absolute()
