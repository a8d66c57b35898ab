#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: pve_transfer
short_description: Move Proxmox VE guests into a user's or a project's pool, if they fit its quota
version_added: 1.1.0
author: The userquota.core maintainers (@userquota)
description:
  - Takes guests from another account, from any other pool, or from no pool. They keep their VMID, node and disks, and
    may be running.
  - The receiver pays for them in full, under a hold. A group budget that has both giver and receiver does not grow.
  - All of the guests move in one write, or none does, so an interrupted run never leaves one in no pool.
  - Revokes the C(UQ-) roles that others have on the guests' own paths, and warns about any other role there.
  - Refuses a guest with a disk on another account's private storage, and gives the command that moves the disk.
  - Needs the provisioning account. A pipeline's token cannot move guests between pools.
extends_documentation_fragment:
  - userquota.core.proxmox
  - userquota.core.audit
  - userquota.core.attributes
options:
  vmids:
    description:
      - The guests, 128 at most. Those that are in the receiver's pool already are left as they are.
    type: list
    elements: int
    required: true
  user:
    description:
      - The user who receives them, such as V(bob@ldap). Give this or O(project).
    type: str
  project:
    description:
      - The project that receives them.
    type: str
seealso:
  - module: userquota.core.pve_user_quota
  - module: userquota.core.quota_admit
"""

EXAMPLES = r"""
- name: Hand a VM to a colleague
  userquota.core.pve_transfer:
    vmids: [104]
    user: bob@ldap

- name: Give two guests to a project
  userquota.core.pve_transfer:
    vmids: [105, 106]
    project: vision-lab
"""

RETURN = r"""
pool:
  description: The receiver's pool.
  returned: success or denial
  type: str
  sample: uq-bob
moved:
  description: For each guest that was to move, the pool that it was in, or null for none.
  returned: success or denial
  type: dict
  sample: {"104": uq-alice, "105": null}
admitted:
  description: Whether the guests fit. If they do not, the task fails and nothing has changed.
  returned: success or denial
  type: bool
growth:
  description: What the receiver's usage grows by, as M(userquota.core.quota_admit) returns it.
  returned: success or denial
  type: dict
  sample: {cores: 4, memory_mib: 8192, instances: 1, disk_gib: {tank: 32}}
violations:
  description: What does not fit, as M(userquota.core.quota_admit) returns it.
  returned: success or denial
  type: list
  elements: dict
changes:
  description: What was to change, under the receiver's name. The lines are for reading, and their wording may change.
  returned: success or denial
  type: dict
  sample:
    bob@ldap: [move 104 into pool uq-bob, "~ guest 104: uq-alice -> uq-bob"]
"""

from typing import Any

from ..module_utils._module.pve_connection import ProxmoxModule, connect, open_audit_log
from ..module_utils._module.pve_provision import failure, summary
from ..module_utils._module.runner import run
from ..module_utils._policy.accounts import of_project
from ..module_utils._pve.lifecycle.transfer import transfer

ARGUMENT_SPEC = {
    "vmids": {"type": "list", "elements": "int", "required": True},
    "user": {"type": "str"},
    "project": {"type": "str"},
}
RECEIVERS = ("user", "project")


def move(module: ProxmoxModule) -> dict[str, Any]:
    options = module.params
    account = of_project(options["project"].strip()) if options["project"] else (options["user"] or "").strip()
    audit = open_audit_log(module)
    done = transfer(connect(options), account, set(options["vmids"]), audit, check=module.check_mode)
    for warning in done.warnings:
        module.warn(warning)
    verdict = done.verdict.document()
    result = {
        **{key: verdict[key] for key in ("pool", "admitted", "growth", "violations")},
        "moved": {str(vmid): pool for vmid, pool in done.moved.items()},
        **summary(module, done.changes),
    }
    return result | (failure(done.outcome) if done.verdict.admitted else {"failed": True, "msg": done.verdict.message})


def main() -> None:
    run(ProxmoxModule(ARGUMENT_SPEC, mutually_exclusive=[RECEIVERS], required_one_of=[RECEIVERS]), move)


if __name__ == "__main__":
    main()
