# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What a drive in a request, a template or a backup comes to on a storage."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace

from ..._core.amounts import GIB, KIB, MIB
from ..._core.errors import BadRequestError
from ..._core.footprint import VolumeId
from ..accounting.allocation import NEW, Allocation
from ..api import formats
from ..api.guests import DRIVE_SLOT, Config, Drive, Guest
from .changes import GuestChanges

_NEW_DISK = re.compile(r"(?:(?P<storage>[^/:\s]+):)?(?P<gib>\d+(?:\.\d+)?|cloudinit)", re.ASCII)
_CLOUD_INIT_SIZE = _TPM_SIZE = 4 * MIB


def fixed_size(drive: Drive, config: Config) -> int | None:
    """The size of the drives for which Proxmox ignores the number."""
    if drive.cloud_init:
        return _CLOUD_INIT_SIZE
    if drive.slot == "tpmstate0":
        return _TPM_SIZE
    if drive.slot != "efidisk0":
        return None
    if config.get("arch") == "aarch64":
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

    def drive(self, slot: str) -> Drive | None:
        return Drive.parse(slot, self.config[slot]) if slot in self.config else None

    def allocate(self, drive: Drive, storage: str, size: int) -> None:
        name = self.changes.new_volume(storage, "/cloudinit" if drive.cloud_init else "")
        self.volumes[name] = self.changes.rounded(storage, size, self.kind)
        self.config[drive.slot] = drive.on(name)

    def grow(self, name: VolumeId, size: int) -> None:
        """Proxmox cannot shrink a volume, but a size does put a bound on one that had none."""
        if size > self.volumes.get(name, 0):
            self.volumes[name] = self.changes.rounded(name.storage, size, self.kind)

    def destroy(self, drive: Drive | None) -> None:
        """Proxmox frees only a volume that is named for the guest."""
        vmid = self.start.vmid
        if drive and drive.volume and re.search(rf"(?:^|/)(?:{NEW}|\w+-{vmid}-|{vmid}/)", drive.volume.name):
            self.volumes.pop(drive.volume, None)

    def apply(self, settings: Mapping[str, str], storage: str | None, *, desired: bool = False) -> None:
        """In a `desired` state a filled slot grows by the difference. Otherwise its old disk stays on, unused."""
        slots = {slot: text for slot, text in settings.items() if DRIVE_SLOT.fullmatch(slot)}
        self.config |= {key: value for key, value in settings.items() if key not in slots}
        for slot, text in slots.items():
            drive = Drive.parse(slot, text)
            if new := _NEW_DISK.fullmatch(drive.source):
                self._new_disk(drive, new["storage"] or storage, new["gib"], self.drive(slot) if desired else None)
            else:
                self.attach(drive)
                self.config[slot] = text

    def attach(self, drive: Drive) -> None:
        if drive.volume and drive.volume not in self.volumes:
            self.volumes[drive.volume] = self._size_of(drive.source, f"{drive.slot} refers to")

    def _new_disk(self, drive: Drive, storage: str | None, gib: str, filled: Drive | None) -> None:
        if storage is None:
            raise BadRequestError(f"{drive.slot} names no storage: write it as `storage:{gib}`")
        source, size = drive.options.get("import-from"), fixed_size(drive, self.config)
        if filled and filled.volume and filled.volume.storage == storage:
            if not source and not size:
                self.grow(filled.volume, formats.scaled(gib, GIB, drive.slot))
            return
        if source and not size:
            size = self._size_of(source, f"{drive.slot} imports from")
        self.allocate(drive, storage, size or formats.scaled(gib, GIB, drive.slot))

    def _size_of(self, source: str, who: str) -> int:
        name = formats.volume_id(source)
        if name is None:
            raise BadRequestError(
                f"Cannot price it: {who} {source}, whose size the API does not tell. Put it on a storage"
            )
        if name.name.startswith("import/"):
            return self.changes.cluster.virtual_size(name, self.node)
        size = self.changes.accountant.size(name, self.node)
        if size is None:
            raise BadRequestError(f"Cannot price it: {who} {source}, which storage {name.storage} does not list")
        return size

    def filled(self, slot: str) -> tuple[Drive, VolumeId]:
        drive = self.drive(slot)
        if drive is None or drive.volume is None:
            raise BadRequestError(f"Guest {self.start.vmid} has no volume in {slot}")
        self.attach(drive)
        return drive, drive.volume

    def done(self, *, running: bool | None = None) -> None:
        """What stays pending needs no care: the larger value counts, and the guest before has the current one."""
        start = self.start
        guest = Guest(start.vmid or 0, self.kind, self.node, self.config, self.config)
        running = start.running if running is None else running
        self.changes.put(replace(start, guest=guest, volumes=self.volumes, running=running))
