# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A denial in words for the user: whose quota it is, what does not fit, and one step to take.

Pipelines and the log keep the operator's words, which are each violation's `message`.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from http import HTTPStatus
from typing import NamedTuple

from ...plugins.module_utils._core.amounts import UNLIMITED
from ...plugins.module_utils._core.dimensions import BACKUPS, BY_NAME, CORES, DISK, NET_RATE, SNAPSHOTS
from ...plugins.module_utils._core.meters import ANY, Meter
from ...plugins.module_utils._core.scopes import CAPACITY, NODE, ONBOOT, PER_GUEST, RUNNING, TOTAL, Scope
from ...plugins.module_utils._core.verdict import Violation
from ...plugins.module_utils._policy.keys import CONTACT
from ...plugins.module_utils._policy.model import Record
from ...plugins.module_utils._pve.admission.inputs import DecisionInputs
from ...plugins.module_utils._pve.store.holds import Purpose
from ...plugins.module_utils._report import units
from ..proxy.replies import HttpError
from .fields import Field, field_to_lower

_GIVE_A_BOUND = {
    CORES: ("The container would have no limit on cores", "Enter a number of cores"),
    NET_RATE: ("A network device would have no rate limit", "Enter a rate limit for each"),
    DISK: ("A disk of size 0 would have no limit", "Enter a size"),
}
_FREE_ROOM = {
    RUNNING.kind: "Shut down another guest first",
    ONBOOT.kind: "Turn off Start at boot for another guest first",
    CAPACITY.kind: "Use another node, or try again later",
    BACKUPS.name: "Remove an older backup first",
    SNAPSHOTS.name: "Remove an older snapshot first",
}


class Reason(NamedTuple):
    text: str
    step: str = ""  # what would remove it


@dataclass(frozen=True)
class Shortage:
    """A violation that has figures."""

    violation: Violation
    meter: Meter
    in_group: bool
    limit: float
    used: float
    held: float
    requested: float

    @classmethod
    def of(cls, violation: Violation) -> Shortage:
        (name, _dot, item), in_group = violation.dimension.partition("."), violation.scope.startswith("group:")
        scope = Scope.parse(violation.scope.partition("/")[2] or str(TOTAL) if in_group else violation.scope)
        figures = (violation.limit, violation.used, violation.held, violation.requested)
        return cls(violation, Meter(BY_NAME[name], item, scope), in_group, *(figure or 0 for figure in figures))

    @property
    def room(self) -> float:
        return max(self.limit - self.used - self.held, 0)

    @property
    def shared(self) -> bool:
        """Whether the figures include other people's guests, so that only the room may be told."""
        return self.in_group or self.meter.scope.is_a(CAPACITY)


def whose_quota(record: Record, user: str) -> str:
    if record.project:
        return f"the quota of project {record.project}"
    return "your quota" if record.account == user else f"the quota of {record.account}"


def whom_to_ask(record: Record | None) -> str:
    return (record and record.document.get(CONTACT)) or "your administrator"


@dataclass(frozen=True)
class Denial:
    violations: Sequence[Violation]
    inputs: DecisionInputs
    record: Record
    user: str
    now: int
    fitting_project: Record | None = None  # one of the user's that has room for the new guest

    def error(self) -> HttpError:
        broken = [self._broken_rule(each) for each in self.violations if each.limit is None]
        fields = {each: self._field(each) for each in self._tightest()}
        reasons = [*broken, *(self._lack_of_room(each, field) for each, field in fields.items())]
        whose = whose_quota(self.record, self.user)
        heading = f"{whose[0].upper()}{whose[1:]} does not allow this" if broken else f"This does not fit in {whose}"
        if all(each.scope.startswith(CAPACITY.kind) for each in self.violations):
            heading = "This does not fit on the node"
        # A step for a broken rule comes first, then one for what no smaller value would mend.
        steps = [reason.step for reason in reasons if reason.step != "Enter less"] or ["Enter less"]
        if self.fitting_project:
            project = self.fitting_project
            steps = [f"It fits in project {project.project}: choose {project.pool} as its Resource Pool"]
        texts = dict.fromkeys(reason.text for reason in reasons)
        sentences = [heading, *texts, steps[0], f"For help, ask {whom_to_ask(self.record)}"]
        errors = {field.parameter: f"at most {field.most}" for field in fields.values() if field}
        return HttpError(HTTPStatus.BAD_REQUEST, ". ".join(filter(None, sentences)), errors)

    def _tightest(self) -> Iterator[Shortage]:
        """Yield the shortages: of several limits on one thing, the one with the least room."""
        shortages = [Shortage.of(each) for each in self.violations if each.limit is not None]
        for name in dict.fromkeys(each.meter.name for each in shortages):
            yield max((each for each in shortages if each.meter.name == name), key=lambda s: s.requested - s.room)

    def _field(self, shortage: Shortage) -> Field | None:
        if shortage.requested <= shortage.room:  # a full Ceph pool takes nothing, however small
            return None
        return field_to_lower(self.inputs.price, shortage.meter, shortage.requested - shortage.room)

    def _broken_rule(self, violation: Violation) -> Reason:
        name, record, node = violation.dimension, self.record, Scope.parse(violation.scope).node
        dimension = BY_NAME.get(name.partition(".")[0])
        storages = [*(record.pins.storages or ()), *filter(None, [record.private_storage])]
        pins = {"node": record.pins.nodes, "storage": storages, "bridge": record.pins.bridges}
        if (noun := name.removeprefix("allowed-").removesuffix("s")) in pins:
            return self._outside_pin(noun, pins[noun] or ())
        if name == "vmid-range" and (vmids := self.inputs.payer.vmids):
            step = f"Use VMID {self.inputs.free_vmid}" if self.inputs.free_vmid else "None is free: remove a guest"
            return Reason(f"A new guest's VMID must be from {vmids[0]} to {vmids[-1]}", step)
        if name == "expires":
            in_grace = record.lasts_through(datetime.fromtimestamp(self.now, UTC).date())
            still = f"Until {record.last_day} you can still start guests and back them up" if in_grace else ""
            return Reason(
                f"It expired after {record.expires}, so nothing can grow{'' if still else ' or be started'}", still
            )
        if name == "hold":
            return Reason("Another request on this guest is under way", "Try again when that is done")
        if name == "maintenance":
            return Reason(f"Node {node} is in maintenance", "Use another node, or try again later")
        if dimension is DISK and node:
            return Reason(f"Storage {record.private_storage} is not on node {node}", "Use another node")
        if dimension in _GIVE_A_BOUND:
            return Reason(*_GIVE_A_BOUND[dimension])
        text, _stop, step = violation.message.removeprefix(f"{record.account}: ").partition(". ")
        return Reason(text[0].upper() + text[1:], step)

    def _outside_pin(self, noun: str, allowed: Sequence[str]) -> Reason:
        if not allowed:
            return Reason(f"It allows no {noun}", "Leave out the network device" if noun == "bridge" else "")
        names = ", ".join(name.replace("/", " with VLAN tag ") for name in allowed)
        linked = set(self.inputs.price.linked) - set(allowed) if noun == "storage" else ()
        step = "Make a full clone there" if linked else f"Choose {'one of these' if allowed[1:] else 'that one'}"
        return Reason(f"It allows only {noun}{'s' * (len(allowed) > 1)} {names}", step)

    def _lack_of_room(self, shortage: Shortage, field: Field | None) -> Reason:
        name, unit = shortage.meter.name, units.unit_of(shortage.meter.name)
        title = units.title(name, shortage.violation.scope)
        if not shortage.limit and not shortage.meter.scope.is_a(CAPACITY):
            return Reason(f"{title}: none allowed", self._step(shortage, field))
        if shortage.shared or shortage.meter.scope.kind == "storage":
            where = "in your group's shared quota" if shortage.in_group else "there"
            state = f"{units.room(shortage.room, unit)} left {where}"
        elif shortage.used or shortage.held:
            state = f"{units.amount(shortage.used, unit)} of {units.room(shortage.limit, unit)} in use"
        else:
            state = f"the limit is {units.room(shortage.limit, unit)}"
        if shortage.held and not shortage.shared:
            state += f", {units.amount(shortage.held, unit)} held {self._held_by()}"
        elif shortage.held:
            state += " while other requests are under way"
        if field:
            state += f", so at most {field.shown} will fit"
        elif shortage.requested:
            needed = units.amount(shortage.requested, unit) + " more" * bool(shortage.used or shortage.held)
            state += f", and this needs {needed}"
        return Reason(f"{title}: {state}", self._step(shortage, field))

    def _held_by(self) -> str:
        holds = [hold for hold in self.inputs.holds.live if hold.granted and hold.claim.account == self.record.account]
        vmids = sorted({vmid for hold in holds for vmid in hold.charged})
        guests = f" on guest {', '.join(map(str, vmids[:5]))}{' and others' * (len(vmids) > 5)}" if vmids else ""
        what = "work under way" if all(hold.purpose is Purpose.CALL for hold in holds) else "a pipeline's work"
        minutes = math.ceil((max((hold.expires for hold in holds), default=0) - self.now) / 60)
        if minutes <= 0:
            return f"for {what}{guests}, until Proxmox's task ends"
        time = f"{math.ceil(minutes / 60)} hours" if minutes > 120 else f"{minutes} minute{'s' * (minutes > 1)}"
        return f"for {what}{guests} (at most {time}, or as long as its task runs)"

    def _step(self, shortage: Shortage, field: Field | None) -> str:
        meter, request = shortage.meter, self.inputs.price.requests[0]
        if shortage.held and shortage.used + shortage.requested <= shortage.limit:
            return "Try again when that work is done"
        if field:
            return "Enter less"
        if meter.dimension is DISK and request.operation == "snapshot" and request.flag("vmstate"):
            return "Untick Include RAM"
        if meter.dimension is DISK and request.operation == "hibernate":
            return "Shut the guest down instead"
        if others := self._others_with_room(shortage):
            linked = meter.dimension is DISK and meter.item in self.inputs.price.linked
            return f"{'Make a full clone on' if linked else 'Use'} {' or '.join(others)} instead"
        if shortage.requested > shortage.limit or shortage.in_group:
            return ""  # nothing that they could free is sure to help
        if step := _FREE_ROOM.get(meter.scope.kind) or _FREE_ROOM.get(meter.dimension.name):
            return step
        return "" if meter.scope == PER_GUEST else "My quota, at /userquota/, shows what would free room"

    def _others_with_room(self, shortage: Shortage) -> list[str]:
        """List the other nodes or storages on which the account has room for a new guest."""
        meter, own, pins = shortage.meter, self.inputs.own, self.record.pins
        if own is None or shortage.shared or not self.inputs.price.requests[0].definition.makes_guest:
            return []
        listed = [other for other in own.limits.listed if other.dimension is meter.dimension]
        if meter.scope.is_a(NODE):
            others = {other.scope.node: meter._replace(scope=other.scope) for other in listed if other.scope.is_a(NODE)}
            noun, allowed = "node ", pins.nodes
        elif meter.dimension is DISK and meter.scope == TOTAL:
            others = {other.item: other for other in listed if other.scope == TOTAL}
            noun, allowed = "storage ", pins.storages
        else:
            return []

        def has_room(other: Meter) -> bool:
            limit = own.limits.of(other)
            return limit is UNLIMITED or other.dimension.figure(limit - own.used.get(other, 0)) >= shortage.requested

        usable = (
            name for name, other in others.items() if name not in ("", ANY) and other != meter and has_room(other)
        )
        return [noun + name for name in sorted(usable) if allowed is None or name in allowed]
