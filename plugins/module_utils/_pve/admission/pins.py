# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Judge guests by a record's pins: its nodes, its storages, its bridges down to their VLAN tags, and its VMIDs."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator

from ..._core.errors import BadRequestError
from ..._core.findings import some
from ..._core.grouping import grouped
from ..._core.verdict import Violation
from ..._policy.model import Record
from ..._policy.networks import bridge_of, expanded, tags_in
from ..accounting.allocation import Allocation
from ..api import formats
from ..api.cluster import Cluster
from ..api.guests import Guest, nics

_TAGS = re.compile(r"\+?\d{1,9}(?:-\d{1,9})?", re.ASCII)


def outside_pins(
    record: Record, nodes: Iterable[str] = (), storages: Iterable[str] = (), networks: Iterable[str] = ()
) -> Iterator[Violation]:
    """Yield a violation for each node, storage and bridge that the record does not allow."""
    pins, shared_storages = record.pins, set(storages) - {record.private_storage}
    for noun, used, allowed in (("node", set(nodes), pins.nodes), ("storage", shared_storages, pins.storages)):
        if allowed is not None:
            for name in sorted(used.difference(allowed)):
                yield _not_allowed(record, f"{noun} {name}", f"allowed-{noun}s", allowed)
    if pins.bridges is not None:
        for what in _outside_bridges(networks, pins.bridges):
            yield _not_allowed(record, what, "allowed-bridges", pins.bridges)


def outside_range(account: str, vmids: range | None, vmid: int | None, fix: str = "") -> Iterator[Violation]:
    if vmids is not None and (vmid is None or vmid not in vmids):
        problem = f"VMID {vmid} is outside" if vmid else "the request names no VMID, and must name one in"
        message = f"{account}: {problem} the vmid-range {vmids[0]} to {vmids[-1]}{fix}"
        yield Violation(dimension="vmid-range", message=message)


def outside_pins_of(record: Record, allocation: Allocation) -> Iterator[Violation]:
    """Judge an existing guest as a whole."""
    storages = (name.storage for name in allocation.volumes)
    yield from outside_pins(record, [allocation.node], storages, networks_of(allocation.guest))
    yield from outside_range(record.account, record.pins.vmids, allocation.vmid)


def unusable_templates(cluster: Cluster, record: Record) -> Iterator[tuple[int, str]]:
    """Each of the record's templates whose clones would be denied, with the reason. A clone keeps its source's NICs."""
    for vmid in record.templates if record.pins.bridges is not None else ():
        for violation in outside_pins(record, networks=networks_of(cluster.guest(vmid))):
            why = violation.message.removeprefix(f"{record.account}: ")
            yield vmid, f"template {vmid} cannot be cloned, since {why}. Change or remove its NIC, or widen the pin"


def networks_of(guest: Guest | None) -> set[str]:
    """Each network that its NICs reach: `vmbr0/20` for a tag or a trunk, and `vmbr0` for a NIC without a `tag`.

    Such a NIC is on the untagged network whatever its `trunks` say, although Proxmox's ACLs then let it pass.
    """
    found = set()
    for config in guest.configs if guest else ():
        for slot, nic in nics(config).items():
            options = formats.properties(config[slot], "model")
            tags = formats.names(f"{options.get('tag', '')};{options.get('trunks', '')}")
            if not all(map(_TAGS.fullmatch, tags)):
                raise BadRequestError(f"`tag` and `trunks` in {slot} must be numbers, as in tag=20,trunks=30;40-49")
            if nic.bridge:
                found |= {f"{nic.bridge}/{tag}" for text in tags for tag in tags_in(text)}
                found |= set() if "tag" in options and tags_in(options["tag"] or "1-0") else {nic.bridge}
    return found


def _outside_bridges(networks: Iterable[str], entries: Collection[str]) -> Iterator[str]:
    """Say, for each bridge, what is used outside these entries of `allowed-bridges`."""
    allowed = set(expanded(entries))
    outside = {network for network in networks if allowed.isdisjoint((network, bridge_of(network)))}
    for bridge, used in sorted(grouped((bridge_of(network), network) for network in outside).items()):
        if bridge not in map(bridge_of, entries):
            yield f"bridge {bridge}"
        elif bridge in used:
            yield f"a NIC on {bridge} without a VLAN `tag`"
        else:
            yield f"VLAN {some(sorted(int(network.partition('/')[2]) for network in used))} on {bridge}"


def _not_allowed(record: Record, what: str, key: str, allowed: Iterable[str]) -> Violation:
    message = f"{record.account}: {what} is not allowed: {key} has {', '.join(allowed) or 'none'}"
    return Violation(dimension=key, message=message)
