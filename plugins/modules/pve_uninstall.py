#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: pve_uninstall
short_description: Remove this collection's records, roles and accounts from a Proxmox VE cluster
version_added: 2.0.0
author: The userquota.core maintainers (@userquota)
description:
  - Deletes the accounts of pipelines and gateways, every C(UQ-) role, the pool C(uq) with all beneath it, and the
    records and marks in comments. The pools and storages that provisioning made go if they are empty.
  - Deletes no guest, volume, backup or person's user entry.
  - A gateway stops working without its account. The playbook C(userquota.core.uninstall) first opens port 8006, and
    takes the gateways and timers off their hosts.
  - Keeps the VMID of each deleted guest that has backups with an empty VM, so that nobody else gets at them.
  - Needs the privileges of M(userquota.core.pve_user_quota), and for those VMs C(VM.Allocate) and C(VM.Config.Options).
extends_documentation_fragment:
  - userquota.core.proxmox
  - userquota.core.audit
  - userquota.core.attributes
options:
  keep_access:
    description:
      - Replace each C(UQ-) role that someone holds with a C(Kept-) role that has the same privileges.
      - If V(false), that is done only where a wider grant would otherwise come into force.
    type: bool
    default: true
  state:
    description: V(checked) makes every check, that of the privileges too, and writes nothing.
    type: str
    choices: [absent, checked]
    default: absent
"""

EXAMPLES = r"""
- name: Remove the quotas, and let people keep their guests
  userquota.core.pve_uninstall:
    keep_access: true
"""

RETURN = r"""
changes:
  description: What changed, or would change, for each account, user or the cluster, as lines of text.
  returned: success, unless O(state=checked)
  type: dict
  sample: {ci@pve: [delete the account], cluster: [remove role UQ-Admit]}
freed_datasets:
  description: The datasets beneath the private storages that have gone, as M(userquota.core.pve_user_quota) gives them.
  returned: success, unless O(state=checked)
  type: list
  elements: dict
freed_ceph_pools:
  description: The same for Ceph pools.
  returned: success, unless O(state=checked)
  type: dict
kept:
  description: The same two values, as C(datasets) and C(ceph_pools), for the private storages that stay.
  returned: success, unless O(state=checked)
  type: dict
"""

from dataclasses import replace
from typing import Any

from ..module_utils._module.pve_connection import ProxmoxModule, connect, open_audit_log
from ..module_utils._module.pve_provision import failure, summary
from ..module_utils._module.runner import run
from ..module_utils._pve.api.cluster import Cluster
from ..module_utils._pve.lifecycle.uninstall import Uninstall, carry_out, prepare
from ..module_utils._pve.provisioning.storages import hard_caps_to_remove
from ..module_utils._pve.store.published import Published

ARGUMENT_SPEC = {
    "keep_access": {"type": "bool", "default": True},
    "state": {"type": "str", "choices": ["absent", "checked"], "default": "absent"},
}


def kept_caps(cluster: Cluster, plan: Uninstall) -> dict[str, Any]:
    published = Published(plan.before.pools)
    ours = {name: each for name, each in plan.after.storages.items() if "storage" in published.created(name)}
    caps = hard_caps_to_remove(cluster, replace(plan.before, storages=ours), replace(plan.before, storages={}))
    return {key.removeprefix("freed_"): value for key, value in caps.items()}


def work(module: ProxmoxModule) -> dict[str, Any]:
    options = module.params
    audit, cluster = open_audit_log(module), Cluster(connect(options))
    plan = prepare(cluster, keep_access=options["keep_access"], will_write=not module.check_mode)
    if options["state"] == "checked":
        return {}
    for warning in plan.warnings:
        module.warn(warning)
    caps = {**hard_caps_to_remove(cluster, plan.before, plan.after), "kept": kept_caps(cluster, plan)}
    outcome = None if module.check_mode else carry_out(cluster, plan, audit)
    return {**summary(module, plan.changes), **caps, **failure(outcome)}


def main() -> None:
    run(ProxmoxModule(ARGUMENT_SPEC), work)


if __name__ == "__main__":
    main()
