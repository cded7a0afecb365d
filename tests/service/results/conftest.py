import pytest


@pytest.fixture
def placement(server, user):
    """Stores one under the test's own name, and deletes it afterwards."""
    yield lambda **definition: server.put(f"/v1/admin/placements/{user}", definition)["name"]
    server.http.delete(f"/v1/admin/placements/{user}")
