# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""One run: read, plan, act, and report what the storage system then shows."""

from __future__ import annotations

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Event
from typing import Any

from .._core.errors import QuotaError
from .._host.commands import CommandTimeoutError
from .backend import Backend, Space
from .plan import Action, owned, owner_after, plan_absent, plan_present, plan_unmarked, predict
from .targets import Cap


def reconcile(backend: Backend, targets: list[Cap], *, state: str, force: bool, dry_run: bool) -> dict[str, Any]:
    """The module's return values. `changed` is what was seen, since a command can fail and still have acted."""
    names = [target.name for target in targets]
    before = backend.read(names)
    if state == "present":
        plan = plan_present(backend, targets, before)
    elif state == "absent":
        plan = plan_absent(backend, targets, before, force=force)
    else:
        plan = plan_unmarked(targets, before)
    new_spaces = [target for target, action in plan.writes.items() if action == "create"]
    prepared = {**before, **backend.prepare(new_spaces, before, dry_run=dry_run)} if new_spaces else before
    failures, timed_out = ({}, False) if dry_run else _apply(backend, plan.writes, before, force=force)
    if dry_run or timed_out or not plan.writes:  # After a time-out, reading again would only time out too.
        done = {target: action for target, action in plan.writes.items() if target.user not in failures}
        after = predict(backend, done, prepared)
    else:
        after = backend.read(names)
    old, new = _differences(before, after), _differences(after, before)
    return {
        "changed": old != new,
        "diff": {"before": old, "after": new},
        f"{backend.noun}s": {user: _describe(space) for user, space in owned(targets, after).items()},
        "kept": plan.kept,
        "failures": plan.failures | failures,
    }


def _apply(
    backend: Backend, writes: Mapping[Cap, Action], spaces: Mapping[str, Space], *, force: bool
) -> tuple[dict[str, str], bool]:
    """Return the failures, and whether a call timed out. Only a time-out stops the other users' changes."""
    timed_out = Event()

    def write(target: Cap) -> str | None:
        if timed_out.is_set():
            return "was not tried, as an earlier call timed out."
        try:
            if writes[target] == "destroy":
                backend.destroy(target.name, force=force)
            elif writes[target] == "unmark":
                backend.unmark(target.name)
            elif writes[target] == "update":
                space = spaces[target.name]
                backend.update(replace(target, user=owner_after(target, space)), space)
            else:
                backend.create(target)
        except QuotaError as error:
            if isinstance(error, CommandTimeoutError):
                timed_out.set()
            return str(error)
        return None

    with ThreadPoolExecutor(backend.parallel_writes) as threads:
        errors = list(zip(writes, threads.map(write, writes), strict=True))
    return {target.user: f"{target.user}: {error}" for target, error in errors if error}, timed_out.is_set()


def _differences(these: Mapping[str, Space], those: Mapping[str, Space]) -> dict[str, dict[str, int | str | None]]:
    """Those of these spaces that `those` lacks or has otherwise: the quota of each, and whatever else differs."""
    found = {}
    for name, space in these.items():
        other = those.get(name)
        theirs = _settings(other or space)
        differing = {key: value for key, value in _settings(space).items() if value != theirs.get(key)}
        if differing or other is None:
            found[name] = {"quota_bytes": _quota(space), **differing}
    return found


def _settings(space: Space) -> dict[str, int | str | None]:
    return {"quota_bytes": _quota(space), "owner": space.owner, **space.settings}


def _describe(space: Space) -> dict[str, int | str]:
    return {
        "name": space.name,
        "quota_bytes": _quota(space),
        "used_bytes": space.used,
        "available_bytes": space.available,
    }


def _quota(space: Space) -> int | str:
    return "unlimited" if space.quota is None else space.quota
