# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Limits, and what would free room under them, in words for someone who has never seen the policy."""

from __future__ import annotations

import math
from collections.abc import Iterator
from datetime import date

from ...plugins.module_utils._core.dimensions import CORES, DISK, INSTANCES, MEMORY
from ...plugins.module_utils._core.scopes import NODE, PER_GUEST, RUNNING, Scope
from ...plugins.module_utils._report.model import GuestRow, MeterRow, Owner
from ...plugins.module_utils._report.text import figure

_TITLES = {
    "cores": "CPU cores",
    "instances": "Guests",
    "disk": "Disk on {}",
    "net-rate": "Network rate",
    "cpu-types": "Guests with CPU type {}",
    "pci": "PCI device {}",
}
_BADGES = {"ok": "Room left", "near": "Nearly full", "over": "Over quota", "unknown": "Not known"}
_SHRINKS = (CORES.name, MEMORY.name)
_MOST_NAMED = 3


def title(meter: MeterRow) -> str:
    text = _TITLES.get(meter.family, meter.family.capitalize())
    text = text.format(meter.item) if meter.item else text.removesuffix(" on {}")
    scope = Scope.parse(meter.within)
    places = {NODE.kind: f" (node {scope.node})", PER_GUEST.kind: " (largest guest)", RUNNING.kind: " (running)"}
    return text + places.get(scope.kind, "")


def amount(value: float | None, unit: str) -> str:
    return " ".join(filter(None, _in_unit_of(value, value or 0, unit)))


def share(meter: MeterRow) -> tuple[str, str]:
    """The figure in use, and what follows it: `10` and `of 16 GiB`."""
    limited = meter.limit != math.inf
    used, unit = _in_unit_of(meter.used, meter.limit if limited else meter.used or 0, meter.unit)
    return used, f"of {amount(meter.limit, meter.unit)}" if limited else unit


def _in_unit_of(value: float | None, scale: float, unit: str) -> tuple[str, str]:
    divisor, unit = (1024, "GiB") if unit == "MiB" and scale >= 1024 else (1, unit)
    return ("?" if value is None else figure(value / divisor)), unit


def left(meter: MeterRow) -> str:
    if meter.used is None:
        return "not known right now"
    if meter.limit == math.inf:
        return "no limit"
    room = meter.limit - meter.used
    return f"{amount(abs(room), meter.unit)} {'left' if room > 0 else 'over'}" if room else "full"


def has_expired(account: Owner, today: date) -> bool:
    return bool(account.expires) and date.fromisoformat(account.expires) < today


def badge(account: Owner, today: date) -> str:
    full = account.state == "near" and account.pressure == 1
    return "Expired" if has_expired(account, today) else "Full" if full else _BADGES[account.state]


def notices(account: Owner, today: date) -> Iterator[str]:
    if account.error:
        yield f"Usage cannot be read right now, so nothing can grow. {account.error}"
    elif account.state == "over":
        yield "This account is over a limit. Its guests stay as they are, but can get no more of what is over."
    if account.locked:
        yield f"This account expired after {account.expires}, and is locked. Ask an administrator to extend it."
    elif has_expired(account, today):
        yield (
            f"This account expired after {account.expires}, so no guest can be created, grown or started. "
            "Ask an administrator to extend it."
        )
    elif account.expires:
        yield f"Guests can be created, grown or started until {account.expires}."
    for boost in account.boosts:
        yield f"Extra room: {boost}."


def advice(account: Owner) -> Iterator[str]:
    """For each limit that is nearly reached, the guests that take most of it. Stopped ones come first."""
    for meter in account.meters:
        scope = Scope.parse(meter.within)
        if meter.state not in ("near", "over") or scope == PER_GUEST:
            continue
        guests = [
            guest
            for guest in account.guests
            if _taken(guest, meter) and scope.node in ("", guest.node) and (scope != RUNNING or _runs(guest))
        ]
        guests.sort(key=lambda guest: (_runs(guest), -_taken(guest, meter)))
        if named := " or ".join(_described(guest, meter) for guest in guests[:_MOST_NAMED]):
            verb = "shut down" if scope == RUNNING else "shrink or delete" if meter.family in _SHRINKS else "delete"
            yield f"{title(meter)}: {verb} {named}."
        else:
            yield f"{title(meter)}: remove what you no longer need, or ask an administrator for more."


def _runs(guest: GuestRow) -> bool:
    return guest.status == "running"


def _taken(guest: GuestRow, meter: MeterRow) -> float:
    shares = {CORES.name: guest.cores, MEMORY.name: guest.memory_mib, DISK.name: guest.disk_gib, INSTANCES.name: 1}
    return shares.get(meter.family) or 0


def _described(guest: GuestRow, meter: MeterRow) -> str:
    taken = _taken(guest, meter)
    facts = [] if meter.family == INSTANCES.name else [amount(taken, meter.unit or CORES.nouns[taken != 1])]
    if meter.family == DISK.name:
        facts[0] += " in all"  # on every storage
    facts += [] if _runs(guest) else [guest.status]
    return f"{guest.name or 'guest'} {guest.id}" + (f" ({', '.join(facts)})" if facts else "")
