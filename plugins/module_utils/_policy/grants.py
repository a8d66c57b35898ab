# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The table of grants: what a record lets its self-service users do, beside using its pool.

Parsing, rosters, the schema, the roles, provisioning and the audit all follow it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Final, NamedTuple

from .._core.dimensions import PCI
from . import names, networks, values
from .model import Record
from .places import Reader

STORAGES: Final = "/storage"
BRIDGES: Final = "/sdn/zones"  # a bridge's path goes on with its zone, which only the cluster knows


class Key(NamedTuple):
    """A key of a record that does nothing but grant."""

    name: str
    item: Reader | None  # reads an entry of its list; None for `true` or `false`
    meaning: str


class GrantKind(NamedTuple):
    role: str
    privileges: str
    root: str  # the ACL path beneath which it is granted
    key: Key | None = None
    targets: Callable[[Record], Iterable[object]] | None = None  # unless they are just what its key lists

    def targets_of(self, record: Record) -> list[str]:
        """The last parts of the paths on which the record calls for this role."""
        listed = record.document.get(self.key.name, ()) if self.key else ()
        return [*map(str, self.targets(record) if self.targets else listed)]


def _disk_storages(record: Record) -> Iterable[str]:
    return [record.private_storage] if record.private_storage else record.storages


def _media_storages(record: Record) -> Iterator[str]:
    return (name for name in record.document.get("media-storages", ()) if name not in _disk_storages(record))


def _mappings(record: Record) -> list[str]:
    """Only root can attach a device by its address, so an address grants nothing."""
    boosts = [*record.document.get("boosts", ()), record.document.get("manager-boosts", {})]
    sections = [record.document, *record.document.get("nodes", {}).values(), *boosts]
    counts = (section[PCI.key] for section in sections if isinstance(section.get(PCI.key), Mapping))
    devices = {device for each in counts for device, count in each.items() if count}
    return sorted(device for device in devices if ":" not in device)


DISKS: Final = GrantKind("UQ-Storage", "Datastore.AllocateSpace Datastore.Audit", STORAGES, targets=_disk_storages)
MEDIA: Final = GrantKind(
    "UQ-Media",
    "Datastore.Audit",
    STORAGES,
    Key("media-storages", names.STORAGE, "Storages to read ISO images and container templates from."),
    _media_storages,
)
UPLOADS: Final = GrantKind(
    "UQ-Upload",
    "Datastore.AllocateTemplate Datastore.Audit",
    STORAGES,
    Key("upload-storages", names.STORAGE, "Shared storages to upload ISO images and container templates to."),
)
PRIVATE_MEDIA: Final = GrantKind(
    "UQ-PrivateMedia",
    "Datastore.Allocate Datastore.AllocateTemplate Datastore.Audit",  # Proxmox wants the first to delete a file
    STORAGES,
    targets=lambda record: filter(None, [record.private_media]),
)
BACKUP_STORAGES: Final = GrantKind(
    "UQ-BackupStorage",
    "Datastore.AllocateSpace Datastore.Audit",
    STORAGES,
    Key("backup-storages", names.STORAGE, "Storages to back up to."),
)
TEMPLATES: Final = GrantKind(
    "UQ-Template", "VM.Audit VM.Clone", "/vms", Key("templates", values.vmid, "VMIDs that may be cloned.")
)
NETWORKS: Final = GrantKind(
    "UQ-Net", "SDN.Use", BRIDGES, targets=lambda record: networks.expanded(record.pins.bridges or ())
)
MAPPINGS: Final = GrantKind("UQ-Mapping", "Mapping.Audit Mapping.Use", "/mapping/pci", targets=_mappings)
MIGRATION: Final = GrantKind(
    "UQ-Migrate",
    "VM.Migrate",
    "/pool",
    Key("migrate", None, "Whether guests may be migrated between nodes."),
    lambda record: [record.pool] if record.document.get("migrate") else [],
)

GRANTS: Final = [DISKS, MEDIA, UPLOADS, PRIVATE_MEDIA, BACKUP_STORAGES, TEMPLATES, NETWORKS, MAPPINGS, MIGRATION]


def grant_keys() -> dict[str, Reader]:
    keys = (kind.key for kind in GRANTS if kind.key)
    return {key.name: values.listed(key.item) if key.item else values.boolean for key in keys}


def named_storages(record: Record) -> list[str]:
    """Every storage that the record gives room or a role on."""
    granted = (name for kind in GRANTS if kind.root == STORAGES for name in kind.targets_of(record))
    return list(dict.fromkeys((*record.storages, *granted)))
