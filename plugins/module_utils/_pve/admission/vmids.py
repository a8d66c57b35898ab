# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""VMIDs for new guests whose task names none."""

from __future__ import annotations

import random
import threading
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice

from ..._core.errors import RefusedError
from ..accounting import retired
from ..pricing.request import Request
from .payer import Payer
from .question import Question
from .rounds import Round

_GREATEST_VMID = 999_999_999


def free_vmids(round_: Round, within: Iterable[int]) -> Iterator[int]:
    """Yield those of these VMIDs that no guest has and no hold claims."""
    claimed = round_.holds.creating()
    return (vmid for vmid in within if vmid not in round_.cluster.listed and vmid not in claimed)


def usable_vmids(round_: Round, account: str | None, within: range, taken: Container[int] = ()) -> Iterator[int]:
    """Yield the free VMIDs that have no backups and then, as a last resort, those that are retired for this account."""
    cluster = round_.cluster
    yield from (vmid for vmid in free_vmids(round_, within) if vmid not in taken and retired.is_unused(cluster, vmid))
    for vmid in retired.vmids_of(cluster, account) if account else ():
        if vmid in within and vmid not in taken and not retired.is_unused(cluster, vmid):
            yield from free_vmids(round_, [vmid])


def candidates(round_: Round, payer: Payer, taken: Container[int], most: int = 1) -> list[int]:
    """List the first free VMIDs that this payer may have, or raise an error if there is none."""
    within = payer.vmids or range(round_.cluster.next_vmid, _GREATEST_VMID + 1)
    if free := list(islice(usable_vmids(round_, payer.account, within, taken), most)):
        return free
    raise RefusedError(f"{payer.account}: no VMID from {within[0]} to {within[-1]} is free. Widen `vmid-range`")


class ChosenVmids:
    """The VMIDs that questions which are asked together name, or have moved to. No hold shows those yet."""

    def __init__(self, questions: Sequence[Question]) -> None:
        self.lock = threading.Lock()
        self.vmids = {item.target for question in questions for item in question.items if item.target}


class VmidChoice:
    """Keeps each of a question's `any_vmids` until a rival takes it. Runs that collide spread out."""

    def __init__(self, question: Question, rng: random.Random, together: ChosenVmids) -> None:
        self._together = together
        self._items = question.items
        self._chosen = {vmid: vmid for vmid in sorted(question.any_vmids)}
        self._rng = rng
        self._collisions = 0

    def requests_with_free_vmids(self, round_: Round, payer: Payer) -> Sequence[Request]:
        """The question's items, with VMIDs that are free now."""
        lost = [asked for asked, vmid in self._chosen.items() if not any(free_vmids(round_, [vmid]))]
        self._collisions += bool(lost)
        for asked in lost:
            with self._together.lock:
                taken = self._together.vmids
                vmid = self._rng.choice(candidates(round_, payer, taken, most=8 * self._collisions))
                if self._chosen[asked] != asked:
                    taken.remove(self._chosen[asked])
                taken.add(vmid)
                self._chosen[asked] = vmid
        return [_renumbered(item, self._chosen) for item in self._items] if self._collisions else self._items


def _renumbered(request: Request, chosen: Mapping[int, int]) -> Request:
    texts = {str(old): str(new) for old, new in chosen.items()}
    params = {
        name: texts.get(value, value) if name in ("vmid", "newid", "target-vmid") else value
        for name, value in request.params.items()
    }
    return replace(request, vmid=request.vmid and chosen.get(request.vmid, request.vmid), params=params)
