import pytest

from tests.system import guest


@pytest.fixture(scope="session")
def vm(tmp_path_factory):
    """The QEMU guest, booted once for all tests. Each leaves it as it found it."""
    guest.require()
    with guest.booted(tmp_path_factory.mktemp("guest")) as running:
        yield running


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "vm" in item.fixturenames:
            item.add_marker("guest")
