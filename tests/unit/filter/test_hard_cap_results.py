import pytest

from ansible_collections.userquota.core.plugins.filter.hard_cap_results import hard_cap_results

DOWN, SKIPPED = {"item": "node1", "msg": "down"}, {"item": "node3", "skipped": True}


@pytest.mark.parametrize(
    ("results", "accounts", "failures"),
    [
        ([DOWN, {"item": "node2", "datasets": {"ann": {}}}], {"node2": ["ann"]}, {"node1": "down"}),
        ([DOWN, {"item": "node2", "pools": {"ann": {}}}, SKIPPED], {"node2": ["ann"]}, {}),
        ([DOWN, {"item": "node2", "pools": {}, "msg": "full"}], {"node2": []}, {"node2": "full"}),
        ([DOWN], {}, {"node1": "down"}),
    ],
)
def test_zfs_needs_every_node_and_ceph_any_one(results, accounts, failures):
    assert hard_cap_results(results) == {"accounts": accounts, "failures": failures}
