import contextlib
import os
from unittest import mock

import pytest
from hypothesis import settings

from tests.pvesim import Cluster, Server
from tests.pvesim.schema import violations
from tests.support import ansible_caches
from tests.support.gateway import GatewayProcess
from tests.support.harness import SECRET, Pve
from tests.support.reference import REFERENCE, reference

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _ansible_caches(tmp_path_factory):
    with mock.patch.dict(os.environ, ansible_caches.environment(tmp_path_factory.mktemp("ansible-caches"))):
        yield


@pytest.fixture
def start_pve(tmp_path):
    """Start simulated clusters. Afterwards, hold every request that they got to Proxmox's API schema."""
    servers = []
    with contextlib.ExitStack() as stack:

        def start(state=None, **options):
            cluster = Cluster(state, token_secret=SECRET, **options)
            servers.append(stack.enter_context(Server(cluster)))
            return Pve(cluster, servers[-1], tmp_path)

        yield start
    _hold_to_schema(request for server in servers for request in server.requests)


@pytest.fixture
def start_gateway(start_pve):  # It asks for that fixture so that it stops before the clusters do.
    """Start gateways in front of a simulated cluster, each with any further arguments for its command line."""
    with contextlib.ExitStack() as stack:
        yield lambda pve, *arguments, **options: stack.enter_context(GatewayProcess(pve, *arguments, **options))


def _hold_to_schema(requests):
    if not REFERENCE.exists() and os.environ.get("CI") != "true":
        return  # the tests that are about the reference data say that they were skipped
    reference("pve/api-schema.json")
    # Some tests send bad values on purpose, and the gateway has a CSRF token checked by a write with no handler.
    sent = [r for r in requests if r.status != 400 and (r.method, r.path) != ("PUT", "/version")]
    assert [problem for r in sent for problem in violations(r.method, r.path, r.params)] == []
