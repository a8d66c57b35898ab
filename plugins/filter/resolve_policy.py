# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
name: resolve_policy
short_description: Check a quota policy and work out each user's record
version_added: 1.0.0
author: The userquota.core maintainers (@userquota)
description:
  - Merges C(defaults) and C(tiers) into each record, and reads the policy's rosters into C(users).
  - Fails with every problem in the policy, each with its place. It needs no cluster, so it suits a check in CI.
extends_documentation_fragment:
  - userquota.core.filters.policy
"""

EXAMPLES = r"""
- name: Show what Alice gets
  ansible.builtin.debug:
    msg: "{{ (policy | userquota.core.resolve_policy).users['alice@ldap'] }}"
  vars:
    policy:
      tiers:
        student: {cores: 4, memory-mib: 8192, instances: 2, disk-gib: {tank: 50}}
      users:
        alice@ldap: {tier: student, cores: 8}
"""

RETURN = r"""
_value:
  description:
    - An equivalent policy with the keys C(version), C(admins), C(groups) and C(users), and with C(name), C(projects),
      C(private-storage) and C(private-media) if given.
    - Each record has its C(pool) and its final keys, spelled with C(-). C(private-disk-gib) is part of C(disk-gib).
  type: dict
"""

from collections.abc import Callable
from typing import Any

from ..module_utils._policy.exports import resolved_document
from ..plugin_utils.inventory import filter_errors, policy_from_variables


def resolve_policy(document: object, proxmox_groups: object = None, roster_dirs: object = None) -> dict[str, Any]:
    with filter_errors():
        return resolved_document(policy_from_variables(document, proxmox_groups, roster_dirs))


class FilterModule:
    def filters(self) -> dict[str, Callable[..., object]]:
        return {"resolve_policy": resolve_policy}
