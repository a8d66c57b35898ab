# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Who would be over quota under new limits."""

from __future__ import annotations

from collections.abc import Collection

from ..._core.errors import QuotaError
from ..._core.rule import overruns
from ..._policy.model import Record
from ..accounting.usage import Accountant, Depth, prefetch
from ..cluster import Cluster


def over_quota(cluster: Cluster, records: Collection[Record], warnings: list[str]) -> dict[str, list[str]]:
    """Lowering a limit must stay possible when a node is down, so unknown usage is only a warning."""
    owners = [record for record in records if cluster.members(record.pool)]
    accountants = [Accountant(cluster, record, Depth(backups="backups" in record.document)) for record in owners]
    prefetch(cluster, accountants)
    found = {}
    for record, accountant in zip(owners, accountants, strict=True):
        try:
            used = accountant.usage().used
        except QuotaError as error:
            warnings.append(f"{record.user}: it is not known whether the new limits are exceeded. {error}")
        else:
            found[record.user] = [violation.message for violation in overruns(record.user, record.limits, used)]
    return {user: messages for user, messages in found.items() if messages}
