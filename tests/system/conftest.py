import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.support.reference import unavailable
from tests.system import guest


@pytest.fixture(scope="session")
def vm(tmp_path_factory):
    """The QEMU guest, booted once for all tests. Each leaves it as it found it."""
    guest.require()
    with guest.booted(tmp_path_factory.mktemp("guest")) as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or unavailable("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "vm" in item.fixturenames:
            item.add_marker("guest")
