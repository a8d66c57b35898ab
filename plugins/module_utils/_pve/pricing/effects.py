# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Which facts about a guest a request changes, and which its price relies on.

Most prices simply add up. Some do not: `cores: 4` and `sockets: 4` each cost 3 cores and make 16 together, and a clone
costs more if its source grows first. Such requests must not be under way at the same time.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ..api import formats
from ..api.guests import DRIVE_SLOT
from ..api.volume_names import is_disk, owner_of
from .request import Request

SIZE, DEVICES, NODE, RUNNING = "size", "devices", "node", "running"
SNAPSHOTS = "snapshots"  # which config each name stands for
CPU_FACTORS = frozenset({"cores", "sockets", "smp", "cpulimit"})
EVERYTHING = frozenset({SIZE, DEVICES, NODE, RUNNING, *CPU_FACTORS})

_SIZE_SETTINGS = CPU_FACTORS | {"memory", "swap", "cpu", "arch", "kvm"}
_OF_A_RETRY = ("delete", "disk", "revert", "size", "snapname", "start", "target")
_DEVICE_SLOT = re.compile(rf"{DRIVE_SLOT.pattern}|(?:net|hostpci)\d+|cdrom")


class Effect(NamedTuple):
    changes: frozenset[str] = frozenset()
    relies_on: frozenset[str] = frozenset()


def _effect(changes: Iterable[str] = (), relies_on: Iterable[str] = ()) -> Effect:
    return Effect(frozenset(changes), frozenset(relies_on))


_READ = _effect(relies_on=[SIZE])
# On the guest that is charged. An operation that is not listed conflicts with every other.
_EFFECTS = {
    "allocate": _effect([SIZE, DEVICES]),
    "backup": _effect(),
    "clone": _effect(),
    "destroy": _effect(),
    "hibernate": _effect([SIZE], [SIZE, RUNNING]),
    "migrate": _effect([NODE], [SIZE, RUNNING]),
    "move_disk": _effect([SIZE, DEVICES], [DEVICES]),
    "resize": _effect([SIZE, DEVICES]),
    "snapshot": _effect([SIZE], [SIZE, RUNNING]),
    "start": _effect([RUNNING], [SIZE, NODE]),
    "stop": _effect(),
}


def effects(request: Request) -> Iterator[tuple[int, Effect]]:
    """By VMID: on the guest that is charged, and on those that the request copies from."""
    if request.target:
        yield request.target, _on_target(request)
    if request.vmid and request.vmid != request.target:
        stays_on_node = request.operation == "clone" and request.params.get("target", "localhost") == "localhost"
        facts = {SIZE: True, NODE: stays_on_node, SNAPSHOTS: "snapname" in request.params}
        yield request.vmid, _effect(relies_on=(fact for fact, matters in facts.items() if matters))
    for volume, _only_read in request.sources():
        if is_disk(volume) and (owner := owner_of(volume)) and owner != request.target:
            yield owner, _READ


def _on_target(request: Request) -> Effect:
    if request.operation == "snapshot" and not request.flag("vmstate"):
        return _effect([SNAPSHOTS])
    restores = "archive" in request.params or request.flag("restore")
    if request.operation not in ("create", "update") or restores:
        return _EFFECTS.get(request.operation, Effect(EVERYTHING, EVERYTHING))
    removed = {key for name in ("delete", "revert") for key in formats.names(request.params.get(name, ""))}
    keys = request.params.keys() | removed
    factors, slots = keys & CPU_FACTORS, {key for key in keys if _DEVICE_SLOT.fullmatch(key)}
    changes = {*factors, *([DEVICES] if slots else []), *([SIZE] if slots or keys & _SIZE_SETTINGS else [])}
    relies_on = set(CPU_FACTORS - factors) if factors else set()
    if len(slots) > 1 and (slots & removed or not all(map(DRIVE_SLOT.fullmatch, slots))):
        relies_on.add(DEVICES)  # what one slot frees may pay for another, and can be freed only once
    if request.flag("start"):
        changes.add(RUNNING)
        relies_on |= _EFFECTS["start"].relies_on
    return _effect(changes, relies_on)


def retry_key(requests: Sequence[Request], *, makes_guest: bool) -> str | None:
    """Of the requests on one guest. None if running them twice adds more than running them once.

    A guest can be made only once, so of two runs that begin by making it, one gets no further.
    """
    if requests and requests[0].retry_key:
        return requests[0].retry_key
    if not (makes_guest or all(map(repeatable, requests))):
        return None
    # Any logged-in user can read a hold, so only what takes room goes in, and never a password.
    facts = [
        (request.operation, key, value)
        for request in requests
        for key, value in sorted(request.params.items())
        if key in _SIZE_SETTINGS or key in _OF_A_RETRY or _DEVICE_SLOT.fullmatch(key)
    ]
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:12]


def repeatable(request: Request) -> bool:
    if request.operation == "resize":
        return not request.params.get("size", "").startswith("+")
    if request.operation == "update":
        return not any(drive.new_disk and not drive.cloud_init for drive in request.drives)
    return request.operation in ("create", "clone", "start", "stop", "destroy", "migrate", "rollback", "transfer")
