#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: quota_admit
short_description: Run a task, or hold room for one, only if it fits the user's quota
version_added: 1.0.0
author: The userquota.core maintainers (@userquota)
description:
  - Prices a O(task), a O(request) or plain O(resources), and admits it if C(used + held + growth <= limit) on every
    dimension that it grows. A request with no growth, such as a re-run or a shrink, passes even over quota.
  - Pipelines on different machines never overshoot together, because the room is held until the guest counts.
  - A user with no record is denied, but the guests of one who was offboarded can be stopped and deleted. When usage
    cannot be known the task fails with the cause, whatever O(fail_on_denial) says.
extends_documentation_fragment:
  - userquota.core.proxmox
  - userquota.core.podman
  - userquota.core.audit
  - userquota.core.attributes
attributes:
  check_mode:
    details: Decides, and holds nothing. A wrapped module runs only if it supports check mode itself.
  diff_mode:
    support: partial
    details: Shows the diff of a wrapped module. A hold has none.
  idempotent:
    support: partial
    details: A re-run for a guest that exists as requested changes nothing. Each run with O(resources) makes a hold.
options:
  user:
    description:
      - Whose quota is charged, such as V(alice@ldap). A release can do without it.
      - Beside O(project), who asks. They must be a member or a manager, and their own quota is not touched.
    type: str
  project:
    description: On Proxmox, the project whose quota is charged, and whose pool gets the guest.
    type: str
    version_added: 1.1.0
  platform:
    description: Where the guest lives. With V(podman), run the task on the workspace host. A O(task) implies it.
    type: str
    choices: [proxmox, podman]
    default: proxmox
  task:
    description:
      - One module with its arguments, which is priced, held, run and released.
      - On Proxmox C(community.proxmox.proxmox_kvm), C(proxmox), C(proxmox_disk), C(proxmox_nic), C(proxmox_snap) or
        C(proxmox_backup). It gets the user's pool and this task's connection options.
      - Ansible resolves the module's name, and its C(module_defaults) apply. C(name) and C(args) may stand beside it.
      - On Podman C(containers.podman.podman_container), which gets the owner's labels.
      - Any other module, and any argument that cannot be priced, is refused.
      - On Proxmox the task may touch only guests in the user's pool, and a name means the guest in that pool. It may
        clone, import or restore from those, from the record's C(templates), and from templates that are in no pool.
    type: dict
  tasks:
    description:
      - On Proxmox, up to 64 of what O(task) takes. They fit together under one hold, or none of them runs.
      - They run in order. The first failure stops the list, and nothing is undone.
    type: list
    elements: dict
    version_added: 1.1.0
  request:
    description: One call to the platform's API, which another tool will make.
    type: dict
    suboptions: &request
      operation:
        description:
          - V(create) on a guest that exists is a desired state, in which a filled disk slot grows by the difference.
            V(update) is what the API means by it, so a new disk in a filled slot is a whole new disk.
          - V(move_disk) to another user's guest is a request of the user who receives the disk.
          - V(transfer) moves a guest into the pool of the account that is charged.
          - Podman has V(create) and V(start).
        type: str
        choices: [create, update, resize, clone, restore, snapshot, rollback, move_disk, allocate, migrate, start,
                  backup, transfer]
        default: create
      type:
        description: The type of guest. By default that of the existing guest or of the backup, and else V(qemu).
        type: str
        choices: [qemu, lxc]
      node:
        description: The node in the API's path. A new guest needs it; an existing one is found wherever it is.
        type: str
      vmid:
        description: The VMID in the API's path. For V(clone) that is the source, and C(newid) goes in C(params).
        type: int
      name:
        description: The name of the workspace, on Podman.
        type: str
      params:
        description:
          - The API's own parameters, C(storage) and C(snapname) included. One that the API does not have is refused.
          - Without C(pool) the user's is meant; any other is an error. Secrets take no room and can be
            left out. C(cipassword), C(password) and C(env) are neither returned nor logged.
        type: dict
  requests:
    description:
      - On Proxmox, up to 64 of what O(request) takes. They fit together under one hold, or are denied together.
      - Each is priced on what the earlier ones leave, and each guest is charged its highest point. A shrink never
        pays for another guest's growth. Creates with no VMID are different guests.
      - A later gated task, or a call through the gateway, for a VMID that the hold covers is not charged again.
    type: list
    elements: dict
    suboptions: *request
    version_added: 1.1.0
  resources:
    description:
      - Plain figures in the shape of RV(usage), such as C(cores), C(memory_mib), C(instances) and C(disk_gib) by
        storage. With C(node), that node's limits and capacity apply too.
      - Unless C(instances) is above 1, the limits for one guest apply. Those for running guests never do.
      - On Podman, C(cpus) and C(memory_mib) for one workspace.
    type: dict
  state:
    description:
      - V(held) decides and holds the room. V(checked) decides and writes nothing, so it protects against no race.
      - V(released) gives O(hold) back. It keeps a hold for as long as Proxmox's task runs, and fails if the new guest
        exists outside the user's pool.
    type: str
    choices: [held, checked, released]
    default: held
  hold:
    description: The RV(hold) to release. An empty one, or one that has expired, changes nothing.
    type: str
  hold_seconds:
    description:
      - How long a hold lasts unless released, up to a week. After that it counts only while a Proxmox task on its
        guest runs.
      - When it is not given, O(tasks) adds 300 for each task after the first, and C(async) raises it to its own limit.
    type: int
    default: 900
  outcome:
    description:
      - For a release. Use V(unknown) after a time-out or a lost connection. Unless Proxmox shows that the task has
        run, the hold then stays for another minute, in case the request is still on its way.
      - A hold stays for as long as its node cannot be asked whether its task has ended. V(node_off) is your word that
        this node is switched off, and not merely cut off from the others.
    type: str
    choices: [known, unknown, node_off]
    default: known
  fail_on_denial:
    description: Whether a denial fails the task. If not, look at RV(admitted). A denied O(task) never runs.
    type: bool
    default: true
  policy_file:
    description: On Proxmox, judge by this policy, on the host that runs the module, instead of the published records.
    type: path
seealso:
  - module: userquota.core.pve_user_quota
  - module: userquota.core.quota_info
"""

EXAMPLES = r"""
- name: Create the VM if it fits
  userquota.core.quota_admit:
    user: alice@ldap
    task:
      community.proxmox.proxmox_kvm:
        node: node1
        vmid: 1001
        name: web
        cores: 4
        memory: 8192
        scsi: {scsi0: "tank:32"}

- name: Hold room for a VM that another tool will create
  userquota.core.quota_admit:
    user: alice@ldap
    request:
      node: node1
      vmid: 1002
      params: {cores: 4, memory: 8192, scsi0: "tank:32"}
  register: admission

- name: Release it once the tool is done
  userquota.core.quota_admit:
    user: alice@ldap
    state: released
    hold: "{{ admission.hold }}"

- name: Ask whether there is room
  userquota.core.quota_admit:
    user: alice@ldap
    resources: {cores: 4, memory_mib: 8192, instances: 1, disk_gib: {tank: 32}}
    state: checked
    fail_on_denial: false
"""

RETURN = r"""
admitted:
  description: Whether it fits.
  returned: unless there is an error
  type: bool
pool:
  description: The pool that the guest must be created in. Null for a user without a record, and on Podman.
  returned: unless there is an error
  type: str
  sample: uq-alice
usage:
  description:
    - What the user has in use, before this request. GiB are not rounded.
    - Empty when it was not read, as for a request with no growth. C(backups) and C(snapshots) are there only
      for a request that adds one.
  returned: unless there is an error
  type: dict
  sample: {cores: 14, memory_mib: 16384, instances: 3, disk_gib: {tank: 96}}
growth:
  description: What the request adds, in the shape of RV(usage).
  returned: unless there is an error
  type: dict
hold:
  description: The hold to release. Null when nothing is held.
  returned: unless there is an error
  type: str
  sample: h3f9c2a71d04be655
vmid:
  description: The guest that is charged, if the request names one.
  returned: on Proxmox
  type: int
vmids:
  description: For each item of the list, the guest that is charged, or null.
  returned: with O(requests) or O(tasks)
  type: list
  elements: int
  version_added: 1.1.0
digests:
  description:
    - By VMID, the digest of each existing guest's config as it was priced.
    - A tool that sends it with an update is refused by Proxmox if someone has changed the guest since.
  returned: on Proxmox
  type: dict
  version_added: 1.1.0
labels:
  description:
    - The labels that another tool must give the container, or the quota will not count it.
    - They are C(cows.managed), C(cows.owner), and the admitted size in C(cows.cpus) and C(cows.memory_bytes).
  returned: on Podman, for a new workspace
  type: dict
violations:
  description: Every reason for a denial. The figures are in the policy's units, and null for a rule that has none.
  returned: unless there is an error
  type: list
  elements: dict
  contains:
    dimension:
      description:
        - Such as V(cores), V(memory), V(instances), V(disk.tank), V(net-rate), V(cpu-types.host) or V(pci.gpu).
        - Or the pin that is broken, such as V(allowed-nodes), V(vmid-range) or V(expires). V(record) when there is
          none, or it cannot be read. V(members) when O(user) is not in O(project). V(hold) when another request on the
          same guest is under way, and would change this one's price. V(maintenance) when the node is in planned
          maintenance.
      type: str
    scope:
      description: >-
        V(total), V(node:NAME), V(per-guest), V(running), V(onboot), V(group:NAME), V(capacity:NODE) or V(storage:NODE).
      type: str
    limit:
      description: The limit.
      type: float
    used:
      description: What is in use.
      type: float
    held:
      description: What is held for other requests.
      type: float
    requested:
      description: The growth.
      type: float
    message:
      description: The same in words.
      type: str
      sample: "alice@ldap: 4 more cores do not fit: 14 of 16 are in use"
result:
  description: The result of the wrapped module. Its keys are also at the top level, where they do not collide.
  returned: when O(task) ran
  type: dict
results:
  description:
    - The result of each task that ran, in order, with the C(vmid) of its guest. After a failure, that one is the last.
    - Empty when the list was denied, or only checked.
  returned: with O(tasks), unless there is an error
  type: list
  elements: dict
  version_added: 1.1.0
"""

from typing import Any

from ..module_utils._core.errors import QuotaError
from ..module_utils._module.podman_options import WORKSPACE_OPTIONS
from ..module_utils._module.pve_connection import ProxmoxModule
from ..module_utils._module.runner import run
from ..module_utils._service.gated_run import HOLD_SECONDS, LONGEST_HOLD

SUBJECTS = ("task", "tasks", "request", "requests", "resources")
PROXMOX_ONLY = ("project", "tasks", "requests", "policy_file")
OPERATIONS = [
    "create",
    "update",
    "resize",
    "clone",
    "restore",
    "snapshot",
    "rollback",
    "move_disk",
    "allocate",
    "migrate",
    "start",
    "backup",
    "transfer",
]
LONGEST_LIST = 64

REQUEST_SPEC = {
    "operation": {"type": "str", "choices": OPERATIONS, "default": "create"},
    "type": {"type": "str", "choices": ["qemu", "lxc"]},
    "node": {"type": "str"},
    "vmid": {"type": "int"},
    "name": {"type": "str"},
    "params": {"type": "dict"},
}
ARGUMENT_SPEC = {
    "user": {"type": "str"},
    "project": {"type": "str"},
    "platform": {"type": "str", "choices": ["proxmox", "podman"], "default": "proxmox"},
    "task": {"type": "dict"},
    "tasks": {"type": "list", "elements": "dict"},
    "request": {"type": "dict", "options": REQUEST_SPEC},
    "requests": {"type": "list", "elements": "dict", "options": REQUEST_SPEC},
    "resources": {"type": "dict"},
    "state": {"type": "str", "choices": ["held", "checked", "released"], "default": "held"},
    "hold": {"type": "str"},
    "hold_seconds": {"type": "int", "default": HOLD_SECONDS},
    "outcome": {"type": "str", "choices": ["known", "unknown", "node_off"], "default": "known"},
    "fail_on_denial": {"type": "bool", "default": True},
    "policy_file": {"type": "path"},
    **WORKSPACE_OPTIONS,
}


def admit(module: ProxmoxModule) -> dict[str, Any]:
    options = module.params
    named = {name: options[name] for name in ("user", "project") if options[name] is not None}
    for name, value in (named or ({} if options["state"] == "released" else {"user": ""})).items():
        if not value.strip():
            raise QuotaError(f"{name} is empty or missing: name the user or the project whose quota is charged")
    for name in ("tasks", "requests"):
        if len(options[name] or ()) > LONGEST_LIST:
            raise QuotaError(
                f"{name} has {len(options[name])} items, and one hold takes {LONGEST_LIST}: split the list"
            )
    if not 1 <= options["hold_seconds"] <= LONGEST_HOLD:
        raise QuotaError(f"hold_seconds must be from 1 to {LONGEST_HOLD}, not {options['hold_seconds']}")
    if options["state"] != "released" and all(options[subject] is None for subject in SUBJECTS):
        raise QuotaError(f"state is {options['state']}, which needs one of: {', '.join(SUBJECTS)}")
    # A module is compiled anew on every run, so it loads only the platform that it needs.
    if options["platform"] == "podman":
        if given := [name for name in PROXMOX_ONLY if options[name] not in (None, "")]:
            raise QuotaError(f"{given[0]} is for Proxmox. On Podman a task is one workspace, under cows_user_quota")
        from ..module_utils._module.podman_admit import run as gate
    else:
        from ..module_utils._module.pve_admit import run as gate
    result = gate(module)
    denied = options["state"] != "released" and not result["admitted"]
    return {"failed": denied and options["fail_on_denial"], **result}


def main() -> None:
    run(ProxmoxModule(ARGUMENT_SPEC, mutually_exclusive=[SUBJECTS]), admit)


if __name__ == "__main__":
    main()
