#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: pve_hand_out
short_description: Give each account of a course one clone of a Proxmox VE template, within its quota
version_added: 2.0.0
author: The userquota.core maintainers (@userquota)
description:
  - Clones the template into the pool of each account that has no guest of that name. The clones are not started.
  - Each clone is admitted and held as any other.
  - An account that may not have it is skipped, with a warning on why.
  - If an account cannot be judged, or Proxmox fails to make its clone, the others go on and the task then fails.
  - Takes the token of a pipeline account.
extends_documentation_fragment:
  - userquota.core.proxmox
  - userquota.core.audit
  - userquota.core.attributes
attributes:
  diff_mode:
    support: none
options:
  template:
    description:
      - The VMID of a VM or container template. It must be in no pool, or among the accounts' C(templates).
    type: int
    required: true
  policies:
    description: The names of the policies whose users and projects get a clone.
    type: list
    elements: str
    required: true
  name:
    description: The name of each clone. By default the template's.
    type: str
  nodes:
    description:
      - The nodes to spread the clones over. By default all, but linked clones on a storage that is not shared stay on
        the template's node. Naming nodes makes those full clones, which are then migrated.
    type: list
    elements: str
    default: []
  full:
    description:
      - Make full clones. Otherwise a clone is linked if the template's storage can do that and the account may use it.
    type: bool
    default: false
  parallel:
    description: How many VMs are cloned at a time, from 1 to 32. Proxmox clones a container for one caller at a time.
    type: int
    default: 8
seealso:
  - module: userquota.core.quota_admit
"""

EXAMPLES = r"""
- name: Give each student the VM for the first lab
  userquota.core.pve_hand_out:
    template: 9000
    policies: [physics-101]
    name: lab1
"""

RETURN = r"""
name:
  description: The name of the clones.
  returned: when the template and the policies exist
  type: str
  sample: lab1
created:
  description: By account, the clones that were made, or in check mode would be.
  returned: when the template and the policies exist
  type: dict
  sample: {project physics-101.ann: {vmid: 104, node: node2}}
existing:
  description: By account, the guests of that name that were there already.
  returned: when the template and the policies exist
  type: dict
  sample: {project physics-101.bo: {vmid: 101, node: node1}}
denied:
  description: For each account that was skipped, the reason.
  returned: when the template and the policies exist
  type: dict
  sample: {project physics-101.cy: "2 more cores do not fit: 3 of 4 are in use"}
errors:
  description: For each account that could not be judged, or for which Proxmox failed, the cause.
  returned: when the template and the policies exist
  type: dict
"""

from typing import Any

from ..module_utils._core.errors import BadRequestError
from ..module_utils._module.pve_connection import ProxmoxModule, connect, open_audit_log
from ..module_utils._module.runner import run
from ..module_utils._pve.api.connection import identity
from ..module_utils._pve.lifecycle.hand_out import hand_out
from ..module_utils._pve.lifecycle.hand_out_plan import CloneOrder

ARGUMENT_SPEC = {
    "template": {"type": "int", "required": True},
    "policies": {"type": "list", "elements": "str", "required": True},
    "name": {"type": "str"},
    "nodes": {"type": "list", "elements": "str", "default": []},
    "full": {"type": "bool", "default": False},
    "parallel": {"type": "int", "default": 8},
}
MOST_PARALLEL = 32


def give(module: ProxmoxModule) -> dict[str, Any]:
    options, caller = module.params, identity(module.params)
    if not 1 <= options["parallel"] <= MOST_PARALLEL:
        raise BadRequestError(f"parallel must be from 1 to {MOST_PARALLEL}, not {options['parallel']}")
    policies, nodes = ([*filter(None, map(str.strip, options[key]))] for key in ("policies", "nodes"))
    order = CloneOrder(options["template"], policies, (options["name"] or "").strip(), nodes, options["full"])
    audit = open_audit_log(module)
    done = hand_out(connect(options), order, audit, at_once=options["parallel"], caller=caller, check=module.check_mode)
    for warning in (*done.warnings, *(f"Skipped {account}: {why}" for account, why in done.skipped.items())):
        module.warn(warning)
    summary = (
        f"{done.name}: {len(done.created)} {'would be made' if module.check_mode else 'made'}, "
        f"{len(done.existing)} there already, {len(done.skipped)} skipped"
    )
    errors = "".join(f"\n{account}: {cause}" for account, cause in done.failed.items())
    return {
        "changed": bool(done.created),
        "failed": bool(errors),
        "msg": f"{summary}, {len(done.failed)} failed. Run it again for those:{errors}" if errors else summary,
        "name": done.name,
        "created": {account: clone._asdict() for account, clone in done.created.items()},
        "existing": {account: clone._asdict() for account, clone in done.existing.items()},
        "denied": done.skipped,
        "errors": done.failed,
    }


def main() -> None:
    run(ProxmoxModule(ARGUMENT_SPEC), give)


if __name__ == "__main__":
    main()
