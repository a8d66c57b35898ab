#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: cows_host_settings
short_description: Set how far a workspace host or a Proxmox node may be overbooked
version_added: 1.0.0
author: The userquota.core maintainers (@userquota)
description:
  - A host's capacity is its CPUs and its memory, each times an overbooking factor.
    M(userquota.core.quota_admit) admits only what fits in it beside everything that runs there, whoever owns that.
  - An option that is not given keeps its value. A change takes effect at the next admission.
  - On a workspace host the settings are one record in O(state_path), and each change adds an audit event that
    M(userquota.core.quota_info) returns. E(COWS_HOST_CPU_OVERBOOKING_FACTOR), E(COWS_HOST_MEMORY_OVERBOOKING_FACTOR)
    and E(COWS_HOST_STORAGE_BYTES) seed that record when it is first created, and never again.
  - On Proxmox a node's capacity is not checked until it has settings. They are kept in the comment of the pool
    C(uq/nodes/node-NAME), which takes C(Pool.Allocate) and C(Pool.Audit) on C(/pool/uq).
extends_documentation_fragment:
  - userquota.core.attributes
  - userquota.core.audit
  - userquota.core.podman.state
  - userquota.core.proxmox
options:
  platform:
    description: Whether the settings are for the workspace host that the task runs on, or for a Proxmox O(node).
    type: str
    choices: [podman, proxmox]
    default: podman
  node:
    description: The Proxmox node. Needed on Proxmox.
    type: str
  state:
    description: On Proxmox, V(absent) switches the node's capacity check off. A workspace host always has one.
    type: str
    choices: [present, absent]
    default: present
  cpu_overbooking_factor:
    description: A number from V(0.1) to V(1000), at first V(1.0). Below 1 keeps a share for the host. Above 1 warns.
    type: raw
  memory_overbooking_factor:
    description: A number from V(0.1) to V(1000), at first V(1.0). Above 1 warns, as that can lock up the host.
    type: raw
  storage_bytes:
    description: The host's storage in bytes or with a binary unit, as in V(2T). For information only. V(0) is unknown.
    type: raw
  reserved_storage_bytes:
    description: The part of O(storage_bytes) that is kept for the host, for information only. At first V(0).
    type: raw
  allow_unenforced_limits:
    description:
      - On a workspace host, admit workspaces even though Podman drops their CPU or memory limit, as it does when it is
        rootless on cgroup v1. They are then counted at the size in their labels. At first V(false).
    type: bool
  mount_root:
    description:
      - On a workspace host, the folder beneath which bind mounts count as their owner's storage.
        With an empty string, as at first, none does.
    type: path
seealso:
  - module: userquota.core.cows_user_quota
"""

EXAMPLES = r"""
- name: Overbook a workspace host's CPUs, and keep a tenth of its memory free
  userquota.core.cows_host_settings:
    cpu_overbooking_factor: 4
    memory_overbooking_factor: 0.9
    mount_root: /srv/workspaces

- name: Check the capacity of a Proxmox node
  userquota.core.cows_host_settings:
    platform: proxmox
    node: node1
    cpu_overbooking_factor: 2

- name: Stop checking it
  userquota.core.cows_host_settings:
    platform: proxmox
    node: node1
    state: absent
"""

RETURN = r"""
settings:
  description: Every setting after the run, by the name of its option. Empty with O(state=absent).
  returned: success
  type: dict
  sample:
    cpu_overbooking_factor: 4.0
    memory_overbooking_factor: 0.9
    storage_bytes: 0
    reserved_storage_bytes: 0
    allow_unenforced_limits: false
    mount_root: /srv/workspaces
"""

from dataclasses import asdict, fields, replace
from typing import Any

from ..module_utils._core.capacity import HostSettings
from ..module_utils._core.errors import QuotaError
from ..module_utils._module.audit_log import AuditLog
from ..module_utils._module.numbers import byte_counts, fractional
from ..module_utils._module.podman_options import STATE_OPTIONS
from ..module_utils._module.pve_connection import ProxmoxModule, connect, open_audit_log
from ..module_utils._module.runner import run
from ..module_utils._podman.settings import PodmanSettings, seeded
from ..module_utils._podman.store import actor, open_store
from ..module_utils._pve.provisioning import host_settings

ARGUMENT_SPEC = {
    "platform": {"type": "str", "choices": ["podman", "proxmox"], "default": "podman"},
    "node": {"type": "str"},
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
    "cpu_overbooking_factor": {"type": "raw"},
    "memory_overbooking_factor": {"type": "raw"},
    "storage_bytes": {"type": "raw"},
    "reserved_storage_bytes": {"type": "raw"},
    "allow_unenforced_limits": {"type": "bool"},
    "mount_root": {"type": "path"},
    **STATE_OPTIONS,
}

Outcome = tuple[dict[str, Any] | None, HostSettings | None]  # before and after


def record(module: ProxmoxModule, audit: AuditLog, old: dict[str, Any] | None, settings: HostSettings | None) -> None:
    if (new := settings and asdict(settings)) != old:
        audit.record("host_settings", platform=module.params["platform"], node=module.params["node"], old=old, new=new)


def on_podman(module: ProxmoxModule, given: dict[str, Any]) -> Outcome:
    if module.params["node"] is not None or module.params["state"] == "absent":
        raise QuotaError("node and `state: absent` need `platform: proxmox`: a workspace host always has its settings")
    audit = AuditLog(module, actor())
    with open_store(module.params["state_path"], write=not module.check_mode) as store:
        old = store.stored_settings()
        store.put_settings(new := replace(old or seeded(), **given))
        outcome = asdict(old) if old else None, new
        record(module, audit, *outcome)  # Inside the transaction, so that a change which cannot be logged is undone.
    return outcome


def on_proxmox(module: ProxmoxModule, given: dict[str, Any]) -> Outcome:
    if foreign := sorted(given.keys() - {field.name for field in fields(HostSettings)}):
        raise QuotaError(f"Only a workspace host has {' and '.join(foreign)}. Leave that out on Proxmox")
    audit = open_audit_log(module)
    client, node = connect(module.params), module.params["node"]
    if module.params["state"] == "absent":
        outcome: Outcome = host_settings.remove(client, node, check=module.check_mode), None
    else:
        old, new = host_settings.update(client, node, given, check=module.check_mode)
        outcome = asdict(old) if old else None, new
    record(module, audit, *outcome)
    return outcome


def work(module: ProxmoxModule) -> dict[str, Any]:
    options = module.params | fractional(module.params, "cpu_overbooking_factor", "memory_overbooking_factor")
    options |= byte_counts(options, "storage_bytes", "reserved_storage_bytes")
    proxmox = options["platform"] == "proxmox"
    given = {field.name: options[field.name] for field in fields(PodmanSettings) if options[field.name] is not None}
    old, settings = (on_proxmox if proxmox else on_podman)(module, given)
    new = settings and asdict(settings)
    for warning in settings.warnings if settings else ():
        module.warn(warning)
    return {"changed": new != old, "settings": new or {}, "diff": {"before": old or {}, "after": new or {}}}


def main() -> None:
    run(ProxmoxModule(ARGUMENT_SPEC, required_if=[("platform", "proxmox", ["node"])]), work)


if __name__ == "__main__":
    main()
