"""Fixtures for tests against the cluster that the PROXMOX_* variables name. See docs/live-tests.md."""

import contextlib
import os
import signal

import pytest
import requests

from tests.live.api import Api, RefusedError
from tests.live.cluster import LiveCluster
from tests.live.sandbox import Sandbox
from tests.live.target import Target, UnsafeError
from tests.support.gateway import GatewayProcess

_gateways = []


def pytest_keyboard_interrupt():
    """A gateway finishes a write whose client is gone, and so could make a guest once the removal has begun."""
    for running in _gateways:
        running.process.kill()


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


@contextlib.contextmanager
def _pipeline_account(live, folder, **options):
    account = Sandbox(live)
    try:
        yield account.become_pipeline(folder / "secret", **options)
    finally:
        _finish(account.remove)


@pytest.fixture(scope="session")
def pipeline(live, tmp_path_factory):
    with _pipeline_account(live, tmp_path_factory.mktemp("pipeline")) as account:
        yield account


@pytest.fixture(scope="session")
def gateway_account(live, tmp_path_factory):
    """Like the one that the role `pve_gateway` makes."""
    with _pipeline_account(live, tmp_path_factory.mktemp("gateway"), manage_guests=False, read_backups=True) as account:
        yield account


@pytest.fixture(scope="session")
def gateway(gateway_account):
    """On loopback."""
    with GatewayProcess(gateway_account) as running:
        _gateways.append(running)
        yield running


@pytest.fixture(scope="session")
def second_gateway(live, gateway_account):
    """In front of another node."""
    host = live.target.second_host or pytest.skip("LIVE_SECOND_HOST is not set")
    with GatewayProcess(gateway_account, env={"PROXMOX_HOST": host}) as running:
        _gateways.append(running)
        yield running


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
