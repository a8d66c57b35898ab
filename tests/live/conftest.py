"""Fixtures for tests against the cluster that the PROXMOX_* variables name. See docs/live-tests.md."""

import os
import signal

import pytest
import requests

from tests.live.api import Api, RefusedError
from tests.live.cluster import LiveCluster
from tests.live.sandbox import Sandbox
from tests.live.target import Target, UnsafeError


@pytest.fixture(scope="session")
def live():
    try:
        target = Target.from_environment(os.environ)
        cluster = LiveCluster(Api.from_environment(os.environ), target)
    except (UnsafeError, RefusedError, requests.RequestException, OSError) as error:
        pytest.exit(f"Nothing was changed. {error}", returncode=pytest.ExitCode.USAGE_ERROR)
    # pytest tears fixtures down after Ctrl-C, but not after these.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    yield cluster
    _finish(cluster.remove_shared)


@pytest.fixture(scope="session")
def pipeline(live, tmp_path_factory):
    account = Sandbox(live)
    try:
        yield account.become_pipeline(tmp_path_factory.mktemp("pipeline") / "secret")
    finally:
        _finish(account.remove)


@pytest.fixture
def new_sandbox(live, pipeline, request):
    """Makes users, who have no record yet. All that is theirs goes after the test, however that ends."""

    def make():
        box = Sandbox(live, pipeline)
        request.addfinalizer(lambda: _finish(box.remove))
        return box

    return make


@pytest.fixture
def box(new_sandbox):
    """A user with a roomy record."""
    made = new_sandbox()
    made.provision()
    return made


def _finish(removal):
    """A first interrupt does not cut a removal short. A second one does."""
    try:
        removal()
    except KeyboardInterrupt:
        removal()
        raise
