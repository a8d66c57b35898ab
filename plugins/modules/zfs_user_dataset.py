#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: zfs_user_dataset
short_description: Give each user a ZFS dataset with a hard quota
version_added: 1.0.0
author: The userquota.core maintainers (@userquota)
description:
  - Manages one dataset per user, C(<parent>/uq-<name before @>), with the ZFS property C(quota). That bounds the
    dataset together with its volumes, children and snapshots.
  - Takes any number of users in one task. When nothing needs to change, it calls C(zfs) once.
  - Marks the datasets that it creates with the property C(userquota.core:owner). It never changes or destroys a dataset
    that lacks the mark, or is marked for another user.
  - Bad input is refused before anything is written. When ZFS cannot meet one user's quota, such as one below what is
    in use, the other users are still done, and the task then fails with RV(failures).
requirements:
  - OpenZFS, and the privileges to create and mount datasets (usually root)
extends_documentation_fragment:
  - userquota.core.attributes
options:
  parent:
    description:
      - The dataset that holds the users' datasets, such as V(tank/users).
      - It is created if it is missing and the dataset above it exists. It is never changed or destroyed.
    type: str
    required: true
  user:
    description:
      - One user, such as V(alice@ldap) or V(alice), or a project, as V(project vision-lab).
      - Give either this or O(users).
    type: str
  quota_gib:
    description:
      - The quota of O(user) in GiB, or V(unlimited). It may be fractional or have a unit, as in V(2T), and is at
        least V(0.001).
      - Required with O(user) when O(state=present).
    type: raw
  users:
    description:
      - A dictionary of user to quota, each as in O(quota_gib). The datasets of other users are left alone.
      - Unless O(state=present), the quotas are ignored, and a list of users will do.
    type: raw
  names:
    description:
      - A dictionary of user to the name of that user's dataset under O(parent), instead of C(uq-<name before @>).
      - A name has only the characters C(A-Za-z0-9._-). User names are never altered to fit, so a user with other
        characters needs an entry here. Two users cannot share a dataset.
      - Entries for users that the task does not name are ignored.
    type: dict
    default: {}
  formerly:
    description:
      - A dictionary of user to an earlier id of theirs. A dataset that is marked for the earlier id is marked for the
        user, and keeps its name, so give that in O(names).
    type: dict
    default: {}
    version_added: 1.1.0
  keep_used:
    description:
      - Users whose quota, if it is below what is in use, drops only to what is in use, with
        a warning. For any other user it then stays as it is, and that user fails.
    type: list
    elements: str
    default: []
    version_added: 1.1.0
  timeout:
    description:
      - The seconds that one call of C(zfs) may take. After a call that times out, no other is made.
    type: int
    default: 120
    version_added: 1.1.0
  headroom_percent:
    description:
      - How far the ZFS quota lies above the given GiB, as a number from V(0) to V(1000).
      - A thick volume reserves more than its size, so with V(0) a 10 GiB volume does not fit a quota of 10 GiB.
        On a mirror, V(3) is enough. RAIDZ needs more.
    type: raw
    default: 0
  state:
    description:
      - V(present) creates the datasets and sets their quotas.
      - V(absent) destroys those that are empty. One that holds volumes, children, snapshots, bookmarks or files is
        kept with a warning. So is one that is not mounted, as its files cannot be seen.
      - V(unmarked) takes the mark off the datasets, which keep their quota and their data. This module then leaves them
        alone. Added in 2.1.0.
    type: str
    choices: [present, absent, unmarked]
    default: present
  force:
    description:
      - With O(state=absent), destroy the datasets B(with all their data), guests' disks included.
      - A dataset that is not marked as that user's is still kept, and the task fails.
    type: bool
    default: false
seealso:
  - module: userquota.core.ceph_user_pool
  - module: userquota.core.pve_user_quota
"""

EXAMPLES = r"""
- name: Cap one user at 200 GiB
  userquota.core.zfs_user_dataset:
    parent: tank/users
    user: alice@ldap
    quota_gib: 200

- name: Cap many users, with room for what thick volumes reserve
  userquota.core.zfs_user_dataset:
    parent: tank/users
    users:
      bob@ldap: 50
      carol@ldap: 1.5
      dave+ci@ldap: unlimited
    names:
      dave+ci@ldap: uq-dave-ci
    headroom_percent: 3

- name: Remove these users' datasets, if they are empty
  userquota.core.zfs_user_dataset:
    parent: tank/users
    users: [bob@ldap, carol@ldap]
    state: absent

- name: Destroy a user's dataset with all its data
  userquota.core.zfs_user_dataset:
    parent: tank/users
    user: alice@ldap
    state: absent
    force: true
"""

RETURN = r"""
datasets:
  description:
    - The dataset of each named user that has one after the run, keyed by user. One that is not marked as that user's
      is left out.
    - In check mode, the space of a dataset that would change is an estimate.
  returned: success, and when only some users failed
  type: dict
  sample:
    alice@ldap: {name: tank/users/uq-alice, quota_bytes: 214748364800, used_bytes: 98304, available_bytes: 214748266496}
  contains:
    name:
      description: The dataset's full name.
      type: str
    quota_bytes:
      description: The ZFS quota in bytes, headroom included, or V(unlimited).
      type: raw
    used_bytes:
      description: What counts against the quota, reservations and snapshots included.
      type: int
    available_bytes:
      description: What can still be written, within both the quota and the pool.
      type: int
kept:
  description: The users whose datasets O(state) left as they were, or whose quota O(keep_used) kept up, and why.
  returned: success, and when only some users failed
  type: dict
  sample:
    bob@ldap: "bob@ldap: tank/users/uq-bob is kept, as it holds tank/users/uq-bob/vm-100-disk-0. ..."
failures:
  description: The users who could not be done, and why. The task fails unless this is empty.
  returned: success, and when only some users failed
  type: dict
  sample:
    bob@ldap: "bob@ldap: a quota of 1.00 GiB (1073741824 bytes) is below the 2.03 GiB (2183159808 bytes) in use ..."
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._module.hard_caps import HARD_CAP_OPTIONS, HARD_CAP_RULES, locator, set_hard_caps
from ..module_utils._module.runner import run
from ..module_utils._zfs.datasets import Datasets

ARGUMENT_SPEC = {
    **HARD_CAP_OPTIONS,
    "parent": {"type": "str", "required": True},
    "headroom_percent": {"type": "raw", "default": 0},
    "force": {"type": "bool", "default": False},
    "timeout": {"type": "int", "default": 120},
}


def work(module: AnsibleModule) -> dict[str, Any]:
    datasets = Datasets(locator(module, "zfsutils-linux"), module.params["parent"], module.params["timeout"])
    return set_hard_caps(module, datasets)


def main() -> None:
    run(AnsibleModule(ARGUMENT_SPEC, supports_check_mode=True, **HARD_CAP_RULES), work)


if __name__ == "__main__":
    main()
