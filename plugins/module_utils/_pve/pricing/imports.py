# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The size of a disk that waits to be imported: an image, or one inside an OVA or on an ESXi host."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import PurePosixPath

from ..._core.errors import BadRequestError
from ..._core.footprint import VolumeId
from ..api.client import ApiError, path_of
from ..api.cluster import Cluster
from ..api.listings import number
from ..api.observation import once
from ..api.volume_names import is_unlisted

# Nothing says which VM an ESXi disk belongs to, and asking one takes the host seconds.
_MOST_VMS_ASKED = 16


def is_import(cluster: Cluster, name: VolumeId) -> bool:
    return name.name.startswith("import/") or is_unlisted(name) or cluster.storage(name.storage).type == "esxi"


def import_size(cluster: Cluster, name: VolumeId, node: str) -> int:
    if cluster.storage(name.storage).type == "esxi":
        appliances = _nearest_vms(cluster, name, node)
    elif ".ova/" in name.name:
        appliances = [name.name.rpartition("/")[0]]
    else:
        return image_size(cluster, name, node)
    for appliance in appliances:
        if size := _disks(cluster, VolumeId(name.storage, appliance), node).get(str(name)):
            return size
    raise BadRequestError(
        f"Cannot price the import of {name}: {' or '.join(appliances[:3]) or f'storage {name.storage}'} describes "
        "no such disk with a size. Check its name. A pipeline can hold with `resources`"
    )


def image_size(cluster: Cluster, name: VolumeId, node: str) -> int:
    try:
        return cluster.virtual_size(name, node)
    except ApiError as error:
        if is_unlisted(name) and "missing privileges" in error.reason:
            raise BadRequestError(
                f"{name} is no guest's, so Proxmox lets nobody read it without Datastore.Allocate on {name.storage}. "
                "Put it among the storage's `import` content"
            ) from error
        raise


def _nearest_vms(cluster: Cluster, disk: VolumeId, node: str) -> list[str]:
    """The ESXi VMs that may have this disk, first those whose folder has the same name as the disk's."""
    folder = PurePosixPath(disk.name).parent
    vms = [PurePosixPath(name.name) for name in cluster.volumes(disk.storage, node, content="import")]
    vms.sort(key=lambda vm: (vm.parent != folder, vm.parent.name != folder.name))
    return [str(vm) for vm in vms[:_MOST_VMS_ASKED]]


@once
def _disks(cluster: Cluster, appliance: VolumeId, node: str) -> Mapping[str, int]:
    path = path_of("nodes", node, "storage", appliance.storage, "import-metadata")
    slots = cluster.client.row(path, "type", volume=appliance.name).get("disks")
    # An EFI disk is listed as a plain 1.
    disks = [disk for disk in slots.values() if isinstance(disk, dict)] if isinstance(slots, dict) else []
    return {str(disk.get("volid")): number(disk, "size", 0) for disk in disks}
