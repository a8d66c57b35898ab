# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Give a boost, and end one. Both are written with the caller's own credential, and logged."""

from __future__ import annotations

import json
import random
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from http import HTTPStatus
from typing import Any, Final

from aiohttp import web

from ...plugins.module_utils._core.amounts import KIB
from ...plugins.module_utils._core.errors import QuotaError
from ...plugins.module_utils._core.meters import Meter
from ...plugins.module_utils._host.audit_log import AuditLogError
from ...plugins.module_utils._policy import names
from ...plugins.module_utils._policy.given_boosts import can_raise
from ...plugins.module_utils._policy.keys import read_boost
from ...plugins.module_utils._policy.model import Record
from ...plugins.module_utils._policy.places import Place
from ...plugins.module_utils._pve.access import size
from ...plugins.module_utils._pve.access.snapshot import Snapshot
from ...plugins.module_utils._pve.store import boosts, pools
from ...plugins.module_utils._pve.store.boosts import StoredBoost
from ...plugins.module_utils._report import units
from ..admission.callers import Caller
from ..admission.user_cfg import snapshot_with_room
from ..proxy.replies import HttpError
from .managed import require_managed
from .visit import Visit, json_reply

MOST_BYTES: Final = 64 * KIB  # of `user.cfg`, for all of one person's boosts: about 300
_ATTEMPTS: Final = 4
_NAMES: Final = {"user": names.user, "project": names.project_account}


def give(visit: Visit) -> web.Response:
    # The time comes first, so that ids sort by age.
    boost = StoredBoost(visit.caller.user, f"b{visit.cluster.now:x}{secrets.token_hex(4)}", *_read(visit.body))
    try:
        _give(visit, boost)
    except HttpError as error:
        with suppress(AuditLogError):
            _log(visit, boost, "refused", message=error.message)
        raise
    with _withdrawn_on_failure(visit.caller, boost):
        _log(visit, boost, "given")
    return json_reply({"id": boost.id})


def end(visit: Visit) -> web.Response:
    named = (boost for boost in boosts.decode(visit.cluster.comments) if boost.id == visit.in_path["id"])
    if not (found := [boost for boost in named if may_end(visit, boost.author)]):
        raise HttpError(HTTPStatus.NOT_FOUND, "You gave no such boost. Only its author or an admin can end one")
    for boost in found:
        pools.delete(visit.caller.client, boost.poolid)
        with suppress(AuditLogError):  # the line is on standard error all the same
            _log(visit, boost, "ended")
    return json_reply({})


def may_end(visit: Visit, author: str) -> bool:
    caller = visit.caller
    theirs = author == caller.user or caller.user in visit.boost_rules.admins
    return theirs and caller.may(f"/pool/{boosts.parent_of(author)}", "Pool.Allocate")


def why_cannot_boost(visit: Visit, record: Record) -> str | None:
    """Say why the caller can give no boost at all to an account that they manage."""
    rules, caller, user = visit.boost_rules, visit.caller, visit.caller.user
    if not rules.may_give(user, record):
        if record.is_managed_by(user, rules.group_members):
            return "You are a member of this account, so ask another of its managers to boost it"
        return "You can boost this account once the policy lists you as an admin, or as its manager"
    if user not in rules.admins and not record.manager_boosts.amounts:
        return "This account's policy lets its managers give no boosts, so ask an administrator"
    if record.expires and record.expires < rules.today:
        return f"This account expired after {record.expires}, so it could not use more room"
    if not caller.may(f"/pool/{boosts.parent_of(user)}", "Pool.Allocate"):
        if caller.identity != user:
            return "This API token cannot give boosts. Log in, or use a token without privilege separation"
        return "You can give boosts after the next provisioning run. Ask an administrator for one"
    return None


def _read(body: bytes) -> tuple[str, dict[str, Any]]:
    """Parse a request's body into the account and the boost's keys."""
    asked = None
    with suppress(ValueError, RecursionError):
        asked = json.loads(body)
    if not isinstance(asked, dict) or len(kinds := asked.keys() & _NAMES.keys()) != 1:
        raise _refusal("Send a JSON object with either `user` or `project`, and the keys of a boost")
    (kind,), top = kinds, Place()
    account = (top / kind).read(_NAMES[kind], asked.pop(kind))
    with suppress(QuotaError):  # too many problems to go on
        if (keys := (top / "boost").read(read_boost, asked)) and account:
            return account, keys
    raise _refusal("; ".join(top.problems[:5]))


def _give(visit: Visit, boost: StoredBoost) -> None:
    """Check, write, and check again. Of two managers at once, at least one sees the other's boost and tries anew."""
    cluster, caller = visit.cluster, visit.caller
    for attempt in range(1, _ATTEMPTS + 1):
        _check(replace(visit, cluster=cluster), boost)
        snapshot_with_room(cluster)
        for pool in boosts.spent(cluster.comments, cluster.today):
            if boosts.author_of(pool) == boost.author:
                pools.delete(caller.client, pool)
        with suppress(HttpError), _withdrawn_on_failure(caller, boost):
            pools.create(caller.client, boost.poolid, boost.line, existing=cluster.comments)
            return _check(replace(visit, cluster=cluster.anew(after=boost.poolid)), boost)
        cluster.client.sleep(random.uniform(0, 0.3 * attempt))
        cluster = cluster.anew()
    raise HttpError(HTTPStatus.SERVICE_UNAVAILABLE, "Others are boosting this account just now. Try again")


@contextmanager
def _withdrawn_on_failure(caller: Caller, boost: StoredBoost) -> Iterator[None]:
    try:
        yield
    except (HttpError, QuotaError):
        pools.delete(caller.client, boost.poolid)
        raise


def _check(visit: Visit, boost: StoredBoost) -> None:
    require_managed(visit, boost.account)
    cluster, record = visit.cluster, visit.quotas.unboosted.record(boost.account)
    assert record  # it has a pool
    if reason := why_cannot_boost(visit, record):
        raise HttpError(HTTPStatus.FORBIDDEN, reason)
    if problems := list(_problems(visit, record, boost)):
        raise _refusal(". ".join(problems))
    lasting = (each for each in boosts.decode(cluster.comments) if not each.ended(cluster.today))
    theirs = {each.poolid: each.line for each in (*lasting, boost) if each.author == boost.author}
    if size.estimate(Snapshot(pools=theirs)) > MOST_BYTES:
        raise _refusal(f"Your {len(theirs) - 1} boosts fill the {MOST_BYTES // KIB} KiB that you have. End some first")


def _problems(visit: Visit, record: Record, stored: StoredBoost) -> Iterator[str]:
    rules, boost = visit.boost_rules, stored.given(record.pool)
    if boost.last < rules.today:
        yield f"Its last day, {boost.last}, has passed. Today is {rules.today} (UTC)"
    if boost.last > (latest := rules.last_day(boost.author, record)):
        yield f"A manager's boost can last {record.manager_boosts.days} days, so until {latest} at most"
    if not boost.amounts:
        yield "It adds nothing"
    others = rules.counted(record, (each for each in boosts.given_to(visit.cluster, record) if each != boost))
    room = rules.room(record, others, boost.first, boost.last)
    for meter, amount in boost.amounts.items():
        if not can_raise(record, meter):
            yield f"{units.title(meter.name)} has no limit to raise, or is not granted to this account"
        elif boost.author not in rules.admins and amount > room.get(meter, 0):
            named, cap = partial(_named, meter), record.manager_boosts.amounts.get(meter, 0)
            yield (
                f"You asked for {named(amount)}, and can add {named(room.get(meter, 0))}: "
                f"this account's managers together may add {named(cap)}"
            )


def _named(meter: Meter, amount: int) -> str:
    return units.named(meter.name, meter.dimension.figure(amount))


def _log(visit: Visit, boost: StoredBoost, verdict: str, **facts: str) -> None:
    visit.log("boost", boost.account, verdict=verdict, id=boost.id, given_by=boost.author, boost=boost.keys, **facts)


def _refusal(message: str) -> HttpError:
    return HttpError(HTTPStatus.BAD_REQUEST, message)
