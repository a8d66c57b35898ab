# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Denying a start whose PCI device another running VM has.

Proxmox never gives a device to two VMs, so this takes no hold. But it says so only in the log of a failed task.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from ..._core.devices import pci_device
from ..._core.dimensions import PCI
from ..._core.errors import QuotaError
from ..._core.grouping import grouped
from ..._core.meters import Meter
from ..._core.scopes import capacity_of
from ..._core.verdict import Violation
from ..accounting.leases import in_utc, lease_of, record_of
from ..api import formats
from ..api.cluster import Cluster
from ..api.guests import QEMU, Config, Guest
from ..api.observation import once
from ..api.running import running_on
from ..pricing.price import Price
from .payer import Payer


class _Use(NamedTuple):
    vmid: int
    device: str
    choices: list[frozenset[str]]  # it takes all the PCI functions of any one of these


def devices_in_use(cluster: Cluster, payer: Payer, price: Price) -> Iterator[Violation]:
    """Deny each such start. Guests count as the requests leave them, so a list can stop one VM and start the next."""
    changed = {key: guest.states[-1] for key, guest in price.guests.items() if guest.states}
    for key, state in changed.items():
        before = price.guests[key].before
        starts = state.running and not (before and before.running)
        if not (starts and state.guest and (wanted := list(_uses(cluster, state.guest, state.guest.config)))):
            continue
        beside = [each.guest for other, each in changed.items() if other != key and each.running]
        beside += _running_vms(cluster, state.node, changed)
        taken = [use for vm in beside if vm and vm.node == state.node for use in _uses(cluster, vm, vm.current)]
        for use in {use.device: use for use in wanted}.values():
            rivals = [other for other in taken if _overlap(use, other)]
            if rivals and not _all_served([*rivals, *(own for own in wanted if _overlap(use, own))]):
                yield _in_use(cluster, payer, state.node, use.device, rivals)


def _running_vms(cluster: Cluster, node: str, without: Iterable[int | str]) -> list[Guest | None]:
    vmids = sorted(vmid for vmid in running_on(cluster, node).difference(without) if vmid in cluster.listed)
    vms = [vmid for vmid in vmids if cluster.listed[vmid].type == QEMU]
    cluster.prefetch_guests(vms)
    return [cluster.guest(vmid) for vmid in vms]


def _uses(cluster: Cluster, guest: Guest, config: Config) -> Iterator[_Use]:
    """List a VM's devices, but not mediated ones, which are shared. An unknown mapping is left to Proxmox."""
    for slot, text in config.items():
        if slot.startswith("hostpci") and "mdev" not in (options := formats.properties(text, "host")):
            mapping, host = options.get("mapping"), options.get("host", "")
            paths = _mappings(cluster).get((mapping, guest.node), []) if mapping else [host]
            if paths:
                yield _Use(guest.vmid, mapping or pci_device(host), [_functions(path) for path in paths])


@once
def _mappings(cluster: Cluster) -> Mapping[tuple[str, str], list[str]]:
    """(Mapping, node) -> the address of each of its devices there."""
    rows = cluster.client.rows("/cluster/mapping/pci", "id")
    devices = ((str(row["id"]), formats.properties(text, "id")) for row in rows for text in row.get("map", ()))
    return grouped(((mapping, device.get("node", "")), device.get("path", "")) for mapping, device in devices)


def _functions(addresses: str) -> frozenset[str]:
    """List the PCI functions at these addresses. An address without a function stands for all eight."""
    named = map(pci_device, formats.names(addresses))
    return frozenset(each if "." in each else f"{each}.{number}" for each in named for number in range(8))


def _overlap(one: _Use, other: _Use) -> bool:
    return any(mine & theirs for mine in one.choices for theirs in other.choices)


def _all_served(uses: list[_Use]) -> bool:
    taken: set[str] = set()
    for use in sorted(uses, key=lambda use: len(use.choices)):
        free = next((choice for choice in use.choices if not choice & taken), None)
        if free is None:
            return False
        taken |= free
    return True


def _in_use(cluster: Cluster, payer: Payer, node: str, device: str, rivals: list[_Use]) -> Violation:
    """Word the denial. It names the account's own guests, and of another's only when its lease ends."""
    own = sorted({use.vmid for use in rivals}.intersection(cluster.members(payer.pool) if payer.pool else ()))
    if own:
        fix = f"guest {own[0]}. Shut that down first"
    else:
        fix = f"another guest{_end_of_lease(cluster, rivals)}. Try again when that has stopped"
    return Violation(
        dimension=Meter(PCI, device).name,
        scope=str(capacity_of(node)),
        message=f"{payer.account}: PCI device {device} on node {node} is in use by {fix}",
    )


def _end_of_lease(cluster: Cluster, rivals: list[_Use]) -> str:
    """Say when the first of the rivals' leases ends, if that can be read. The denial stands without it."""
    leases = []
    for use in rivals:
        with suppress(QuotaError):
            if (record := record_of(cluster, use.vmid)) and (lease := lease_of(cluster, record, use.vmid)):
                leases.append(lease)
    if (first := min(leases, key=lambda lease: lease.end, default=None)) is None:
        return ""
    if first.over:
        return ", whose lease has just ended"
    return f", whose lease ends at {in_utc(first.end)}{' unless it is renewed' if first.renewable else ''}"
