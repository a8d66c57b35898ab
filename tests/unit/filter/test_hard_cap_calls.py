import pytest
import yaml
from jinja2.nativetypes import NativeEnvironment

from ansible_collections.userquota.core.plugins.filter import hard_cap_calls as plugin
from ansible_collections.userquota.core.plugins.filter.hard_cap_calls import hard_cap_calls

NODES = {"node1": "node1.example", "node2": "node2.example"}
NAMES = {"ann@ldap": "uq-ann"}
WANTED = {"nodes": ["node1", "node2"], "users": {"ann@ldap": 5}, "names": NAMES, "headroom_percent": 3}
ROWS = [{"node": node, "parent": "tank/users", "names": NAMES} for node in ("node1", "node9")]


def test_every_node_sets_its_datasets():
    calls = hard_cap_calls({"datasets": {**WANTED, "parent": "tank/users"}, "ceph_pools": {"nodes": []}}, NODES)
    assert ([call["host"] for call in calls["datasets"]], calls["ceph_pools"]) == (list(NODES.values()), [])
    assert calls["datasets"][0] == {
        **{"node": "node1", "host": "node1.example", "parent": "tank/users", "state": "present"},
        **{"users": {"ann@ldap": 5}, "names": NAMES, "headroom_percent": 3, "formerly": {}, "keep_used": []},
    }


@pytest.mark.parametrize(
    ("state", "result"),
    [
        ("present", {"datasets": {"nodes": []}, "ceph_pools": WANTED}),
        ("absent", {"freed_datasets": [], "freed_ceph_pools": NAMES}),
        ("unmarked", {"kept": {"datasets": [], "ceph_pools": NAMES}}),
        ("unmarked", {"freed_ceph_pools": NAMES, "kept": {"datasets": [], "ceph_pools": {}}}),
    ],
)
def test_the_first_node_does_cephs_pools_and_the_others_stand_by(state, result):
    calls = hard_cap_calls(result, NODES, state)
    assert [(call["node"], call["fallback"], call["state"], list(call["users"])) for call in calls["ceph_pools"]] == [
        ("node1", False, state, ["ann@ldap"]),
        ("node2", True, state, ["ann@ldap"]),
    ]
    assert calls["datasets"] == []


def test_a_freed_dataset_is_unmarked_too_as_it_stays_if_it_holds_data():
    kept = {"datasets": [{**ROWS[0], "names": {"bob@ldap": "uq-bob"}}], "ceph_pools": {}}
    calls = hard_cap_calls({"freed_datasets": ROWS, "kept": kept}, NODES, "unmarked")
    assert [call["users"] for call in calls["datasets"]] == [["ann@ldap"], ["bob@ldap"]]


def test_a_skipped_task_has_freed_nothing():
    assert hard_cap_calls({"skipped": True}, NODES, "absent") == {"datasets": [], "ceph_pools": []}


def test_the_example_leaves_out_a_node_that_the_inventory_lacks():
    (task,) = yaml.safe_load(plugin.EXAMPLES)
    jinja = NativeEnvironment()
    jinja.filters["userquota.core.hard_cap_calls"] = hard_cap_calls
    (call,) = jinja.from_string(task["loop"]).render(offboarded={"freed_datasets": ROWS, "freed_ceph_pools": {}})
    assert (call["host"], call["parent"], call["users"]) == ("node1.example", "tank/users", ["ann@ldap"])
