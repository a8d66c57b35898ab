"""The stored line of a batch of holds."""

import pytest

from ansible_collections.userquota.core.plugins.module_utils._pve.store import holds
from tests.pvesim import Cluster
from tests.support.harness import client_for
from tests.support.lab import ALICE, BOB, ROOMY, decide, holds_in, state_with

BATCH = "h0123456789abcdef"
LINE = (
    'userquota/3 {"holds":[["","alice@ldap","uq-alice",1,[[200,0]]],["-1","bob@ldap","uq-bob",2,[[201,0]]]],'
    '"shared":[{"creates":true,"size":{"total":{"cores":6000}}},'
    '{"created":1,"expires":99999999999,"granted":true,"nodes":["node1"],"purpose":"call"},'
    '{"created":1,"done":true,"expires":99999999999,"granted":true,"nodes":["node1"],"purpose":"call"}]}'
)


def cluster_with(pools):
    return Cluster(state_with({user: {**ROOMY, "cores": 8} for user in (ALICE, BOB)}, pools=pools))


def test_a_batch_of_format_3_counts_each_hold_that_is_not_done():
    client = client_for(cluster_with({f"uq/holds/{BATCH}": LINE}))
    assert decide(client, node="node1", vmid=300, params={"cores": 3}).violations[0].held == 6
    assert decide(client, BOB, node="node1", vmid=300, params={"cores": 8}).admitted


def test_it_is_written_as_it_is_read():
    assert holds.encode(holds.decode(BATCH, LINE)).endswith(LINE)


def test_holds_cannot_fill_user_cfg():
    padded = {f"uq/holds/h{number:016x}": f"{'x' * 50_000} {LINE}".replace("6000", "1") for number in range(6)}
    cluster = cluster_with(padded)
    with pytest.raises(Exception, match="no more can be held"):
        decide(client_for(cluster), node="node1", vmid=300)
    assert len(holds_in(cluster)) == len(padded)
