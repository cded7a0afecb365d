import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.firefox import Firefox
from tests.browser.tab import PATIENCE, Tab
from tests.support.site import Site
from tests.support.tastes import plant


def find_program(*names):
    """The first name is that of Debian's package."""
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        message = f"The web pages were not tested in {names[0]}: it is not on PATH (apt-get install {names[0]})"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(message)
    return program


@pytest.fixture(scope="session", autouse=True)
def chromium():
    return find_program("chromium", "chromium-browser", "google-chrome")


@pytest.fixture
def firefox(tmp_path):
    with Firefox(find_program("firefox-esr", "firefox"), tmp_path) as browser:
        yield browser


@pytest.fixture(scope="module")
def browser(chromium):
    """Not for the whole session: Playwright keeps an event loop running, which other tests must not meet."""
    expect.set_options(timeout=PATIENCE)
    as_users_have_it = {"executable_path": chromium, "ignore_default_args": ["--disable-back-forward-cache"]}
    with sync_playwright() as playwright, playwright.chromium.launch(**as_users_have_it) as browser:
        yield browser


@pytest.fixture(scope="session")
def shared_site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("browser")) as site:
        yield site


@pytest.fixture(scope="session")
def server(shared_site):
    """A trained server with the planted tastes. Tests share it, so they leave those rows alone."""
    return plant(shared_site.serve())


@pytest.fixture
def tab(browser):
    """A fresh tab. The test fails on a script error, a breach of the policy or a request to another origin."""
    with browser.new_context() as context:
        tab = Tab(context.new_page())
        yield tab
        assert context.cookies() == []
    assert tab.faults == []
