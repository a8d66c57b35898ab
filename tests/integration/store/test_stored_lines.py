"""Literal pool comments as release 1.1 stores them. Every later release must read them so."""

import json

import pytest

from ansible_collections.userquota.core.plugins.module_utils._pve.store.published import Published
from tests.pvesim import Cluster
from tests.support.harness import client_for
from tests.support.lab import ALICE, decide, guest

POOLS = {
    "uq": 'userquota/1 cluster {"admins":[],"groups":{}}',
    "uq-alice": (
        'userquota/2 alice@ldap {"boosts":[{"cores":4,"reason":"thesis","until":"2099-01-01"}],"cores":4,'
        '"disk-gib":{"tank":20},"instances":4,"memory-mib":4096} '
        'userquota-notes/1 {"grace-days":7,"policy":"physics","tier":"staff","tier-of":"a92ed45f"}'
    ),
    "uq-lab": (
        'userquota/2 lab@uq-project {"cores":4,"disk-gib":{"tank":20},"instances":4,"member-groups":["vision"],'
        '"members":["alice@ldap"],"memory-mib":4096} userquota-notes/1 {"policy":"physics"}'
    ),
    "uq/holds": "",
}
# For a list: create guest 200 with 2 cores, and take guest 100 from 1 core to 3.
HOLD = json.loads("""{
  "amounts": {"total": {"cores": 4000, "instances": 1, "memory": 536870912}},
  "claim": {"version": 1, "purpose": "reserve", "guests": {
    "100": {"changes": "cores size", "relies": "cpulimit smp sockets", "retry": "e8d50cf2e81e",
            "size": {"total": {"cores": 3000, "instances": 1, "memory": 536870912}}},
    "200": {"creates": true, "retry": "d5df3161edb8",
            "size": {"total": {"cores": 2000, "instances": 1, "memory": 536870912}}}}},
  "created": 1798517081, "expires": 4000000000, "granted": true, "guest": null, "jobs": false, "nodes": ["node1"],
  "pool": "uq-alice", "vmids": [100, 200]
}""")


def room_for(cores, account=ALICE, hold=None, guests=()):
    pools = POOLS | ({"uq/holds/h269cbcd151b7bf8e": f"userquota/1 {ALICE} {json.dumps(hold)}"} if hold else {})
    cluster = Cluster({"pools": pools, "guests": [guest(100, cores=1), *guests]})
    return decide(client_for(cluster), account, None, node="node1", vmid=300, params={"cores": cores}).admitted


@pytest.mark.parametrize(("account", "room"), [(ALICE, 7), ("project lab", 4)])
def test_a_boost_and_a_project_bind(account, room):
    assert [room_for(cores, account) for cores in (room, room + 1)] == [True, False]


def test_notes_are_read():
    record = Published(POOLS).record(ALICE)
    assert (record.policy, record.tier, record.grace_days) == ("physics", "staff", 7)


@pytest.mark.parametrize(("version", "room"), [(1, 3), (2, 1)])
def test_a_claim_counts_a_guest_once_and_one_of_a_later_version_counts_as_its_sum(version, room):
    hold, made = {**HOLD, "claim": {**HOLD["claim"], "version": version}}, [guest(200, cores=2)]
    assert [room_for(cores, hold=hold, guests=made) for cores in (room, room + 1)] == [True, False]
