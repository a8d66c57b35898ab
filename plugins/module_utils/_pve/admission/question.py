# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What admission is asked, and what it answers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ..._core.errors import BadRequestError
from ..._core.verdict import Verdict
from ..pricing.request import Request
from ..store.holds import Purpose

__all__ = ["Decision", "Purpose", "Question"]

if TYPE_CHECKING:
    from .inputs import DecisionInputs

# Long enough to outlast the undecided hold of a run that crashed.
PATIENCE = 120
MOST_REQUESTS = 128


@dataclass(frozen=True)
class Question:
    account: str  # who pays
    items: Sequence[Request] = ()  # they fit together or not at all
    resources: Mapping[str, Any] | None = None  # plain figures, in place of `items`
    actor: str | None = None  # the user who asks, if that is known
    purpose: Purpose = Purpose.RESERVE
    caller: str | None = None  # the user or token that will send the requests to Proxmox
    hold_seconds: int | None = None  # None: decide, and write nothing
    patience: int = PATIENCE  # how many seconds to wait for rivals
    any_vmids: frozenset[int] = frozenset()  # VMIDs of new guests in `items` for which any free one will do
    policy_file: str | None = None

    def __post_init__(self) -> None:
        if len(self.items) > MOST_REQUESTS:
            raise BadRequestError(f"{len(self.items)} requests are too many for one hold: the most is {MOST_REQUESTS}")

    @property
    def holding(self) -> bool:
        return self.hold_seconds is not None


@dataclass(frozen=True)
class Decision:
    verdict: Verdict
    vmids: Sequence[int | None] = ()  # for each item, the guest that is charged
    needs_hold: bool = False
    digests: Mapping[int, str] = field(default_factory=dict)  # of the guests' configs, as they were priced
    inputs: DecisionInputs | None = field(default=None, compare=False, repr=False)  # None without a readable record
