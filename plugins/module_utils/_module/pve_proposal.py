# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""`pve_policy_proposal_info`: the proposal as a result, and as the text of a policy file."""

from __future__ import annotations

import textwrap
from typing import Any

from ansible.module_utils.basic import AnsibleModule, missing_required_lib

from .._core.errors import QuotaError
from .._pve.api.cluster import Cluster
from .._pve.audit.adoption.proposal import Proposal, propose
from .pve_connection import connect


def read(module: AnsibleModule) -> dict[str, Any]:
    proposal = propose(Cluster(connect(module.params)), module.params["spare_percent"])
    return {
        "changed": False,
        "policy": proposal.policy,
        "transfers": proposal.transfers,
        "notes": proposal.notes,
        "content": _as_yaml(proposal),
    }


def _as_yaml(proposal: Proposal) -> str:
    try:
        import yaml
    except ImportError as error:
        raise QuotaError(missing_required_lib("PyYAML")) from error
    lines = ["# Proposed from the cluster's pools, ACLs and usage. Read it before you provision it."]
    for note in proposal.notes:
        lines += textwrap.wrap(note, 118, initial_indent="# - ", subsequent_indent="#   ", break_on_hyphens=False)
    return "\n".join([*lines, yaml.safe_dump(proposal.policy, sort_keys=False, default_flow_style=None)])
