# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations


class ModuleDocFragment:
    REPORT = r"""
options:
  _input:
    description: The registered result of M(userquota.core.quota_info), from either platform.
    type: dict
    required: true
"""

    POLICY = r"""
options:
  _input:
    description: A policy, with the top-level keys of C(quotas.yaml). It may hold Jinja and vaulted values.
    type: dict
    required: true
  proxmox_groups:
    description:
      - The members of each group that the policy names under C(proxmox-groups) or C(member-groups), as lists of user
        ids.
      - A filter does not reach the cluster, so such a policy is an error without this. A project's C(member-groups)
        do not need it.
    type: dict
  roster_dirs:
    description: The folders in which a roster's relative C(file) is looked for. By default the current one.
    type: list
    elements: path
    version_added: 1.1.0
"""
