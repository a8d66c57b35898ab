# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What a provisioning task asks for, read from its options."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from ..._core.errors import QuotaError
from ..._policy import names
from ..._policy.files import load_document
from ..._policy.model import GroupMembers, Policy
from ..._policy.parser import parse_policy, parse_record, policy_warnings
from ..._policy.places import Place
from ..._policy.values import listed
from ..store.selection import SELECTORS, Selection


@dataclass(frozen=True)
class DesiredState:
    policy: Policy = field(default_factory=Policy)
    whole: bool = False  # the policy covers admins and groups too
    present: bool = True
    selection: Selection = field(default_factory=Selection)  # the accounts to remove, whichever policy they are of
    exclusive: bool = False
    take_over: bool = False
    max_removals: int | None = None
    create_users: bool = True
    disable_users: bool = False
    dataset_nodes: Mapping[str, Collection[str]] | None = None  # node -> the accounts whose dataset it has
    datasets_promised: bool = False  # they are yet to be made there
    offboarding: frozenset[str] = frozenset()  # the accounts that a later task will remove
    run_name: str = ""  # identifies the run to its lock, if a repeat of it would select other accounts
    # `ownership.limit_to_own_accounts` fills these in from the cluster.
    leaving: frozenset[str] = frozenset()  # the accounts to remove
    renamed: Mapping[str, str] = field(default_factory=dict)  # old account -> new account
    superseded: Mapping[str, str] = field(default_factory=dict)  # one that leaves -> the same person's new account
    today: date | None = None  # read only if a hard cap depends on it


def read_desired_state(options: Mapping[str, Any], group_members: GroupMembers) -> DesiredState:
    whole = options["policy"] is not None or options["policy_file"] is not None
    present = options["state"] != "absent"
    if options["exclusive"] and not (whole and present):
        raise QuotaError("exclusive needs a whole policy (`policy` or `policy_file`), and cannot go with state=absent")
    if (options["max_removals"] or 0) < 0:
        raise QuotaError("max_removals cannot be negative; leave it out for no limit")
    if whole:
        document = options["policy"] if options["policy_file"] is None else load_document(options["policy_file"])
        policy = parse_policy(document, group_members, options["roster_dirs"] or ())
    else:
        policy = _one_record(options) if present else Policy()
    if options["exclusive"] and not policy.records:
        raise QuotaError(
            "exclusive refuses a policy with no users, as that would remove everybody's quota. "
            "If that is meant, name them with state=absent"
        )
    return DesiredState(
        policy,
        whole,
        present,
        selection=Selection() if whole or present else _selection(options),
        exclusive=options["exclusive"],
        take_over=options["take_over"],
        max_removals=options["max_removals"],
        create_users=options["create_users"],
        disable_users=options["disable_users"],
        dataset_nodes=_dataset_nodes(options["dataset_nodes"], policy),
        datasets_promised=isinstance(options["dataset_nodes"], list),
        offboarding=Selection.from_options(dict.fromkeys(SELECTORS) | (options["offboarding"] or {})).named,
    )


def _one_record(options: Mapping[str, Any]) -> Policy:
    if options["user"] is None or options["quota"] is None:
        selectors = ", ".join(f"`{name}`" for name in SELECTORS)
        raise QuotaError(f"Give `user` with `quota`, or a whole policy. {selectors} go with state=absent only")
    record = parse_record(options["user"], options["quota"])
    return Policy({record.account: record}, warnings=policy_warnings([record]))


def _selection(options: Mapping[str, Any]) -> Selection:
    selection = Selection.from_options(options if options["user"] is None else {**options, "users": [options["user"]]})
    top = Place()
    (top / "users").read(listed(names.user), selection.users)
    (top / "projects").read(listed(names.PROJECT), selection.projects)
    top.raise_problems()
    return selection


def _dataset_nodes(given: object, policy: Policy) -> Mapping[str, Collection[str]] | None:
    if given is None:
        return None
    if isinstance(given, list):
        return dict.fromkeys(map(str, given), policy.accounts)
    if isinstance(given, dict) and all(isinstance(users, list | dict) for users in given.values()):
        return {str(node): set(map(str, users)) for node, users in given.items()}
    raise QuotaError("dataset_nodes is a list of nodes, or a mapping from each node to a list of users")
