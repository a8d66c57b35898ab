# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Which facts about a guest a request changes, and which its price relies on.

Most prices simply add up. Some do not: `cores: 4` and `sockets: 4` each cost 3 cores and make 16 together, and a clone
costs more if its source grows first. Such requests must not be under way at the same time.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from ..api import formats
from ..api.guests import DRIVE_SLOT
from ..api.volume_names import is_disk, owner_of
from .request import Request

SIZE, DEVICES, NODE, RUNNING = "size", "devices", "node", "running"
SNAPSHOTS = "snapshots"  # which config each name stands for
CPU_FACTORS = frozenset({"cores", "sockets", "smp", "cpulimit", "vcpus"})
EVERYTHING = frozenset({SIZE, DEVICES, NODE, RUNNING, *CPU_FACTORS})

_SIZE_SETTINGS = CPU_FACTORS | {"memory", "swap", "cpu", "arch", "kvm"}
_OF_A_RETRY = ("delete", "disk", "onboot", "revert", "size", "snapname", "start", "target")
_DEVICE_SLOT = re.compile(rf"{DRIVE_SLOT.pattern}|(?:net|hostpci)\d+|cdrom")


class Effect(NamedTuple):
    changes: frozenset[str] = frozenset()
    relies_on: frozenset[str] = frozenset()


def effect(changes: Iterable[str] = (), relies_on: Iterable[str] = ()) -> Callable[[Request], Effect]:
    """Make the effect of an operation, where that does not depend on its parameters."""
    return lambda _request: Effect(frozenset(changes), frozenset(relies_on))


on_everything = effect(EVERYTHING, EVERYTHING)


def effects(request: Request) -> Iterator[tuple[int, Effect]]:
    """A request's effects by VMID: on the guest that is charged, and on those that it copies from."""
    if request.target:
        yield request.target, request.definition.effect(request)
    if request.vmid and request.vmid != request.target:
        stays_on_node = request.clones and request.params.get("target", "localhost") == "localhost"
        facts = {SIZE: True, NODE: stays_on_node, SNAPSHOTS: "snapname" in request.params}
        yield request.vmid, Effect(relies_on=frozenset(fact for fact, matters in facts.items() if matters))
    for volume, _only_read in request.sources():
        if is_disk(volume) and (owner := owner_of(volume)) and owner != request.target:
            yield owner, Effect(relies_on=frozenset([SIZE]))


def of_snapshot(request: Request) -> Effect:
    """Give a snapshot's effect. It could take a name that a clone was priced on, and may copy each disk."""
    with_ram = effect([SIZE, SNAPSHOTS], [SIZE, RUNNING])
    return (with_ram if request.flag("vmstate") else effect([SNAPSHOTS], [DEVICES]))(request)


def of_settings(request: Request) -> Effect:
    """The effect of a create or an update."""
    if request.restores:
        return on_everything(request)
    removed = {key for name in ("delete", "revert") for key in formats.names(request.params.get(name, ""))}
    keys = request.params.keys() | removed
    factors, slots = keys & CPU_FACTORS, {key for key in keys if _DEVICE_SLOT.fullmatch(key)}
    changes = {*factors, *([DEVICES] if slots else []), *([SIZE] if slots or keys & _SIZE_SETTINGS else [])}
    relies_on = set(CPU_FACTORS - factors) if factors else set()
    if len(slots) > 1 and (slots & removed or not all(map(DRIVE_SLOT.fullmatch, slots))):
        relies_on.add(DEVICES)  # what one slot frees may pay for another, and can be freed only once
    if request.flag("onboot") or "template" in keys:  # all of the guest may then count among those that start at boot
        changes.add(SIZE)
        relies_on.add(SIZE)
    if request.flag("start"):
        changes.add(RUNNING)
        relies_on |= {SIZE, NODE}
    return Effect(frozenset(changes), frozenset(relies_on))


def retry_key(requests: Sequence[Request], *, makes_guest: bool) -> str | None:
    """A key that two runs of these requests on one guest share. None if running them twice adds more than once.

    A guest can be made only once, so of two runs that begin by making it, one gets no further.
    """
    if requests and requests[0].retry_key:
        return requests[0].retry_key
    if not (makes_guest or all(request.repeatable for request in requests)):
        return None
    # Any logged-in user can read a hold, so only what takes room goes in, and never a password.
    facts = [
        (request.operation, key, value)
        for request in requests
        for key, value in sorted(request.params.items())
        if key in _SIZE_SETTINGS or key in _OF_A_RETRY or _DEVICE_SLOT.fullmatch(key)
    ]
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:12]
