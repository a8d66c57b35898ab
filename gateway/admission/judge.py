# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The verdict on one call: confirm the caller's rights, find who pays, and ask admission."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from http import HTTPStatus
from typing import Any, TypeVar

from ...plugins.module_utils._core.errors import BadRequestError, QuotaError, RefusedError, UnknownUsageError
from ...plugins.module_utils._core.scopes import TOTAL
from ...plugins.module_utils._policy.keys import CONTACT
from ...plugins.module_utils._policy.model import DamagedRecordError
from ...plugins.module_utils._pve.accounting.usage import Accountant, Depth
from ...plugins.module_utils._pve.admission.admission import Admission
from ...plugins.module_utils._pve.admission.question import Decision, Purpose, Question
from ...plugins.module_utils._pve.admission.rounds import Round
from ...plugins.module_utils._pve.pricing.price import price_requests
from ...plugins.module_utils._pve.pricing.request import Request
from ...plugins.module_utils._pve.store.holds import Hold
from ...plugins.module_utils._pve.store.quotas import quotas_for
from ...plugins.module_utils._service.decisions import who_pays
from ..proxy.reading import Params
from ..proxy.replies import HttpError
from .batches import Batches
from .callers import Caller
from .context import Context
from .denials import Denial
from .new_guests import project_with_room
from .payers import RequestsByAccount, VmidInUseError
from .translate import Translation
from .write import PATIENCE, Write, client_has_gone

_ADVICE_SECONDS = 3
_T = TypeVar("_T")


@dataclass
class CallVerdict:
    verdict: str = "admitted"  # or admin, denied, refused, error
    error: HttpError | None = None  # what the caller is told
    message: str = ""  # what the log is told, which may be more
    params: Params = field(default_factory=dict)  # to be set in the call
    digests: dict[int, str] = field(default_factory=dict)
    holds: list[Hold] = field(default_factory=list)
    accounts: list[dict[str, Any]] = field(default_factory=list)  # for the log: each payer's verdict
    blocked_by_hold: bool = False  # but for a hold, it might have been admitted
    send_by: float = float("inf")  # on the monotonic clock


@dataclass
class CallAdmission:
    """The admission of one call, for each account that pays for a part of it."""

    context: Context
    batches: Batches
    write: Write
    translation: Translation
    caller: Caller

    def __post_init__(self) -> None:
        self._result = CallVerdict()
        self._pool: str | None = None  # the one that is being judged
        self._contact: str | None = None  # of the caller's own record
        self._admin_note = ""  # for an admin, who would not see why a call that admins may make is refused

    async def run(self) -> CallVerdict:
        """Judge the call. Unless it is admitted, nothing stays held."""
        try:
            await self._admit_call()
        except HttpError as error:
            self._pool = None
            note = self._admin_note if error is self.translation.refusal else ""
            verdict = "error" if error.status == HTTPStatus.TOO_MANY_REQUESTS else "refused"
            await self._turn_down(verdict, replace(error, message=error.message + note))
        except BadRequestError as error:
            await self._turn_down("refused", cannot_price(self.write, str(error) + self._admin_note))
        except (RefusedError, DamagedRecordError) as error:
            self._result.blocked_by_hold = isinstance(error, VmidInUseError)
            await self._turn_down("refused", HttpError(HTTPStatus.BAD_REQUEST, str(error) + self._admin_note))
        except QuotaError as error:
            message = f"The quota cannot be checked: {error}"
            await self._turn_down("error", HttpError(HTTPStatus.INTERNAL_SERVER_ERROR, message))
        except BaseException:
            self.batches.releases.withdraw(self._result.holds)
            raise
        return self._result

    async def _admit_call(self) -> None:
        try:
            async with asyncio.timeout_at(self.write.deadline):
                seen = await self.batches.reading()
                questions = await self._in_thread(partial(self._questions, seen))
        except TimeoutError:
            raise UnknownUsageError(f"Proxmox did not answer within {PATIENCE} s. Try again in a minute") from None
        for pool, question in questions.items():
            self._pool = pool
            decision = await self._decide(Admission(question, self.batches.rng), seen)
            verdict, result = decision.verdict, self._result
            line = {**who_pays(question.account, self.caller.user), "vmids": list(decision.vmids), **verdict.document()}
            result.digests |= decision.digests
            if not verdict.admitted:
                result.blocked_by_hold = any(violation.held for violation in verdict.violations)
                await self._turn_down("denied", await self._denial(seen, decision), verdict.message)
            result.accounts.append(line)
            if result.error:
                return

    def _questions(self, seen: Round) -> dict[str, Question]:
        """Make the question for each pool that pays. It blocks."""
        quotas, user = quotas_for(seen.cluster, None), self.caller.user
        with contextlib.suppress(DamagedRecordError):
            self._contact = own.document.get(CONTACT) if (own := quotas.record(user)) else None
        if user in quotas.admins:
            if quotas.record(user) is None:
                self._result.verdict = "admin"
                return {}
            self._admin_note = f". {user} is an admin, but has a quota record, and so is bound like any user"
        if self.translation.refusal:
            raise self.translation.refusal
        payers = RequestsByAccount(seen, quotas, self.caller, self.translation)
        self._result.params = payers.params
        if payers.unpaid:
            self._refuse_growth(seen, payers.unpaid)
        # A call's hold lasts as its batch says, and then as long as its task.
        seconds = 0 if self.context.enforcing else None
        ask = partial(Question, actor=user, purpose=Purpose.CALL, caller=self.caller.identity, hold_seconds=seconds)
        return {pool: ask(quotas.owners[pool], requests) for pool, requests in sorted(payers.by_pool.items())}

    def _refuse_growth(self, seen: Round, requests: list[Request]) -> None:
        """Refuse to add to a guest that is no account's. It can be renamed, shrunk, moved and started."""
        vmids = sorted({request.target or 0 for request in requests})
        if arriving := seen.holds.creating().intersection(vmids):
            raise RefusedError(f"Guest {min(arriving)} is still being created. Try again when that is done")
        backups = any(request.definition.adds_backup for request in requests)
        price = price_requests(Accountant(seen.cluster, None, Depth(live_status=True, backups=backups)), requests, ())
        if any(meter.scope == TOTAL for meter in price.growth):
            raise RefusedError(
                f"Guest {', '.join(map(str, vmids))} is in no pool that has a quota, so only an admin can add to it. "
                "Have it moved to the pool of its owner"
            )
        self._result.digests |= price.digests

    async def _decide(self, admission: Admission, seen: Round) -> Decision:
        try:
            async with asyncio.timeout_at(self.write.deadline):
                await self.batches.decide(admission, seen, self.write.arrived, self._in_thread, self.write.client_waits)
        except TimeoutError:
            return admission.decision_after_waiting(PATIENCE)
        if admission.outcome is None:
            raise client_has_gone()
        if admission.is_granted:
            self._result.holds.append(admission.hold)
            self._result.send_by = min(self._result.send_by, admission.act_by)
        return admission.result()

    async def _in_thread(self, work: Callable[[], _T]) -> _T:
        return await self.context.workers.run(self.caller.user, work)

    async def _denial(self, seen: Round, decision: Decision) -> HttpError:
        inputs, user, project = decision.inputs, self.caller.user, None
        if inputs is None or inputs.payer.record is None:
            return HttpError(HTTPStatus.BAD_REQUEST, decision.verdict.message)
        now = int(time.time())
        with contextlib.suppress(QuotaError, HttpError, TimeoutError):  # the denial stands without this advice
            async with asyncio.timeout_at(min(time.monotonic() + _ADVICE_SECONDS, self.write.deadline + 1)):
                now = await self._in_thread(lambda: seen.cluster.now)
                project = await self._in_thread(partial(project_with_room, seen, inputs.question, user))
        return Denial(decision.verdict.violations, inputs, inputs.payer.record, user, now, project).error()

    async def _turn_down(self, verdict: str, error: HttpError, for_the_log: str = "") -> None:
        result = self._result
        self.batches.releases.withdraw(result.holds)
        result.holds, result.accounts = [], []
        result.verdict, result.message = verdict, for_the_log or error.message
        if self._pool and not await self._may_see(self._pool):
            what = "could not be checked" if verdict == "error" else "does not allow this"
            told = f"The quota that pays for this guest {what}. Its owner can see why, and you cannot (Pool.Audit)"
            error = HttpError(error.status, told)
        elif verdict == "error" or (verdict == "refused" and error.status == HTTPStatus.BAD_REQUEST):
            told = error.message.removesuffix(".")
            error = replace(error, message=told + (f". For help, ask {self._contact}" if self._contact else ""))
        result.error = replace(error, verdict=verdict)

    async def _may_see(self, pool: str) -> bool:
        with contextlib.suppress(QuotaError, TimeoutError):
            async with asyncio.timeout_at(self.write.deadline + _ADVICE_SECONDS):
                return await asyncio.to_thread(self.caller.may_see, pool)
        return False


def cannot_price(write: Write, why: str) -> HttpError:
    return HttpError(HTTPStatus.BAD_REQUEST, f"The quota gateway refuses {write}: {why}")
