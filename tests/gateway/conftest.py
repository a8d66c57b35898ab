import contextlib

import pytest

from tests.gateway.campus import Campus


@pytest.fixture(scope="session")
def _campus(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        yield Campus(stack, tmp_path_factory.mktemp("campus"))


@pytest.fixture
def campus(_campus):
    """One gateway serves all tests, as it has no state. Each test gives it a new cluster with `open`."""
    yield _campus
    _campus.pve.server.faults.clear()
    _campus.gateway.settle()
