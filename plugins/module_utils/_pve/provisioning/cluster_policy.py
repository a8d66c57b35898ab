# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Plan the admins and group budgets, which all policies share in the comment of pool `uq`."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

from ..._policy.model import DamagedRecordError, Group
from ..store.published import Published, cluster_line
from ..store.several_policies import policy_label, sets_admins
from .desired import DesiredState


class Lines(NamedTuple):
    """None leaves the comment as it is."""

    meanwhile: str | None = None  # while records are being written: nobody gets more than before or after
    final: str | None = None


def cluster_lines(published: Published, desired: DesiredState, warnings: list[str]) -> Lines:
    partial = not (desired.present and desired.whole)
    untouched = partial and desired.present and not desired.renamed
    if untouched and published.has_cluster_line:
        return Lines()
    try:
        old_admins, old_groups = set(published.admins), {group.name: group for group in published.groups}
    except DamagedRecordError as error:
        if partial:
            warnings.append(f"Admins and groups were left as they are. {error}")
            return Lines()
        warnings.append(
            "The list of admins and groups on pool uq was damaged, and is replaced by "
            "this policy's. Provision any other policies again"
        )
        old_admins, old_groups = set(), {}

    if untouched:  # an empty line from the start, so that a missing one is known to be lost
        return Lines(cluster_line((), ()))
    admins = _admins(old_admins, desired, warnings)
    groups = _groups(old_groups, published, desired, warnings)
    if partial and (published.has_cluster_line or not desired.present) and (admins, groups) == (old_admins, old_groups):
        return Lines()
    # An admin is unlimited for as long as they have no record.
    awaiting = set(desired.policy.users).difference(published.users, old_admins)
    both = {name: _with_new_ids(group, desired.renamed, keep_old=True) for name, group in old_groups.items()}
    return Lines(
        meanwhile=cluster_line(admins - awaiting, (both | groups).values()),
        final=cluster_line(admins, groups.values()),
    )


def _admins(old: set[str], desired: DesiredState, warnings: list[str]) -> set[str]:
    policy, without_record = desired.policy, {*desired.leaving, *desired.renamed}
    if not sets_admins(policy):
        warnings.extend(
            f"{user}: is one of the published `admins`, and so has no limit once the record has gone"
            for user in sorted(old & without_record)
        )
        return old
    if not (desired.present and desired.whole):
        return old.difference(without_record, policy.admins)
    if removed := sorted(old.difference(policy.admins)):
        warnings.append(
            f"{', '.join(removed)}: removed from the published `admins`, which this policy replaces. If they belong "
            "to another policy, list them here too, or give this one a `name` and no `admins`"
        )
    return set(policy.admins)


def _groups(
    old: Mapping[str, Group], published: Published, desired: DesiredState, warnings: list[str]
) -> dict[str, Group]:
    policy = desired.policy
    outside = set(published.accounts).difference(policy.accounts, desired.leaving, desired.renamed)
    named = {group.name: replace(group, policy=policy.name) for group in policy.groups}
    groups = {}
    for name, group in old.items():
        if group.policy != policy.name and not (desired.take_over and name in named):
            if named.pop(name, None):
                warnings.append(
                    f"group {name}: left alone, as it belongs to {policy_label(group.policy)}. "
                    "Give this budget another name, or set take_over"
                )
            # A policy that goes as a whole leaves no budget behind, though a member may belong to another policy.
            in_use = bool(desired.selection.tiers) and not outside.isdisjoint(group.members)
            stays = in_use or group.policy not in desired.selection.policies
        else:
            dropped = desired.whole and (desired.present or name in named)
            # Policies without a name cannot be told apart, so a budget stays while it binds another's user.
            stays = not dropped or (policy.name is None and not outside.isdisjoint(group.members))
        if stays:
            groups[name] = _with_new_ids(group, desired.renamed, keep_old=False)
    return groups | named if desired.present else groups


def _with_new_ids(group: Group, renamed: Mapping[str, str], *, keep_old: bool) -> Group:
    """Put renamed members' new ids in a group, so that a rename is no way out of another policy's budget."""
    new = {renamed.get(member, member) for member in group.members}
    members: Collection[str] = new.union(group.members) if keep_old else new
    return replace(group, members=tuple(sorted(members)))
