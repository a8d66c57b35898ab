# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A request: one call to the Proxmox API, in that API's own parameters."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Request:
    operation: str = "create"
    type: str | None = None  # None: that of the existing guest, or qemu for a new one
    node: str | None = None  # None: where the guest is
    vmid: int | None = None
    params: Mapping[str, Any] = field(default_factory=dict)

    @property
    def target(self) -> int | None:
        """The guest that is charged."""
        name = {"clone": "newid", "move_disk": "target-vmid"}.get(self.operation)
        if name and self.params.get(name) is not None:
            return int(self.params[name])
        return None if self.operation == "clone" else self.vmid
