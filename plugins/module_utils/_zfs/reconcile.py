# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""One run: observe, decide, act, and report what ZFS then shows."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from .client import Dataset, Zfs
from .errors import DatasetError
from .plan import Plan, above, not_ours, plan_absent, plan_present, predict
from .targets import Target


@dataclass(frozen=True)
class Outcome:
    targets: list[Target]
    before: Mapping[str, Dataset]
    after: Mapping[str, Dataset]
    kept: Mapping[str, str]
    failures: Mapping[str, str]

    def result(self) -> dict[str, Any]:
        """The module's return values. `changed` is what was seen, as a `zfs create` can fail and still create."""
        before, after = _changes(self.before, self.after), _changes(self.after, self.before)
        return {
            "changed": before != after,
            "diff": {"before": before, "after": after},
            "datasets": {user: _describe(dataset) for user, dataset in _ours(self.targets, self.after).items()},
            "kept": self.kept,
            "failures": self.failures,
        }


def reconcile(zfs: Zfs, parent: str, targets: list[Target], *, present: bool, force: bool, check: bool) -> Outcome:
    before = _observe(zfs, parent, targets)
    if present:
        plan = plan_present(parent, targets, before)
    else:
        contents = {} if force else zfs.contents(_ours(targets, before).values())
        plan = plan_absent(targets, before, contents, force=force)
    if check or not plan.writes:
        return Outcome(targets, before, predict(plan, parent, before), plan.kept, plan.failures)
    failures = plan.failures | _apply(zfs, parent, plan, force=force)
    return Outcome(targets, before, _observe(zfs, parent, targets), plan.kept, failures)


def _observe(zfs: Zfs, parent: str, targets: list[Target]) -> dict[str, Dataset]:
    # ZFS has one message for a missing pool and a missing dataset. Asking for the pool's root tells them apart.
    pool = parent.split("/")[0]
    datasets = zfs.read([pool, above(parent), parent, *(target.name for target in targets)])
    if pool not in datasets:
        raise DatasetError(f"The ZFS pool {pool} does not exist on this host. Import it, or correct `parent`.")
    for name in (above(parent), parent):
        if name in datasets and datasets[name].is_volume:
            raise DatasetError(f"{name} is a volume, which cannot hold datasets. Correct `parent`.")
    return datasets


def _apply(zfs: Zfs, parent: str, plan: Plan, *, force: bool) -> dict[str, str]:
    """Carry out the plan, and return the failures. One user's failure does not stop the others."""
    if plan.new_parent:
        zfs.create_parent(parent)
    steps: list[tuple[Callable[[Target], None], list[Target]]] = [
        (lambda target: zfs.create(target.name, target.quota, target.user), plan.create),
        (lambda target: zfs.set_quota(target.name, target.quota), plan.set_quota),
        (lambda target: zfs.destroy(target.name, force=force), plan.destroy),
    ]
    failures = {}
    for action, targets in steps:
        for target in targets:
            try:
                action(target)
            except DatasetError as error:
                failures[target.user] = f"{target.user}: {error}"
    return failures


def _ours(targets: list[Target], datasets: Mapping[str, Dataset]) -> dict[str, Dataset]:
    """Each user's own dataset. No other is returned as theirs, since a storage would then be made on it."""
    return {t.user: datasets[t.name] for t in targets if t.name in datasets and not not_ours(datasets[t.name], t.user)}


def _changes(these: Mapping[str, Dataset], those: Mapping[str, Dataset]) -> dict[str, dict[str, int | str]]:
    """The quotas of these datasets, where those lack the dataset or differ."""
    return {
        name: {"quota_bytes": _quota(dataset)}
        for name, dataset in these.items()
        if name not in those or those[name].quota != dataset.quota
    }


def _describe(dataset: Dataset) -> dict[str, int | str]:
    return {
        "name": dataset.name,
        "quota_bytes": _quota(dataset),
        "used_bytes": dataset.used,
        "available_bytes": dataset.available,
    }


def _quota(dataset: Dataset) -> int | str:
    return "unlimited" if dataset.quota is None else dataset.quota
