# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What Proxmox reads from a volume's name: what the volume holds, and which guest owns it."""

from __future__ import annotations

import re

from ..._core.footprint import VolumeId

_FILE_FOLDERS = ("iso/", "vztmpl/", "import/", "snippets/", "backup/")
_OWNER = re.compile(
    r"(?:(?=\d+/)|(?:vm|base|subvol|basevol)-|backup/(?:vzdump-(?:qemu|lxc|openvz)-|vm/|ct/))(\d+)[-/]", re.ASCII
)
_CLOUD_INIT = re.compile(r"(?:^|/)(?:vm-\d+-)?cloudinit(?:\.(?:raw|qcow|qcow2|qed|vmdk|cloop))?$")
_SAVED_RAM = re.compile(r"(?:^|/)vm-\d+-state-")
_FLEECING = re.compile(r"(?:^|/)vm-\d+-fleece-\d+(?:\.\w+)?$")
_LOWEST_VMID = 100


def owner_of(volume: VolumeId) -> int | None:
    """The VMID that owns a disk or a backup. Only the start of a name says so: `iso/ci-vm-100.iso` has no owner."""
    match = _OWNER.match(volume.name)
    return int(match[1]) if match and int(match[1]) >= _LOWEST_VMID else None


def is_disk(volume: VolumeId) -> bool:
    """Whether a guest can have it as a disk, unlike an ISO image, a template, a snippet or a backup."""
    return not volume.name.startswith(_FILE_FOLDERS)


def is_unlisted(volume: VolumeId) -> bool:
    """Whether it is an image in a folder that is no VMID, such as `0/cloud.qcow2`. No guest's listing has it."""
    return volume.name.partition("/")[0].isdecimal() and "/" in volume.name and owner_of(volume) is None


def is_base(volume: VolumeId) -> bool:
    """Whether it is a template's disk, which linked clones can depend on."""
    return volume.name.rpartition("/")[2].startswith(("base-", "basevol-"))


def is_container_backup(archive: str) -> bool:
    return re.search(r"(?:^|[:/])(?:vzdump-lxc-|backup/ct/)", archive) is not None


def is_cloud_init(volume: VolumeId) -> bool:
    return _CLOUD_INIT.search(volume.name) is not None


def is_proxmoxs_own(name: str) -> bool:
    """Whether it is saved RAM or a fleecing image, which Proxmox makes and removes by itself."""
    return _SAVED_RAM.search(name) is not None or is_fleecing(name)


def is_fleecing(name: str) -> bool:
    """Whether it is the second image that a disk has for as long as its backup takes."""
    return _FLEECING.search(name) is not None
