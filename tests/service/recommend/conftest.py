import pytest

from tests.support.range_shop import stock
from tests.support.site import Site


@pytest.fixture(scope="package")
def shop_site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("shop")) as site:
        yield site


@pytest.fixture(scope="package")
def shop(shop_site):
    """Tests share it, so they leave its items and its customers alone."""
    return stock(shop_site.serve())
