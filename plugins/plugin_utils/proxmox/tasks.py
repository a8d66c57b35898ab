# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Translate a task of community.proxmox for admission."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from ...module_utils._core.errors import QuotaError
from ...module_utils._module.pve_connection import CONNECTION_OPTIONS
from ..translated import TranslatedTask
from .copies import BACKUP, SNAPSHOT
from .devices import DISK, NIC
from .kvm import KVM
from .lxc import LXC

TRANSLATORS = {
    "community.proxmox.proxmox_kvm": KVM,
    "community.proxmox.proxmox": LXC,
    "community.proxmox.proxmox_disk": DISK,
    "community.proxmox.proxmox_nic": NIC,
    "community.proxmox.proxmox_snap": SNAPSHOT,
    "community.proxmox.proxmox_backup": BACKUP,
}
_CONNECTION = (*CONNECTION_OPTIONS, "api_otp")


def translate(module: str, arguments: Mapping[str, Any]) -> TranslatedTask:
    translator = TRANSLATORS[module]
    # Versions of Ansible differ on what a null means, so neither the gate nor the module gets to see one.
    own = {name: value for name, value in arguments.items() if value is not None and name not in _CONNECTION}
    try:
        values = translator.read(own)
        intent = translator.intent(values)
    except QuotaError as error:
        raise QuotaError(f"{module}: {error}") from error
    filled_in = translator.filled_in(values)

    def as_priced(found: Mapping[str, Any]) -> dict[str, Any]:
        return own | {name: found[key] for name, key in filled_in.items() if found.get(key) is not None}

    def corrections(found: Mapping[str, Any]) -> dict[str, Any]:
        """Give a clone's VMID. If it exists, proxmox_kvm returns its source's, and later tasks would change that."""
        return {"vmid": found["vmid"]} if "newid" in filled_in else {}

    def known_result(found: Mapping[str, Any]) -> dict[str, Any] | None:
        """Skip removing a missing guest. The module would look in the whole cluster, and remove another account's."""
        missing = intent.removes_guest and found["vmid"] is None
        return {"changed": False, **translator.already_absent(values)} if missing else None

    return TranslatedTask(
        {"task": asdict(intent)}, as_priced, translator.supports_check_mode, corrections, known_result
    )
