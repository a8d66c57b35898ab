"""Holds on a cluster that is slow, has a node down, or is littered by killed pipelines."""

import pytest

from ansible_collections.userquota.core.plugins.module_utils._core.errors import UnknownUsageError
from tests.pvesim import Cluster
from tests.support.harness import client_for
from tests.support.lab import ALICE, ROOMY, check, creation, decide, denied_on, guest, holds_in, operation, state_with

NODES = {"node1": {}, "node2": {}}
RECORD = {**ROOMY, "cores": 8}


def slow_client(cluster, seconds, calls):
    def crawl(method, path, _params):
        calls.append((method, path))
        cluster.advance(seconds if path == "/cluster/resources" else 0)

    client = client_for(cluster, before_call=crawl)
    client.sleep = cluster.advance
    return client


@pytest.mark.parametrize("seconds", [11, 15, 20, 29, 30, 45, 100, 290])
def test_a_hold_is_granted_after_two_readings_however_slow_they_are(seconds):
    cluster, calls = Cluster(state_with({ALICE: RECORD})), []
    verdict = decide(slow_client(cluster, seconds, calls), hold_seconds=10, node="node1", vmid=200, params={"cores": 8})
    assert holds_in(cluster) == [f"uq/holds/{verdict.hold}"]
    assert calls.count(("GET", "/cluster/resources")) == 2
    assert not decide(client_for(cluster), node="node1", vmid=201).admitted


def test_a_cluster_that_is_too_slow_is_named_as_the_cause():
    cluster = Cluster(state_with({ALICE: RECORD}))
    with pytest.raises(UnknownUsageError, match=r"reading usage took 40\d s"):
        decide(slow_client(cluster, 400, []), node="node1", vmid=200)
    assert holds_in(cluster) == []


def test_an_expired_hold_on_an_offline_node_is_an_error_that_names_it_and_can_be_released(start_pve):
    pve = start_pve(state_with({ALICE: RECORD}, nodes=NODES))
    hold = check(pve, request=creation(node="node2", cores=6), state="held", hold_seconds=60)["hold"]
    pve.cluster.set_online("node2", False)
    pve.cluster.advance(7 * 24 * 3600)
    assert denied_on(check(pve, request=creation(201, cores=2))) == []
    assert denied_on(check(pve, request=creation(201, cores=9))) == ["cores total"]
    result = check(pve, request=creation(201, cores=8))
    assert result["failed"]
    assert "violations" not in result
    assert "node node2 is offline" in result["msg"]
    assert f"`hold: {hold}`" in result["msg"]
    assert "`outcome: node_off`" in result["msg"]
    for _again_and_again in range(3):  # a node that is cut off may still be at work
        assert pve.module("quota_admit", state="released", hold=hold)["hold"] == hold
    assert pve.module("quota_admit", state="released", hold=hold, outcome="node_off")["hold"] is None
    assert denied_on(check(pve, request=creation(201, cores=8))) == []


def test_a_pipelines_own_release_keeps_a_hold_whose_node_has_just_gone_silent(start_pve):
    pve = start_pve(state_with({ALICE: RECORD}, nodes=NODES))
    hold = check(pve, request=creation(node="node2", cores=6), state="held")["hold"]
    pve.cluster.set_online("node2", False)
    assert pve.module("quota_admit", state="released", hold=hold)["hold"] == hold


def test_six_admissions_that_meet_200_dead_holds_sweep_eight_each():
    line = (
        'userquota/1 alice@ldap {"amounts":{"total":{"cores":8000}},"created":1,"expires":2,"granted":false,'
        '"guest":null,"jobs":false,"nodes":[],"pool":"uq-alice","vmids":[]}'
    )
    cluster, methods = Cluster(state_with({ALICE: RECORD}, pools={f"uq/holds/h{n}": line for n in range(200)})), []
    client = client_for(cluster, before_call=lambda method, _path, _params: methods.append(method))
    assert all(decide(client, node="node1", vmid=200 + n).hold for n in range(6))
    assert methods.count("DELETE") == 48


def test_a_denial_names_the_hold_of_a_killed_run_and_how_to_release_it(start_pve):
    pve = start_pve(state_with({ALICE: RECORD}))
    hold = check(pve, request=creation(None, cores=8), state="held")["hold"]
    assert f"`state: released` and `hold: {hold}`" in check(pve, request=creation(None, cores=8))["msg"]


def test_a_start_that_no_limit_binds_needs_no_other_guest(start_pve):
    guests, nodes = [guest(100), guest(101, node="node2")], {"node1": {}, "node2": {"online": False}}
    free = start_pve(state_with({ALICE: RECORD}, guests=guests, nodes=nodes))
    assert denied_on(check(free, request=operation("start"), state="held")) == []
    bound = start_pve(state_with({ALICE: {**RECORD, "running": {"cores": 4}}}, guests=guests, nodes=nodes))
    assert "node2 is offline" in check(bound, request=operation("start"))["msg"]


def test_a_guest_outside_the_allowed_nodes_can_start_but_not_grow(start_pve):
    pve = start_pve(state_with({ALICE: {**RECORD, "allowed-nodes": ["node2"]}}, guests=[guest(100)], nodes=NODES))
    assert denied_on(check(pve, request=operation("start"))) == []
    assert denied_on(check(pve, request=operation("update", cores=2))) == ["allowed-nodes total"]
