# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Decide: targets and the datasets as they are -> what to change, what to keep and what to refuse."""

from __future__ import annotations

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from .client import MARK, MARK_PREFIX, Dataset, mark_for
from .errors import DatasetError
from .targets import GIB, Target


@dataclass
class Plan:
    new_parent: bool = False
    create: list[Target] = field(default_factory=list)
    set_quota: list[Target] = field(default_factory=list)
    destroy: list[Target] = field(default_factory=list)
    kept: dict[str, str] = field(default_factory=dict)  # User -> why the dataset stays.
    failures: dict[str, str] = field(default_factory=dict)  # User -> why the target cannot be met.

    @property
    def writes(self) -> bool:
        return bool(self.create or self.set_quota or self.destroy)


def plan_present(parent: str, targets: list[Target], datasets: Mapping[str, Dataset]) -> Plan:
    plan = Plan(new_parent=bool(targets) and parent not in datasets)
    if plan.new_parent and above(parent) not in datasets:
        raise DatasetError(f"Neither {parent} nor {above(parent)} exists. Correct `parent`, or create it.")
    for target in targets:
        dataset = datasets.get(target.name)
        if dataset is None:
            plan.create.append(target)
        elif reason := not_ours(dataset, target.user):
            plan.failures[target.user] = f"{target.user}: {reason}. {_how_to_proceed(dataset, target.user)}"
        elif dataset.quota == target.quota:
            continue  # Even when `used` is past it: ZFS would then refuse the very same value.
        elif target.quota is not None and target.quota < dataset.used:
            plan.failures[target.user] = (
                f"{target.user}: a quota of {_size(target.quota)} is below the {_size(dataset.used)} in use on "
                f"{dataset.name}, so its quota stays as it was. Remove disks or snapshots, or give a larger quota."
            )
        else:
            plan.set_quota.append(target)
    return plan


def plan_absent(
    targets: list[Target], datasets: Mapping[str, Dataset], contents: Mapping[str, str], *, force: bool
) -> Plan:
    plan = Plan()
    for target in targets:
        dataset = datasets.get(target.name)
        if dataset is None:
            continue
        if reason := not_ours(dataset, target.user):
            outcome = plan.failures if force else plan.kept
            outcome[target.user] = f"{target.user}: {reason}. It is kept, with or without `force`."
        elif not force and dataset.name in contents:
            plan.kept[target.user] = (
                f"{target.user}: {dataset.name} is kept, as it {contents[dataset.name]}. "
                "To destroy it with all its data, run zfs_user_dataset with force: true."
            )
        else:
            plan.destroy.append(target)
    return plan


def predict(plan: Plan, parent: str, datasets: Mapping[str, Dataset]) -> dict[str, Dataset]:
    """The datasets as the plan would leave them, for check mode. Available space is an estimate."""
    after = dict(datasets)
    if plan.new_parent:
        after[parent] = Dataset(parent, None, 0, datasets[above(parent)].available)
    for target in plan.create + plan.set_quota:
        dataset = datasets.get(target.name, Dataset(target.name, None, 0, 0, mark_for(target.user)))
        room = after[parent].available
        available = room if target.quota is None else min(room, target.quota - dataset.used)
        after[target.name] = replace(dataset, quota=target.quota, available=available)
    for target in plan.destroy:
        del after[target.name]
    return after


def above(name: str) -> str:
    """The dataset that holds this one. A pool's root is its own."""
    return name.rsplit("/", 1)[0]


def not_ours(dataset: Dataset, user: str) -> str | None:
    """Why this dataset is not the one that we made for this user, or None if it is."""
    if dataset.is_volume:
        return f"{dataset.name} is a volume, not a filesystem"
    if dataset.mark is None:
        return f"{dataset.name} was not made by userquota.core"
    if not dataset.mark.startswith(MARK_PREFIX):
        return f"{dataset.name} has the mark {dataset.mark!r}, which this version of userquota.core cannot read"
    owner = dataset.mark.removeprefix(MARK_PREFIX)
    # alice is alice@ldap, but alice@pve is someone else, who must not inherit the disks that alice@ldap left.
    if owner == user or owner.rsplit("@", 1)[0] == user or user.rsplit("@", 1)[0] == owner:
        return None
    return f"{dataset.name} belongs to {owner}"


def _how_to_proceed(dataset: Dataset, user: str) -> str:
    if dataset.is_volume:
        return "Rename it."
    command = shlex.join(["zfs", "set", f"{MARK}={mark_for(user)}", dataset.name])
    return f"Rename it, or give it to this user with all that it holds: {command}"


def _size(size: int) -> str:
    return f"{size / GIB:.2f} GiB ({size} bytes)"
