# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Who pays for a call: the account whose pool each guest is in, or will land in."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from http import HTTPStatus

from ...plugins.module_utils._core.errors import BadRequestError, RefusedError
from ...plugins.module_utils._policy.model import Quotas, pool_of_media
from ...plugins.module_utils._pve.admission.question import Purpose
from ...plugins.module_utils._pve.admission.rounds import Round
from ...plugins.module_utils._pve.api.cluster import Cluster
from ...plugins.module_utils._pve.api.guests import LXC, QEMU
from ...plugins.module_utils._pve.api.volume_names import is_unlisted
from ...plugins.module_utils._pve.pricing.imports import image_size
from ...plugins.module_utils._pve.pricing.request import Request
from ...plugins.module_utils._pve.store.lost import refuse_lost_record
from ..proxy.reading import Params
from ..proxy.replies import HttpError
from . import new_guests, tags
from .callers import Caller
from .translate import Translation, on_guest

_MOST_REASONS = 5


class VmidInUseError(RefusedError):
    """A call that is under way was priced on an earlier guest with this VMID."""


class RequestsByAccount:
    """Sorts a call's requests by who pays. Each privilege is confirmed before anything is said about what it guards."""

    def __init__(self, seen: Round, quotas: Quotas, caller: Caller, translation: Translation) -> None:
        self._seen = seen
        self._listed = seen.cluster.listed
        self._quotas = quotas
        self._caller = caller
        self.by_pool: dict[str, list[Request]] = {}  # only accounts' pools
        self.unpaid: list[Request] = []  # on guests that are no account's
        self.params: Params = {}  # what the call must say, for Proxmox to do just what is priced
        for need in translation.needs:
            self._caller.require(new_guests.with_pools_of_retired(self._seen.cluster, need))
        for vmid in translation.leaving:
            self._refuse_leaving(vmid)
        for request in map(self._with_sizes, self._carried_out(translation)):
            pool = self._paying_pool(request)
            refuse_lost_record(self._seen.cluster, pool)
            if pool and pool in self._quotas.owners:
                self.by_pool.setdefault(pool, []).append(request)
            elif not request.definition.changes_pool:
                self.unpaid.append(request)

    def _with_sizes(self, request: Request) -> Request:
        """Read with the caller's rights the images that are no guest's, since the gateway's own token may not."""
        unlisted = (volume for volume, _only_read in request.sources() if is_unlisted(volume))
        cluster = Cluster(self._caller.client)
        return replace(
            request, sizes={name: image_size(cluster, name, request.node or "localhost") for name in unlisted}
        )

    def _carried_out(self, translation: Translation) -> list[Request]:
        """Leave out the guests of a list that Proxmox would skip, and take them out of the call as well."""
        first = translation.requests[0] if translation.requests else None
        if first is None or not (first.bulk or first.definition.adds_backup):
            return list(translation.requests)
        requests = translation.requests if first.vmid else self._backups_of_pool(first)
        judged = [(request, self._why_skipped(request, translation)) for request in requests]
        kept = [request for request, why in judged if not why]
        if not kept:
            reasons = "; ".join(f"guest {request.vmid} {why}" for request, why in judged[:_MOST_REASONS])
            raise BadRequestError(f"it would act on no guest: {reasons or 'the pool has none'}")
        vmids = [str(request.vmid) for request in kept]
        # The cluster's bulk actions take an array, and a node's a list.
        self.params["vms" if first.bulk else "vmid"] = ",".join(vmids) if first.node else vmids
        return kept

    def _why_skipped(self, request: Request, translation: Translation) -> str | None:
        listed = self._listed.get(request.vmid or 0)
        if listed is None or request.node not in (None, listed.node):
            return f"is not on node {request.node}" if request.node else "does not exist"
        return translation.why_skipped(self._seen.cluster, listed)

    def _backups_of_pool(self, request: Request) -> Iterator[Request]:
        request.refuse_unknown(QEMU)
        pool = request.need("pool")
        self._caller.require({f"/pool/{pool}": "VM.Backup"})
        self.params["pool"] = []  # leaves it out
        options = {name: value for name, value in request.params.items() if name != "pool"}
        return (replace(request, vmid=vmid, params=options) for vmid in self._seen.cluster.members(pool))

    def _paying_pool(self, request: Request) -> str | None:
        named, listed = request.params.get("pool") or None, self._listed.get(request.target or 0)
        if request.definition.changes_pool:
            if named not in self._quotas.owners:
                self._refuse_leaving(request.vmid or 0)
            return named
        if request.definition.makes_guest:
            if listed and request.overwrites:
                self._caller.require(on_guest(listed.vmid, "VM.Allocate VM.Backup"))
                if named not in (None, listed.pool):
                    raise RefusedError(f"The restore would move guest {listed.vmid} to pool {named}. Leave `pool` out")
                self.params["pool"] = listed.pool or []  # for the guest may be deleted before the restore begins
                return listed.pool
            pool = self.params["pool"] = self._pool_for_new(named, request)
            if listed:  # in Proxmox's words, since tools that pick a VMID try another on reading them
                noun = "VM" if listed.type == QEMU else "CT"
                message = f"unable to create guest: {noun} {listed.vmid} already exists on node '{listed.node}'"
                raise HttpError(HTTPStatus.INTERNAL_SERVER_ERROR, message)
            self._prepare_new_guest(request)
            return pool
        if request.definition.adds_file:
            return pool_of_media(request.params["storage"])
        if request.definition.any_vmid:
            storage = request.params["storage"]  # a private one is named after its pool
            if listed is None and not self._caller.may(f"/storage/{storage}", "Datastore.Allocate"):
                raise RefusedError(
                    f"{self._caller.user}: there is no guest {request.vmid}, and you could neither list nor remove its "
                    f"volume. Allocate for one of your guests, or ask for Datastore.Allocate on {storage}"
                )
            if listed is None:
                return self._pool_for_new(storage if storage in self._quotas.owners else None, request)
            self._caller.require(on_guest(listed.vmid, request.definition.privileges))
        return listed.pool if listed else None

    def _prepare_new_guest(self, request: Request) -> None:
        """Check its VMID, and set what the call must say."""
        if request.overwrites:
            self.params["force"] = []  # leaves it out: a guest that is made meanwhile would keep its disks
        self._refuse_vmid_in_use(request.target)
        new_guests.check_backups(self._seen.cluster, self._caller, request)
        if tags.refused_on_create(self._seen.cluster, self._caller, request):
            self.params["tags"] = []  # leaves it out
        if request.type == LXC and "ostemplate" in request.params and not request.flag("restore"):
            self.params["unprivileged"] = "1"  # not the default on Proxmox VE 8. Pricing refuses 0

    def _refuse_vmid_in_use(self, vmid: int | None) -> None:
        """Refuse to reuse a VMID while a start or clone of it is pending.

        Deletes wait for nothing, so that call could run on the new, larger guest.
        """
        parts = (hold.claim.guests.get(str(vmid)) for hold in self._seen.holds.live if hold.purpose is Purpose.CALL)
        if any(part and part.relies_on for part in parts):
            raise VmidInUseError(
                f"A request on the earlier guest {vmid} is still under way. Try again when it is done, or use "
                "another VMID"
            )

    def _pool_for_new(self, named: str | None, request: Request) -> str:
        user, pool = self._caller.user, named or new_guests.pool_for(self._seen.cluster, self._caller, request)
        self._caller.require({f"/pool/{pool}": "VM.Allocate"})
        refuse_lost_record(self._seen.cluster, pool)
        if pool not in self._quotas.owners:
            raise RefusedError(f"{user}: pool {pool} has no quota. Choose your own pool, or that of a project")
        return pool

    def _refuse_leaving(self, vmid: int) -> None:
        if vmid not in self._listed:
            raise BadRequestError(f"there is no guest {vmid}")
        refuse_lost_record(self._seen.cluster, self._listed[vmid].pool)
        if self._listed[vmid].pool in self._quotas.owners or vmid in self._seen.holds.creating():
            raise RefusedError(
                f"Guest {vmid} would no longer count against any quota. Move it to another account's pool, or have "
                "an admin take it out"
            )
