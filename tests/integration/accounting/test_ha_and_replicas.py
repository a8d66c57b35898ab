"""Work that Proxmox hands to HA, and guests whose volumes are on two nodes."""

import pytest

from ansible_collections.userquota.core.plugins.module_utils._pve.admission.release import release
from tests.pvesim import Cluster
from tests.support.harness import client_for
from tests.support.lab import ALICE, ROOMY, decide, guest, holds_in, operation, state_with

NODES = {"node1": {}, "node2": {}}


def lab(limits, status="stopped"):
    guests = [{**guest(vmid, cores=4, status=status), "ha": True} for vmid in (100, 101)]
    return Cluster(state_with({ALICE: {**ROOMY, **limits}}, nodes=NODES, guests=guests))


def gated(cluster, path, name, **params):
    client = client_for(cluster)
    verdict = decide(client, **operation(name, 100, **params))
    cluster.call("POST", f"/nodes/node1/qemu/100/{path}", **params)
    return release(client, ALICE, verdict.hold)


def fits(cluster, name, **params):
    return decide(client_for(cluster), hold_seconds=None, **operation(name, 101, **params)).admitted


def test_a_start_counts_until_ha_has_acted():
    cluster = lab({"running": {"cores": 4}})
    assert gated(cluster, "status/start", "start").kept
    states = set()
    for _ in range(6):
        states.add((cluster.guests[100].ha_state, cluster.guests[100].state))
        assert not fits(cluster, "start")
        cluster.advance(5)
    assert states == {("stopped", "stopped"), ("started", "stopped"), ("started", "running")}
    cluster.call("POST", "/nodes/node1/qemu/100/status/stop")
    assert fits(cluster, "start")


def test_a_migration_counts_until_ha_has_acted():
    cluster = lab({"nodes": {"node2": {"cores": 4}}}, "running")
    assert gated(cluster, "migrate", "migrate", target="node2", online=1).kept
    cluster.task_seconds = 1000
    for _ in range(3):
        assert cluster.guests[100].node == "node1"
        assert not fits(cluster, "migrate", target="node2")
        cluster.advance(400)
    assert cluster.guests[100].node == "node2"
    assert not decide(client_for(cluster), **operation("migrate", 101, target="node2")).admitted
    assert holds_in(cluster) == []


def test_the_room_is_free_once_ha_has_failed():
    cluster = lab({"nodes": {"node2": {"cores": 4}}})
    gated(cluster, "migrate", "migrate", target="node2")
    cluster.advance(1)
    cluster.fail_next_task("no route")
    cluster.advance(30)
    assert cluster.guests[100].node == "node1"
    assert fits(cluster, "migrate", target="node2")


def test_a_hold_whose_request_never_reached_ha_is_released_at_once():
    cluster = lab({"running": {"cores": 4}})
    client = client_for(cluster)
    assert release(client, ALICE, decide(client, **operation("start", 100)).hold).kept is None


@pytest.mark.parametrize(("replicas", "admitted"), [(["node2"], True), ([], False)])
def test_a_migration_needs_no_room_for_what_its_replica_has(replicas, admitted):
    vm = {**guest(100, scsi0="uq-alice:vm-100-disk-0,size=8G"), "replicas": replicas}
    state = state_with(
        {ALICE: {**ROOMY, "disk-gib": {"uq-alice": 20}}},
        nodes=NODES,
        storages={"uq-alice": {"total_gib": 10}},
        guests=[vm],
        volumes={} if replicas else {"uq-alice:vm-999-disk-0": {"size": 8 * 2**30, "node": "node2"}},
    )
    cluster = Cluster(state)
    assert decide(client_for(cluster), **operation("migrate", target="node2")).admitted == admitted
    cluster.call("POST", "/nodes/node1/qemu/100/migrate", target="node2")
    cluster.finish_tasks()
    assert (cluster.guests[100].node == "node2") == admitted
