# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A workspace host as quota_info reports it. Nothing is written."""

from __future__ import annotations

import time
from collections.abc import Collection, Mapping
from dataclasses import asdict
from typing import Any

from .._core.amounts import add
from .._core.dimensions import MEMORY
from .._core.errors import QuotaError
from .._core.findings import Finding, Review, summarised
from .._core.meters import Amounts, Limits, Meter
from .._core.rule import overruns
from .._report.document import as_document
from .._report.model import GuestRow, Owner, Report, meter_rows
from . import findings
from .client import Host, Podman
from .dimensions import CPUS, STORAGE, amounts, usage_document
from .records import WorkspaceRecord
from .settings import PodmanSettings
from .storage import measure
from .store import open_store
from .values import user_name
from .workspaces import Workspace, observe


def read_host(
    podman: Podman, state_path: str, only_users: Collection[str] | None, review: Review = summarised
) -> dict[str, Any]:
    named = [user_name(user) for user in only_users or ()]
    with open_store(state_path, write=False) as store:
        events = store.events()  # first, as reading settings that do not exist yet adds one to this copy
        settings, holds = store.settings(), store.holds()
        records = {user: store.record(user) for user in store.users()}
    host = podman.host()
    workspaces = observe(podman, host, podman.containers())

    users, found = {}, []
    for user in named or sorted({*records, *(workspace.owner for workspace in workspaces)} - {""}):
        own = [workspace for workspace in workspaces if workspace.owner == user]
        users[user], about = _user(user, records.get(user) or WorkspaceRecord(), own, podman, host, settings)
        found += about
    found += findings.stale_holds([hold for hold in holds if not named or hold.user in named], time.time())

    capacity, used = settings.limits(host), _used(workspaces, host)
    found += findings.about_host(host, settings, used, workspaces)
    node = Owner("node", host.name, meter_rows(capacity.listed, capacity, used))
    return {
        "changed": False,
        **as_document(Report([*users.values(), node], review(found))),
        "host": _host(host, settings, capacity, used),
        "audit_events": [event for event in events if not named or event["user"] in (None, *named)],
    }


def _used(workspaces: Collection[Workspace], host: Host) -> dict[Meter, int]:
    return add(amounts(workspace.footprint, host.name) for workspace in workspaces)


def _user(
    user: str, record: WorkspaceRecord, own: Collection[Workspace], podman: Podman, host: Host, settings: PodmanSettings
) -> tuple[Owner, list[Finding]]:
    used, disks, unknown = _used(own, host), {}, ""
    try:
        disks = measure(podman, [workspace.container for workspace in own], settings.mount_root)
        used[Meter(STORAGE)] = sum(disks.values())
    except QuotaError as error:
        unknown = str(error)
    over = any(overruns(user, record.limits, used))
    could_be_over = unknown and record.limits.bind({Meter(STORAGE): 0})
    owner = Owner(
        "user",
        user,
        meter_rows(record.limits.listed, record.limits, used, [Meter(STORAGE)] if unknown else ()),
        admin=record.admin,
        disabled=record.disabled,
        limits=record.quota or {},
        usage=usage_document(used),
        guests=[_guest(workspace, host, disks) for workspace in own],
        error=unknown,
        over_quota=None if could_be_over and not over else over,
    )
    found = list(findings.about_user(user, record, used, own))
    return owner, [*found, findings.unmeasured(user, record, unknown)] if unknown else found


def _guest(workspace: Workspace, host: Host, disks: Mapping[str, int]) -> GuestRow:
    container = workspace.container
    cores, memory = CPUS.figure(workspace.footprint.cores), MEMORY.figure(workspace.footprint.memory)
    disk = STORAGE.figure(disks[container.id]) if container.id in disks else None
    return GuestRow(
        container.id[:12], container.name, "container", host.name, container.status, "", cores, memory, disk
    )


def _host(host: Host, settings: PodmanSettings, capacity: Limits, used: Amounts) -> dict[str, Any]:
    def figures(of: Amounts) -> dict[str, float]:
        return {meter.dimension.usage_key: meter.dimension.figure(of.get(meter, 0)) for meter in capacity.listed}

    most = {meter: limit for meter, limit in capacity.listed.items() if isinstance(limit, int)}
    return {
        "name": host.name,
        "cpus": host.cpus,
        "memory_mib": MEMORY.figure(host.memory),
        "enforces_limits": not host.unenforced,
        "capacity": figures(most),
        "usage": figures(used),
        "settings": asdict(settings),
    }
