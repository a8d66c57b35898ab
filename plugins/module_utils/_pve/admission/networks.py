# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Judge a guest's NICs by `allowed-bridges`, down to their VLAN tags."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from ..._core.errors import BadRequestError
from ..._core.findings import some
from ..._core.verdict import Violation
from ..._policy.model import Record
from ..._policy.networks import bridge_of, expanded, tags_in
from ..api import formats
from ..api.cluster import Cluster
from ..api.guests import Guest, nics

_TAGS = re.compile(r"\+?\d{1,9}(?:-\d{1,9})?", re.ASCII)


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


def outside_networks(record: Record, used: Iterable[str]) -> Iterator[Violation]:
    """Yield one violation for each bridge that is used outside the pin."""
    if (entries := record.pins.bridges) is None:
        return
    allowed = set(expanded(entries))
    outside = {network for network in used if allowed.isdisjoint((network, bridge_of(network)))}
    for bridge in sorted(set(map(bridge_of, outside))):
        tags = sorted(int(network.partition("/")[2]) for network in outside - {bridge} if bridge_of(network) == bridge)
        if bridge not in map(bridge_of, entries):
            what = f"bridge {bridge}"
        elif bridge in outside:
            what = f"a NIC on {bridge} without a VLAN `tag`"
        else:
            what = f"VLAN {some([*map(str, tags)])} on {bridge}"
        message = f"{record.account}: {what} is not allowed: allowed-bridges has {', '.join(entries) or 'none'}"
        yield Violation(dimension="allowed-bridges", message=message)


def unusable_templates(cluster: Cluster, record: Record) -> Iterator[tuple[int, str]]:
    """Each of the record's templates whose clones would be denied, with the reason. A clone keeps its source's NICs."""
    for vmid in record.templates if record.pins.bridges is not None else ():
        for violation in outside_networks(record, networks_of(cluster.guest(vmid))):
            why = violation.message.removeprefix(f"{record.account}: ")
            yield vmid, f"template {vmid} cannot be cloned, since {why}. Change or remove its NIC, or widen the pin"
