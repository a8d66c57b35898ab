# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Turn `separate-accounts` on or off. Each person's new account takes the place of their old one in that policy."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

from ..._core.findings import some
from ..._policy.courses import SEPARATE, person_of, separate_account
from ..._policy.model import Policy
from ..accounting.retired import vmids_of
from ..api.cluster import Cluster
from ..store.published import Published
from .desired import DesiredState


def superseded(policy: Policy, published: Published) -> dict[str, str]:
    """The policy's published accounts that it now lists in the other form, each with its successor."""
    found = {}
    for account, record in policy.records.items() if policy.name else ():
        old = person_of(record) if record.project else separate_account(policy.name, account)
        if old and old in published.accounts and old not in policy.records:
            labels = published.labels(old)
            if labels.policy == policy.name:
                found[old] = account
    return found


def with_pools_taken_over(policy: Policy, published: Published, successors: Mapping[str, str]) -> Policy:
    """Let a successor that names the old pool take it over, as with `formerly`."""
    records = dict(policy.records)
    for old, new in successors.items():
        if published.owners.get(records[new].pool) == old:
            records[new] = replace(records[new], formerly=old)
    return replace(policy, records=records)


def stranded(
    cluster: Cluster, published: Published, desired: DesiredState, occupied: Mapping[str, str]
) -> Iterator[str]:
    """Refuse to remove a superseded account that still has something, which would then count toward no quota."""
    for pool, account in published.owners.items():
        if account in desired.superseded:
            retired = vmids_of(cluster, account)
            backups = f"it has backups of the deleted guests {some(retired)}" if retired else None
            if reason := occupied.get(f"/pool/{pool}") or occupied.get(f"/storage/{pool}") or backups:
                yield (
                    f"{SEPARATE}: {account} would become {desired.superseded[account]} and leave {pool} behind, but "
                    f"{reason}. To keep all of it, give that user `pool: {pool}`, under `users` or in a roster's "
                    "column `pool`. Or empty it first"
                )
