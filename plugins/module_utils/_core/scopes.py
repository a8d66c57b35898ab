# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A scope says which guests a limit covers."""

from __future__ import annotations

from typing import Final, NamedTuple


class Scope(NamedTuple):
    kind: str
    node: str = ""

    def __str__(self) -> str:
        """As results and stored holds spell it: `total`, `node:pve1`."""
        return f"{self.kind}:{self.node}" if self.node else self.kind

    @classmethod
    def parse(cls, text: str) -> Scope:
        kind, _colon, node = text.partition(":")
        return cls(kind, node)

    def is_a(self, other: Scope) -> bool:
        return self.kind == other.kind


TOTAL: Final = Scope("total")
PER_GUEST: Final = Scope("per-guest")
RUNNING: Final = Scope("running")
ONBOOT: Final = Scope("onboot")  # the guests that start at boot, which no admission sees: `running` limits them too
# These two stand for their kind. A meter has them with a node.
NODE: Final = Scope("node")
CAPACITY: Final = Scope("capacity")


def on_node(node: str) -> Scope:
    return Scope(NODE.kind, node)


def capacity_of(node: str) -> Scope:
    return Scope(CAPACITY.kind, node)
