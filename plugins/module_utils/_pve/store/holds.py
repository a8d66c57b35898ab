# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Holds as the cluster stores them: one pool beneath `uq/holds` for each batch, with its holds in the comment.

The holds of a batch are mostly alike, so the line has a table of what they share, and each hold points into it. It has
no subject, as its holds may be of many accounts. A line with a subject is one hold, as releases 1.0 and 1.1 wrote it.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from typing import Any

from ..._core.dimensions import BY_NAME
from ..._core.errors import UnknownUsageError
from ..._core.holds import Claim, GuestClaim
from ..._core.meters import Amounts, Meter
from ..._core.scopes import Scope
from ..._policy import accounts
from ..._policy.model import HOLDS_POOL, DamagedRecordError
from ..api.client import ApiError, Client, unless_missing
from . import comments, pools

HOLD_ID = re.compile(r"h[0-9a-f]{16}(?:-\d+)?")  # a pool's id must start with a letter
PRIVILEGES = {f"/pool/{HOLDS_POOL}": ["Pool.Allocate"], f"/pool/{HOLDS_POOL}/*": ["Pool.Allocate", "Pool.Audit"]}


class Purpose(StrEnum):
    """Who will act on a hold. A reservation pays for later tasks and calls on its guests, and a task for its calls."""

    RESERVE = "reserve"  # any other tool, later
    TASK = "task"  # the gated tasks that asked
    CALL = "call"  # the one API call that the gateway passes on


@dataclass(frozen=True)
class Hold:
    id: str  # that of its batch, and for all but the batch's first hold `-<number>`
    claim: Claim
    created: int = 0
    expires: int = 0
    granted: bool = False
    done: bool = False  # its work has ended
    purpose: Purpose = Purpose.RESERVE
    caller: str | None = None
    pool: str | None = None  # where a new guest must land
    vmids: tuple[int, ...] = ()  # a task on one of these guests, on one of these nodes, keeps it alive
    nodes: tuple[str, ...] = ()
    jobs: bool = False  # so does a task that names no guest: a job over several, or an upload's
    ha: tuple[int, ...] = ()  # and what HA has been asked to do with one of these, and has not done yet
    after: tuple[str, ...] = ()  # the undecided batches that its owner had seen before writing it

    @property
    def batch(self) -> str:
        return batch_of(self.id)

    @property
    def charged(self) -> list[int]:
        """Its guests, but for those that it only copies from."""
        parts = self.claim.guests.items()
        return [int(vmid) for vmid, part in parts if part.creates or part.changes or part.growth] or list(self.vmids)


def batch_of(hold_id: str) -> str:
    return hold_id.partition("-")[0]


def pool_of(batch: str) -> str:
    return f"{HOLDS_POOL}/{batch}"


def size_of_all(pool_comments: Mapping[str, str]) -> int:
    return sum(map(len, pools.beneath(pool_comments, HOLDS_POOL).values()))


def fetch(client: Client, batch: str) -> Sequence[Hold]:
    return decode(batch, pools.fetch(client, pool_of(batch)) or "")


def create(client: Client, batch: str, holds: Collection[Hold], existing: Collection[str]) -> bool:
    """Store a new batch. Returns False if it was there already."""
    try:
        return pools.create(client, pool_of(batch), encode(holds), existing=existing)
    except ApiError as error:
        if error.status == 403 and HOLDS_POOL not in existing:
            raise UnknownUsageError(
                f"Pool {HOLDS_POOL} does not exist yet: provision the cluster first ({error})"
            ) from error
        raise


def rewrite(client: Client, batch: str, holds: Collection[Hold]) -> None:
    """Store these as the batch's holds, or delete the batch if they are all done. One that was swept stays gone."""
    if all(hold.done for hold in holds):
        pools.delete(client, pool_of(batch))
        return
    with unless_missing():
        pools.write_comment(client, pool_of(batch), encode(holds))


def encode(holds: Collection[Hold]) -> str:
    shared: list[dict[str, Any]] = []

    def place_of(values: Mapping[str, Any]) -> int:
        entry = {key: value for key, value in values.items() if value}
        if entry not in shared:
            shared.append(entry)
        return shared.index(entry)

    def row(hold: Hold) -> list[Any]:
        named = ("created", "expires", "granted", "done", "purpose", "caller", "nodes", "jobs", "ha", "after")
        terms = {name: getattr(hold, name) for name in named} | {"unnamed": _encode_amounts(hold.claim.unnamed)}
        if set(map(str, hold.vmids)) != hold.claim.guests.keys():
            terms["vmids"] = [hold.vmids]
        guests = [(int(vmid), place_of(_encode_guest(part))) for vmid, part in hold.claim.guests.items()]
        return [hold.id.removeprefix(hold.batch), hold.claim.account, hold.pool, place_of(terms), guests]

    return comments.encode("", {"holds": [*map(row, holds)], "shared": shared})


@lru_cache(maxsize=64)  # a busy gateway reads the same batches many times
def decode(batch: str, comment: str) -> Sequence[Hold]:
    """Parse a batch's holds. A comment with no line of ours has none."""
    if subject := comments.subject(comment):
        return comments.read(comment, subject, lambda stored: [_decode_single(batch, subject, stored)]) or ()
    return comments.read(comment, "", lambda stored: _decode_batch(batch, stored)) or ()


def account_of_damaged(comment: str) -> str | None:
    subject = comments.subject(comment)
    return subject and accounts.from_subject(subject)


def _decode_batch(batch: str, stored: Mapping[str, Any]) -> list[Hold]:
    shared = stored["shared"]
    parts = [_decode_guest(entry) for entry in shared]
    holds = []
    for suffix, account, pool, place, guests in stored["holds"]:
        terms, claimed = shared[place], {str(int(vmid)): parts[part] for vmid, part in guests}
        if not isinstance(account, str):
            raise DamagedRecordError("The stored line is damaged")
        claim = Claim(account, _decode_amounts(terms.get("unnamed", {})), claimed)
        holds.append(_hold(batch + suffix, claim, {**terms, "pool": pool, "vmids": terms.get("vmids", [claimed])[0]}))
    return holds


def _decode_single(name: str, subject: str, stored: Mapping[str, Any]) -> Hold:
    """Parse a line of one hold. Release 1.0 stored one sum, and 1.1 added `claim`, which has it guest by guest."""
    account, details = accounts.from_subject(subject), stored.get("claim", {})
    if details.get("version") != 1:
        guest = stored["guest"] and str(int(stored["guest"]))
        return _hold(name, Claim.to_create(account, _decode_amounts(stored["amounts"]), guest), stored)
    guests = {str(int(vmid)): _decode_guest(part) for vmid, part in details["guests"].items()}
    return _hold(name, Claim(account, _decode_amounts(details.get("unnamed", {})), guests), {**stored, **details})


def _hold(name: str, claim: Claim, terms: Mapping[str, Any]) -> Hold:
    return Hold(
        name,
        claim,
        created=int(terms["created"]),
        expires=int(terms["expires"]),
        granted=bool(terms.get("granted")),
        done=bool(terms.get("done")),
        purpose=Purpose(terms.get("purpose", Purpose.RESERVE)),
        caller=terms.get("caller"),
        pool=terms["pool"] and str(terms["pool"]),
        vmids=tuple(map(int, terms["vmids"])),
        nodes=tuple(map(str, terms.get("nodes", ()))),
        jobs=bool(terms.get("jobs")),
        ha=tuple(map(int, terms.get("ha", ()))),
        after=tuple(map(str, terms.get("after", ()))),
    )


def _encode_guest(part: GuestClaim) -> dict[str, Any]:
    return {
        "size": _encode_amounts(part.size),
        "growth": _encode_amounts(part.growth),
        "creates": part.creates,
        "changes": " ".join(sorted(part.changes)),
        "relies": " ".join(sorted(part.relies_on)),
        "retry": part.retry_key,
    }


def _decode_guest(stored: Mapping[str, Any]) -> GuestClaim:
    return GuestClaim(
        size=_decode_amounts(stored.get("size", {})),
        growth=_decode_amounts(stored.get("growth", {})),
        creates=bool(stored.get("creates")),
        changes=frozenset(stored.get("changes", "").split()),
        relies_on=frozenset(stored.get("relies", "").split()),
        retry_key=stored.get("retry"),
    )


def _encode_amounts(amounts: Amounts) -> dict[str, dict[str, int]]:
    by_scope: dict[str, dict[str, int]] = {}
    for meter, amount in amounts.items():
        by_scope.setdefault(str(meter.scope), {})[meter.name] = amount
    return by_scope


def _decode_amounts(stored: Mapping[str, Mapping[str, Any]]) -> Amounts:
    return {
        Meter(BY_NAME[dimension], item, Scope.parse(scope)): max(int(amount), 0)
        for scope, figures in stored.items()
        for meter, amount in figures.items()
        for dimension, _dot, item in [meter.partition(".")]
        if dimension in BY_NAME  # one from a newer release limits nothing here
    }
