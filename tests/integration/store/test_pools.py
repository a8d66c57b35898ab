"""The pools beneath `uq` that exist for their comments."""

from ansible_collections.userquota.core.plugins.module_utils._pve.store import comments, pools
from tests.pvesim import Cluster
from tests.support.harness import client_for

OLD, NEW = (comments.encode("note", {"n": n}) for n in (1, 2))


def test_a_pool_is_made_with_its_parents_and_only_one_rival_makes_it():
    client = client_for(Cluster({}))
    assert [pools.create(client, "uq/notes/a", line, existing=()) for line in (OLD, NEW)] == [True, False]
    assert pools.fetch(client, "uq/notes/a") == OLD


def test_put_keeps_an_administrators_text_and_overwrites_a_pool_that_has_just_appeared():
    existing = {"uq": "", "uq/a": f"Ask Bob\n{OLD}"}
    client = client_for(Cluster({"pools": {**existing, "uq/b": OLD}}))
    for name in "abc":
        pools.put(client, f"uq/{name}", NEW, existing=existing)
    assert [pools.fetch(client, f"uq/{name}") for name in "abc"] == [f"Ask Bob\n{NEW}", NEW, NEW]


def test_deleting_twice_is_harmless():
    client = client_for(Cluster({"pools": {"uq": "", "uq/a": OLD}}))
    pools.delete(client, "uq/a")
    pools.delete(client, "uq/a")
    assert pools.fetch(client, "uq/a") is None
