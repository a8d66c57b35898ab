#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: quota_info
short_description: Show each account's limits and usage, and find what went round admission
version_added: 1.0.0
author: The userquota.core maintainers (@userquota)
description:
  - Reads limits and live usage from a Proxmox VE cluster or a Podman host, and audits it. It changes nothing.
  - An account is a user or a project.
  - One whose usage cannot be read is shown as unknown, with the cause, and does not stop the others.
  - A finding does not fail the task. The playbook C(userquota.core.audit) does fail on one.
options:
  users:
    description:
      - Read only these users, and return only their findings.
      - When none of O(users), O(projects), O(tiers) and O(policies) names anything, every account that has a record.
      - A user who has no record is not an error. A finding says so, and on Proxmox they are left out of RV(users).
    type: list
    elements: str
  projects:
    description: On Proxmox, read these projects, beside any O(users).
    type: list
    elements: str
    version_added: 1.1.0
  tiers:
    description:
      - On Proxmox, read the accounts of these tiers, beside those that are named.
      - With O(policies) too, an account must match both. A tier that no account has gets a warning.
    type: list
    elements: str
    version_added: 1.1.0
  policies:
    description: On Proxmox, read the accounts of the policies that have these names, beside those that are named.
    type: list
    elements: str
    version_added: 1.1.0
  accepted:
    description:
      - Findings that are known and intended. They are still returned, with RV(findings[].accepted) set.
      - An entry that matches nothing is returned as the finding C(unused_acceptance).
    type: list
    elements: dict
    version_added: 1.1.0
    suboptions:
      code:
        description: The finding's code.
        type: str
        required: true
      user:
        description: Accept it for this user alone. Without this or O(accepted[].project), for anyone.
        type: str
      project:
        description: Accept it for this project alone.
        type: str
      about:
        description: Accept only the finding with this RV(findings[].about), such as a VMID.
        type: str
      reason:
        description: Why it is accepted. Reports show it.
        type: str
      until:
        description: The last day (UTC) on which it is accepted, as in V(2027-06-30). By default there is none.
        type: str
  audit_log:
    description:
      - An audit log of M(userquota.core.quota_admit) or of the gateway, on the host that runs the module, from which
        RV(denials) is read. Falls back to E(USERQUOTA_AUDIT_LOG).
      - A file that cannot be read gets a warning.
    type: path
    version_added: 1.1.0
  audit_logs:
    description:
      - More such logs, such as one from each gateway. A name may have wildcards, and one that ends in C(.gz) is
        unpacked.
    type: list
    elements: path
    version_added: 2.0.0
  platform:
    description:
      - Where the quotas are. With V(podman), run the task on the workspace host, as the account that owns Podman.
    type: str
    choices: [proxmox, podman]
    default: proxmox
  policy_file:
    description:
      - On Proxmox, judge by this policy file instead of the published records, to see who would be over quota
        before it is provisioned. Accounts and groups of a policy with another C(name) stay as they are published.
      - The file is read on the host that runs the module.
    type: path
extends_documentation_fragment:
  - userquota.core.proxmox
  - userquota.core.podman
  - userquota.core.attributes.info
  - userquota.core.attributes
notes:
  - On Proxmox, the token of a pipeline account is enough. A check that the account lacks a privilege for is
    reported as the finding C(check_skipped), which names the privilege.
  - The collection's C(docs/audit.md) lists every finding with its fix.
seealso:
  - module: userquota.core.quota_admit
  - module: userquota.core.pve_policy_proposal_info
"""

EXAMPLES = r"""
- name: Read one user's quota
  userquota.core.quota_info:
    users: [alice@ldap]
  register: quota

- name: Show the cores in use
  ansible.builtin.debug:
    msg: "{{ quota.users['alice@ldap'].usage.cores }} of {{ quota.users['alice@ldap'].limits.cores }} cores"

- name: Judge the cluster by a policy that is not yet published
  userquota.core.quota_info:
    policy_file: quotas.yaml
  register: what_if

- name: Show who would be over quota
  ansible.builtin.debug:
    msg: "{{ what_if.findings | selectattr('code', 'eq', 'over_quota') | map(attribute='message') }}"
"""

RETURN = r"""
users:
  description: Each user who has a record, by user id.
  returned: success
  type: dict
  contains:
    pool:
      description: On Proxmox, the user's pool.
      type: str
      sample: uq-alice
    tier:
      description: On Proxmox, the record's tier, or null.
      type: str
      version_added: 1.1.0
    policy:
      description: On Proxmox, the name of the policy that the record belongs to, or null.
      type: str
      version_added: 1.1.0
    expires:
      description: On Proxmox, the last day on which anything may grow, or null.
      type: str
      sample: "2027-06-30"
      version_added: 1.1.0
    expired:
      description: On Proxmox, whether C(expires) has passed, by the cluster's clock.
      type: bool
      version_added: 2.0.0
    locked:
      description: On Proxmox, whether the playbook C(userquota.core.expire) has left only the right to look.
      type: bool
      version_added: 1.1.0
    boosts:
      description:
        - On Proxmox, the boosts that have not ended. Those that are C(active) are part of the limits.
        - One that a manager or an admin gave has C(given_by) and C(id) too. Its C(adds) are as much of it as counts.
      type: list
      elements: dict
      sample: [{from: null, until: "2027-03-15", active: true, reason: thesis, adds: {cores: 32, disk.tank: 500}}]
      version_added: 1.1.0
    admin:
      description: On Podman, whether the user is an administrator.
      type: bool
    disabled:
      description: On Podman, whether the user is disabled.
      type: bool
    limits:
      description: The resolved record, with C(_) for C(-) in its keys. Empty when the record is damaged.
      type: dict
      sample: {cores: 16, memory_mib: 32768, instances: 8, disk_gib: {tank: 200}}
    usage:
      description:
        - On Proxmox, the totals, then C(nodes), C(running) and C(onboot) in the same shape. GiB are not rounded.
          Null when it cannot be read. C(backups) and C(private_media_gib) are null unless the record names them.
        - On Podman, it has the keys of a quota. C(storage_gib) is null when it cannot be measured.
      type: dict
      sample: {cores: 4, memory_mib: 8192, instances: 1, disk_gib: {tank: 32}}
    error:
      description: Why the usage is unknown. Null when it is known.
      type: str
    over_quota:
      description: Whether usage is past any of the user's own limits. Null when that is unknown.
      type: bool
    guests:
      description:
        - The user's guests, each with C(id), C(name), C(type), C(node), C(status), C(comment) and C(usage).
        - On Proxmox, each has a C(vmid), C(status) is V(running), V(stopped) or V(template), and the list is empty
          when the usage is unknown.
        - The status V(maintenance) marks a guest on a node that is offline for planned maintenance. It is counted as
          it was published, and has no name.
      type: list
      elements: dict
      sample:
        - {id: "1001", vmid: 1001, name: web, type: qemu, node: node1, status: running, comment: "",
           usage: {cores: 4, memory_mib: 8192, disk_gib: 32}}
    meters:
      description:
        - Usage against limit as flat rows. C(dimension) and C(scope) are named as in a violation, and C(unit) is
          empty, V(MiB), V(GiB) or V(MB/s).
        - C(limit) is V(unlimited) for none, and C(used) is null when unknown. In the scope V(per-guest), C(used) is
          the largest guest.
      type: list
      elements: dict
      sample: [{dimension: disk.tank, scope: total, unit: GiB, used: 32, limit: 200}]
projects:
  description:
    - Each project by name, in the shape of RV(users). Its C(limits) have its C(members) and C(member_groups).
    - Empty on Podman.
  returned: success
  type: dict
  version_added: 1.1.0
groups:
  description:
    - Each shared budget by name, with C(members), and with C(limits), C(usage), C(error), C(over_quota) and C(meters)
      as for a user.
    - With O(users), only their groups. A group's usage is known when all of its members were read.
  returned: success
  type: dict
nodes:
  description:
    - Each node by name, with C(online), C(meters) and C(error). The meters set the cores and memory of all running
      guests against the node's size, times its overbooking factors.
    - On Proxmox, C(capacity_check) says whether admission holds requests to those meters.
    - A node in planned maintenance has C(maintenance) too, which is V(true).
    - A node that cannot be read has no meters, and C(error) says why. On Proxmox, empty when accounts are selected.
  returned: success
  type: dict
  sample:
    node1:
      online: true
      error: null
      capacity_check: true
      meters: [{dimension: cores, scope: "capacity:node1", unit: "", used: 4, limit: 64}]
findings:
  description: What is wrong or worth knowing, the most severe first.
  returned: success
  type: list
  elements: dict
  contains:
    code:
      description: A stable name for the kind of finding.
      type: str
      sample: over_quota
    severity:
      description: V(error), V(warning) or V(info).
      type: str
      sample: error
    user:
      description:
        - The account that it concerns, as a user id or as in V(project vision-lab).
        - Null for a group, for the cluster as a whole, and for one cause that several accounts share.
      type: str
      sample: alice@ldap
    message:
      description: The facts and the fix.
      type: str
    accounts:
      description: Every account that it concerns.
      type: list
      elements: str
      version_added: 1.1.0
    about:
      description: The guest, volume, pool or limit that tells it from others with its code. It can be empty.
      type: str
      sample: cores
      version_added: 1.1.0
    accepted:
      description: The reason and the last day, if an entry of O(accepted) covers it. Otherwise null.
      type: str
      version_added: 1.1.0
denials:
  description:
    - The latest 1,000 requests with the C(verdict) V(denied), V(refused) or V(error), the newest first. They come from
      the last 16 MiB of O(audit_log) and of each of O(audit_logs).
    - When accounts are selected, only what they asked for or would have paid for.
  returned: success
  type: list
  elements: dict
  version_added: 1.1.0
  sample:
    - {time: "2027-01-11T09:30:00+00:00", user: alice@ldap, project: null, operation: create,
       verdict: denied, vmids: [1001], message: "alice@ldap: 4 more cores do not fit: 14 of 16 are in use"}
host:
  description:
    - The workspace host's C(name), C(cpus), C(memory_mib) and C(settings), and whether Podman C(enforces_limits).
    - C(capacity) is its size times the overbooking factors, and C(usage) what running workspaces take of that.
  returned: when O(platform=podman)
  type: dict
audit_events:
  description:
    - The latest changes to the workspace host's settings and quotas, oldest first.
    - Each has C(time), C(actor), C(event), C(user), and the values before and after.
  returned: when O(platform=podman)
  type: list
  elements: dict
"""

from datetime import UTC, datetime
from typing import Any

from ..module_utils._core.errors import QuotaError
from ..module_utils._core.findings import Review
from ..module_utils._module.accepted import review_with
from ..module_utils._module.denials import read_denials
from ..module_utils._module.podman_options import WORKSPACE_OPTIONS
from ..module_utils._module.pve_connection import ProxmoxModule, connect
from ..module_utils._module.runner import run
from ..module_utils._pve.store.selection import SELECTORS, Selection

ARGUMENT_SPEC = {
    **{name: {"type": "list", "elements": "str"} for name in SELECTORS},
    "accepted": {
        "type": "list",
        "elements": "dict",
        "options": {
            "code": {"type": "str", "required": True},
            **{name: {"type": "str"} for name in ("user", "project", "about", "reason", "until")},
        },
        "mutually_exclusive": [("user", "project")],
    },
    "platform": {"type": "str", "choices": ["proxmox", "podman"], "default": "proxmox"},
    "policy_file": {"type": "path"},
    "audit_logs": {"type": "list", "elements": "path"},
    **WORKSPACE_OPTIONS,
}


def on_podman(module: ProxmoxModule, review: Review) -> dict[str, Any]:
    # Imported late, here and below, so that neither platform pays for loading the other.
    from ..module_utils._podman.client import Podman
    from ..module_utils._podman.info import read_host

    options = module.params
    if given := [name for name in ("policy_file", "projects", "tiers", "policies") if options[name]]:
        raise QuotaError(f"{given[0]} is for Proxmox; a workspace host keeps its users' quotas in state_path")
    return read_host(Podman(options), options["state_path"], options["users"], review)


def on_proxmox(module: ProxmoxModule, selection: Selection, review: Review) -> dict[str, Any]:
    from ..module_utils._pve.api.cluster import Cluster
    from ..module_utils._pve.audit.info import quota_info
    from ..module_utils._pve.store.quotas import quotas_for

    cluster = Cluster(connect(module.params))
    quotas = quotas_for(cluster, module.params["policy_file"], preview=True)
    for warning in (*quotas.warnings, *selection.warnings(quotas)):
        module.warn(warning)
    return {"changed": False, **quota_info(cluster, quotas, selection.accounts(quotas) if selection else None, review)}


def read(module: ProxmoxModule) -> dict[str, Any]:
    options = module.params
    selection = Selection.from_options(options)
    review = review_with(options["accepted"] or (), datetime.now(UTC).date(), whole=not selection)
    result = on_podman(module, review) if options["platform"] == "podman" else on_proxmox(module, selection, review)
    chosen = Selection(result["users"], result["projects"]).named | selection.named if selection else None
    return {**result, "denials": read_denials(module, chosen)}


def main() -> None:
    run(ProxmoxModule(ARGUMENT_SPEC), read)


if __name__ == "__main__":
    main()
