# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Admission on a workspace host: decide and hold under the state file's lock, then release."""

from __future__ import annotations

import secrets
import time
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property

from .._core.amounts import UNLIMITED, add, excess
from .._core.errors import QuotaError
from .._core.footprint import Footprint
from .._core.holds import Claim
from .._core.meters import Amounts, Limits, Meter
from .._core.rule import Budget, violations
from .._core.verdict import Verdict, Violation, number
from .client import Host, Podman, Size
from .dimensions import STORAGE, amounts, usage_document
from .records import WorkspaceRecord
from .request import WorkspaceRequest, footprint_after, require_owner, require_same_podman, target_of
from .settings import PodmanSettings
from .storage import measure
from .store import Store, WorkspaceHold, open_store
from .workspaces import Workspace, footprint_of, observe, owner_of

_STORAGE = Meter(STORAGE)


def release(state_path: str, user: str | None, hold_id: str | None, *, dry_run: bool = False) -> WorkspaceHold | None:
    """Drop a hold and return it, or None if it is already gone."""
    with open_store(state_path, write=False) as store:
        hold = next((hold for hold in store.holds() if hold.id == hold_id), None)
    if hold is None:
        return None
    if user not in (None, hold.user):
        raise QuotaError(f"The hold {hold.id} is for {hold.user}, not for {user}")
    with open_store(state_path, write=not dry_run) as store:
        store.drop_hold(hold)
    return hold


def require_labels(podman: Podman, hold: WorkspaceHold) -> None:
    """Fail if the container that was made under this hold does not count toward its user's quota."""
    for container in podman.containers() if hold.workspace else ():
        if container.name == hold.workspace:
            require_owner(container, hold.user)


class WorkspaceAdmission:
    """One user's request for one workspace."""

    def __init__(
        self, podman: Podman, state_path: str, user: str, request: WorkspaceRequest, hold_seconds: int
    ) -> None:
        self._podman = podman
        self._state_path = state_path
        self._user = user
        self._request = request
        self._hold_seconds = hold_seconds

    def decide(self, *, holding: bool) -> Verdict:
        with open_store(self._state_path, write=False) as store:
            record = store.record(self._user) or WorkspaceRecord()
            self._mount_root = store.settings().mount_root
        if (refusal := record.refusal(self._user)) and not self._request.stops_or_removes:
            return Verdict((refusal,))

        # Do the slow reads before taking the lock, which every other admission waits for.
        host = self._podman.host()
        if self._request.executable:
            require_same_podman(self._request.executable, self._podman, host)
        if not refusal and self._request.size and not target_of(self._request, self._user, self._podman.containers()):
            self._storage_used(record.limits)

        with open_store(self._state_path, write=holding) as store:
            verdict, hold = self._judge(store, host)
            if not (hold and holding):
                return verdict
            store.put_hold(hold)
            return replace(verdict, hold=hold.id)

    def _judge(self, store: Store, host: Host) -> tuple[Verdict, WorkspaceHold | None]:
        # Holds before usage: a hold is released only after its workspace can be seen.
        user, request, holds = self._user, self._request, _live_holds(store)
        containers = self._podman.containers()
        target = target_of(request, user, containers)
        name = target.name if target else request.name
        _require_unclaimed(name, user, holds)

        workspaces = observe(self._podman, host, containers)
        now = next((workspace.footprint for workspace in workspaces if workspace.container is target), Footprint())
        after = footprint_after(request, target, self._podman, host)
        growth = excess(amounts(after, host.name), amounts(now, host.name))
        expires = time.time() + self._hold_seconds
        hold = WorkspaceHold(secrets.token_hex(8), user, name, after.cores, after.memory, expires)
        if not growth:
            # While a task replaces or restarts a workspace, its room would look free to others.
            return Verdict(), hold if request.executable and not request.stops_or_removes else None

        record, settings = store.record(user) or WorkspaceRecord(), store.settings()
        if refusal := record.refusal(user):
            return Verdict((refusal,)), None
        own = _budget(record.limits, [workspace for workspace in workspaces if workspace.owner == user], host, [user])
        budgets = [own, _budget(settings.limits(host), workspaces, host, None)]
        storage = {} if target else self._storage_used(record.limits)
        found = (
            *violations(_claim(hold, host), growth, budgets, [_claim(other, host) for other in holds]),
            *_storage_used_up(user, record.limits, storage),
            *_unenforced(user, host, settings),
        )
        verdict = Verdict(found, usage_document({**own.used, **storage}), usage_document({**growth, _STORAGE: 0}))
        return verdict, None if found else hold

    def _storage_used(self, limits: Limits) -> Amounts:
        return {} if limits.of(_STORAGE) is UNLIMITED else {_STORAGE: self._measured}

    @cached_property
    def _measured(self) -> int:
        own = [container for container in self._podman.containers() if owner_of(container) == self._user]
        try:
            return sum(measure(self._podman, own, self._mount_root).values())
        except QuotaError as error:
            raise QuotaError(
                f"{self._user}: has a storage limit, but their storage cannot be measured: {error}"
            ) from error


def _live_holds(store: Store) -> list[WorkspaceHold]:
    now = time.time()
    for hold in store.holds():
        if hold.expires <= now:
            store.drop_hold(hold)
    return store.holds()


def _require_unclaimed(name: str | None, user: str, holds: Collection[WorkspaceHold]) -> None:
    """Refuse a name that another user holds: this task would replace the container that theirs is creating."""
    if name and (other := next((hold for hold in holds if hold.workspace == name and hold.user != user), None)):
        raise QuotaError(f"{user}: the name {name} is held for a workspace of {other.user}. Choose another name")


def _claim(hold: WorkspaceHold, host: Host) -> Claim:
    return Claim.to_create(hold.user, amounts(footprint_of(Size(hold.cores, hold.memory)), host.name), hold.workspace)


def _budget(limits: Limits, workspaces: Collection[Workspace], host: Host, users: list[str] | None) -> Budget:
    parts = {workspace.container.name: amounts(workspace.footprint, host.name) for workspace in workspaces}
    return Budget(limits, add(parts.values()), users, parts)


def _storage_used_up(user: str, limits: Limits, storage: Amounts) -> Iterator[Violation]:
    """Deny a new workspace if no storage is left at all, since none is reserved for it."""
    for meter, used in storage.items():
        limit = limits.of(meter)
        if limit is not UNLIMITED and used >= limit:
            message = (
                f"{user}: no storage is left for another workspace: {number(meter, used)} of "
                f"{number(meter, limit)} GiB are in use. Delete files or a workspace, or raise storage_gib"
            )
            yield Violation.on(meter, str(meter.scope), message, limit=limit, used=used, held=0, requested=0)


def _unenforced(user: str, host: Host, settings: PodmanSettings) -> Iterator[Violation]:
    if host.unenforced and not settings.allow_unenforced_limits:
        yield Violation(
            dimension="enforcement",
            message=f"{user}: Podman on {host.name} would not enforce the {' and '.join(host.unenforced)} limit of "
            "this workspace. Use cgroup v2 and delegate the cpu and memory controllers to the account, or accept "
            "this with `allow_unenforced_limits: true` in cows_host_settings",
        )
