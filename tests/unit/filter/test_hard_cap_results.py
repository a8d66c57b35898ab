import pytest
import yaml
from jinja2.nativetypes import NativeEnvironment

from ansible_collections.userquota.core.plugins.filter import hard_cap_results as plugin
from ansible_collections.userquota.core.plugins.filter.hard_cap_results import hard_cap_results

DOWN, SKIPPED = {"item": "node1", "msg": "down"}, {"item": "node3", "skipped": True}


@pytest.mark.parametrize(
    ("results", "accounts", "failures"),
    [
        ([DOWN, {"item": "node2", "datasets": {"ann": {}}}], {"node2": ["ann"]}, {"node1": "down"}),
        ([DOWN, {"item": "node2", "pools": {"ann": {}}}, SKIPPED], {"node2": ["ann"]}, {}),
        ([DOWN, {"item": "node2", "pools": {}, "msg": "full"}], {"node2": []}, {"node2": "full"}),
        ([DOWN], {}, {"node1": "down"}),
        ([{**DOWN, "item": {"node": "node1", "host": "node1.example"}}], {}, {"node1": "down"}),
    ],
)
def test_zfs_needs_every_node_and_ceph_any_one(results, accounts, failures):
    assert hard_cap_results(results) == {"accounts": accounts, "failures": failures}


def test_the_example_gives_each_nodes_accounts():
    (task,) = yaml.safe_load(plugin.EXAMPLES)
    jinja = NativeEnvironment()
    jinja.filters["userquota.core.hard_cap_results"] = hard_cap_results
    template = jinja.from_string(task["userquota.core.pve_user_quota"]["dataset_nodes"])
    assert template.render(datasets={"results": [DOWN, {"item": "node2", "datasets": {"ann": {}}}]}) == {
        "node2": ["ann"]
    }
