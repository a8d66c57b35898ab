# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Find the guests that a task names, as the earlier tasks of its list leave them."""

from __future__ import annotations

from ..._core.errors import BadRequestError, UnknownUsageError
from ..api.guests import Config
from ..api.listings import Listed
from ..pricing.changes import GuestChanges
from ..pricing.request import Request
from .intent import Guests


class KnownGuests:
    def __init__(self, changes: GuestChanges) -> None:
        self.changes = changes
        record = changes.accountant.record
        self.pool = record.pool if record else None  # None for an admin, who has no pool
        self._templates = record.templates if record else ()
        self.listed = dict(changes.cluster.listed)
        for allocation in changes.after.values():
            was = self.listed.pop(allocation.vmid or 0, None)
            if guest := allocation.guest:
                pool, template = self.pool or (was.pool if was else None), guest.config.get("template") == "1"
                self.listed[guest.vmid] = Listed(
                    guest.vmid, guest.type, guest.node, pool, guest.name, template, None, None
                )

    def find(self, wanted: Guests, kind: str | None) -> list[int]:
        """The VMIDs that a task means. A name means a guest in the account's own pool."""
        if wanted.vmids:
            found = [self.listed[vmid] for vmid in set(wanted.vmids) if vmid in self.listed]
        elif wanted.name:
            found = _only_one(self.own_named(wanted.name), kind)
        else:
            found = [guest for guest in self.listed.values() if wanted.pool and guest.pool == wanted.pool]
        return sorted(guest.vmid for guest in found if wanted.node in (None, guest.node))

    def find_source(self, wanted: Guests, kind: str | None) -> int | None:
        """Find a clone's source. A name means a guest in the pool, else a shared template, else anyone's guest."""
        if own := self.find(wanted, kind):
            return own[0]
        named = [guest for guest in self.listed.values() if wanted.name and guest.name == wanted.name]
        shared = [guest for guest in named if guest.vmid in self._templates or (guest.template and not guest.pool)]
        return next((guest.vmid for guest in _only_one(shared, kind) or named), None)

    def own_named(self, name: str) -> list[Listed]:
        own = [guest for guest in self.listed.values() if self._is_own(guest)]
        return [guest for guest in own if (guest.name or self._name_in_config(guest)) == name]

    def config(self, vmid: int) -> Config:
        guest = self.changes.after[vmid].guest if vmid in self.changes.after else self.changes.cluster.guest(vmid)
        if guest is None:
            raise UnknownUsageError(f"Guest {vmid} was destroyed while the task was being priced: run the task again")
        return guest.config

    def is_running(self, vmid: int) -> bool:
        return self.changes.existing(vmid, Request("stop")).running

    def _is_own(self, guest: Listed) -> bool:
        return self.pool in (None, guest.pool) or (guest.pool is None and guest.vmid in self.changes.under_way)

    def _name_in_config(self, guest: Listed) -> str | None:
        """A guest's name from its config, if that can be read yet. Proxmox lists a new name up to 10 s late."""
        cluster = self.changes.cluster
        readable = guest.vmid not in self.changes.after and not guest.lock and guest.node in cluster.online_nodes
        found = cluster.guest(guest.vmid) if readable else None
        return found.name if found else None


def _only_one(named: list[Listed], kind: str | None) -> list[Listed]:
    named = [guest for guest in named if guest.type == kind] or named
    if len(named) > 1:
        vmids = ", ".join(str(vmid) for vmid in sorted(guest.vmid for guest in named))
        raise BadRequestError(f"Guests {vmids} are all named {named[0].name}: give the task a vmid")
    return named
