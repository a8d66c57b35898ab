# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Choose accounts by name, by tier, or by the name of their policy."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from ..._policy import accounts
from ..._policy.model import Origin, Quotas
from .published import Published

SELECTORS = ("users", "projects", "tiers", "policies")


@dataclass(frozen=True)
class Selection:
    """The accounts that are named, and those that match. With both `tiers` and `policies`, a match needs both."""

    users: Collection[str] = ()
    projects: Collection[str] = ()
    tiers: Collection[str] = ()
    policies: Collection[str] = ()

    @classmethod
    def from_options(cls, options: Mapping[str, Any]) -> Selection:
        return cls(*(tuple(name.strip() for name in options[key] or ()) for key in SELECTORS))

    def __bool__(self) -> bool:
        return bool(self.users or self.projects or self.tiers or self.policies)

    @property
    def named(self) -> frozenset[str]:
        return frozenset([*self.users, *map(accounts.of_project, self.projects)])

    def accounts(self, quotas: Quotas, *, offboarding: bool = False) -> frozenset[str]:
        """The selected accounts, named ones even without a record. `offboarding` adds those whose pool was kept."""
        return self.named.union(
            account
            for account, origin in self._origins(quotas, offboarding).items()
            if (not self.tiers or origin.tier in self.tiers) and (not self.policies or origin.policy in self.policies)
        )

    def warnings(self, quotas: Quotas, *, offboarding: bool = False) -> list[str]:
        """Warn about each tier and policy that no account has, as after a typing error."""
        origins = self._origins(quotas, offboarding).values()
        return [
            f"No account has the {noun} {name}. In use: {', '.join(sorted(filter(None, in_use))) or 'none'}"
            for noun, wanted, in_use in (
                ("tier", self.tiers, {origin.tier for origin in origins}),
                ("policy", self.policies, {origin.policy for origin in origins}),
            )
            for name in wanted
            if name not in in_use
        ]

    def _origins(self, quotas: Quotas, offboarding: bool) -> Mapping[str, Origin]:
        if not (self.tiers or self.policies):
            return {}
        departed = _departed(quotas) if offboarding and isinstance(quotas, Published) else {}
        return departed | {account: quotas.origin(account) for account in quotas.accounts}


def _departed(published: Published) -> dict[str, Origin]:
    """The accounts for which a pool was kept. One that has become an admin since must not lose that."""
    kept, admins = published.kept.items(), published.readable_admins
    return {account: published.origin_of_pool(pool) for pool, account in kept if account not in admins}
