# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What a user could do to a guest to free room. A step says how the guest is afterwards, and accounting the rest."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from enum import IntEnum, auto
from typing import Final, NamedTuple

from ...plugins.module_utils._core.amounts import MIB
from ...plugins.module_utils._core.dimensions import CPU_TYPES
from ...plugins.module_utils._core.footprint import VolumeId
from ...plugins.module_utils._core.meters import ANY
from ...plugins.module_utils._policy.model import Record
from ...plugins.module_utils._pve.accounting import backups
from ...plugins.module_utils._pve.accounting.allocation import Allocation
from ...plugins.module_utils._pve.accounting.snapshots import chain
from ...plugins.module_utils._pve.api import formats
from ...plugins.module_utils._pve.api.cluster import Cluster
from ...plugins.module_utils._pve.api.guests import LXC, QEMU, Config, Guest, cores, drives, is_pending, nics
from ...plugins.module_utils._pve.api.volume_names import is_proxmoxs_own, owner_of
from ...plugins.module_utils._report import units

# No guest is advised to have fewer MiB: most systems would not boot.
_LEAST_MEMORY: Final = {QEMU: 1024, LXC: 256}


class Harm(IntEnum):
    """The least destructive first."""

    NO_START_AT_BOOT = auto()
    UNUSED_DISK = auto()
    SAVED_RAM = auto()
    OLD_BACKUP = auto()
    SNAPSHOT = auto()
    RESTART = auto()
    SHUTDOWN = auto()
    SHRINK = auto()
    LAST_BACKUP = auto()
    DELETE = auto()


class Remedy(NamedTuple):
    harm: Harm
    text: str
    before: Allocation
    after: Allocation
    privilege: str | None  # that it takes on the guest; None if it is an administrator's step
    storage: str | None = None  # that it removes something from


class GuestSteps:
    def __init__(self, cluster: Cluster, record: Record, allocation: Allocation, guest: Guest) -> None:
        self._cluster = cluster
        self._record = record
        self._now = allocation
        self._guest = guest
        self._listed = cluster.listed[guest.vmid]
        self._name = f"{guest.name or 'guest'} ({guest.vmid})"
        self._protected = formats.flag(guest.current.get("protection"), default=False)

    def tidying(self) -> Iterator[Remedy]:
        """Offer to remove what has piled up: backups, snapshots and unused disks. Finding them takes requests."""
        if self._now.backups:
            yield from self._backups()
        if "lock" not in self._guest.current and not self._listed.template:
            found = {
                name: self._cluster.snapshot(self._guest.vmid, name)
                for name in self._cluster.snapshots(self._guest.vmid)
            }
            snapshots = dict(sorted(found.items(), key=lambda each: int(each[1]["snaptime"])))
            yield from self._snapshots(snapshots)
            yield from self._unused_disks(snapshots)

    def changes(self) -> Iterator[Remedy]:
        guest, now = self._guest, self._now
        if guest.current.get("lock") == "suspended":
            saved = [drive.volume for drive in guest.drives if drive.slot == "vmstate"]
            text = f"Resume {self._name}, which is hibernated. That removes its saved RAM."
            yield Remedy(Harm.SAVED_RAM, text, now, replace(self._without(*saved), running=True), "VM.PowerMgmt")
        if "lock" in guest.current:
            return
        if guest.shapes[-1].onboot:
            off = replace(guest, config={**guest.config, "onboot": "0"}, current={**guest.current, "onboot": "0"})
            text = f'Turn "Start at boot" off for {self._name}.'
            yield Remedy(Harm.NO_START_AT_BOOT, text, now, replace(now, guest=off), "VM.Config.Options")
        if now.running:
            yield Remedy(Harm.SHUTDOWN, f"Shut down {self._name}.", now, replace(now, running=False), "VM.PowerMgmt")
        if guest.shapes[0] != guest.shapes[-1] or any(map(is_pending, now.volumes)):
            yield from self._pending()
        else:
            for what, settings, privilege in self._smaller():
                config = {key: value for key, value in {**guest.config, **settings}.items() if value}
                reboot = ", and reboot it from Proxmox" if now.running else ""
                yield Remedy(Harm.SHRINK, f"{what}{reboot}.", now, self._with(config), privilege)

    def deletion(self) -> Iterator[Remedy]:
        """Offer to delete it, unless Proxmox would refuse or it is a template, whose clones may be anyone's."""
        if not (self._listed.template or self._listed.ha_state or self._protected or "lock" in self._guest.current):
            verb = "shut down and delete" if self._now.running else "delete"
            unreferenced = self._now.volumes.keys() - {drive.volume for drive in self._guest.drives}
            stray = any(not is_proxmoxs_own(volume.name) for volume in unreferenced)
            how = ', and tick "Destroy unreferenced disks"' if stray else ""
            text = f"If it is no longer needed, {verb} {self._name}{how}. All that is on it is lost."
            yield Remedy(Harm.DELETE, text, self._now, Allocation(self._now.vmid, self._now.node), "VM.Allocate")

    def _backups(self) -> Iterator[Remedy]:
        everywhere = backups.survey(self._cluster).found.get(self._guest.vmid, {})
        found = {name: volume for name, (_node, volume) in everywhere.items()}
        ordered = sorted(found, key=lambda name: (found[name].created, name))
        for name in (name for name in ordered if not found[name].protected):
            harm, note = (Harm.LAST_BACKUP, ", its newest,") if name == ordered[-1] else (Harm.OLD_BACKUP, "")
            text = f"Remove the backup {name.name.removeprefix('backup/')} of {self._name}{note} from {name.storage}."
            after = replace(self._now, backups=self._now.backups - 1)
            yield Remedy(harm, text, self._now, after, "VM.Backup", name.storage)

    def _snapshots(self, snapshots: Mapping[str, Config]) -> Iterator[Remedy]:
        for name, config in snapshots.items():
            saved = [drive.volume for drive in drives(config) if drive.slot == "vmstate"]
            own = chain(self._cluster, name, config, self._now.volumes)
            after = replace(self._without(*saved, *own), snapshots=max(self._now.snapshots - 1, 0))
            harm, note = (Harm.SAVED_RAM, ", which has saved RAM") if saved else (Harm.SNAPSHOT, "")
            text = f"Remove the snapshot {name} of {self._name}{note}."
            yield Remedy(harm, text, self._now, after, "VM.Snapshot")

    def _unused_disks(self, snapshots: Mapping[str, Config]) -> Iterator[Remedy]:
        users = {name: {drive.volume for drive in drives(config)} for name, config in snapshots.items()}
        for slot, volume in ((drive.slot, drive.volume) for drive in drives(self._guest.current)):
            own = volume and owner_of(volume) == self._guest.vmid  # another's would only leave the config
            if volume and own and slot.startswith("unused") and not self._protected:
                what = f"Unused Disk {slot.removeprefix('unused')} of {self._name}, which is detached"
                harm, text = Harm.UNUSED_DISK, f"Remove {what}."
                if holding := [name for name, used in users.items() if volume in used]:
                    those = f"snapshot{'s' * (len(holding) > 1)} {', '.join(holding)}"
                    harm, text = Harm.SNAPSHOT, f"Remove the {those}, and then {what}."
                yield Remedy(harm, text, self._now, self._without(volume), "VM.Config.Disk", volume.storage)
        referenced = {drive.volume for drive in self._guest.drives}.union(*users.values())
        for volume in self._now.volumes:
            if volume not in referenced and volume not in self._now.snapshot_volumes:
                text = f"Ask an administrator to remove {volume}, which counts for {self._name} but is no part of it."
                yield Remedy(Harm.UNUSED_DISK, text, self._now, self._without(volume), None)

    def _pending(self) -> Iterator[Remedy]:
        guest, now = self._guest, self._now
        if now.running:
            text = f"Reboot {self._name} from Proxmox, so that its pending changes apply."
            yield Remedy(Harm.RESTART, text, now, self._with(guest.config), "VM.PowerMgmt")
        after = replace(self._without(*filter(is_pending, now.volumes)), guest=self._with(guest.current).guest)
        yield Remedy(Harm.SHRINK, f"Revert the pending changes of {self._name}.", now, after, "VM.Config.CPU")

    def _smaller(self) -> Iterator[tuple[str, Config, str]]:
        """Yield each way to shrink the guest: its words, settings and privilege. An empty setting is removed."""
        guest, name = self._guest, self._name
        config, shape = guest.config, guest.shapes[-1]
        has = cores(guest.type, config) or self._cluster.size_of(guest.node)[0]
        if (fewer := max(has // 2, formats.whole(config.get("vcpus", "1"), "vcpus"))) < has:
            one_socket = " on one socket" if config.get("sockets", "1") != "1" else ""
            what = f"Lower {name} from {has} cores to {fewer}{one_socket}"
            yield what, {"cores": str(fewer), "sockets": "", "smp": ""}, "VM.Config.CPU"
        least = max(_LEAST_MEMORY[guest.type], formats.whole(config.get("balloon", "0"), "balloon"))
        for key, has, floor in (("memory", shape.memory // MIB, least), ("swap", shape.swap // MIB, 0)):
            if (less := max(has // 2, floor)) < has:
                yield f"Lower the {key} of {name} from {has} MiB to {less}", {key: str(less)}, "VM.Config.Memory"
        for slot, nic in nics(config).items():
            if (rate := nic.rate // 2_000_000) > 0:
                what = f"Lower the rate limit of {slot} of {name} to {units.room(rate, 'MB/s')}"
                yield what, {slot: f"rate={rate}"}, "VM.Config.Network"
        for slot in (slot for slot in config if slot.startswith("hostpci") and "mapping=" in config[slot]):
            yield f"Remove the PCI device {slot} from {name}", {slot: ""}, "VM.Config.HWType"
        for dimension, model, _scope in self._record.limits.listed if shape.cpu_model else ():
            if dimension is CPU_TYPES and model not in ("", ANY, shape.cpu_model):
                yield f"Change the CPU type of {name} to {model}", {"cpu": model}, "VM.Config.CPU"

    def _with(self, config: Config) -> Allocation:
        return replace(self._now, guest=replace(self._guest, config=config, current=config))

    def _without(self, *gone: VolumeId | None) -> Allocation:
        volumes, chained = (
            {name: size for name, size in sizes.items() if name not in gone}
            for sizes in (self._now.volumes, self._now.snapshot_volumes)
        )
        return replace(self._now, volumes=volumes, snapshot_volumes=chained)
