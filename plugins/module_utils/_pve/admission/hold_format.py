# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A hold, and the line in a pool's comment that stores it.

Release 1.0 reads `guest` and `amounts`, and ignores other keys. So these two always hold the whole claim as one sum,
and the claim guest by guest stands beside them under `claim`, with a version of its own. A reader that does not know
that version falls back on the sum, which is never too small.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..._core.dimensions import DIMENSIONS
from ..._core.holds import Claim, GuestClaim
from ..._core.meters import Amounts, Meter
from ..._core.scopes import Scope
from ..._policy import accounts
from ..._policy.model import HOLDS_POOL, DamagedRecordError
from ..store import comments
from .question import Purpose

CLAIM_VERSION = 1


@dataclass(frozen=True)
class Hold:
    id: str
    claim: Claim
    total: Amounts  # the claim as one sum
    created: int
    expires: int
    granted: bool = False
    purpose: Purpose = Purpose.RESERVE
    caller: str | None = None
    pool: str | None = None  # where a new guest must land
    vmids: tuple[int, ...] = ()  # a task on one of these guests, on one of these nodes, keeps it alive
    nodes: tuple[str, ...] = ()
    jobs: bool = False  # so does a backup job over several guests
    ha: tuple[int, ...] = ()  # and what HA has been asked to do with one of these, and has not done yet

    @property
    def poolid(self) -> str:
        return f"{HOLDS_POOL}/{self.id}"

    @property
    def seniority(self) -> tuple[int, str]:
        return self.created, self.id

    @property
    def charged(self) -> list[int]:
        """Its guests, but for those that it only copies from."""
        parts = self.claim.guests.items()
        return [int(vmid) for vmid, part in parts if part.creates or part.changes or part.growth] or list(self.vmids)


def encode(hold: Hold) -> str:
    claim = hold.claim
    parts = {vmid: _encode_guest(part) for vmid, part in claim.guests.items()}
    sized = [vmid for vmid, part in claim.guests.items() if part.ceiling]
    one_new_guest = len(sized) == 1 and sized == claim.created and not claim.unnamed
    details = {"purpose": hold.purpose, "caller": hold.caller, "ha": hold.ha, "unnamed": _encode_amounts(claim.unnamed)}
    payload = {
        **{name: getattr(hold, name) for name in ("created", "expires", "granted", "pool", "vmids", "nodes", "jobs")},
        "guest": sized[0] if one_new_guest else None,
        "amounts": _encode_amounts(hold.total),
        "claim": {"version": CLAIM_VERSION, "guests": parts, **_without_empty(details)},
    }
    return comments.encode(accounts.to_subject(claim.account), payload)


def decode(poolid: str, comment: str) -> Hold | None:
    """None for a comment with no line of ours."""
    line = comments.decode(comment)
    if line is None:
        return None
    name, account, stored = poolid.removeprefix(f"{HOLDS_POOL}/"), accounts.from_subject(line.subject), line.payload
    try:
        total = _decode_amounts(stored["amounts"])
        claim = Claim.to_create(account, total, stored["guest"] and str(int(stored["guest"])))
        details = stored["claim"] if stored.get("claim", {}).get("version") == CLAIM_VERSION else {}
        if details:
            guests = {str(int(vmid)): _decode_guest(part) for vmid, part in details["guests"].items()}
            claim = Claim(account, _decode_amounts(details.get("unnamed", {})), guests)
        return Hold(
            name,
            claim,
            total,
            created=int(stored["created"]),
            expires=int(stored["expires"]),
            granted=bool(stored["granted"]),
            purpose=Purpose(details.get("purpose", Purpose.RESERVE)),
            caller=details.get("caller"),
            pool=stored["pool"],
            vmids=tuple(map(int, stored["vmids"])),
            nodes=tuple(map(str, stored["nodes"])),
            jobs=bool(stored["jobs"]),
            ha=tuple(map(int, details.get("ha", ()))),
        )
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
        raise DamagedRecordError(f"The hold {name} is damaged") from error


def _without_empty(values: Mapping[str, Any]) -> dict[str, Any]:
    """Every hold takes room in `user.cfg`, so what is empty is left out."""
    return {key: value for key, value in values.items() if value}


def _encode_guest(part: GuestClaim) -> dict[str, Any]:
    return _without_empty(
        {
            "size": _encode_amounts(part.size),
            "growth": _encode_amounts(part.growth),
            "creates": part.creates,
            "changes": " ".join(sorted(part.changes)),
            "relies": " ".join(sorted(part.relies_on)),
            "retry": part.retry_key,
        }
    )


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
    known = {dimension.name: dimension for dimension in DIMENSIONS}
    return {
        Meter(known[dimension], item, Scope.parse(scope)): max(int(amount), 0)
        for scope, figures in stored.items()
        for meter, amount in figures.items()
        for dimension, _dot, item in [meter.partition(".")]
        if dimension in known  # one from a newer release limits nothing here
    }
