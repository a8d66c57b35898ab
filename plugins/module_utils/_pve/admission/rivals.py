# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Whether a request that fits beside the granted holds must wait for a rival. Nothing here reads or writes."""

from __future__ import annotations

from collections.abc import Collection
from enum import Enum, auto

from ..._core.verdict import Violation
from ..pricing.effects import SIZE
from ..store.holds import Hold, Purpose
from .decide import violations
from .inputs import DecisionInputs
from .overlap import conflicts


class Turn(Enum):
    """What becomes of an admission in its batch, once it is judged."""

    GO = auto()  # its hold is granted
    STAY = auto()  # it keeps its undecided hold for another round
    LEAVE = auto()  # it withdraws its hold, and has an outcome or is priced again


def must_wait(inputs: DecisionInputs, others: Collection[Hold]) -> bool:
    """Whether these holds are in the way, should they all be granted."""
    undecided = any(not hold.granted for hold in others)
    if undecided and (_rival_may_undercount(inputs, others) or violations(inputs, others)):
        return True
    return any(conflicts(inputs, others))


def goes_first(rival: Hold, own: Hold) -> bool:
    """Whether the rival's hold comes before ours. Of two undecided holds, the older stays."""
    return rival.granted or rival.batch in own.after or (rival.created, rival.id) < (own.created, own.id)


def busy_guest(inputs: DecisionInputs, vmid: str, hold: Hold) -> Violation:
    release = "" if inputs.question.purpose is Purpose.CALL else f", or release hold {hold.id}"
    return Violation(
        dimension="hold",
        message=f"{inputs.payer.account}: another request on guest {vmid} is under way, and the two would cost more "
        f"together than each does alone. Try again when it is done{release}",
    )


def _rival_may_undercount(inputs: DecisionInputs, others: Collection[Hold]) -> bool:
    """Whether an undecided rival may have read the holds before ours was there, and be reading usage now.

    It must not find a guest smaller than this request was priced on, as when that guest is half restored.
    """
    if inputs.price.growth and not any(SIZE in part.changes for part in inputs.claim.guests.values()):
        return False
    sharing = {inputs.payer.account, *(member for group in inputs.payer.groups for member in group.members)}
    return any(not hold.granted and hold.claim.account in sharing for hold in others)
