# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
name: to_proxy_policy
short_description: Write a quota policy as a quotas.yaml for the ProxmoxUserQuota proxy
version_added: 1.0.0
author: The userquota.core maintainers (@userquota)
description:
  - The ProxmoxUserQuota proxy guards the Proxmox web interface. This filter gives it the limits that pipelines have.
  - The proxy knows C(admins), and C(pool), C(cores), C(memory-mib), C(instances), C(disk-gib) and C(nodes) in a record.
    It ignores every other key, such as pins, C(expires), C(pci), C(per-guest) and C(groups), so they are left out.
notes:
  - The proxy judges a node's limit against the user's usage in the whole cluster, not on that node.
  - It takes a node's limit in place of the total, so the lower of the two is written.
  - It reads whole numbers only. A fraction of a GiB is rounded down, and V(unlimited) is written as 1000000000.
  - It exempts an admin even if they have a record, so such an admin is left out of C(admins).
  - It cannot express a nested pool, or an unlimited C(disk-gib) without C(allowed-storages). Either is an error.
extends_documentation_fragment:
  - userquota.core.filters.policy
"""

EXAMPLES = r"""
- name: Write the proxy's policy
  ansible.builtin.copy:
    content: "{{ policy | userquota.core.to_proxy_policy }}"
    dest: "{{ playbook_dir }}/proxy-quotas.yaml"
    mode: "0644"
  vars:
    policy:
      defaults: {cores: 4, memory-mib: 8192, instances: 2, disk-gib: {tank: 50}}
      users: [alice@ldap, bob@ldap]
"""

RETURN = r"""
_value:
  description: The text of a plain version 0 C(quotas.yaml).
  type: str
"""

from collections.abc import Callable

import yaml

from ..module_utils._policy.exports import proxy_document
from ..plugin_utils.inventory import filter_errors, policy_from_variables


def to_proxy_policy(document: object, proxmox_groups: object = None, roster_dirs: object = None) -> str:
    with filter_errors():
        proxy = proxy_document(policy_from_variables(document, proxmox_groups, roster_dirs))
    return "# Written by userquota.core. Change the policy, not this file.\n" + yaml.safe_dump(proxy, sort_keys=False)


class FilterModule:
    def filters(self) -> dict[str, Callable[..., object]]:
        return {"to_proxy_policy": to_proxy_policy}
