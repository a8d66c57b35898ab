#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: pve_expiry
short_description: Stop the guests of expired Proxmox VE accounts, and leave only the right to look
version_added: 1.1.0
author: The userquota.core maintainers (@userquota)
description:
  - Acts on each user and project whose published C(expires) plus C(grace-days) has passed, by the cluster's clock.
  - Replaces the account's grants with C(UQ-Viewer) on its pool, and revokes the C(UQ-) roles that its people have on
    its guests' own paths. Other roles there get a warning.
  - Waits up to 5 minutes for the account's creates, clones, restores and starts that are under way.
  - Then turns C(onboot) off for the account's guests and shuts them down, paused ones too. Nothing is deleted.
  - Publishes a mark, so that provisioning gives no access back until C(expires) or C(grace-days) is put off.
  - A guest that cannot be reached or is locked does not stop the others. The task then fails and names it.
  - Needs the privileges of M(userquota.core.pve_user_quota), and C(Sys.Audit), C(VM.PowerMgmt) and
    C(VM.Config.Options).
extends_documentation_fragment:
  - userquota.core.proxmox
  - userquota.core.audit
  - userquota.core.attributes
options:
  users:
    description:
      - Look only at these users. One who has not expired is left alone all the same.
      - When none of O(users), O(projects), O(tiers) and O(policies) names anything, every account.
    type: list
    elements: str
  projects:
    description: Look at these projects, beside any O(users).
    type: list
    elements: str
  tiers:
    description: Look at the accounts of these tiers. With O(policies) too, an account must match both.
    type: list
    elements: str
  policies:
    description: Look at the accounts of the policies that have these names.
    type: list
    elements: str
  shutdown_timeout:
    description: The seconds that a guest gets to shut down before it is stopped by force. All guests get them at once.
    type: int
    default: 180
"""

EXAMPLES = r"""
- name: Stop what has expired
  userquota.core.pve_expiry:
    shutdown_timeout: 300
"""

RETURN = r"""
expired:
  description: Each account that is past its last day, with that day. A project is named as in V(project vision-lab).
  returned: success
  type: dict
  sample: {alice@ldap: "2027-07-07"}
changes:
  description: What changed, or would change, for each account or member, as lines of text.
  returned: success
  type: dict
  sample: {alice@ldap: [turn onboot off for guest 100, shut down guest 100, "+ expired-after: 2027-07-07"]}
"""

from typing import Any

from ..module_utils._module.pve_connection import ProxmoxModule, connect, open_audit_log
from ..module_utils._module.pve_provision import failure, summary
from ..module_utils._module.runner import run
from ..module_utils._pve.api.cluster import Cluster
from ..module_utils._pve.lifecycle.expiry import expire
from ..module_utils._pve.lifecycle.shutdown import checked_timeout
from ..module_utils._pve.store.selection import SELECTORS, Selection

ARGUMENT_SPEC = {
    **{name: {"type": "list", "elements": "str"} for name in SELECTORS},
    "shutdown_timeout": {"type": "int", "default": 180},
}


def work(module: ProxmoxModule) -> dict[str, Any]:
    options = module.params
    timeout = checked_timeout(options["shutdown_timeout"])
    audit, selection = open_audit_log(module), Selection.from_options(options)
    expiry = expire(Cluster(connect(options)), selection, timeout, audit, write=not module.check_mode)
    for warning in expiry.warnings:
        module.warn(warning)
    days = {account: str(record.last_day) for account, record in expiry.records.items()}
    return {"expired": days, **summary(module, expiry.changes), **failure(expiry.outcome)}


def main() -> None:
    run(ProxmoxModule(ARGUMENT_SPEC), work)


if __name__ == "__main__":
    main()
