# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Audit a workspace host: quotas, capacity, holds and workspaces."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from .._core.amounts import UNLIMITED
from .._core.findings import Finding
from .._core.meters import Amounts, Meter
from .._core.rule import overruns
from .client import Host
from .dimensions import STORAGE
from .records import WorkspaceRecord
from .settings import PodmanSettings
from .store import WorkspaceHold
from .workspaces import OWNER, Workspace


def about_user(user: str, record: WorkspaceRecord, used: Amounts, own: Collection[Workspace]) -> Iterator[Finding]:
    if record.quota is None and not record.admin:
        names = ", ".join(workspace.container.name for workspace in own)
        owns = f", but owns {names}" if own else ""
        message = f"{user}: has no quota on this host{owns}. Give them one with cows_user_quota"
        yield Finding("no_record", "warning" if own else "info", user, message)
    else:
        for overrun in overruns(user, record.limits, used):
            message = f"{overrun.message}. Stop, shrink or remove a workspace, or raise the quota"
            yield Finding("over_quota", "error", user, message, overrun.dimension)
    for workspace in own:
        name = workspace.container.name
        if workspace.unbounded:
            message = (
                f"{user}: the workspace {name} runs without a CPU or memory limit, so it is charged the whole host. "
                "Create it again through quota_admit, with cpus and memory"
            )
            yield Finding("unbounded_guest", "warning", user, message, name)
        if record.disabled and workspace.container.running:
            message = f"{user}: is disabled, but their workspace {name} still runs. Stop it, or enable them"
            yield Finding("disabled_user_running", "warning", user, message, name)


def unmeasured(user: str, record: WorkspaceRecord, reason: str) -> Finding:
    severity = "warning" if record.limits.of(Meter(STORAGE)) is UNLIMITED else "error"
    return Finding("usage_unknown", severity, user, f"{user}: their storage cannot be measured: {reason}")


def stale_holds(holds: Collection[WorkspaceHold], now: float) -> Iterator[Finding]:
    for hold in holds:
        if hold.expires <= now:
            message = (
                f"{hold.user}: the hold {hold.id} expired unreleased and no longer counts. The next admission sweeps "
                "it. Have the pipeline release its holds, or raise hold_seconds"
            )
            yield Finding("stale_hold", "warning", hold.user, message, hold.id)


def about_host(
    host: Host, settings: PodmanSettings, used: Amounts, workspaces: Collection[Workspace]
) -> Iterator[Finding]:
    for overrun in overruns(host.name, settings.limits(host), used):
        message = f"{overrun.message}. Stop a workspace, or raise the overbooking factor"
        yield Finding("over_capacity", "warning", None, message, overrun.dimension)
    for warning in settings.warnings:
        yield Finding("overbooked", "info", None, f"{host.name}: {warning}. Set it to 1 to stop overbooking")
    if host.unenforced:
        running = ", ".join(workspace.container.name for workspace in workspaces if workspace.container.running)
        message = (
            f"{host.name}: Podman does not enforce {' or '.join(host.unenforced)} limits"
            f"{f', so nothing holds {running} to their size' if running else ''}. "
            "Use cgroup v2 and delegate the cpu and memory controllers to the account"
        )
        severity = "warning" if running or not settings.allow_unenforced_limits else "info"
        yield Finding("unenforced_limits", severity, None, message)
    for workspace in workspaces:
        if not workspace.owner:
            message = (
                f"The workspace {workspace.container.name} has no {OWNER} label, so it counts toward the host's "
                "capacity and nobody's quota. Create it again through quota_admit"
            )
            yield Finding("no_owner", "warning", None, message, workspace.container.name)
