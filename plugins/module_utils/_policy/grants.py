# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The table of grants: what a record lets its self-service users do, beside using its pool.

The roles, provisioning and the audit all follow it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Final, NamedTuple, TypeAlias

from .._core.dimensions import PCI
from . import networks
from .model import Record

STORAGES: Final = "/storage"
BRIDGES: Final = "/sdn/zones"  # a bridge's path goes on with its zone, which only the cluster knows

Targets: TypeAlias = Callable[[Record], Iterable[str]]


class GrantKind(NamedTuple):
    role: str
    privileges: str
    root: str  # the ACL path beneath which it is granted
    targets_of: Targets  # the last parts of the paths on which a record calls for this role


def _listed_under(key: str) -> Targets:
    return lambda record: map(str, record.document.get(key, ()))


def _disk_storages(record: Record) -> Iterable[str]:
    return [record.private_storage] if record.private_storage else record.storages


def _media_storages(record: Record) -> Iterator[str]:
    return (name for name in record.document.get("media-storages", ()) if name not in _disk_storages(record))


def _mappings(record: Record) -> list[str]:
    """List the PCI mappings that the record may use. An address grants nothing, as only root can attach one."""
    boosts = [*record.document.get("boosts", ()), record.document.get("manager-boosts", {})]
    sections = [record.document, *record.document.get("nodes", {}).values(), *boosts]
    counts = (section[PCI.key] for section in sections if isinstance(section.get(PCI.key), Mapping))
    devices = {device for each in counts for device, count in each.items() if count}
    return sorted(device for device in devices if ":" not in device)


DISKS: Final = GrantKind("UQ-Storage", "Datastore.AllocateSpace Datastore.Audit", STORAGES, _disk_storages)
MEDIA: Final = GrantKind("UQ-Media", "Datastore.Audit", STORAGES, _media_storages)
UPLOADS: Final = GrantKind(
    "UQ-Upload", "Datastore.AllocateTemplate Datastore.Audit", STORAGES, _listed_under("upload-storages")
)
PRIVATE_MEDIA: Final = GrantKind(
    "UQ-PrivateMedia",
    "Datastore.Allocate Datastore.AllocateTemplate Datastore.Audit",  # Proxmox wants the first to delete a file
    STORAGES,
    lambda record: filter(None, [record.private_media]),
)
BACKUP_STORAGES: Final = GrantKind(
    "UQ-BackupStorage", "Datastore.AllocateSpace Datastore.Audit", STORAGES, _listed_under("backup-storages")
)
TEMPLATES: Final = GrantKind("UQ-Template", "VM.Audit VM.Clone", "/vms", _listed_under("templates"))
NETWORKS: Final = GrantKind("UQ-Net", "SDN.Use", BRIDGES, lambda record: networks.expanded(record.pins.bridges or ()))
MAPPINGS: Final = GrantKind("UQ-Mapping", "Mapping.Audit Mapping.Use", "/mapping/pci", _mappings)
MIGRATION: Final = GrantKind(
    "UQ-Migrate", "VM.Migrate", "/pool", lambda record: [record.pool] if record.document.get("migrate") else []
)

GRANTS: Final = [DISKS, MEDIA, UPLOADS, PRIVATE_MEDIA, BACKUP_STORAGES, TEMPLATES, NETWORKS, MAPPINGS, MIGRATION]


def named_storages(record: Record) -> list[str]:
    """Every storage that the record gives room or a role on."""
    granted = (name for kind in GRANTS if kind.root == STORAGES for name in kind.targets_of(record))
    return list(dict.fromkeys((*record.storages, *granted)))
