# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Change a copy of a guest's config and volumes as Proxmox would, for the drives of a request, template or backup."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace

from ..._core.amounts import GIB, KIB, MIB
from ..._core.errors import BadRequestError
from ..._core.footprint import VolumeId
from ..accounting.allocation import Allocation, is_new
from ..api import formats
from ..api.guests import (
    AARCH64,
    CLOUD_INIT_SIZE,
    DRIVE_SLOT,
    LXC,
    Config,
    Drive,
    Guest,
    NewDisk,
    as_saved,
    drives,
    is_pending,
)
from ..api.volume_names import is_base, owner_of
from .changes import GuestChanges
from .imports import import_size, is_import
from .stored_sizes import refuse_understated

_TPM_SIZE = 4 * MIB
# Proxmox turns the path of a file on a storage into that volume. ISO images are harmless, and devices are root's.
_PATH_OF_A_DISK = re.compile(r"(?!/dev/|[^:/]+:).*/.*(?<!\.iso)(?<!\.img)", re.IGNORECASE)
_SIZE_WITH_UNIT = re.compile(r"\d+(?:\.\d+)?[KMGT](?:i?B)?", re.ASCII | re.IGNORECASE)


def fixed_size(drive: Drive, arch: str) -> int | None:
    """The size of the drives for which Proxmox ignores the number."""
    if drive.cloud_init:
        return CLOUD_INIT_SIZE
    if drive.slot == "tpmstate0":
        return _TPM_SIZE
    if drive.slot != "efidisk0":
        return None
    if arch == AARCH64:
        return 64 * MIB
    return (528 if drive.options.get("efitype") == "4m" else 128) * KIB


class DraftGuest:
    """One guest's config and volumes while a request changes them."""

    def __init__(
        self, changes: GuestChanges, start: Allocation, kind: str | None = None, config: Config | None = None
    ) -> None:
        """The type and config are those of the guest, unless others are given."""
        self.changes = changes
        self.start = start
        self.node = start.node
        self.kind = kind or start.kind
        self.config = dict(start.guest.config if config is None and start.guest else config or {})
        self.volumes = dict(start.volumes)
        # A change to one of these slots is pending, so the slot has its present volume for a while yet.
        current = start.current if config is None else {}
        held_back = start.running and self.kind == LXC
        self._present = {
            drive.slot: current[drive.slot]
            for drive in drives(current)
            if current[drive.slot] != self.config.get(drive.slot) or (held_back and not drive.slot.startswith("unused"))
        }

    @property
    def arch(self) -> str:
        return self.config.get("arch") or self.changes.cluster.arch_of(self.node)

    def drive(self, slot: str) -> Drive | None:
        return Drive.parse(slot, self.config[slot]) if slot in self.config else None

    def allocate(self, drive: Drive, storage: str, size: int) -> None:
        name = self.changes.new_volume(storage, "/cloudinit" if drive.cloud_init else "")
        self.volumes[name] = self.changes.rounded(storage, size, self.kind)
        self.config[drive.slot] = drive.on(name)

    def grow(self, name: VolumeId, size: int) -> None:
        """Grow a volume. Proxmox cannot shrink one, but a size does put a bound on one that had none."""
        if size > self.volumes.get(name, 0):
            self.volumes[name] = self.changes.rounded(name.storage, size, self.kind)

    def destroy(self, drive: Drive) -> None:
        """Take away a drive's volume if Proxmox frees it: never another guest's, nor one that is labelled as a CD."""
        name = drive.volume
        if name and not drive.cdrom and (is_new(name) or is_pending(name) or owner_of(name) == self.start.vmid):
            self.volumes.pop(name, None)

    def overwrite(self, drive: Drive) -> None:
        """Destroy a volume for a restore, which only warns if the volume is busy or linked clones depend on it."""
        name = drive.volume
        if name and not is_base(name) and name not in self.changes.in_other_guests(self.start.vmid):
            self.destroy(drive)

    def free(self, drive: Drive) -> None:
        """Take away a volume that the config has let go of, unless another slot or a snapshot keeps it."""
        in_slots = {other.volume for config in (self.config, self._present) for other in drives(config)}
        unused = drive.volume in self.volumes and drive.volume not in in_slots
        if unused and drive.volume not in self.changes.in_snapshots(self.start.vmid):
            self.destroy(drive)

    def forget_pending(self, drive: Drive | None) -> None:
        """Drop a volume that a pending change asked for, and that is not made yet."""
        if drive and drive.volume and is_pending(drive.volume):
            self.volumes.pop(drive.volume, None)

    def apply(self, settings: Mapping[str, str], storage: str | None, *, desired: bool = False) -> None:
        """Set these options. In a `desired` state a filled slot grows. Otherwise its old disk stays on, unused."""
        slots = {slot: text for slot, text in settings.items() if DRIVE_SLOT.fullmatch(slot)}
        self.config |= {key: value for key, value in settings.items() if key not in slots}
        for slot, text in slots.items():
            drive = Drive.parse(slot, text)
            if new := drive.new_disk:
                self._new_disk(drive, new._replace(storage=new.storage or storage), desired)
            elif text != self.config.get(slot):
                self._existing_disk(drive)
                self.config[slot] = text

    def _existing_disk(self, drive: Drive) -> None:
        if self.kind != LXC and _PATH_OF_A_DISK.fullmatch(drive.source):
            raise BadRequestError(f"{drive.slot} names its disk by a path: write it as `storage:volume`")
        old = self.drive(drive.slot)
        self.forget_pending(old)
        self.attach(drive)
        unchanged = old and (old.volume, old.claimed_size) == (drive.volume, drive.claimed_size)
        if self.kind == LXC and not unchanged:  # a VM's `size=` is overwritten
            refuse_understated(self.changes, self._allocation(self.config), [drive])

    def attach(self, drive: Drive) -> None:
        if drive.volume and drive.volume not in self.volumes:
            self.volumes[drive.volume] = self._size_of(drive.source, f"{drive.slot} refers to")

    def _new_disk(self, drive: Drive, new: NewDisk, desired: bool) -> None:
        if new.storage is None:
            raise BadRequestError(f"{drive.slot} names no storage: write it as `storage:{new.gib}`")
        source, size = drive.options.get("import-from"), fixed_size(drive, self.arch)
        filled = self.drive(drive.slot) if desired else None
        if filled and filled.volume and filled.volume.storage == new.storage:
            if not source and not size:
                self.grow(filled.volume, new.size(self.kind))
            return
        if source and not size:
            size = self._size_of(source, f"{drive.slot} imports from")
        self.forget_pending(self.drive(drive.slot))
        self.allocate(drive, new.storage, size or new.size(self.kind))

    def _size_of(self, source: str, who: str) -> int:
        name = formats.volume_id(source)
        if name is None:
            raise BadRequestError(
                f"Cannot price it: {who} {source}, whose size the API does not tell. Put it on a storage"
            )
        if name in self.changes.known_sizes:
            return self.changes.known_sizes[name]
        if is_import(self.changes.cluster, name):
            return import_size(self.changes.cluster, name, self.node)
        size = self.changes.size(name, self.node)
        if size is None and _SIZE_WITH_UNIT.fullmatch(name.name):
            gib = formats.size(name.name.upper().rstrip("IB"), "The size of a new disk") / GIB
            raise BadRequestError(
                f"The size of a new disk on {name.storage} is a number of GiB with no unit: "
                f"write {gib:.10g}, not {name.name}"
            )
        if size is None:
            raise BadRequestError(f"Cannot price it: {who} {source}, which storage {name.storage} does not list")
        return size

    def filled(self, slot: str) -> tuple[Drive, VolumeId]:
        """What a resize or a move acts on, which is never a pending volume."""
        drive = Drive.parse(slot, self._present[slot]) if slot in self._present else self.drive(slot)
        if drive is None or drive.volume is None or is_pending(drive.volume):
            raise BadRequestError(f"Guest {self.start.vmid} has no volume in {slot}")
        self.attach(drive)
        return drive, drive.volume

    def pass_through(self, settings: Config | None = None) -> None:
        """Charge for the guest as it is now, with these settings, since the request can stop there."""
        self.changes.put(self._allocation({**self.config, **(settings or {})}))
        self.changes.end_request()

    def done(self, *, running: bool | None = None) -> None:
        allocation = self._allocation(self.config)
        self.changes.put(allocation if running is None else replace(allocation, running=running))

    def _allocation(self, config: Config) -> Allocation:
        """The guest with this config. Pending values need no care, as the guest before has the current ones."""
        start = self.start
        config = dict(config) if start.running else as_saved(config)
        current = config | self._present if start.running else config
        guest = Guest(start.vmid or 0, self.kind, self.node, config, current, self.changes.cluster.arch_of(self.node))
        return replace(start, guest=guest, volumes=dict(self.volumes))
