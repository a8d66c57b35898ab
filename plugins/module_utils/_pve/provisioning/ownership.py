# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Which accounts a run may change: a policy changes only the records that carry its name."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from ..._core.errors import QuotaError
from ..._core.findings import some
from ..store.published import Published
from ..store.several_policies import own_part
from .desired import DesiredState
from .switching import superseded, with_pools_taken_over


def limit_to_own_accounts(desired: DesiredState, published: Published, warnings: list[str]) -> DesiredState:
    """Drop other policies' accounts from the desired state, and work out who leaves and who is renamed."""
    successors = superseded(desired.policy, published) if desired.present else {}
    policy = with_pools_taken_over(desired.policy, published, successors)
    own = own_part(policy, published, take_over=desired.take_over)
    warnings += own.warnings
    if desired.present:
        holders = set(published.holders.values())
        renamed = {record.formerly: account for account, record in own.records.items() if record.formerly in holders}
        listed = {*policy.accounts, *(record.formerly for record in policy.records.values())}
        unlisted = {
            name: published.labels(name) for name in published.accounts if desired.exclusive and name not in listed
        }
        unknown = [account for account, labels in unlisted.items() if labels.policy_lost]
        warnings += (f"{account}: left alone, as the record is too damaged to name its policy" for account in unknown)
        leaving = frozenset(account for account, labels in unlisted.items() if labels.policy == policy.name) - {
            *unknown
        }
    else:
        warnings += desired.selection.warnings(published, offboarding=True)
        leaving = desired.selection.accounts(published, offboarding=True).union(own.records)
        renamed, own = {}, replace(own, records={})
    _limit_removals(leaving.intersection(published.accounts).difference(successors), desired.max_removals)
    replaced = {old: new for old, new in successors.items() if old not in renamed}
    return replace(desired, policy=own, leaving=leaving.union(replaced), renamed=renamed, superseded=replaced)


def _limit_removals(leaving: Collection[str], most: int | None) -> None:
    if most is not None and len(leaving) > most:
        raise QuotaError(
            f"This run would remove {len(leaving)} accounts ({some(sorted(leaving), 5)}), and max_removals is {most}. "
            "Nothing was written. Check that the policy and its rosters are complete, or raise max_removals"
        )
