"""What a user is told after someone has replaced a pool's comment."""

import pytest

from tests.gateway.campus import CREATE
from tests.support.lab import guest


@pytest.mark.parametrize(("pool", "words"), [("uq-alice", "lost its quota record"), ("uq", "lost the list of admins")])
def test_each_refusal_names_the_cause_and_the_repair(campus, pool, words):
    campus.open(guests=[guest(100, cores=1)])
    campus.cluster.call("PUT", "/pools", poolid=pool, comment="Room 4")
    replies = [
        campus.alice.api("PUT", "/nodes/node1/qemu/100/config", cores=2),
        campus.alice.api("POST", CREATE, vmid=101),
        campus.alice.api("POST", CREATE, vmid=101, pool="uq-alice"),
    ]
    assert [(words in reply.text, "repairs that by provisioning" in reply.text) for reply in replies] == [
        (True, True)
    ] * 3
    assert [line["vmids"] for line in campus.gateway.audit] == [[100], [101], [101]]
    assert (list(campus.cluster.guests), int(campus.config(100)["cores"])) == ([100], 1)
