"""Nodes that lag or have lost quorum, alone and behind a balancer."""

import contextlib
import random

import pytest

from ansible_collections.userquota.core.plugins.module_utils._core.errors import QuotaError
from ansible_collections.userquota.core.plugins.module_utils._pve.admission.release import release
from ansible_collections.userquota.core.plugins.module_utils._pve.api import consistency
from ansible_collections.userquota.core.plugins.module_utils._pve.api.cluster import Cluster as View
from ansible_collections.userquota.core.plugins.module_utils._pve.api.consistency import NoQuorumError
from tests.pvesim import Balancer, Cluster, Member
from tests.support.harness import client_for
from tests.support.lab import ALICE, ROOMY, check, creation, decide, guest, state_with

NODES = {"node1": {}, "node2": {}, "node3": {}}
OWN, RIVAL = "uq/holds/hown", "uq/holds/hrival"


def three_nodes(**state):
    cluster = Cluster(state_with({ALICE: {**ROOMY, "cores": 8}}, nodes=NODES, **state))
    return cluster, Member(cluster, "node1"), Member(cluster, "node3")


def routed(usual, other, path, times):
    """`other` gets the first requests for this path."""
    turns = iter([other] * times)
    return Balancer([usual], lambda _method, asked: next(turns, usual) if asked == path else usual)


@pytest.mark.parametrize("path", ["/pools", "/cluster/resources"])
def test_a_listing_from_before_the_own_write_is_read_again(path):
    cluster, fresh, slow = three_nodes()
    slow.lag()
    cluster.call("POST", "/nodes/node1/qemu", vmid=200, pool="uq-alice")
    for poolid in (RIVAL, OWN):
        cluster.call("POST", "/pools", poolid=poolid)

    view = View(client_for(routed(fresh, slow, path, 3)), after=OWN)

    assert (RIVAL in view.comments, view.members("uq-alice")) == (True, [200])


def test_a_hold_that_is_gone_on_one_node_has_its_guest_read_from_no_node_that_still_lacks_it():
    cluster, fresh, slow = three_nodes()
    for poolid in (RIVAL, OWN):
        cluster.call("POST", "/pools", poolid=poolid)
    slow.lag()
    cluster.call("POST", "/nodes/node1/qemu", vmid=200, pool="uq-alice")
    cluster.call("DELETE", "/pools", poolid=RIVAL)

    view = View(client_for(routed(fresh, slow, "/cluster/resources", 3)), after=OWN)

    assert (RIVAL in view.comments, view.members("uq-alice")) == (False, [200])


@pytest.mark.parametrize(("racing", "reads"), [(False, []), (True, ["/pools"])])
def test_on_a_healthy_cluster_the_proof_costs_one_read_at_most(racing, reads):
    cluster, calls = three_nodes()[0], []
    cluster.call("POST", "/pools", poolid=OWN)

    def race(_method, path, _params):
        calls.append(path)
        if racing and path == "/cluster/resources":
            cluster.call("POST", "/pools", poolid=RIVAL)

    view = View(client_for(cluster, before_call=race), after=OWN)

    assert (RIVAL in view.comments, view.listed) == (racing, {})
    assert calls == ["/access/permissions", "/pools", "/cluster/resources", *reads]


def test_a_node_that_stays_behind_is_an_error_and_a_pool_that_is_gone_is_not():
    cluster, fresh, slow = three_nodes()
    slow.lag()
    cluster.call("POST", "/pools", poolid=OWN)

    with pytest.raises(QuotaError, match="behind the rest of the cluster"):
        _ = View(client_for(routed(fresh, slow, "/cluster/resources", 99)), after=OWN).comments
    assert RIVAL not in View(client_for(cluster), after=RIVAL).comments


@pytest.mark.parametrize("may_see_status", [True, False])
def test_only_the_side_with_quorum_is_believed(may_see_status):
    paths = ["/"] if may_see_status else ["/vms", "/pool"]
    acl = [{"path": path, "user": "ci@pve", "role": "PVEAuditor"} for path in paths]
    _cluster, quorate, lost = three_nodes(users={"ci@pve": {}}, acl=acl)
    lost.cut_off()

    def offline(member):
        return [name for name, node in View(client_for(member, "ci@pve")).nodes.items() if not node.online]

    assert offline(quorate) == ["node3"]
    assert offline(routed(quorate, lost, "/cluster/resources", 1)) == ["node3"]
    with pytest.raises(NoQuorumError):
        offline(lost)


def test_a_minority_of_nodes_can_have_quorum_as_with_a_qdevice():
    cluster = three_nodes()[0]
    for name in ("node2", "node3"):
        cluster.set_online(name, False)

    assert View(client_for(cluster)).nodes["node1"].online


def test_no_report_and_no_check_trusts_a_node_without_quorum(start_pve):
    pve = start_pve(state_with({ALICE: {**ROOMY, "cores": 8}}, nodes=NODES, guests=[guest(100, cores=4)]))
    pve.server.cluster = lost = Member(pve.cluster, "node3")
    lost.cut_off()

    for result in (pve.module("quota_info"), check(pve, request=creation(node="node3"))):
        assert result["failed"]
        assert "has no quorum" in result["msg"]
        assert "offline" not in result["msg"]


def guests_made_behind_a_balancer(seed):
    """Eight pipelines ask for 4 of 8 cores. At any request, a node may fall behind or an earlier pipeline finish."""
    rng, cluster, unfinished = random.Random(seed), three_nodes()[0], []
    members = [Member(cluster, name) for name in NODES]

    def choose(_method, _path):
        if unfinished and rng.random() < 0.15:
            vmid, hold = unfinished.pop()
            cluster.call("POST", "/nodes/node1/qemu", vmid=vmid, cores=4, pool="uq-alice")
            release(client_for(cluster), ALICE, hold)
        if rng.random() < 0.1:
            rng.choice([Member.lag, Member.lag, Member.catch_up])(rng.choice(members[1:]))  # node1 has the guests
        return rng.choice(members)

    client = client_for(Balancer(members, choose))
    client.sleep = cluster.advance
    for vmid in range(200, 208):
        with contextlib.suppress(QuotaError):
            if hold := decide(client, rng=rng, node="node1", vmid=vmid, params={"cores": 4}).hold:
                unfinished.append((vmid, hold))
    return len(cluster.guests) + len(unfinished)


def test_behind_a_balancer_with_lagging_nodes_just_what_fits_is_admitted():
    assert {guests_made_behind_a_balancer(seed) for seed in range(40)} == {2}


def test_without_the_proof_of_age_those_histories_overshoot(monkeypatch):
    def unproven(client, _poolid):
        return consistency.Listings(consistency.read_comments(client), consistency.read_resources(client))

    monkeypatch.setattr(consistency, "read_after", unproven)

    assert any(guests_made_behind_a_balancer(seed) > 2 for seed in range(40))
