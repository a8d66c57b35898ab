"""The examples for ZFS in docs/storage.md."""

import yaml

from ansible_collections.userquota.core.plugins.module_utils._policy.parser import parse_policy
from tests.support.pages import code_blocks
from tests.system.zfs_host import ALICE, GIB, PARENT, new_host


def test_the_policy_gives_the_dataset_that_the_task_destroys(tmp_path):
    document, (task,) = map(yaml.safe_load, code_blocks("docs/storage.md", "yaml", "ZFS"))
    policy = parse_policy(document)
    place, record = policy.private_storage, policy.records["alice@ldap"]
    with new_host(tmp_path) as host:
        host.module(
            parent=place.parent,
            users={record.account: document["users"][record.account]["private-disk-gib"]},
            names={record.account: record.private_storage},
            headroom_percent=place.headroom_percent,
        )
        assert host.get(ALICE, "quota") == str(206 * GIB)
        host.zfs("snapshot", f"{ALICE}@monday")
        host.module(**task["userquota.core.zfs_user_dataset"])
        assert host.names() == {PARENT}
