# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What a guard is given, and what it returns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

from ...plugins.module_utils._pve.api.cluster import Cluster
from ...plugins.module_utils._pve.store.quotas import quotas_for
from ..proxy.reading import Params
from .callers import ROOT, Caller

# Runs once Proxmox has answered. It undoes the call and raises, if a rival made it one too many.
Recheck: TypeAlias = Callable[[], None]


@dataclass
class GuardedCall:
    caller: Caller
    params: Params  # with the path's variables
    cluster: Cluster  # read with the gateway's own rights
    enforcing: bool

    def text(self, name: str) -> str:
        return str(self.params.get(name, ""))

    @cached_property
    def by_admin(self) -> bool:
        return is_admin(self.cluster, self.caller)


def is_admin(cluster: Cluster, caller: Caller) -> bool:
    """Whoever may change every ACL counts too, as they can give themselves any right."""
    return (
        caller.user == ROOT or caller.may("/", "Permissions.Modify") or caller.user in quotas_for(cluster, None).admins
    )
