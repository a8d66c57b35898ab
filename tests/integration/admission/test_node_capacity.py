"""A node's load comes from its own listings, which show `vcpus` and no pending change."""

import pytest

from ansible_collections.userquota.core.plugins.module_utils._core.capacity import HostSettings
from ansible_collections.userquota.core.plugins.module_utils._pve.store import host_settings
from tests.pvesim import Cluster
from tests.support.harness import client_for
from tests.support.lab import ALICE, ROOMY, decide, guest, operation, state_with

CORES = "cores capacity:node1"


def node_with(free, *guests, listed=0):
    """Beside `guests`, for which the node lists `listed` CPUs, so many of its 16 CPUs are free."""
    filler = guest(900, pool=None, status="running", cores=16 - free - listed)
    pools = {host_settings.pool_of("node1"): host_settings.line_of(HostSettings())}
    return Cluster(state_with({ALICE: ROOMY}, nodes={"node1": {"cpus": 16}}, guests=[filler, *guests], pools=pools))


def denied_on(cluster, request, before_call=None, literal=True):
    verdict = decide(client_for(cluster, before_call=before_call), **request, literal=literal)
    return [f"{each.dimension} {each.scope}" for each in verdict.violations]


def running(**config):
    return guest(100, status="running", **config)


@pytest.mark.parametrize(
    ("subject", "listed", "request_", "needs"),
    [
        (guest(100, cores=8, vcpus=2), 0, operation("start"), 2),
        (running(cores=8, vcpus=2), 2, operation("update", vcpus=5), 3),
        (running(cores=8, vcpus=2), 2, operation("update", delete="vcpus"), 6),
        (running(cores=2), 2, operation("update", cores=6), 4),
        (running(cores=2, pending={"cores": 6}), 2, operation("start"), 4),
        (running(cores=8, vcpus=2, pending={"vcpus": 5}), 2, operation("update", vcpus=5), 3),
        (running(cores=8, vcpus=2, pending={"delete": "vcpus"}), 2, operation("start"), 6),
        (running(kind="lxc", cpulimit=1.5), 2, operation("update", cores=3), 1),
        (guest(100, kind="lxc", cpulimit=2.5), 0, operation("start"), 3),
    ],
)
def test_a_request_needs_what_it_adds_to_the_listing(subject, listed, request_, needs):
    assert denied_on(node_with(needs, subject, listed=listed), request_) == []
    assert denied_on(node_with(needs - 1, subject, listed=listed), request_) == [CORES]


def test_a_reboot_needs_room_for_pending_memory():
    cluster = node_with(4, running(cores=1, pending={"memory": 262144}), listed=1)
    assert denied_on(cluster, operation("start")) == ["memory capacity:node1"]


@pytest.mark.parametrize(
    ("request_", "literal"),
    [
        (operation("update", description="new"), True),
        (operation("update", scsi0="tank:1"), True),
        (operation("update", revert="cores"), True),
        (operation("stop"), False),
        (operation("start"), False),
    ],
)
def test_what_leaves_a_change_pending_passes_on_a_full_node(request_, literal):
    cluster = node_with(0, running(cores=2, pending={"cores": 6}), listed=2)
    assert denied_on(cluster, request_, literal=literal) == []


def test_a_raised_vcpus_is_held_against_another_guests_start():
    cluster = node_with(3, running(cores=8, vcpus=2), guest(101, cores=1), listed=2)
    assert denied_on(cluster, operation("update", vcpus=5)) == []
    assert denied_on(cluster, operation("start", 101)) == [CORES]


def test_a_guest_that_ha_is_about_to_start_counts():
    cluster = node_with(3, guest(100, cores=1), {**guest(101, pool=None, cores=3), "ha": True})
    cluster.guests[101].ha_state = "started"
    assert denied_on(cluster, operation("start")) == [CORES]


@pytest.mark.parametrize("destroying", [False, True])
def test_the_requests_do_not_grow_with_the_guests_on_the_node(destroying):
    def requests(others):
        tiny = [guest(1000 + n, pool=None, status="running", memory=16) for n in range(others)]
        cluster, paths = node_with(2, guest(100), guest(101, pool=None), *tiny, listed=others), []
        cluster.guests[101].vanishing = destroying
        assert denied_on(cluster, operation("start"), lambda _method, path, _params: paths.append(path)) == []
        return paths

    assert requests(0) == requests(12)
