# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
name: hard_cap_results
short_description: Sum up what the nodes did about private datasets or Ceph pools
version_added: 2.0.0
author: The userquota.core maintainers (@userquota)
description:
  - Each node has ZFS datasets of its own, but one node sets Ceph's pools for all.
    Once one has, the others' errors do not count.
options:
  _input:
    description:
      - The C(results) of a loop with M(userquota.core.zfs_user_dataset) or M(userquota.core.ceph_user_pool), over
        node names or over what P(userquota.core.hard_cap_calls#filter) gives.
    type: list
    elements: dict
    required: true
"""

EXAMPLES = r"""
- name: Make storages on the nodes that have the datasets
  userquota.core.pve_user_quota:
    policy_file: quotas.yaml
    dataset_nodes: "{{ (datasets.results | userquota.core.hard_cap_results).accounts }}"
"""

RETURN = r"""
_value:
  description: By node, the C(accounts) that have their dataset or pool there, and the messages of its C(failures).
  type: dict
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any


def hard_cap_results(results: Sequence[Mapping[str, Any]]) -> dict[str, dict[str, Any]]:
    counted = [result for result in results if "pools" in result] or results
    return {
        "accounts": {_node(each): list(each[key]) for each in counted for key in ("datasets", "pools") if key in each},
        "failures": {_node(each): each["msg"] for each in counted if "msg" in each},
    }


def _node(result: Mapping[str, Any]) -> str:
    item = result["item"]
    return item if isinstance(item, str) else str(item["node"])


class FilterModule:
    def filters(self) -> dict[str, Callable[..., object]]:
        return {"hard_cap_results": hard_cap_results}
