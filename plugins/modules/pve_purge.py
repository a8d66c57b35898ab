#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: pve_purge
short_description: Delete the guests and backups of Proxmox VE accounts that have long been locked
version_added: 2.0.0
author: The userquota.core maintainers (@userquota)
description:
  - Deletes for good the guests, disks, replicas and backups of each account of O(policies) that has been locked for
    O(after_days), and then offboards it. Without O(confirm) it only lists that.
  - An account that was locked and then offboarded with its guests is purged too. One never locked is left alone.
  - Looks again just before each delete. It leaves an account that has been extended, a guest that is protected or runs,
    one that another guest depends on, a template that others may clone, and a protected backup.
  - An account stays locked until all of its guests have gone, so the next run finishes what this one could not.
  - Needs the privileges of M(userquota.core.pve_user_quota), and C(VM.Allocate), C(VM.Backup) and
    C(Datastore.AllocateSpace).
extends_documentation_fragment:
  - userquota.core.proxmox
  - userquota.core.audit
  - userquota.core.attributes
options:
  policies:
    description: The names of the policies whose accounts may be purged. There is no way to say "all".
    type: list
    elements: str
    required: true
  after_days:
    description: The days since M(userquota.core.pve_expiry) locked the account, by the cluster's clock.
    type: int
    default: 30
  confirm:
    description: Whether to delete. Otherwise RV(changes) lists what would be done, and nothing changes.
    type: bool
    default: false
  backup_storage:
    description:
      - Delete a guest only once a backup of all of its disks to this storage has succeeded.
      - That backup is protected, so it outlasts prune jobs and later purges.
    type: str
"""

EXAMPLES = r"""
- name: Purge last term's course, and keep one backup of each guest
  userquota.core.pve_purge:
    policies: [physics-101]
    backup_storage: archive
    confirm: true
"""

RETURN = r"""
changes:
  description: What was done, or would be, for each account, as lines of text.
  returned: success, and when only some steps failed
  type: dict
  sample: {alice@ldap: [back up guest 100 to archive, delete guest 100 (web), offboard]}
waiting:
  description: Each account of those policies that is not due, with the reason.
  returned: success, and when only some steps failed
  type: dict
  sample: {bob@ldap: is not locked}
backups:
  description: The backups that this run made, by VMID.
  returned: success, and when only some steps failed
  type: dict
  sample: {"100": "archive:backup/vzdump-qemu-100-2027_08_07-03_00_00.vma.zst"}
freed_datasets:
  description: The datasets beneath the private storages that have gone, as M(userquota.core.pve_user_quota) gives them.
  returned: when an account was offboarded
  type: list
  elements: dict
freed_ceph_pools:
  description: The same for Ceph pools.
  returned: when an account was offboarded
  type: dict
"""

from typing import Any

from ..module_utils._core.errors import QuotaError
from ..module_utils._module.pve_connection import ProxmoxModule, connect, open_audit_log
from ..module_utils._module.pve_provision import summary
from ..module_utils._module.runner import run
from ..module_utils._pve.api.cluster import Cluster
from ..module_utils._pve.lifecycle.purge import Purge
from ..module_utils._pve.lifecycle.purge_guards import PurgeOrder
from ..module_utils._pve.provisioning.storages import hard_caps_to_remove

ARGUMENT_SPEC = {
    "policies": {"type": "list", "elements": "str", "required": True},
    "after_days": {"type": "int", "default": 30},
    "confirm": {"type": "bool", "default": False},
    "backup_storage": {"type": "str"},
}


def read_order(options: dict[str, Any]) -> PurgeOrder:
    order = PurgeOrder([name.strip() for name in options["policies"]], options["after_days"], options["backup_storage"])
    if not order.policies or not all(order.policies):
        raise QuotaError("Name each policy to purge. An empty list or name never stands for all of them")
    if order.after_days < 0:
        raise QuotaError(f"after_days must be 0 or more, not {order.after_days}")
    if order.backup_storage == "":
        raise QuotaError("backup_storage is empty. Name a storage, or leave it out to delete with no backup")
    return order


def work(module: ProxmoxModule) -> dict[str, Any]:
    options = module.params
    order, audit = read_order(options), open_audit_log(module)
    purge = Purge(Cluster(connect(options)), order, audit, write=options["confirm"] and not module.check_mode)
    purge.run()
    for warning in purge.warnings:
        module.warn(warning)
    result = summary(module, purge.changes) | {
        "changed": options["confirm"] and bool(purge.changes),
        "waiting": purge.waiting,
        "backups": {str(vmid): str(name) for vmid, name in purge.backups.items()},
    }
    if done := purge.offboarding:
        result |= hard_caps_to_remove(done.cluster, done.plan[0], done.plan[-1])
    if purge.errors:
        result |= {"failed": True, "msg": "\n".join(["Not all can be purged. Fix this, and run again:", *purge.errors])}
    return result


def main() -> None:
    run(ProxmoxModule(ARGUMENT_SPEC), work)


if __name__ == "__main__":
    main()
