# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Price a change to a guest's config, including the states in which it can stop halfway."""

from __future__ import annotations

from ..accounting.allocation import Allocation
from ..api import formats
from ..api.guests import LXC, QEMU, Config, cores, drives, hardware, hardware_settings, nics, pci_devices
from .changes import GuestChanges
from .draft import DraftGuest
from .effects import CPU_FACTORS
from .request import Request

# Once Proxmox has checked these, writing them cannot fail.
_SURE_TO_APPLY = CPU_FACTORS | {"balloon", "cpu", "cpuunits", "description", "memory", "name", "numa", "onboot"}


def update(changes: GuestChanges, request: Request) -> None:
    """Change a guest's config. Only a VM's unused disk is freed first, so no other pays for a new one.

    A forced delete comes last, and not at all if an option fails. A container's update goes on after a failed delete.
    """
    old = changes.subject(request)
    draft = DraftGuest(changes, old)
    reverted, deleted = (formats.names(request.params.get(name, "")) for name in ("revert", "delete"))
    dropped = list(drives({key: draft.config[key] for key in (*reverted, *deleted) if key in draft.config}))
    for key in (*reverted, *deleted):
        draft.config.pop(key, None)
    draft.config |= {key: old.current[key] for key in reverted if key in old.current}
    settings = request.settings(draft.kind)
    draft.apply(settings, None)
    unused = [drive for drive in dropped if drive.slot in deleted and drive.slot.startswith("unused")]
    for drive in unused if draft.kind == QEMU else ():
        draft.free(drive)
    if draft.kind == QEMU and (request.more_settings or {*settings, *reverted} - _SURE_TO_APPLY):
        _stop_halfway(old, draft)
    if dropped and draft.volumes.keys() - old.volumes.keys():
        draft.pass_through()
    # `force` can fail to free a disk if the guest runs or has a snapshot (its `parent`).
    forced = request.flag("force") and draft.kind != LXC and not old.running and "parent" not in old.current
    for drive in dropped:
        draft.forget_pending(drive)
        if drive in unused or (forced and drive.slot in deleted):
            draft.free(drive)
    draft.done()


def _stop_halfway(old: Allocation, finished: DraftGuest) -> None:
    """Charge for the worst mix of old and new options, since Proxmox writes them in any order until one fails."""
    before, after = old.guest.config if old.guest else {}, finished.config
    # What is deleted goes first, but a running guest can refuse to let go of a device.
    kept = {key: value for key, value in before.items() if key in after or old.running}
    if mixed := _most_cpus(before, after) | _fastest_nics(kept, after) | _all_devices(kept, after):
        finished.pass_through(mixed)
    if hardware(QEMU, before).onboot != hardware(QEMU, after).onboot:  # either size may then start at boot
        at_boot = {"onboot": "1", "template": "0"}
        finished.pass_through({"memory": "512", "cores": "1", "sockets": "1"} | hardware_settings(before) | at_boot)
        finished.pass_through(mixed | at_boot)


def _most_cpus(before: Config, after: Config) -> dict[str, str]:
    counts = [formats.whole(config.get("cores", "1"), "cores", 1) for config in (before, after)]
    sockets = [cores(QEMU, {**config, "cores": "1"}) or 1 for config in (before, after)]
    traded = (counts[1] - counts[0]) * (sockets[1] - sockets[0]) < 0
    multiplies = "smp" in after  # it replaces `cores` only once it is applied, and a failure leaves it pending
    return {"cores": str(max(counts)), "sockets": str(max(sockets))} if traded or multiplies else {}


def _fastest_nics(before: Config, after: Config) -> dict[str, str]:
    old, new = ({slot: nic.rate or float("inf") for slot, nic in nics(config).items()} for config in (before, after))
    if not any(rate > old.get(slot, 0) for slot, rate in new.items()):
        return {}
    return {slot: before[slot] for slot, rate in old.items() if rate > new.get(slot, 0)}


def _all_devices(before: Config, after: Config) -> dict[str, str]:
    """The devices that are replaced, each under a slot number that no real config has."""
    old, new = pci_devices(before), pci_devices(after)
    if all(devices == old.get(slot) for slot, devices in new.items()):
        return {}
    return {f"{slot}000": before[slot] for slot, devices in old.items() if devices != new.get(slot)}
