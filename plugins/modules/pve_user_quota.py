#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: pve_user_quota
short_description: Give Proxmox VE users and projects their pools, grants and quota records
version_added: 1.0.0
author: The userquota.core maintainers (@userquota)
description:
  - Turns a quota policy into user entries, pools, the C(UQ-) roles, ACLs, private storages and the published records
    that M(userquota.core.quota_admit) judges by.
  - Takes any number of users in one task. When nothing needs to change, it makes at most 12 requests and no write.
  - Every problem is reported before anything is written. Access is taken away before it is given, and the next run
    finishes one that was interrupted.
  - Never deletes a user, a guest or a volume. Leaves alone every ACL but the C(UQ-) user roles of the users, members
    and managers that it is given, Proxmox groups included, whose grants are the union over all published accounts.
    Skips with a warning a grant that would reduce what a user inherits.
  - A policy changes only the records that were published under its C(name), or those without one if it has none.
  - It does not make ZFS datasets or Ceph pools. The role P(userquota.core.pve_quotas#role) does both.
extends_documentation_fragment:
  - userquota.core.proxmox
  - userquota.core.audit
  - userquota.core.attributes
attributes:
  diff_mode:
    details:
      - Users with the same change are shown together, followed by those who are over their new limits.
options:
  user:
    description:
      - One user, such as V(alice@ldap). Give one of O(user), O(policy) and O(policy_file), or else any of O(users),
        O(projects), O(tiers) and O(policies).
    type: str
  quota:
    description:
      - The record of O(user), in the keys of a policy, such as C(cores), C(memory-mib), C(instances) and C(disk-gib).
      - It replaces the whole record. Admins and groups are left as they are.
    type: dict
  users:
    description:
      - With O(state=absent), the users to remove, whichever policy they are of.
    type: list
    elements: str
  projects:
    description:
      - With O(state=absent), the projects to remove.
    type: list
    elements: str
    version_added: 1.1.0
  tiers:
    description:
      - With O(state=absent), remove the accounts that were published with one of these tiers.
      - Together with O(policies), an account must match both.
    type: list
    elements: str
    version_added: 1.1.0
  policies:
    description:
      - With O(state=absent), remove the accounts of the policies with these names, and their groups.
    type: list
    elements: str
    version_added: 1.1.0
  policy:
    description:
      - A whole policy, with keys such as C(name), C(users), C(projects), C(tiers), C(admins) and C(groups).
      - Its C(admins) replace the published ones, unless it has a C(name) and lacks that key.
      - A group of its own that it no longer names is removed. Without a C(name), such a group stays while a member
        outside this policy has a record.
    type: dict
  policy_file:
    description:
      - A YAML file with a whole policy, on the host that runs the module.
    type: path
  roster_dirs:
    description:
      - The folders in which the C(rosters) of O(policy) are looked for, in order. By default the current one.
      - Those of O(policy_file) are relative to that file.
    type: list
    elements: path
    version_added: 1.1.0
  state:
    description:
      - V(present) makes the cluster match.
      - V(absent) removes the users' records, their C(UQ-) grants and their place in C(admins). A pool or storage goes
        only if this module made it, it is empty, and nobody else has an ACL on it. One that is kept goes when its user
        is named again and nothing is in the way. With a whole policy, its admins and groups go too.
      - V(checked) makes every check of V(present) and returns RV(pending) and RV(datasets). It writes nothing and
        reports no change.
    type: str
    choices: [present, absent, checked]
    default: present
  exclusive:
    description:
      - Also remove each account of this policy that it no longer lists, as O(state=absent) would.
      - Needs a whole policy with at least one account.
    type: bool
    default: false
  take_over:
    description:
      - Also change the listed accounts and groups that belong to another policy. They then belong to this one.
      - Otherwise they are left alone, with a warning. Use it once after giving a policy a C(name).
    type: bool
    default: false
    version_added: 1.1.0
  max_removals:
    description:
      - Fail before the first write if the run would remove more accounts than this, as after a truncated roster.
      - By default there is no limit.
    type: int
    version_added: 1.1.0
  disable_users:
    description:
      - Disable the entry of each user who is removed, if this module created it and the user is in no project.
      - Provisioning that user again enables it.
    type: bool
    default: false
    version_added: 1.1.0
  create_users:
    description:
      - Create a user entry that is missing, without a password.
      - With V(false) such a user gets a pool and a record, no grants, and a warning.
    type: bool
    default: true
  dataset_nodes:
    description:
      - Where the private datasets are. Either a list of nodes that have them all, or a dictionary from each node to the
        users whose dataset it has.
      - Each private storage is pinned to its nodes, and none is made without one. A node that is not named here keeps
        the storages that it has.
      - When this is not given, the datasets are taken to exist on the C(nodes) of the policy's C(private-storage),
        or else on every node.
      - For Ceph, one node that has an account's pool is enough, and the storage is not pinned to it.
    type: raw
  offboarding:
    description:
      - The accounts that a later task will remove. This one fails before its first write if it gives one a record.
    type: dict
    version_added: 2.1.0
    suboptions:
      users: {description: The users., type: list, elements: str}
      projects: {description: The projects., type: list, elements: str}
seealso:
  - module: userquota.core.zfs_user_dataset
  - module: userquota.core.quota_admit
  - module: userquota.core.quota_info
"""

EXAMPLES = r"""
- name: Provision everyone in a policy file
  userquota.core.pve_user_quota:
    policy_file: quotas.yaml

- name: Give one user a quota
  userquota.core.pve_user_quota:
    user: carol@ldap
    quota:
      cores: 4
      memory-mib: 8192
      instances: 2
      disk-gib: {tank: 50}
      allowed-bridges: [vmbr0]

- name: Provision a class, and remove everybody else
  userquota.core.pve_user_quota:
    exclusive: true
    policy:
      tiers:
        student: {cores: 2, memory-mib: 4096, instances: 2, disk-gib: {tank: 20}}
      users:
        dana@ldap: {tier: student}
        erik@ldap: {tier: student, cores: 4}

- name: Remove a quota, keeping the user's guests and volumes
  userquota.core.pve_user_quota:
    users: [dana@ldap]
    state: absent
"""

RETURN = r"""
pools:
  description: The pool of each account that was given a record. A project is listed as C(project NAME).
  returned: success
  type: dict
  sample: {alice@ldap: uq-alice}
pending:
  description: Whether the cluster differed from what was asked for.
  returned: success
  type: bool
changes:
  description:
    - What was to change for each account and member, under C(@NAME) for a member group, and under C(cluster) for roles,
      admins and groups. The lines are for reading, and their wording may change.
  returned: success, unless O(state=checked)
  type: dict
  sample:
    alice@ldap: [publish on pool uq-alice, "~ cores: 16 -> 8"]
over_quota:
  description:
    - The users who already use more than their limits allow, and by what. A shared budget is listed as
      C(group NAME).
    - Check mode reads the usage of the whole policy, and diff mode alone that of what changes. Otherwise this is empty.
  returned: success, unless O(state=checked)
  type: dict
  sample:
    alice@ldap: ["alice@ldap: uses 12 cores, over the limit of 8"]
datasets:
  description:
    - The private datasets that the policy calls for, as the options C(parent), C(users), C(names),
      C(headroom_percent) and, where they apply, C(formerly) and C(keep_used) of
      M(userquota.core.zfs_user_dataset), and the C(nodes) that are to have them.
    - Holds only an empty C(nodes) when there are none.
  returned: success
  type: dict
  sample:
    {nodes: [node1], parent: tank/users, users: {alice@ldap: 200}, names: {alice@ldap: uq-alice}, headroom_percent: 0}
ceph_pools:
  description:
    - The same for a C(private-storage) of type C(ceph), as the options of M(userquota.core.ceph_user_pool). It is to
      run on any one of the C(nodes).
  returned: success
  type: dict
  version_added: 1.1.0
  sample: {nodes: [node1, node2], users: {alice@ldap: 200}, names: {alice@ldap: uq-alice}, headroom_percent: 25}
freed_ceph_pools:
  description: The Ceph pools whose storage was removed, by account.
  returned: success, unless O(state=checked)
  type: dict
  version_added: 1.1.0
  sample: {bob@ldap: uq-bob}
freed_datasets:
  description: The datasets whose storage was removed, by node and parent.
  returned: success, unless O(state=checked)
  type: list
  elements: dict
  sample:
    - {node: node1, parent: tank/users, names: {bob@ldap: uq-bob}}
"""

from typing import Any

from ..module_utils._module.pve_connection import ProxmoxModule, connect, open_audit_log
from ..module_utils._module.pve_provision import provision_quotas
from ..module_utils._module.runner import run
from ..module_utils._pve.api.cluster import Cluster
from ..module_utils._pve.store.selection import SELECTORS

_NAMES = {"type": "list", "elements": "str"}
ARGUMENT_SPEC = {
    "user": {"type": "str"},
    "quota": {"type": "dict"},
    **dict.fromkeys(SELECTORS, _NAMES),
    "policy": {"type": "dict"},
    "policy_file": {"type": "path"},
    "roster_dirs": {"type": "list", "elements": "path"},
    "state": {"type": "str", "choices": ["present", "absent", "checked"], "default": "present"},
    "exclusive": {"type": "bool", "default": False},
    "take_over": {"type": "bool", "default": False},
    "max_removals": {"type": "int"},
    "disable_users": {"type": "bool", "default": False},
    "create_users": {"type": "bool", "default": True},
    "dataset_nodes": {"type": "raw"},
    "offboarding": {"type": "dict", "options": {"users": _NAMES, "projects": _NAMES}},
}
SOURCES = ("user", "policy", "policy_file")


def provision(module: ProxmoxModule) -> dict[str, Any]:
    return provision_quotas(module, lambda: Cluster(connect(module.params)), open_audit_log(module))


def main() -> None:
    module = ProxmoxModule(
        ARGUMENT_SPEC,
        mutually_exclusive=[(*SOURCES, selector) for selector in SELECTORS],
        required_one_of=[(*SOURCES, *SELECTORS)],
        required_by={"quota": "user"},
    )
    run(module, provision)


if __name__ == "__main__":
    main()
