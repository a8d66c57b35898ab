# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Putting a file on a storage: on an account's own it is priced, and on a shared one it replaces no other.

The way of an upload: check the right, judge the file, stream it, and hold its room until it is stored.
"""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from http import HTTPStatus

from aiohttp import web

from ...plugins.module_utils._core.errors import QuotaError
from ...plugins.module_utils._policy.accounts import ROOT
from ...plugins.module_utils._policy.model import pool_of_media
from ...plugins.module_utils._pve.admission.activity import task_has_ended
from ...plugins.module_utils._pve.admission.file_names import hold_name, release_name
from ...plugins.module_utils._pve.api.cluster import Cluster
from ...plugins.module_utils._pve.pricing.request import Request
from ...plugins.module_utils._pve.store.quotas import quotas_for
from ..proxy.multipart import Upload, stored_name
from ..proxy.reading import Target, read_params
from ..proxy.relay import body_chunks
from ..proxy.replies import HttpError, leaves_outcome_open, task_in
from .context import Context, GuardedCall
from .judge import CallVerdict
from .priced_writes import PricedWrites
from .releases import FollowedTask
from .translate import Translation
from .write import Write

RENEW_SECONDS = 10
LONGEST_TASK_SECONDS = 6 * 3600
_FIRST_POLL, _SLOWEST_POLL = 0.1, 3.0
_CONTENTS = ("iso", "vztmpl", "import")
_FORMATS = ("json", "extjs", "htmljs")  # in any other, the reply would not name the task


def place_of(target: Target, action: str) -> dict[str, str] | None:
    """Return the node and the storage, if the route is that of this action."""
    match target.segments:
        case ("nodes", node, "storage", storage, last) if last == action and target.routable:
            return {"node": node, "storage": storage}
    return None


class Uploads:
    def __init__(self, context: Context, priced: PricedWrites) -> None:
        self._context = context
        self._priced = priced

    async def handle(self, write: Write, place: dict[str, str]) -> web.Response:
        path = f"/storage/{place['storage']}"
        caller = await self._context.confirm(write, writing=False, path=path)  # Proxmox asks no upload for a CSRF token
        call = GuardedCall(caller, dict(place), Cluster(self._context.client), self._context.enforcing)
        check = partial(self._context.check, write, caller, operation="upload")
        with contextlib.ExitStack() as until_stored:
            try:
                caller.require({path: "Datastore.AllocateTemplate"})
                upload = await _read(write, place)
            except HttpError as error:
                await self._context.log_refusal(write, caller.credential, str(error), operation="upload")
                raise
            volume = f"{place['storage']}:{upload.fields['content']}/{upload.filename}"
            verdict, shared, answered = CallVerdict(), False, False
            if await check(partial(_is_private, call)):
                request = Request("upload", params={"storage": place["storage"], "size": upload.size})
                verdict = await self._priced.admit(write, Translation([request]), caller)
                until_stored.callback(self._context.start(self._renew(verdict)).cancel)
            elif shared := not await check(lambda: call.by_admin):
                await check(partial(self._refuse_existing, place["node"], volume))

            def release() -> None:
                """Without a reply, Proxmox may be at work on the file, so its name is left to expire."""
                if answered or not upload.complete:
                    self._context.start(asyncio.to_thread(release_name, self._context.client, volume))

            async def before_end() -> None:
                if self._context.enforcing and shared:  # another may be on its way, or stored meanwhile
                    await check(partial(self._hold_name, caller.user, volume), timed=False)
                    until_stored.callback(release)
                    await check(partial(self._refuse_existing, place["node"], volume), timed=False)
                if time.monotonic() > verdict.send_by:
                    raise HttpError(HTTPStatus.SERVICE_UNAVAILABLE, "The upload's room could not be held. Try again")

            reply, upid = await self._send(write, upload, before_end, verdict)
            answered = not leaves_outcome_open(reply.status)
            facts = {"volume": volume, "size": upload.size, "status": reply.status, "started": bool(upid)}
            await self._context.log.record("upload", write, caller.identity, facts)
            if upid:
                self._priced.releases.follow(FollowedTask(upid, verdict.holds, caller.user, 0))
                until_ended = until_stored.pop_all()
                self._context.start(self._task_end(upid)).add_done_callback(lambda _task: until_ended.close())
            return reply

    def log_download(self, write: Write, place: dict[str, str], reply: web.StreamResponse) -> None:
        """Log the file once its task has ended, since only then is its size known."""

        async def log_at_end(upid: str, actor: str, volume: str) -> None:
            await self._task_end(upid)
            size = None
            with contextlib.suppress(QuotaError):
                size = await asyncio.to_thread(self._size_on_storage, place["node"], volume)
            await self._context.log.record("download", write, actor, {"volume": volume, "size": size})

        if (upid := task_in(reply, write.target.format)) and write.params and write.credential:
            name = stored_name(str(write.params.get("filename")).encode())
            volume = f"{place['storage']}:{write.params.get('content')}/{name}"
            self._context.start(log_at_end(upid, write.credential.identity, volume))

    async def _send(
        self, write: Write, upload: Upload, before_end: Callable[[], Awaitable[None]], verdict: CallVerdict
    ) -> tuple[web.Response, str | None]:
        """Return Proxmox's reply and its task. Without a task, the hold is seen to."""
        releases = self._priced.releases
        releases.mark_sent(verdict.holds)
        try:
            reply = await write.send_with(self._context.upstream, upload.body(before_end), upload.headers)
        except BaseException:
            (releases.leave if upload.complete else releases.withdraw)(verdict.holds)
            await releases.written()
            raise
        if (upid := task_in(reply, write.target.format)) is None:
            (releases.leave if leaves_outcome_open(reply.status) else releases.finish)(verdict.holds)
            await releases.written()
        return reply, upid

    async def _renew(self, verdict: CallVerdict) -> None:
        """Keep a hold alive, as no task on a guest does. A renewal that is stored too late does not count."""
        began, first_deadline = time.monotonic(), verdict.send_by
        while verdict.holds and time.monotonic() < verdict.send_by:
            await asyncio.sleep(RENEW_SECONDS)
            more = int(time.monotonic() - began)
            with contextlib.suppress(QuotaError):
                await self._priced.releases.renew(replace(hold, expires=hold.expires + more) for hold in verdict.holds)
                if time.monotonic() < verdict.send_by:
                    verdict.send_by = first_deadline + more

    async def _task_end(self, upid: str) -> None:
        """Wait for it. What cannot be read has not ended."""
        pause, give_up = _FIRST_POLL, time.monotonic() + LONGEST_TASK_SECONDS
        while time.monotonic() < give_up:
            with contextlib.suppress(QuotaError):
                if await asyncio.to_thread(task_has_ended, Cluster(self._context.client), upid):
                    return
            await asyncio.sleep(pause := min(pause * 2, _SLOWEST_POLL))

    def _size_on_storage(self, node: str, volume: str) -> int | None:
        """Return None if there is no such file."""
        cluster, (storage, _colon, name) = Cluster(self._context.client), volume.partition(":")
        rows = cluster.client.rows(cluster.content_path(storage, node), "volid", content=name.partition("/")[0])
        return next((int(row.get("size") or 0) for row in rows if row["volid"] == volume), None)

    def _refuse_existing(self, node: str, volume: str) -> None:
        if self._size_on_storage(node, volume) is not None:
            raise _name_taken(volume)

    def _hold_name(self, user: str, volume: str) -> None:
        if not hold_name(self._context.client, user, volume):
            raise _name_taken(volume)


def refuse_download(call: GuardedCall) -> None:
    """Refuse a download to an account's own storage. On a shared one, Proxmox itself replaces no file."""
    if not call.by_admin and _is_private(call):
        why = "The size of a download is not known beforehand, so it cannot count toward your quota"
        raise HttpError(HTTPStatus.BAD_REQUEST, f"{why}. Upload the file instead")


def _is_private(call: GuardedCall) -> bool:
    """Tell whether the call's storage is an account's. Nothing is read for `root@pam`, whom no quota binds."""
    pool = pool_of_media(call.text("storage"))
    if pool is None or call.caller.user == ROOT:
        return False
    record = quotas_for(call.cluster, None).record_of_pool(pool)
    return bool(record and record.private_media)


def _name_taken(volume: str) -> HttpError:
    # Terraform's providers take the words "already exists" for a success.
    message = f"The name {volume} is taken, and others may be using that file. Give yours another name"
    return HttpError(HTTPStatus.BAD_REQUEST, message)


async def _read(write: Write, place: dict[str, str]) -> Upload:
    request = write.request
    if write.target.format not in _FORMATS:
        raise HttpError(HTTPStatus.BAD_REQUEST, f"An upload takes one of the formats {', '.join(_FORMATS)}")
    in_query = {name: str(value) for name, value in read_params(write.target, "", b"", place).items()}
    upload = await Upload.read(
        request.headers.get("Content-Type", ""), request.content_length or 0, body_chunks(request)
    )
    upload.fields = in_query | upload.fields
    if upload.fields.get("content") not in _CONTENTS:
        message = f"An upload needs the field `content` before its file, with one of {', '.join(_CONTENTS)}"
        raise HttpError(HTTPStatus.BAD_REQUEST, message)
    return upload
