#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: pve_maintenance
short_description: Keep quotas working while a Proxmox VE node is down for planned work
version_added: 1.1.0
author: The userquota.core maintainers (@userquota)
description:
  - Proxmox cannot read a guest on an offline node, so the usage of its account is unknown and nothing is admitted.
  - This module closes a node to admissions, waits for the holds on it to end, and publishes the footprints of its
    guests. While the node is offline, those count in place of the guests.
  - It stops, moves and changes no guest, and has nothing to do with the maintenance mode of Proxmox's HA stack.
options:
  node:
    description: The node.
    type: str
    required: true
  state:
    description:
      - V(present) begins the maintenance, for which the node must be online. Run it again to bring the footprints up
        to date. Once the node is offline, it changes nothing.
      - V(absent) ends it. If the node is still offline, the usage of its accounts is unknown again.
    type: str
    choices: [present, absent]
    default: present
  wait_seconds:
    description: How long to wait for the holds on the node. After that the task fails, and the node stays closed.
    type: int
    default: 900
extends_documentation_fragment:
  - userquota.core.proxmox
  - userquota.core.audit
  - userquota.core.attributes
attributes:
  check_mode:
    details: It does not wait for holds.
notes:
  - It needs the account that provisions. A pipeline's cannot begin or end a maintenance.
  - The playbook C(userquota.core.maintenance) runs this module.
seealso:
  - module: userquota.core.quota_info
"""

EXAMPLES = r"""
- name: Prepare node1 for a reboot
  userquota.core.pve_maintenance:
    node: node1

- name: Open it again
  userquota.core.pve_maintenance:
    node: node1
    state: absent
"""

RETURN = r"""
maintenance:
  description: Whether the node is in maintenance now.
  returned: always, unless the cluster could not be read
  type: bool
guests:
  description: The VMIDs of the guests whose footprints are published.
  returned: always, unless the cluster could not be read
  type: list
  elements: int
  sample: [100, 104]
"""

from typing import Any

from ..module_utils._module.pve_connection import ProxmoxModule, connect, open_audit_log
from ..module_utils._module.runner import run
from ..module_utils._pve.lifecycle.maintenance import begin, end
from ..module_utils._pve.store.maintenance import Maintenance

ARGUMENT_SPEC = {
    "node": {"type": "str", "required": True},
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
    "wait_seconds": {"type": "int", "default": 900},
}


def described(maintenance: Maintenance | None) -> dict[str, Any]:
    return {"maintenance": maintenance is not None, "guests": sorted(maintenance.footprints) if maintenance else []}


def work(module: ProxmoxModule) -> dict[str, Any]:
    options, check = module.params, module.check_mode
    audit, node = open_audit_log(module), options["node"].strip()

    def announce(step: str) -> None:
        audit.record("maintenance", node=node, step=step)

    if options["state"] == "present":
        outcome = begin(connect(options), node, options["wait_seconds"], check=check, announce=announce)
    else:
        outcome = end(connect(options), node, check=check, announce=announce)
    for warning in outcome.warnings:
        module.warn(warning)
    before, after = described(outcome.before), described(outcome.after)
    result = {**after, "changed": outcome.changed, "diff": {"before": before, "after": after}}
    return {**result, "failed": True, "msg": outcome.failure} if outcome.failure else result


def main() -> None:
    run(ProxmoxModule(ARGUMENT_SPEC), work)


if __name__ == "__main__":
    main()
