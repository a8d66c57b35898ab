# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The verdict on one write: confirm the caller's rights, find who pays, and ask admission. All of it blocks."""

from __future__ import annotations

import contextlib
import logging
import time
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any

from ...plugins.module_utils._core.errors import BadRequestError, QuotaError, RefusedError
from ...plugins.module_utils._core.scopes import TOTAL
from ...plugins.module_utils._policy import accounts
from ...plugins.module_utils._policy.model import DamagedRecordError, Quotas
from ...plugins.module_utils._pve.accounting.usage import Accountant, Depth
from ...plugins.module_utils._pve.admission.admit import admit
from ...plugins.module_utils._pve.admission.holds import Round, begin_round
from ...plugins.module_utils._pve.admission.question import Purpose, Question
from ...plugins.module_utils._pve.admission.release import release
from ...plugins.module_utils._pve.api.client import ApiError, Client
from ...plugins.module_utils._pve.pricing.price import price_requests
from ...plugins.module_utils._pve.pricing.request import Request
from ...plugins.module_utils._pve.store.quotas import quotas_for
from ..proxy.reading import Params
from ..proxy.replies import HttpError
from .callers import Caller
from .payers import Billing, VmidInUseError
from .translate import Translation

# How long a write waits for another on the same guest. Clients give up after about 30 s.
PATIENCE = 15
# A hold lives on while Proxmox's task runs. This has only to last until there is one, also if the gateway dies.
HOLD_SECONDS = 90
# pveproxy may take 30 s to hand a request on, and the nodes' clocks may differ by 30 s.
SEND_WITHIN = HOLD_SECONDS - 60

log = logging.getLogger(__name__)


@dataclass
class Ruling:
    verdict: str = "admitted"  # or admin, denied, refused, error
    error: HttpError | None = None  # what the caller is told
    message: str = ""  # what the log is told, which may be more
    params: Params = field(default_factory=dict)  # to be set in the call
    digests: dict[int, str] = field(default_factory=dict)
    holds: list[str] = field(default_factory=list)
    accounts: list[dict[str, Any]] = field(default_factory=list)  # for the log: each one's verdict
    held_up: bool = False  # but for a hold, it might have been admitted
    send_by: float = float("inf")  # on the monotonic clock


class Judge:
    def __init__(self, client: Client, caller: Caller, call: str, *, holding: bool) -> None:
        """`call` is the method and the route, for messages."""
        self._client = client
        self._caller = caller
        self._call = call
        self._holding = holding
        self._ruling = Ruling()
        self._hidden: str | None = None  # the pool that is being judged, if the caller may not see it
        self._why_bound = ""  # for an admin, who would not see why a call that admins may make is refused

    def rule(self, translation: Translation | HttpError) -> Ruling:
        """`translation` is an error if only an admin may make the call. Unless it is admitted, nothing stays held."""
        try:
            self._rule(translation)
        except HttpError as error:
            why_bound = self._why_bound if error is translation else ""
            self._turn_down("refused", error.status, error.message + why_bound, discreetly=False)
        except BadRequestError as error:
            message = cannot_price(self._call, str(error)).message
            self._turn_down("refused", HTTPStatus.FORBIDDEN, message + self._why_bound)
        except (RefusedError, DamagedRecordError) as error:
            self._ruling.held_up = isinstance(error, VmidInUseError)
            self._turn_down("refused", HTTPStatus.FORBIDDEN, str(error) + self._why_bound)
        except QuotaError as error:
            self._turn_down("error", HTTPStatus.SERVICE_UNAVAILABLE, _unknown(error))
        return self._ruling

    def _rule(self, translation: Translation | HttpError) -> None:
        try:
            seen = begin_round(self._client, holding=self._holding)
            quotas, user = quotas_for(seen.cluster, None), self._caller.user
            if user in quotas.admins:
                if quotas.record(user) is None:
                    self._ruling.verdict = "admin"
                    return
                self._why_bound = f". {user} is an admin, but has a quota record, and so is bound like any user"
        except QuotaError:
            if not isinstance(translation, HttpError):
                raise
        if isinstance(translation, HttpError):
            raise translation
        bill = Billing(seen, quotas, self._caller).bill(translation)
        self._ruling.params = bill.params
        if bill.unpaid:
            self._refuse_growth(seen, bill.unpaid)
        # Only the first admission can go on from this round: the others must see its hold.
        for place, (pool, requests) in enumerate(sorted(bill.by_pool.items())):
            if self._ruling.error is None:
                self._admit(quotas, pool, requests, None if place else seen)

    def _refuse_growth(self, seen: Round, requests: list[Request]) -> None:
        """A guest that is no account's can be renamed, shrunk, moved and started, since all that adds nothing."""
        vmids = sorted({request.target or 0 for request in requests})
        if arriving := seen.holds.creating().intersection(vmids):
            raise RefusedError(f"Guest {min(arriving)} is still being created. Try again when that is done")
        backups = any(request.operation == "backup" for request in requests)
        price = price_requests(Accountant(seen.cluster, None, Depth(live_status=True, backups=backups)), requests, ())
        if any(meter.scope == TOTAL for meter in price.growth):
            raise RefusedError(
                f"Guest {', '.join(map(str, vmids))} is in no pool that has a quota, so only an admin can add to it. "
                "Have it moved to the pool of its owner"
            )
        self._ruling.digests |= price.digests

    def _admit(self, quotas: Quotas, pool: str, requests: list[Request], first: Round | None) -> None:
        caller, ruling = self._caller, self._ruling
        self._hidden = None if caller.may_see(pool) else pool
        question = Question(
            quotas.owners[pool],
            requests,
            actor=caller.user,
            purpose=Purpose.CALL,
            caller=caller.identity,
            hold_seconds=HOLD_SECONDS if self._holding else None,
            patience=PATIENCE,
        )
        decision = admit(self._client, question, first)
        verdict = decision.verdict
        project = accounts.project_of(question.account)
        who = {"user": caller.user, "project": project} if project else {"user": question.account}
        ruling.accounts.append({**who, "vmids": list(decision.vmids), **verdict.document()})
        ruling.digests |= decision.digests
        if verdict.hold:
            ruling.holds.append(verdict.hold)
            ruling.send_by = min(ruling.send_by, time.monotonic() + SEND_WITHIN)
        if not verdict.admitted:
            ruling.held_up = any(violation.held for violation in verdict.violations)
            self._turn_down("denied", HTTPStatus.FORBIDDEN, verdict.message)

    def _turn_down(self, verdict: str, status: int, message: str, *, discreetly: bool = True) -> None:
        ruling, told = self._ruling, message
        if discreetly and self._hidden:
            what = "could not be checked" if verdict == "error" else "does not allow this"
            told = f"The quota that pays for this guest {what}. Its owner can see why, and you cannot (Pool.Audit)"
        ruling.verdict, ruling.error, ruling.message = verdict, HttpError(status, told), message
        give_back(self._client, ruling.holds)
        ruling.holds = []


def cannot_price(call: str, why: str) -> HttpError:
    return HttpError(HTTPStatus.FORBIDDEN, f"The quota gateway refuses {call}: {why}")


def give_back(client: Client, holds: list[str], *, outcome_known: bool = True) -> list[str]:
    """Returns those that are kept because Proxmox's work may go on. A hold that cannot be released expires."""
    kept = []
    for hold in holds:
        with contextlib.suppress(QuotaError):
            released = release(client, None, hold, outcome_known=outcome_known)
            if released.outside_pool:
                log.warning("%s", released.outside_pool)
            if released.kept:
                kept.append(hold)
    return kept


def _unknown(error: BaseException) -> str:
    cause = error if isinstance(error, ApiError) else error.__cause__
    if isinstance(cause, ApiError) and cause.status == HTTPStatus.UNAUTHORIZED:
        return "The quota cannot be checked: Proxmox does not accept the gateway's own token. Tell your administrator"
    return f"The quota cannot be checked: {error}"
