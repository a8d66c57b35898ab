# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The Proxmox roles that this collection owns."""

from __future__ import annotations

from collections.abc import Mapping

from ..._policy import grants

VM_USER = "UQ-VMUser"
GATED = "UQ-Gated"
MEDIA, NET, TEMPLATE = grants.MEDIA.role, grants.NETWORKS.role, grants.TEMPLATES.role
VIEWER = "UQ-Viewer"
AUDITOR = "UQ-Auditor"

ADMIT = "UQ-Admit"
HOLDS = "UQ-Holds"
DEPLOY = "UQ-Deploy"
SUPPLY = "UQ-Supply"
BACKUPS = "UQ-Backups"

BOOSTS = "UQ-Boosts"

ADMINISTRATOR = "Administrator"  # Proxmox's own

_AGENT_AUDIT = "VM.GuestAgent.Audit"  # reads a guest's addresses; new in Proxmox VE 9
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
    VM_USER: _USE_GUESTS | _CHANGE_GUESTS | {_AGENT_AUDIT},
    GATED: _USE_GUESTS,
    **{kind.role: frozenset(kind.privileges.split()) for kind in grants.GRANTS},
    VIEWER: frozenset({"Pool.Audit", "VM.Audit"}),
    # Granted beside another role, to those who inherit one of these privileges and would lose it.
    AUDITOR: frozenset({"Datastore.Audit", "SDN.Audit", _AGENT_AUDIT}),
}

# These are created when they are first granted.
OPTIONAL_ROLES = frozenset(USER_ROLES) - {VM_USER, GATED, grants.DISKS.role, MEDIA, NET, TEMPLATE}

# For each person who can give boosts, on the pool beneath which theirs are stored.
BOOST_ROLES = {BOOSTS: frozenset({"Pool.Allocate", "Pool.Audit"})}

PIPELINE_ROLES = {
    # Without VM.Config.Disk a storage lists no guest's disks.
    ADMIT: frozenset({"Datastore.Audit", "Mapping.Audit", "Pool.Audit", "Sys.Audit", "VM.Audit", "VM.Config.Disk"}),
    HOLDS: frozenset({"Pool.Allocate", "Pool.Audit"}),
    # Proxmox has no privilege for only reading backups.
    BACKUPS: frozenset({"Datastore.AllocateSpace", "VM.Backup"}),
    DEPLOY: _CHANGE_GUESTS | {"VM.Migrate"},
    # What no pool can give. Templates and the owners of old backups are in none, and Proxmox checks a new guest's tags
    # against VM.Config.Options before the guest has joined its pool.
    SUPPLY: frozenset(
        {"Datastore.AllocateSpace", "Mapping.Use", "SDN.Use", "VM.Backup", "VM.Clone", "VM.Config.Options"}
    ),
}


def supported_roles(existing: Mapping[str, frozenset[str]]) -> dict[str, frozenset[str]]:
    """The user roles, less the privileges that this cluster's version lacks, as its Administrator role shows."""
    unknown = {_AGENT_AUDIT}.difference(existing.get(ADMINISTRATOR, ()))
    return {role: privileges - unknown for role, privileges in USER_ROLES.items()}
