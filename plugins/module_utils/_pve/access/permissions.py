# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Which privileges a user has on a path, by Proxmox's rules of inheritance."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import accumulate

from ..._core.grouping import grouped
from ..._policy.accounts import ROOT
from .roles import ADMINISTRATOR
from .snapshot import GROUP, USER, Snapshot

_NO_ACCESS = "NoAccess"


class Access:
    """Works out privileges. A path that ends in `/*` stands for whatever is beneath it and has no ACL of its own."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._privileges = snapshot.roles
        self._grants: dict[tuple[str, str, str], dict[str, bool]] = defaultdict(dict)
        for grant, propagates in snapshot.acl.items():
            self._grants[grant.path, grant.kind, grant.who][grant.role] = propagates
        self._groups = grouped((member, group) for group, members in snapshot.groups.items() for member in members)

    def roles(self, user: str, path: str) -> set[str]:
        """A user's roles on a path. The deepest grant wins, and on one path the user's own replace their groups'."""
        if user == ROOT:
            return {ADMINISTRATOR}
        for level in reversed(_levels(path)):
            for kind, names in ((USER, [user]), (GROUP, self._groups.get(user, []))):
                if found := self._granted(level, kind, names, inherited=level != path):
                    return found
        return set()

    def privileges(self, user: str, path: str) -> frozenset[str]:
        return self._of(self.roles(user, path))

    def lost(self, user: str, path: str, roles: Collection[str], propagate: bool, kind: str = USER) -> frozenset[str]:
        """What granting these roles on this path, to the user or to one of their groups, would take from the user."""

        def lost_at(target: str) -> frozenset[str]:
            own = self._granted(path, USER, [user], inherited=target != path)
            if kind == GROUP and own:
                return frozenset()
            if kind == GROUP:
                own = self._granted(path, GROUP, self._groups.get(user, []), inherited=target != path)
            return self.privileges(user, target) - self._of({*own, *roles})

        return lost_at(path) | lost_at(f"{path.rstrip('/')}/*") if propagate else lost_at(path)

    def _granted(self, path: str, kind: str, names: Iterable[str], *, inherited: bool) -> set[str]:
        return {
            role
            for name in names
            for role, propagates in self._grants.get((path, kind, name), {}).items()
            if propagates or not inherited
        }

    def _of(self, roles: Collection[str]) -> frozenset[str]:
        if _NO_ACCESS in roles:
            return frozenset()
        return frozenset().union(*(self._privileges.get(role, ()) for role in roles))


def _levels(path: str) -> list[str]:
    return ["/", *accumulate(f"/{part}" for part in path.split("/") if part)]
