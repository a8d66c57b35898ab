"""A simulated cluster with published records, and admission run against it in this process."""

from ansible_collections.userquota.core.plugins.module_utils._core.dimensions import usage_document
from ansible_collections.userquota.core.plugins.module_utils._policy.parser import parse_policy
from ansible_collections.userquota.core.plugins.module_utils._pve.accounting.status import read_statuses
from ansible_collections.userquota.core.plugins.module_utils._pve.accounting.usage import Depth
from ansible_collections.userquota.core.plugins.module_utils._pve.admission.admit import admit
from ansible_collections.userquota.core.plugins.module_utils._pve.admission.question import Question
from ansible_collections.userquota.core.plugins.module_utils._pve.api.cluster import Cluster
from ansible_collections.userquota.core.plugins.module_utils._pve.pricing.request import Request
from ansible_collections.userquota.core.plugins.module_utils._pve.store.published import (
    Published,
    cluster_line,
    record_line,
)
from tests.support.harness import client_for

ALICE, BOB = "alice@ldap", "bob@ldap"
GIB = 2**30
ROOMY = {"cores": 64, "memory-mib": 2**20, "instances": 64, "disk-gib": {"tank": 1024}}


def state_with(records, policy=None, **state):
    """The simulator's state for a cluster on which these records are published."""
    parsed = parse_policy({"users": records, **(policy or {})})
    pools = {record.pool: record_line(record) for record in parsed.records.values()}
    shared = {"uq": cluster_line(parsed.admins, parsed.groups), "uq/holds": ""}
    return {**state, "pools": {**shared, **pools, **state.get("pools", {})}}


def guest(vmid, pool="uq-alice", node="node1", kind="qemu", status="stopped", **config):
    extras = {key: config.pop(key) for key in ("pending", "snapshots") if key in config}
    return {"vmid": vmid, "type": kind, "node": node, "pool": pool, "status": status, "config": config, **extras}


def decide(client, user=ALICE, hold_seconds=900, rng=None, **request):
    question = Question(user, [Request(**request)], hold_seconds=hold_seconds)
    return admit(client, question, rng=rng).verdict


def usage_of(cluster, user=ALICE):
    view = Cluster(client_for(cluster))
    (status,) = read_statuses(view, [(Published(view.comments).record(user), Depth(True, True, True))], confirm=False)
    if failure := status.failure or next(iter(status.unread.values()), None):
        raise failure
    return usage_document(status.summed)


def holds_in(cluster):
    return [pool["poolid"] for pool in cluster.call("GET", "/pools") if pool["poolid"].startswith("uq/holds/")]


def check(pve, user=ALICE, **arguments):
    return pve.module("quota_admit", user=user, **{"state": "checked", "fail_on_denial": False, **arguments})


def denied_on(result):
    """The dimension and scope of each violation. An error is no denial."""
    assert "violations" in result, result["msg"]
    assert result["admitted"] == (not result["violations"])
    return [f"{violation['dimension']} {violation['scope']}" for violation in result["violations"]]


def creation(vmid=200, node="node1", kind="qemu", **params):
    return {"type": kind, "node": node, "vmid": vmid, "params": params}


def operation(name, vmid=100, **params):
    return {"operation": name, "vmid": vmid, "params": params}
