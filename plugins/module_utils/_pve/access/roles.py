# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The Proxmox roles that this collection owns."""

from __future__ import annotations

VM_USER = "UQ-VMUser"
GATED = "UQ-Gated"
STORAGE = "UQ-Storage"
MEDIA = "UQ-Media"
NET = "UQ-Net"
TEMPLATE = "UQ-Template"

ADMIT = "UQ-Admit"
HOLDS = "UQ-Holds"
DEPLOY = "UQ-Deploy"
SUPPLY = "UQ-Supply"

_USE_GUESTS = frozenset({"Pool.Audit", "VM.Audit", "VM.Console", "VM.PowerMgmt"})
_CHANGE_GUESTS = frozenset(
    {
        "VM.Allocate",
        "VM.Backup",
        "VM.Clone",
        "VM.Config.CDROM",
        "VM.Config.CPU",
        "VM.Config.Cloudinit",
        "VM.Config.Disk",
        "VM.Config.HWType",
        "VM.Config.Memory",
        "VM.Config.Network",
        "VM.Config.Options",
        "VM.PowerMgmt",
        "VM.Snapshot",
        "VM.Snapshot.Rollback",
    }
)

USER_ROLES = {
    VM_USER: _USE_GUESTS | _CHANGE_GUESTS,
    GATED: _USE_GUESTS,
    STORAGE: frozenset({"Datastore.AllocateSpace", "Datastore.Audit"}),
    MEDIA: frozenset({"Datastore.Audit"}),
    NET: frozenset({"SDN.Use"}),
    TEMPLATE: frozenset({"VM.Audit", "VM.Clone"}),
}

PIPELINE_ROLES = {
    # Without VM.Config.Disk a storage lists no guest's disks.
    ADMIT: frozenset({"Datastore.Audit", "Pool.Audit", "Sys.Audit", "VM.Audit", "VM.Config.Disk"}),
    HOLDS: frozenset({"Pool.Allocate", "Pool.Audit"}),
    DEPLOY: _CHANGE_GUESTS | {"VM.Migrate"},
    # What no pool can give. Templates and the owners of old backups are in none, and Proxmox checks a new guest's tags
    # against VM.Config.Options before the guest has joined its pool.
    SUPPLY: frozenset(
        {"Datastore.AllocateSpace", "Mapping.Use", "SDN.Use", "VM.Backup", "VM.Clone", "VM.Config.Options"}
    ),
}
