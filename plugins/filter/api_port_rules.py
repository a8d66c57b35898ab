# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
name: api_port_rules
short_description: The nftables commands that close port 8006 to all but some networks
version_added: 1.1.0
author: The userquota.core maintainers (@userquota)
description:
  - The role C(userquota.core.pve_gateway) uses it. It fails for a list that would lock out a node, a gateway or the
    controller. The node itself is always let in.
options:
  _input:
    description: Addresses and networks, such as V(192.0.2.0/24).
    type: list
    elements: str
    required: true
  members:
    description: What a node's C(/etc/pve/.members) holds.
    type: dict
  nodes:
    description: The hosts that get the rule. They must be as many as the cluster has nodes.
    type: list
    elements: str
  gateways:
    description: The network facts of each gateway that is not a node, by its name.
    type: dict
  controller:
    description: The address that the controller comes from.
    type: str
"""

EXAMPLES = r"""
- name: Show the rule for a management network
  ansible.builtin.debug:
    msg: "{{ ['192.0.2.0/24'] | userquota.core.api_port_rules(controller='192.0.2.9') }}"
"""

RETURN = r"""
_value:
  description: One line for C(nft), which replaces the table C(inet userquota) in one step.
  type: str
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from ipaddress import ip_address, ip_network
from typing import Any

from ansible.errors import AnsibleFilterError

_TABLE = "inet userquota"
_RULE = f"add rule {_TABLE} input tcp dport 8006"


def api_port_rules(
    allowed: Sequence[str],
    members: Mapping[str, Any] | None = None,
    nodes: Sequence[str] | None = None,
    gateways: Mapping[str, Mapping[str, Any]] | None = None,
    controller: str | None = None,
) -> str:
    in_cluster = (members or {}).get("nodelist", {})
    if nodes is not None and len(nodes) < len(in_cluster):
        raise AnsibleFilterError(
            f"The cluster has the nodes {', '.join(in_cluster)}, and the group pve_nodes only {len(nodes)} hosts. "
            "Add the others, or port 8006 stays open there"
        )
    try:
        networks = [ip_network(str(text).strip().replace("%", "%%"), strict=False) for text in allowed]  # no zones
        locked_out = [
            f"{who} ({address})"
            for who, address in _must_reach(in_cluster, gateways or {}, controller)
            if not ip_address(address).is_loopback and not any(ip_address(address) in each for each in networks)
        ]
    except ValueError as error:
        raise AnsibleFilterError(f"pve_gateway_allow_from takes addresses and networks, not names: {error}") from None
    if locked_out:
        raise AnsibleFilterError(f"pve_gateway_allow_from would lock out {', '.join(locked_out)}. Add these addresses")
    return "; ".join(
        [
            f"add table {_TABLE}",
            f"flush table {_TABLE}",
            f"add chain {_TABLE} input {{ type filter hook input priority filter; }}",
            f"{_RULE} iif lo accept",
            *(f"{_RULE} {'ip' if each.version == 4 else 'ip6'} saddr {each} accept" for each in networks),
            f"{_RULE} reject with tcp reset",
        ]
    )


def _must_reach(
    in_cluster: Mapping[str, Any], gateways: Mapping[str, Mapping[str, Any]], controller: str | None
) -> Iterator[tuple[str, str]]:
    for name, node in in_cluster.items():
        yield f"node {name}", _known(node.get("ip"), f"node {name}", "Bring it online first")
    for name, facts in gateways.items():
        address = facts.get("default_ipv4", {}).get("address") or facts.get("default_ipv6", {}).get("address")
        yield f"gateway {name}", _known(address, f"gateway {name}", "Give it a default route")
    yield "the controller", _known(controller, "the controller", "Set pve_gateway_controller_address")


def _known(address: str | None, who: str, fix: str) -> str:
    if not address:
        raise AnsibleFilterError(f"The address of {who} is not known, so closing port 8006 could lock it out. {fix}")
    return address


class FilterModule:
    def filters(self) -> dict[str, Callable[..., object]]:
        return {"api_port_rules": api_port_rules}
