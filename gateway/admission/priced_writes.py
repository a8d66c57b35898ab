# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The way of a priced write: have it judged, log that, send on what was priced, and see to its holds."""

from __future__ import annotations

import time
from dataclasses import replace
from functools import partial
from http import HTTPStatus

from aiohttp import web

from ...plugins.module_utils._policy.accounts import ROOT
from ...plugins.module_utils._policy.names import default_pool
from ..metrics import DECISION_SECONDS, DECISIONS
from ..proxy.metrics import LIMITED
from ..proxy.reading import FORM, Params, encode
from ..proxy.replies import HttpError, document_in, leaves_outcome_open, outcome_of, task_in
from ..proxy.upstream import UpstreamError
from ..proxy.window import Window
from .batches import Batches
from .callers import Caller
from .context import Context
from .judge import CallAdmission, CallVerdict
from .releases import FollowedTask
from .translate import Translation
from .write import PATIENCE, Write, client_has_gone

RETRY_SECONDS = 10
LONGEST_WAIT = 24  # until a call is sent on
# Proxmox takes writes one at a time. Were a whole batch sent at once, the next one's hold would queue behind it.
SENT_AT_ONCE = 8
_ATTEMPTS = 3
# In the errors for a stale digest, of both VMs and containers.
_STALE = "by other user"


class PricedWrites:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._window = Window(SENT_AT_ONCE)
        self._batches = Batches(context.client)
        self.releases = self._batches.releases

    async def close(self) -> None:
        await self._batches.close()

    async def handle(self, write: Write, translation: Translation) -> web.StreamResponse:
        """Judge a write, and send it on."""
        try:
            if self._batches.overloaded:
                raise _too_busy()
            caller = await self._context.confirm(write, path=_likely_path(write, translation))
        except HttpError:
            if self._context.enforcing:
                raise
            return await replace(write, params=None).pass_on(self._context.proxy)
        attempts = _ATTEMPTS
        while True:
            verdict = await self.admit(write, translation, caller)
            if verdict.verdict == "admin" or not self._context.enforcing:
                # Observing changes one thing, or a pool user could create no guest without naming the pool.
                pool = verdict.params.get("pool")
                params = {**write.params, "pool": pool} if pool and write.params is not None else None
                return await replace(write, params=params).pass_on(self._context.proxy)
            reply = await self._send(write, translation, caller, verdict)
            _status, message = outcome_of(reply, write.target.format)
            attempts -= 1
            # A stale digest changes nothing. Where it was ours, the caller asked for no such check.
            if not (_STALE in message and attempts and translation.digests.keys().isdisjoint(write.params or ())):
                return reply

    async def admit(self, write: Write, translation: Translation, caller: Caller) -> CallVerdict:
        """Judge a write, and log the verdict. Raises its denial, unless that is only observed."""
        with self._batches.call():
            verdict = await self._judge(write, translation, caller)
        if verdict.error and self._context.enforcing:
            await self.releases.written()
            raise verdict.error
        return verdict

    async def _judge(self, write: Write, translation: Translation, caller: Caller) -> CallVerdict:
        began = judged = time.monotonic()
        admission = partial(CallAdmission, self._context, self._batches, write, translation, caller)
        verdict = CallVerdict("admin") if caller.user == ROOT else await admission().run()
        # A client can learn that its task is over before the gateway has.
        while verdict.blocked_by_hold and await self.releases.catch_up(caller.user, judged):
            if (judged := time.monotonic()) > write.arrived + PATIENCE / 2:
                break
            verdict = await admission().run()
        DECISIONS.labels(verdict.verdict).inc()
        DECISION_SECONDS.inc(time.monotonic() - began)

        requests = translation.requests
        facts = {"mode": self._context.settings.mode, "user": caller.user, "verdict": verdict.verdict}
        if not (verdict.verdict == "refused" and write.has_password):  # after an unescaped `&`, a part of it is a name
            facts["message"] = verdict.message
        operation = requests[0].operation if requests else None
        vmids = sorted({request.target for request in requests if request.target})
        lines = [{**facts, "operation": operation, "vmids": vmids, **account} for account in verdict.accounts or [{}]]
        logged = await self._context.log.record("decision", write, caller.identity, *lines)
        if not logged and verdict.verdict == "admitted" and self._context.enforcing:
            self.releases.withdraw(verdict.holds)
            message = "The quota gateway cannot write its audit log, and admits nothing. Tell your administrator"
            return CallVerdict("error", HttpError(HTTPStatus.SERVICE_UNAVAILABLE, message))
        return verdict

    async def _send(self, write: Write, translation: Translation, caller: Caller, verdict: CallVerdict) -> web.Response:
        """Send an admitted write on, and hand its holds to `releases` as the reply requires."""
        holds, api_format = verdict.holds, write.target.format
        try:
            reply = await self._send_in_turn(write, translation, caller, verdict)
        except HttpError as error:
            if isinstance(error, UpstreamError) and error.sent:
                await self.releases.after_lost_reply(holds)
            else:
                self.releases.withdraw(holds)
            await self.releases.written()
            raise
        status, _message = outcome_of(reply, api_format)
        if upid := task_in(reply, api_format):
            self.releases.follow(FollowedTask(upid, holds, caller.user, translation.hold_seconds_after_task or 0))
        elif status == HTTPStatus.OK and translation.hold_seconds_after_task is None:
            self.releases.leave(holds)
        else:
            if leaves_outcome_open(status) or (status == HTTPStatus.OK and not document_in(reply, api_format)):
                await self.releases.after_lost_reply(holds)
            else:
                self.releases.finish(holds)
            await self.releases.written()
        return reply

    async def _send_in_turn(
        self, write: Write, translation: Translation, caller: Caller, verdict: CallVerdict
    ) -> web.Response:
        """Wait for a place in the window, and send what was priced. Log a write that is not sent after all."""
        try:
            async with self._window.place(write.arrived + LONGEST_WAIT):
                if not write.client_waits():
                    raise client_has_gone()
                body = encode(_as_priced(write.params or {}, translation, verdict))
                self.releases.mark_sent(verdict.holds)
                return await write.send_with(self._context.upstream, body, {"Content-Type": FORM})
        except TimeoutError:
            error = _too_busy()
        except UpstreamError:
            raise
        except HttpError as not_sent:
            error = not_sent
        await self._context.log.record("dropped", write, caller.identity, {"message": error.message})
        raise error


def _too_busy() -> HttpError:
    LIMITED.labels("calls").inc()
    message = f"The quota gateway is too busy, and sent nothing on. Try again in {RETRY_SECONDS} seconds"
    return HttpError(HTTPStatus.TOO_MANY_REQUESTS, message, retry_after=RETRY_SECONDS)


def _likely_path(write: Write, translation: Translation) -> str:
    """Guess a path on which the caller needs privileges. Asking for those confirms the credential too."""
    if translation.needs:
        return next(iter(translation.needs[0]))
    pool = (write.params or {}).get("pool") or (write.credential and default_pool(write.credential.user))
    return f"/pool/{pool}"


def _as_priced(params: Params, translation: Translation, verdict: CallVerdict) -> Params:
    """Return what to send. The digest goes even with a write that adds nothing: on another config it might."""
    if time.monotonic() > verdict.send_by:
        raise HttpError(HTTPStatus.SERVICE_UNAVAILABLE, "The quota gateway stalled, and sent nothing on. Try again")
    digests = {name: verdict.digests[vmid] for name, vmid in translation.digests.items() if vmid in verdict.digests}
    if any(params.get(name) not in (None, "", digest) for name, digest in digests.items()):
        raise HttpError(HTTPStatus.INTERNAL_SERVER_ERROR, "checksum mismatch (file change by other user?)")
    return {**params, **verdict.params, **digests}
