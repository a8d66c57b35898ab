# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Admins and group budgets, which live in the comment of pool `uq`."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from ..._policy.model import DamagedRecordError, Group
from ..._policy.published import Published, cluster_line
from .intent import Intent


class Lines(NamedTuple):
    """None leaves the comment as it is."""

    meanwhile: str | None = None  # while records are being written: nobody gets more than before or after
    final: str | None = None


def cluster_lines(published: Published, intent: Intent, leaving: Collection[str], warnings: list[str]) -> Lines:
    if intent.present and not intent.whole:
        return Lines()
    try:
        old_admins, old_groups = set(published.admins), published.groups
    except DamagedRecordError as error:
        if not intent.present:
            warnings.append(f"Admins and groups were left as they are. {error}")
            return Lines()
        warnings.append("The list of admins and groups on pool uq was damaged, and is replaced by this policy's")
        old_admins, old_groups = set(), ()

    policy = intent.policy
    outside = set(published.users).difference(policy.users, leaving)
    if intent.present:
        admins = set(policy.admins)
        groups = _by_name([*(group for group in old_groups if outside.intersection(group.members)), *policy.groups])
    else:
        admins = old_admins.difference(leaving, policy.admins)
        named = _by_name(policy.groups)
        groups = _by_name([g for g in old_groups if g.name not in named or outside.intersection(g.members)])
        if admins == old_admins and len(groups) == len(old_groups):
            return Lines()
    # An admin is unlimited for as long as they have no record.
    awaiting = set(policy.users).difference(published.users, old_admins)
    return Lines(
        meanwhile=cluster_line(admins - awaiting, (_by_name(old_groups) | groups).values()),
        final=cluster_line(admins, groups.values()),
    )


def _by_name(groups: Collection[Group]) -> dict[str, Group]:
    return {group.name: group for group in groups}
