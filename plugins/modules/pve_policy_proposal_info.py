#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: pve_policy_proposal_info
short_description: Propose a quota policy for a Proxmox VE cluster that is already in use
version_added: 1.0.0
author: The userquota.core maintainers (@userquota)
description:
  - Reads the pools, ACLs and usage of a cluster, and proposes a policy under which nobody is over quota.
    It changes nothing.
  - A pool becomes the pool of the one user who can use it. A pool that several people use, and a user's second pool,
    become projects. Records that are already published are kept, and raised where usage is past them.
  - A guest in no pool whose ACL names one person is proposed for a transfer to them, and their limits include it.
  - What it cannot decide, and each ACL that the audit would report afterwards, is listed in RV(notes).
options:
  spare_percent:
    description:
      - How far above today's usage a new or raised limit lies, from 0 to 1000. It is rounded up to a whole number.
      - With V(25) or more, no report calls such a limit C(near) on the first day.
      - With V(0), nobody can grow until you raise their limits.
    type: int
    default: 25
extends_documentation_fragment:
  - userquota.core.proxmox
  - userquota.core.attributes.info
  - userquota.core.attributes
notes:
  - The playbook C(userquota.core.adopt) writes the proposal to a file.
seealso:
  - module: userquota.core.quota_info
  - module: userquota.core.pve_user_quota
"""

EXAMPLES = r"""
- name: Propose a policy with room to grow by half
  userquota.core.pve_policy_proposal_info:
    spare_percent: 50
  register: proposal

- name: Show what provisioning it would change
  userquota.core.pve_user_quota:
    policy: "{{ proposal.policy }}"
  check_mode: true
  diff: true
"""

RETURN = r"""
policy:
  description: The proposed policy, as O(userquota.core.pve_user_quota#module:policy) takes it.
  returned: success
  type: dict
  sample:
    version: 0
    users:
      alice@ldap: {pool: dev, cores: 5, memory-mib: 10240, instances: 2, disk-gib: {tank: 40}}
transfers:
  description: The guests to move into a user's pool once the policy is provisioned.
  returned: success
  type: list
  elements: dict
  sample: [{vmid: 106, user: alice@ldap}]
  version_added: 1.1.0
notes:
  description: What was left out or chosen, and what to do about it.
  returned: success
  type: list
  elements: str
  sample: ["Guests in no pool count toward nobody: 105. Add each to a pool, and propose again"]
content:
  description: The policy as the text of a YAML file, with the notes as comments.
  returned: success
  type: str
"""

import textwrap
from typing import Any

from ansible.module_utils.basic import missing_required_lib

from ..module_utils._core.errors import QuotaError
from ..module_utils._module.discreet import DiscreetModule
from ..module_utils._module.pve_connection import CONNECTION_OPTIONS, connect
from ..module_utils._module.runner import run
from ..module_utils._pve.api.cluster import Cluster
from ..module_utils._pve.audit.adoption.proposal import Proposal, propose

ARGUMENT_SPEC = {"spare_percent": {"type": "int", "default": 25}, **CONNECTION_OPTIONS}


def read(module: DiscreetModule) -> dict[str, Any]:
    proposal = propose(Cluster(connect(module.params)), module.params["spare_percent"])
    return {
        "changed": False,
        "policy": proposal.policy,
        "transfers": proposal.transfers,
        "notes": proposal.notes,
        "content": as_yaml(proposal),
    }


def as_yaml(proposal: Proposal) -> str:
    try:
        import yaml
    except ImportError as error:
        raise QuotaError(missing_required_lib("PyYAML")) from error
    lines = ["# Proposed from the cluster's pools, ACLs and usage. Read it before you provision it."]
    for note in proposal.notes:
        lines += textwrap.wrap(note, 118, initial_indent="# - ", subsequent_indent="#   ", break_on_hyphens=False)
    return "\n".join([*lines, yaml.safe_dump(proposal.policy, sort_keys=False, default_flow_style=None)])


def main() -> None:
    run(DiscreetModule(ARGUMENT_SPEC, supports_check_mode=True), read)


if __name__ == "__main__":
    main()
