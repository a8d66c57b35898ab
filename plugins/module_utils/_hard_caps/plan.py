# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Decide, from the targets and the spaces as they are, what to change, what to keep and what to refuse."""

from __future__ import annotations

import math
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

from .._core.amounts import GIB
from .backend import Backend, Space
from .targets import Cap

Action: TypeAlias = Literal["create", "update", "destroy", "unmark"]


@dataclass
class CapPlan:
    writes: dict[Cap, Action] = field(default_factory=dict)
    kept: dict[str, str] = field(default_factory=dict)  # user -> why the space, its mark or a higher quota stays
    failures: dict[str, str] = field(default_factory=dict)  # user -> why the target cannot be met


def plan_present(backend: Backend, targets: list[Cap], spaces: Mapping[str, Space]) -> CapPlan:
    plan = CapPlan()
    for target in targets:
        space = spaces.get(target.name)
        if space is None:
            plan.writes[target] = "create"
            continue
        if reason := not_theirs(space, target.user) and not_theirs(space, target.formerly or target.user):
            adopt = f", or give it to this user with all that it holds: {shlex.join(backend.adoption_command(target))}"
            plan.failures[target.user] = f"{target.user}: {reason}. Rename it{'.' if space.unusable else adopt}"
            continue
        # Use can pass a quota. That is no reason to fail a run which leaves the quota as it is.
        if target.quota is not None and target.quota != space.quota and target.quota < space.used:
            quota = _least_quota(backend, space) if target.keep_used else space.quota
            outcome = f"its quota is {_size(quota)}" if target.keep_used else "its quota stays as it was"
            (plan.kept if target.keep_used else plan.failures)[target.user] = (
                f"{target.user}: a quota of {_size(target.quota)} is below the {_size(space.used)} in use on "
                f"{space.name}, so {outcome}. Remove disks or snapshots, or give a larger quota."
            )
            target = replace(target, quota=quota)
        if not_theirs(space, target.user) or (space.quota, space.settings) != (
            target.quota,
            backend.settings_for(target),
        ):
            plan.writes[target] = "update"
    return plan


def _least_quota(backend: Backend, space: Space) -> int:
    """Never above the present quota, or each run would let the account grow a little more."""
    least = math.ceil(space.used * (1 + backend.least_slack))
    return least if space.quota is None else min(least, space.quota)


def plan_absent(backend: Backend, targets: list[Cap], spaces: Mapping[str, Space], *, force: bool) -> CapPlan:
    plan = CapPlan()
    contents = {} if force else backend.contents(owned(targets, spaces).values())
    for target in targets:
        space = spaces.get(target.name)
        if space is None:
            continue
        if reason := not_theirs(space, target.user):
            (plan.failures if force else plan.kept)[target.user] = f"{target.user}: {reason}, so it is never removed."
        elif space.name in contents:
            plan.kept[target.user] = (
                f"{target.user}: {space.name} is kept, as it {contents[space.name]}. {backend.how_to_destroy}"
            )
        else:
            plan.writes[target] = "destroy"
    return plan


def plan_unmarked(targets: list[Cap], spaces: Mapping[str, Space]) -> CapPlan:
    plan = CapPlan()
    for target in targets:
        space = spaces.get(target.name)
        if space is None or not (space.owner or space.unusable):
            continue
        if reason := not_theirs(space, target.user):
            plan.kept[target.user] = f"{target.user}: {reason}, so it is left as it is."
        else:
            plan.writes[target] = "unmark"
    return plan


def predict(backend: Backend, writes: Mapping[Cap, Action], spaces: Mapping[str, Space]) -> dict[str, Space]:
    """The spaces as these writes would leave them. Available space is an estimate."""
    after = dict(spaces)
    for target, action in writes.items():
        space = spaces.get(target.name, Space(target.name, None, 0, 0))
        if action == "destroy":
            del after[target.name]
        elif action == "unmark":
            after[target.name] = backend.without_mark(space)
        else:
            room = backend.room(spaces)
            after[target.name] = replace(
                space,
                quota=target.quota,
                available=room if target.quota is None else max(0, min(room, target.quota - space.used)),
                owner=owner_after(target, space),
                settings=backend.settings_for(target),
            )
    return after


def owned(targets: list[Cap], spaces: Mapping[str, Space]) -> dict[str, Space]:
    """Each user's own space. No other is returned as theirs, since a storage would then be made on it."""
    return {t.user: spaces[t.name] for t in targets if t.name in spaces and not not_theirs(spaces[t.name], t.user)}


def owner_after(target: Cap, space: Space) -> str:
    """A mark that names the same user with or without a realm stays as it is."""
    return target.user if space.owner is None or not_theirs(space, target.user) else space.owner


def not_theirs(space: Space, user: str) -> str | None:
    """Why this space is not the one that was made for this user, or None if it is."""
    owner = space.owner
    if space.unusable or owner is None:
        return f"{space.name} {space.unusable or 'was not made by userquota.core'}"
    # alice is alice@ldap, but alice@pve is someone else, who must not inherit the disks that alice@ldap left.
    if owner == user or owner.rsplit("@", 1)[0] == user or user.rsplit("@", 1)[0] == owner:
        return None
    return f"{space.name} belongs to {owner}"


def _size(size: int | None) -> str:
    return "unlimited" if size is None else f"{size / GIB:.2f} GiB ({size} bytes)"
