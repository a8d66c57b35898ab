# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What a provisioning task asks for."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from ..._core.errors import QuotaError
from ..._policy import names
from ..._policy.files import load_document
from ..._policy.model import Policy
from ..._policy.parser import GroupMembers, parse_policy, parse_record, policy_warnings
from ..._policy.places import Place
from ..._policy.values import listed


@dataclass(frozen=True)
class Intent:
    policy: Policy = field(default_factory=Policy)
    whole: bool = False  # the policy speaks for admins and groups too
    present: bool = True
    exclusive: bool = False
    create_users: bool = True
    removing: frozenset[str] = frozenset()
    dataset_nodes: Mapping[str, Collection[str]] | None = None  # node -> the users whose dataset it has
    datasets_promised: bool = False  # they are yet to be made there


def read_intent(options: Mapping[str, Any], group_members: GroupMembers) -> Intent:
    whole = options["policy"] is not None or options["policy_file"] is not None
    present = options["state"] != "absent"
    if options["exclusive"] and not (whole and present):
        raise QuotaError("exclusive needs a whole policy (`policy` or `policy_file`), and cannot go with state=absent")
    if not present:
        policy = _whole_policy(options, group_members) if whole else Policy()
        named = [options["user"]] if options["user"] is not None else options["users"]
        removing = frozenset(policy.users if whole else _user_ids(named))
        return Intent(Policy(admins=policy.admins, groups=policy.groups), whole, present=False, removing=removing)
    policy = _whole_policy(options, group_members) if whole else _one_record(options)
    if options["exclusive"] and not policy.records:
        raise QuotaError(
            "exclusive refuses a policy with no users, as that would remove everybody's quota. "
            "If that is meant, name them with state=absent"
        )
    return Intent(
        policy,
        whole,
        exclusive=options["exclusive"],
        create_users=options["create_users"],
        dataset_nodes=_dataset_nodes(options["dataset_nodes"], policy),
        datasets_promised=isinstance(options["dataset_nodes"], list),
    )


def _whole_policy(options: Mapping[str, Any], group_members: GroupMembers) -> Policy:
    document = options["policy"] if options["policy_file"] is None else load_document(options["policy_file"])
    return parse_policy(document, group_members)


def _one_record(options: Mapping[str, Any]) -> Policy:
    if options["user"] is None or options["quota"] is None:
        raise QuotaError("Give `user` with `quota`, or a whole policy. `users` goes with state=absent only")
    record = parse_record(options["user"], options["quota"])
    return Policy({record.account: record}, warnings=policy_warnings([record]))


def _user_ids(users: list[str]) -> Collection[str]:
    at = Place("users")
    checked = at.read(listed(names.USER), [user.strip() for user in users]) or ()
    at.raise_problems()
    return checked


def _dataset_nodes(given: object, policy: Policy) -> Mapping[str, Collection[str]] | None:
    if given is None:
        return None
    if isinstance(given, list):
        return dict.fromkeys(map(str, given), policy.users)
    if isinstance(given, dict) and all(isinstance(users, list | dict) for users in given.values()):
        return {str(node): set(map(str, users)) for node, users in given.items()}
    raise QuotaError("dataset_nodes is a list of nodes, or a mapping from each node to a list of users")
