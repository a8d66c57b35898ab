#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: quota_info
short_description: Show each user's limits and usage, and find what went round admission
version_added: 1.0.0
author: The userquota.core maintainers (@userquota)
description:
  - Reads limits and live usage from a Proxmox VE cluster or a Podman host, and audits it. It changes nothing.
  - A user whose usage cannot be read is shown as unknown, with the cause, and does not stop the others.
  - A finding does not fail the task. The playbook C(userquota.core.audit) does fail on one.
options:
  users:
    description:
      - Read only these users, and return only their findings. When absent or empty, everyone who has a record.
      - A user who has no record is not an error. A finding says so, and on Proxmox they are left out of RV(users).
    type: list
    elements: str
  platform:
    description:
      - Where the quotas are. With V(podman), run the task on the workspace host, as the account that owns Podman.
    type: str
    choices: [proxmox, podman]
    default: proxmox
  policy_file:
    description:
      - On Proxmox, judge by this policy file instead of the published records, to see who would be over quota
        before it is provisioned.
      - The file is read on the host that runs the module.
    type: path
extends_documentation_fragment:
  - userquota.core.proxmox
  - userquota.core.podman
  - userquota.core.attributes
  - userquota.core.attributes.action_group
attributes:
  check_mode:
    support: full
    details: This module changes nothing.
  diff_mode:
    support: N/A
    details: This module changes nothing.
  idempotent:
    support: full
    details: This module changes nothing.
notes:
  - On Proxmox, the token of a pipeline account is enough. A check that the account lacks a privilege for is
    reported as the finding C(check_skipped), which names the privilege.
  - The collection's C(docs/audit.md) lists every finding with its fix.
seealso:
  - module: userquota.core.quota_admit
  - module: userquota.core.pve_policy_proposal_info
"""

EXAMPLES = r"""
- name: Read one user's quota
  userquota.core.quota_info:
    users: [alice@ldap]
  register: quota

- name: Show the cores in use
  ansible.builtin.debug:
    msg: "{{ quota.users['alice@ldap'].usage.cores }} of {{ quota.users['alice@ldap'].limits.cores }} cores"

- name: Judge the cluster by a policy that is not yet published
  userquota.core.quota_info:
    policy_file: quotas.yaml
  register: what_if

- name: Show who would be over quota
  ansible.builtin.debug:
    msg: "{{ what_if.findings | selectattr('code', 'eq', 'over_quota') | map(attribute='message') }}"
"""

RETURN = r"""
users:
  description: Each user who has a record, by user id.
  returned: success
  type: dict
  contains:
    pool:
      description: On Proxmox, the user's pool.
      type: str
      sample: uq-alice
    admin:
      description: On Podman, whether the user is an administrator.
      type: bool
    disabled:
      description: On Podman, whether the user is disabled.
      type: bool
    limits:
      description: The resolved record, with C(_) for C(-) in its keys. Empty when the record is damaged.
      type: dict
      sample: {cores: 16, memory_mib: 32768, instances: 8, disk_gib: {tank: 200}}
    usage:
      description:
        - On Proxmox, the totals, then C(nodes) and C(running) in the same shape. GiB are not rounded.
          Null when it cannot be read. C(backups) is null unless the record limits backups.
        - On Podman, it has the keys of a quota. C(storage_gib) is null when it cannot be measured.
      type: dict
      sample: {cores: 4, memory_mib: 8192, instances: 1, disk_gib: {tank: 32}}
    error:
      description: Why the usage is unknown. Null when it is known.
      type: str
    over_quota:
      description: Whether usage is past any of the user's own limits. Null when that is unknown.
      type: bool
    guests:
      description:
        - The user's guests, each with C(id), C(name), C(type), C(node), C(status), C(comment) and C(usage).
        - On Proxmox, each has a C(vmid), C(status) is V(running), V(stopped) or V(template), and the list is empty
          when the usage is unknown.
      type: list
      elements: dict
      sample:
        - {id: "1001", vmid: 1001, name: web, type: qemu, node: node1, status: running, comment: "",
           usage: {cores: 4, memory_mib: 8192, disk_gib: 32}}
    meters:
      description:
        - Usage against limit as flat rows. C(dimension) and C(scope) are named as in a violation, and C(unit) is
          empty, V(MiB), V(GiB) or V(MB/s).
        - C(limit) is V(unlimited) for none, and C(used) is null when unknown. In the scope V(per-guest), C(used) is
          the largest guest.
      type: list
      elements: dict
      sample: [{dimension: disk.tank, scope: total, unit: GiB, used: 32, limit: 200}]
groups:
  description:
    - Each shared budget by name, with C(members), and with C(limits), C(usage), C(error), C(over_quota) and C(meters)
      as for a user.
    - With O(users), only their groups. A group's usage is known when all of its members were read.
  returned: success
  type: dict
nodes:
  description:
    - Each node by name, with C(online), C(meters) and C(error). The meters set the cores and memory of all running
      guests against the node's size, times its overbooking factors.
    - A node that cannot be read has no meters, and C(error) says why. On Proxmox, empty when O(users) is given.
  returned: success
  type: dict
  sample:
    node1:
      online: true
      error: null
      meters: [{dimension: cores, scope: "capacity:node1", unit: "", used: 4, limit: 64}]
findings:
  description: What is wrong or worth knowing, the most severe first.
  returned: success
  type: list
  elements: dict
  contains:
    code:
      description: A stable name for the kind of finding.
      type: str
      sample: over_quota
    severity:
      description: V(error), V(warning) or V(info).
      type: str
      sample: error
    user:
      description: The user whom it concerns. Null for a group, or for the cluster as a whole.
      type: str
      sample: alice@ldap
    message:
      description: The facts and the fix.
      type: str
host:
  description:
    - The workspace host's C(name), C(cpus), C(memory_mib) and C(settings), and whether Podman C(enforces_limits).
    - C(capacity) is its size times the overbooking factors, and C(usage) what running workspaces take of that.
  returned: when O(platform=podman)
  type: dict
audit_events:
  description:
    - The latest changes to the workspace host's settings and quotas, oldest first.
    - Each has C(time), C(actor), C(event), C(user), and the values before and after.
  returned: when O(platform=podman)
  type: list
  elements: dict
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._core.errors import QuotaError
from ..module_utils._module.podman_options import WORKSPACE_OPTIONS
from ..module_utils._module.pve_connection import CONNECTION_OPTIONS
from ..module_utils._module.runner import run


def read(module: AnsibleModule) -> dict[str, Any]:
    # Imported late, so that neither platform pays for loading the other.
    if module.params["platform"] == "podman":
        if module.params["policy_file"]:
            raise QuotaError("policy_file is for Proxmox; a workspace host keeps its quotas in state_path")
        from ..module_utils._podman.client import Podman
        from ..module_utils._podman.info import read_host

        return read_host(Podman(module.params), module.params["state_path"], module.params["users"])
    from ..module_utils._module.pve_info import run as read_cluster

    return read_cluster(module)


def main() -> None:
    options = {
        "users": {"type": "list", "elements": "str"},
        "platform": {"type": "str", "choices": ["proxmox", "podman"], "default": "proxmox"},
        "policy_file": {"type": "path"},
    }
    run(AnsibleModule({**options, **CONNECTION_OPTIONS, **WORKSPACE_OPTIONS}, supports_check_mode=True), read)


if __name__ == "__main__":
    main()
