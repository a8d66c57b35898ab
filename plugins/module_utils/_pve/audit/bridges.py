# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Audit bridges: find those that a record grants and no node has, and templates on one that it does not."""

from __future__ import annotations

from collections.abc import Iterator

from ..._core.findings import Finding
from ..._policy.networks import bridge_of
from ..admission.pins import unusable_templates
from ..api.client import path_of
from .findings import shared
from .view import View

_SEE_BRIDGES = {"SDN.Audit", "SDN.Use"}


def templates_outside_pins(view: View) -> Iterator[Finding]:
    for record in view.records:
        for vmid, why in unusable_templates(view.cluster, record):
            yield shared("outside_pin", record.account, why, f"{vmid} allowed-bridges")


def missing_bridges(view: View) -> Iterator[Finding]:
    """Find granted bridges that no node has. Proxmox accepts an ACL on one, so provisioning misses a misspelling."""
    cluster = view.cluster
    granted = [(record.account, bridge_of(name)) for record in view.records for name in record.pins.bridges or ()]
    # Without a privilege the listing leaves a bridge out, and an offline node may be the one that has it.
    if not (granted and _SEE_BRIDGES & cluster.permissions.on("/sdn/zones/*")):
        return
    if not all(node.online for node in cluster.nodes.values()):
        return
    missing = {
        name for _account, name in granted if _SEE_BRIDGES & cluster.permissions.on(f"/sdn/zones/localnetwork/{name}")
    }
    for node in cluster.nodes:
        if missing:
            rows = cluster.client.rows(path_of("nodes", node, "network"), "iface", type="any_bridge")
            missing -= {row["iface"] for row in rows}
    for account, name in dict.fromkeys(granted):
        if name in missing:
            words = (
                f"`allowed-bridges` has {name}, and no node has such a bridge or VNet. Correct the name, or create it"
            )
            yield shared("missing_bridge", account, words, name)
