# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Where the records come from: the cluster, or a policy that is not published yet."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial

from ..._policy.accounts import ROOT
from ..._policy.boosts import Boosted
from ..._policy.given_boosts import BoostRules, GivenBoost
from ..._policy.model import Quotas, Record
from ..api import formats
from ..api.cluster import Cluster
from ..api.listings import text
from ..api.observation import once
from . import boosts
from .lost import lost_records
from .published import Published, published_in


@once
def quotas_for(cluster: Cluster, policy_file: str | None, *, preview: bool = False) -> Boosted:
    """Read the records, with today's boosts. In a `preview`, the file stands beside the other policies."""
    return boosted(cluster, _as_written(cluster, policy_file, preview))


def boosted(cluster: Cluster, quotas: Quotas) -> Boosted:
    """Add the policy's own boosts, and those that managers and admins have given."""

    def given(record: Record) -> list[GivenBoost]:
        stored = boosts.given_to(cluster, record)
        return boost_rules(cluster, quotas).counted(record, stored) if stored else []

    return Boosted(quotas, lambda: cluster.today, given)


def boost_rules(cluster: Cluster, quotas: Quotas) -> BoostRules:
    return BoostRules(cluster.today, {ROOT, *quotas.readable_admins}, partial(group_members, cluster))


def _as_written(cluster: Cluster, policy_file: str | None, preview: bool) -> Quotas:
    if policy_file is None:
        return Published(cluster.comments, lambda: lost_records(cluster))
    from ..._policy.files import load_document
    from ..._policy.parser import parse_policy
    from .several_policies import Preview

    policy = parse_policy(load_document(policy_file), lambda name: group_members(cluster, name))
    return Preview(policy, published_in(cluster)) if preview else policy


def group_members(cluster: Cluster, group: str) -> Sequence[str] | None:
    cluster.permissions.require({f"/access/groups/{group}": ["Sys.Audit"]}, f"read the members of group {group}")
    return _groups(cluster).get(group)


@once
def _groups(cluster: Cluster) -> Mapping[str, Sequence[str]]:
    rows = cluster.client.rows("/access/groups", "groupid")
    return {text(row, "groupid"): formats.names(text(row, "users")) for row in rows}
