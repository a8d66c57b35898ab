# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Shut guests down and keep them from starting with their node. One guest's failure does not stop the others."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from ..._core.errors import QuotaError
from ..api import formats
from ..api.client import Client, task_succeeded
from ..api.cluster import Cluster
from ..api.guests import Guest
from ..api.listings import guest_path
from ..api.running import runs

# Beyond the time-out: Proxmox still has to stop the guest by force, and HA looks for work every 10 s.
MARGIN_SECONDS = 90


@dataclass
class Shutdown:
    """What one guest needs, and how far that has come."""

    vmid: int
    guest: Guest | None = None
    running: bool = False
    onboot: bool = False
    task: str | None = None
    settled: bool = False  # its task is known to have succeeded or failed
    done: tuple[str, ...] = ()
    error: str | None = None

    @property
    def planned(self) -> list[str]:
        return [words for words, due in ((self.onboot_words, self.onboot), (self.words, self.running)) if due]

    @property
    def under_way(self) -> bool:
        return bool(self.task) and not self.settled

    @property
    def words(self) -> str:
        return f"shut down guest {self.vmid}"

    @property
    def onboot_words(self) -> str:
        return f"turn onboot off for guest {self.vmid}"


def checked_timeout(seconds: int) -> int:
    if seconds < 0:
        raise QuotaError(f"shutdown_timeout must be 0 or more seconds, not {seconds}")
    return seconds


def plan_shutdowns(cluster: Cluster, vmids: Collection[int], *, for_good: bool = True) -> dict[int, Shutdown]:
    """Work out what each guest needs, and leave out those that need nothing. `for_good` turns `onboot` off too."""
    vmids = [vmid for vmid in vmids if not cluster.listed[vmid].template]
    cluster.prefetch_guests(vmids)
    shutdowns = (_plan(cluster, vmid, for_good) for vmid in vmids)
    return {each.vmid: each for each in shutdowns if each.planned or each.error}


def shut_down(client: Client, shutdowns: Mapping[int, Shutdown], timeout: int) -> None:
    """Shut all the guests down at once, so that the time-out passes only once. Each `Shutdown` gets its outcome."""
    waiting = [(each, each.guest) for each in shutdowns.values() if each.guest]
    for each, guest in waiting:
        _begin(client, each, guest, timeout)
    for waited in client.polls(timeout + MARGIN_SECONDS):  # noqa: B007
        waiting = [(each, guest) for each, guest in waiting if each.task and not _has_ended(client, each, guest)]
        if not waiting:
            return
    for each, _guest in waiting:
        each.error = f"it still runs after {waited:.0f} s"


def _plan(cluster: Cluster, vmid: int, for_good: bool) -> Shutdown:
    try:
        if (guest := cluster.guest(vmid)) is None:
            return Shutdown(vmid)
        onboot = for_good and any(formats.flag(config.get("onboot")) for config in guest.configs)
        return Shutdown(vmid, guest, runs(cluster, guest), onboot)
    except QuotaError as error:
        return Shutdown(vmid, error=str(error))


def _begin(client: Client, shutdown: Shutdown, guest: Guest, timeout: int) -> None:
    if shutdown.onboot:
        try:
            client.write("PUT", guest_path(guest, "config"), {"onboot": False}, repeatable=True)
            shutdown.done += (shutdown.onboot_words,)
        except QuotaError as error:
            shutdown.error = str(error)
    if shutdown.running and not shutdown.task:
        try:
            # Without forceStop, Proxmox refuses a paused VM.
            params = {"forceStop": True, "timeout": timeout}
            shutdown.task = str(client.write("POST", guest_path(guest, "status", "shutdown"), params, repeatable=True))
        except QuotaError as error:
            shutdown.error = shutdown.error if "not running" in str(error) else str(error)


def _has_ended(client: Client, shutdown: Shutdown, guest: Guest) -> bool:
    """Whether the shutdown has succeeded or failed. Under HA the task ends at once, so the guest's status decides."""
    try:
        outcome = client.exit_status(guest.node, str(shutdown.task))
        if outcome is None:
            return False
        if client.row(guest_path(guest, "status", "current"), "status")["status"] == "stopped":
            shutdown.done += (shutdown.words,)
            shutdown.settled = True
            return True
        if task_succeeded(outcome):
            return False
        shutdown.error, shutdown.settled = str(outcome), True
    except QuotaError as error:
        shutdown.error = str(error)
    return True
