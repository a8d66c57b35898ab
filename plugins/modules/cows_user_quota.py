#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: cows_user_quota
short_description: Set users' quotas on a workspace host
version_added: 1.0.0
author: The userquota.core maintainers (@userquota)
description:
  - Keeps each user's record in the state file of a rootless Podman host, where M(userquota.core.quota_admit) reads it.
  - All users are changed in one transaction, with an audit event each that M(userquota.core.quota_info) returns.
  - No workspace is ever stopped or removed.
extends_documentation_fragment:
  - userquota.core.attributes
  - userquota.core.audit
  - userquota.core.podman.state
options:
  user:
    description:
      - One user, as in the C(cows.owner) label of their workspaces. They need no account on the host.
      - Whichever of O(quota), O(admin) and O(disabled) is not given keeps its value.
    type: str
  quota:
    description:
      - The user's limits, which are C(cpus), C(memory_mib) and C(running_workspaces) over running and paused
        workspaces, and C(storage_gib) and C(workspaces) over all of them.
      - Sizes may have a unit, as in V(8G) or V(1.5 TB). Every unit is binary.
      - A limit that is V(0), V(unlimited) or left out is unlimited. V(0) gets a warning.
      - V({}) takes the quota away. A user with no quota is denied.
    type: dict
  admin:
    description: An administrator with no quota is unlimited, and with one is bound by it. At first V(false).
    type: bool
  disabled:
    description: A disabled user can create and start nothing. At first V(false).
    type: bool
  users:
    description:
      - Many users, each mapped to their whole record, so that what it leaves out is reset.
        A record has C(admin), C(disabled), and the limits of O(quota), either beside those or under C(quota).
      - With O(state=absent), a list of names will do.
      - Users who are not named are left alone.
    type: raw
  state:
    description: V(absent) removes the records, so that these users are denied.
    type: str
    choices: [present, absent]
    default: present
seealso:
  - module: userquota.core.cows_host_settings
"""

EXAMPLES = r"""
- name: Give one user a quota
  userquota.core.cows_user_quota:
    user: alice
    quota: {cpus: 4, memory_mib: 8192, storage_gib: 50, workspaces: 5, running_workspaces: 2}

- name: Disable her, and keep her quota
  userquota.core.cows_user_quota:
    user: alice
    disabled: true

- name: Set many users at once
  userquota.core.cows_user_quota:
    users:
      bob:
        quota: {cpus: 0.5, memory_mib: 1024, workspaces: 1}
      carol:
        admin: true

- name: Remove users
  userquota.core.cows_user_quota:
    users: [alice, bob]
    state: absent
"""

RETURN = r"""
users:
  description: The record of each named user who has one after the run.
  returned: success
  type: dict
  sample:
    bob:
      quota: {cpus: 0.5, memory_mib: 1024, storage_gib: 0, workspaces: 1, running_workspaces: 0}
      admin: false
      disabled: false
changed_users:
  description: The users whose records changed.
  returned: success
  type: list
  elements: str
  sample: [bob]
"""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._core.errors import QuotaError
from ..module_utils._core.findings import some
from ..module_utils._core.grouping import grouped
from ..module_utils._module.audit_log import AUDIT_OPTIONS, AuditLog
from ..module_utils._module.podman_options import STATE_OPTIONS
from ..module_utils._module.runner import run
from ..module_utils._podman.records import WorkspaceRecord, parse_quota, parse_users, zero_limits
from ..module_utils._podman.store import Store, actor, open_store
from ..module_utils._podman.values import user_name

ARGUMENT_SPEC = {
    "user": {"type": "str"},
    "quota": {"type": "dict"},
    "admin": {"type": "bool"},
    "disabled": {"type": "bool"},
    "users": {"type": "raw"},
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
    **AUDIT_OPTIONS,
    **STATE_OPTIONS,
}


def wanted(options: Mapping[str, Any], store: Store) -> Mapping[str, WorkspaceRecord | None]:
    if options["state"] == "absent":
        names = options["users"] if options["user"] is None else [options["user"]]
        if not isinstance(names, list | dict):
            raise QuotaError("users must be a list of names, such as [alice, bob]")
        return dict.fromkeys(map(user_name, names))
    if options["user"] is None:
        return parse_users(options["users"])
    user = user_name(options["user"])
    given = {name: options[name] for name in ("quota", "admin", "disabled") if options[name] is not None}
    if not given:
        raise QuotaError(f"{user}: give quota, admin or disabled")
    if "quota" in given:
        given["quota"] = parse_quota(given["quota"], "quota")
    return {user: replace(store.record(user) or WorkspaceRecord(), **given)}


def warn_of_zeros(module: AnsibleModule) -> None:
    options = module.params
    entries = options["users"] if options["user"] is None else {options["user"]: options["quota"] or {}}
    users_by_limit = grouped((limit, user) for user, entry in entries.items() for limit in zero_limits(entry))
    for limit, users in users_by_limit.items():
        names = some(users, 5)
        module.warn(
            f"{names}: `{limit}: 0` means unlimited. Write `unlimited` if you mean that, "
            "or `disabled: true` to allow nothing"
        )


def work(module: AnsibleModule) -> dict[str, Any]:
    audit = AuditLog(module, actor())
    with open_store(module.params["state_path"], write=not module.check_mode) as store:
        records = wanted(module.params, store)
        changes = [change for user, record in records.items() if (change := store.put_record(user, record))]
        # Inside the transaction, so that a change which cannot be logged is rolled back.
        audit.record_all("user_quota", [{"platform": "podman", **change._asdict()} for change in changes])
    if module.params["state"] == "present":
        warn_of_zeros(module)
    return {
        "changed": bool(changes),
        "users": {user: asdict(record) for user, record in records.items() if record},
        "changed_users": [change.user for change in changes],
        "diff": {
            "before": {change.user: change.old for change in changes if change.old},
            "after": {change.user: change.new for change in changes if change.new},
        },
    }


def main() -> None:
    module = AnsibleModule(
        ARGUMENT_SPEC,
        mutually_exclusive=[("users", name) for name in ("user", "quota", "admin", "disabled")],
        required_one_of=[("user", "users")],
        supports_check_mode=True,
    )
    run(module, work)


if __name__ == "__main__":
    main()
