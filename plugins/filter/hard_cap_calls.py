# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
name: hard_cap_calls
short_description: List what the nodes are to do about private datasets and Ceph pools
version_added: 2.1.0
author: The userquota.core maintainers (@userquota)
description:
  - Gives the calls of M(userquota.core.zfs_user_dataset) and M(userquota.core.ceph_user_pool), in order.
  - Each node has ZFS datasets of its own. One node sets Ceph's pools for all, and the others are its fallbacks.
options:
  _input:
    description:
      - The result of M(userquota.core.pve_user_quota), M(userquota.core.pve_purge) or M(userquota.core.pve_uninstall).
    type: dict
    required: true
  nodes:
    description: For each node's name, the inventory host that reaches it. A node that is not named gets no call.
    type: dict
    required: true
  state:
    description:
      - V(present) sets what the policy calls for. V(absent) removes what lay beneath the storages that have gone.
        V(unmarked) takes the mark off all that an uninstall leaves.
    type: str
    choices: [present, absent, unmarked]
    default: present
"""

EXAMPLES = r"""
- name: Remove the freed datasets that are empty
  userquota.core.zfs_user_dataset:
    parent: "{{ item.parent }}"
    users: "{{ item.users }}"
    names: "{{ item.names }}"
    state: absent
  delegate_to: "{{ item.host }}"
  loop: "{{ (offboarded | userquota.core.hard_cap_calls({'node1': 'node1.example'}, 'absent')).datasets }}"
"""

RETURN = r"""
_value:
  description:
    - The lists C(datasets) and C(ceph_pools). Each call has its module's options, and the C(node) and C(host) to run
      on. One with C(fallback) is needed only if no call before it reached Ceph.
  type: dict
"""

from collections.abc import Callable, Mapping
from typing import Any

_DEFAULTS = {"headroom_percent": 0, "formerly": {}, "keep_used": []}


def hard_cap_calls(result: Mapping[str, Any], nodes: Mapping[str, str], state: str = "present") -> dict[str, Any]:
    if state == "present":
        datasets, pools = (_on_each_node(**result[key]) for key in ("datasets", "ceph_pools"))
    else:
        rows, names = result.get("freed_datasets", []), result.get("freed_ceph_pools", {})  # not in a skipped task's
        if state == "unmarked":  # what was freed stays too if it holds data
            rows, names = [*rows, *result["kept"]["datasets"]], {**names, **result["kept"]["ceph_pools"]}
        datasets = [{**row, "users": list(row["names"])} for row in rows]
        pools = _on_each_node(list(nodes), users=list(names), names=names) if names else []
    datasets, pools = (
        [{**_DEFAULTS, **call, "state": state, "host": nodes[call["node"]]} for call in calls if call["node"] in nodes]
        for calls in (datasets, pools)
    )
    return {"datasets": datasets, "ceph_pools": [{**call, "fallback": call is not pools[0]} for call in pools]}


def _on_each_node(nodes: list[str], **options: object) -> list[dict[str, Any]]:
    return [{**options, "node": node} for node in nodes]


class FilterModule:
    def filters(self) -> dict[str, Callable[..., object]]:
        return {"hard_cap_calls": hard_cap_calls}
