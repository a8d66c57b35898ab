#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: ceph_user_pool
short_description: Give each user a Ceph pool for RBD with a hard quota
version_added: 1.1.0
author: The userquota.core maintainers (@userquota)
description:
  - Manages one pool per user, C(uq-<name before @>), with the application C(rbd), a quota on the bytes stored, and a
    C(target_size_bytes) for the autoscaler. Replicas and the CRUSH rule are the cluster's defaults.
  - B(A pool that reaches its quota hangs the guests that write to it, and refuses to delete images), until the quota
    is raised. Keep O(headroom_percent) above what users can legitimately write.
  - Takes any number of users in one task. When nothing needs to change, it calls C(ceph) twice.
  - Marks the pools that it creates, in their application metadata. It never changes or removes a pool that lacks the
    mark, or is marked for another user.
  - Bad input is refused before anything is written, and so are more new pools than the cluster has placement groups
    for. When one user's quota cannot be set, such as one below what is stored, the other users are still done, and the
    task then fails with RV(failures).
requirements:
  - The commands C(ceph), C(rbd) and C(rados), and an administrator's keyring, as root has on a Proxmox node with Ceph
extends_documentation_fragment:
  - userquota.core.attributes
options:
  user:
    description:
      - One user, such as V(alice@ldap) or V(alice), or a project, as V(project vision-lab).
      - Give either this or O(users).
    type: str
  quota_gib:
    description:
      - What O(user) may store in GiB, before O(headroom_percent) and not counting replicas, or V(unlimited). It is
        also the pool's target size. It may be fractional or have a unit, as in V(2T), and is at least V(0.001).
      - Required with O(user) when O(state=present).
    type: raw
  users:
    description:
      - A dictionary of user to size, each as in O(quota_gib). The pools of other users are left alone.
      - Unless O(state=present), the sizes are ignored, and a list of users will do.
    type: raw
  names:
    description:
      - A dictionary of user to the name of that user's pool, instead of C(uq-<name before @>).
      - A name starts with a letter or digit, and has only the characters C(A-Za-z0-9._-).
        Two users cannot share a pool.
    type: dict
    default: {}
  formerly:
    description:
      - A dictionary of user to an earlier id of theirs. A pool that is marked for the earlier id is marked for the
        user, and keeps its name, so give that in O(names).
    type: dict
    default: {}
  headroom_percent:
    description: How far the pool's quota lies above the given GiB, as a number from V(0) to V(1000).
    type: raw
    default: 25
  keep_used:
    description:
      - Users whose quota, if it is below what is stored, drops only to a quarter above what is stored, with
        a warning. For any other user it then stays as it is, and that user fails.
    type: list
    elements: str
    default: []
  pg_num:
    description:
      - The placement groups of a new pool, a power of two. The autoscaler may add more, and never goes below this.
    type: int
    default: 8
  timeout:
    description: The seconds that one command may take. After a command that times out, no other user is begun.
    type: int
    default: 30
  state:
    description:
      - V(present) creates the pools and sets their quotas.
      - V(absent) removes those that are empty, which takes Ceph's C(mon_allow_pool_delete). One that holds an image,
        also in the trash or in a namespace, or any other data, is kept with a warning. Nothing forces its removal.
      - V(unmarked) takes the mark off the pools, which keep their quota and their data. This module then leaves them
        alone. Added in 2.1.0.
    type: str
    choices: [present, absent, unmarked]
    default: present
seealso:
  - module: userquota.core.pve_user_quota
  - module: userquota.core.zfs_user_dataset
"""

EXAMPLES = r"""
- name: Cap one user at 200 GiB and 25%
  userquota.core.ceph_user_pool:
    user: alice@ldap
    quota_gib: 200

- name: Cap many accounts, with more room for snapshots
  userquota.core.ceph_user_pool:
    users:
      bob@ldap: 50
      project vision-lab: 2000
    headroom_percent: 50

- name: Remove these users' pools, if they are empty
  userquota.core.ceph_user_pool:
    users: [alice@ldap, bob@ldap]
    state: absent
"""

RETURN = r"""
pools:
  description:
    - The pool of each named user that has one after the run, keyed by user. One that is not marked as that user's is
      left out.
  returned: success, and when only some users failed
  type: dict
  sample:
    alice@ldap: {name: uq-alice, quota_bytes: 268435456000, used_bytes: 0, available_bytes: 268435456000}
  contains:
    name:
      description: The pool's name.
      type: str
    quota_bytes:
      description: The pool's quota in bytes, headroom included, or V(unlimited).
      type: raw
    used_bytes:
      description: What is stored, snapshots included and replicas not. Ceph's figure lags by some seconds.
      type: int
    available_bytes:
      description: What can still be written, within both the quota and the cluster.
      type: int
kept:
  description: The users whose pools O(state) left as they were, or whose quota O(keep_used) kept up, and why.
  returned: success, and when only some users failed
  type: dict
  sample:
    bob@ldap: "bob@ldap: uq-bob is kept, as it holds the image vm-100-disk-0. ..."
failures:
  description: The users who could not be done, and why. The task fails unless this is empty.
  returned: success, and when only some users failed
  type: dict
  sample:
    bob@ldap: "bob@ldap: uq-bob was not made by userquota.core. ..."
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._ceph.client import Ceph
from ..module_utils._ceph.pools import Pools
from ..module_utils._module.hard_caps import HARD_CAP_OPTIONS, HARD_CAP_RULES, locator, set_hard_caps
from ..module_utils._module.runner import run

ARGUMENT_SPEC = {
    **HARD_CAP_OPTIONS,
    "headroom_percent": {"type": "raw", "default": 25},
    "pg_num": {"type": "int", "default": 8},
    "timeout": {"type": "int", "default": 30},
}


def work(module: AnsibleModule) -> dict[str, Any]:
    ceph = Ceph(locator(module, "ceph-common"), module.params["timeout"])
    return set_hard_caps(module, Pools(ceph, module.params["pg_num"]))


def main() -> None:
    run(AnsibleModule(ARGUMENT_SPEC, supports_check_mode=True, **HARD_CAP_RULES), work)


if __name__ == "__main__":
    main()
