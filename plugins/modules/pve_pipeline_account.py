#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: pve_pipeline_account
short_description: Make a least-privilege Proxmox VE account and token for pipelines
version_added: 1.0.0
author: The userquota.core maintainers (@userquota)
description:
  - Makes a user without a password, and an API token that can run M(userquota.core.quota_admit) and the tasks that it
    wraps. The token can make and remove holds, and cannot change a record.
  - Proxmox shows a token's secret once. The module writes it to O(secret_file), and never returns or logs it.
  - Refuses a user whose inherited privileges its grants would reduce.
extends_documentation_fragment:
  - userquota.core.proxmox
  - userquota.core.audit
  - userquota.core.attributes
attributes:
  idempotent:
    support: partial
    details:
      - With O(regenerate=true) every run replaces the token.
options:
  user:
    description:
      - The account, such as V(ci@pve). It is created if it is missing.
    type: str
    required: true
  token_name:
    description:
      - The name of its token, which is the part after the V(!).
    type: str
    default: pipeline
  secret_file:
    description:
      - The file that gets a new token's secret, with mode 0600, on the host that runs the module.
      - Required with O(state=present). If it holds something else by then, it is first renamed to end in V(~).
      - A run that was interrupted before it stored the secret leaves a note there, and the next one replaces the token.
    type: path
  manage_guests:
    description:
      - Whether the account may also create, change, clone, restore, migrate, back up and start guests in pools.
      - With V(false) it can only check and hold, for pipelines that create guests with other credentials.
      - This is a setting of the account, so give the same value for each of its tokens.
    type: bool
    default: true
  read_backups:
    description:
      - With O(manage_guests=false), whether it can still price a restore and count backups, as the gateway must.
    type: bool
    default: false
    version_added: 1.1.0
  regenerate:
    description:
      - Replace the token. The old secret stops working at once.
    type: bool
    default: false
  state:
    description:
      - V(absent) removes the token, and with the account's last token its grants. The user and O(secret_file) stay.
    type: str
    choices: [present, absent]
    default: present
seealso:
  - module: userquota.core.quota_admit
"""

EXAMPLES = r"""
- name: Make an account that runs gated tasks
  userquota.core.pve_pipeline_account:
    user: ci@pve
    secret_file: ci.secret

- name: Make one that only checks and holds
  userquota.core.pve_pipeline_account:
    user: gate@pve
    manage_guests: false
    secret_file: gate.secret

- name: Withdraw a token
  userquota.core.pve_pipeline_account:
    user: gate@pve
    state: absent
"""

RETURN = r"""
token:
  description: The token's full id.
  returned: success
  type: str
  sample: ci@pve!pipeline
changes:
  description:
    - What was to change for the user, the token and the C(cluster). The lines are for reading, and their wording may
      change.
  returned: success
  type: dict
  sample:
    ci@pve!pipeline: [create token, grant UQ-Admit on /]
"""

from typing import Any

from ..module_utils._module.pve_connection import ProxmoxModule, connect, open_audit_log
from ..module_utils._module.pve_provision import provision_pipeline
from ..module_utils._module.runner import run
from ..module_utils._pve.api.cluster import Cluster

ARGUMENT_SPEC = {
    "user": {"type": "str", "required": True},
    "token_name": {"type": "str", "default": "pipeline", "no_log": False},
    "secret_file": {"type": "path", "no_log": False},
    "manage_guests": {"type": "bool", "default": True},
    "read_backups": {"type": "bool", "default": False},
    "regenerate": {"type": "bool", "default": False},
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
}


def provision(module: ProxmoxModule) -> dict[str, Any]:
    return provision_pipeline(module, lambda: Cluster(connect(module.params)), open_audit_log(module))


def main() -> None:
    run(ProxmoxModule(ARGUMENT_SPEC, required_if=[("state", "present", ["secret_file"])]), provision)


if __name__ == "__main__":
    main()
