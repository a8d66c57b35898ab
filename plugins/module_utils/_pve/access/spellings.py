# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""User ids in realms that ignore case. There Proxmox takes `alice@ldap` for `Alice@ldap`, except in an ACL."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import TypeAlias

from ..._policy.names import login
from ..api.client import path_of
from ..api.cluster import Cluster
from ..api.observation import once

# An id that has no user entry -> the one that Proxmox takes it for, or None if there are several.
Spellings: TypeAlias = Mapping[str, str | None]


def read_spellings(cluster: Cluster, entries: Collection[str], users: Iterable[str]) -> Spellings:
    """Find how Proxmox spells these users. Of several spellings that it lacks, the first stands for the others."""
    missing = sorted(set(users).difference(entries))
    alike = defaultdict(list)
    for entry in entries if missing else ():
        alike[_folded(entry)].append(entry)
    spellings: dict[str, str | None] = {}
    for user in missing:
        twins = alike[_folded(user)]
        if not twins:
            twins.append(user)
        elif _ignores_case(cluster, user.rpartition("@")[2]):
            spellings[user] = twins[0] if len(twins) == 1 else None
    return spellings


def _folded(user: str) -> tuple[str, str]:
    return login(user).lower(), user.rpartition("@")[2]


@once
def _ignores_case(cluster: Cluster, realm: str) -> bool:
    if realm not in read_realms(cluster):
        return False
    return str(cluster.client.row(path_of("access", "domains", realm)).get("case-sensitive", 1)) == "0"


@once
def read_realms(cluster: Cluster) -> frozenset[str]:
    return frozenset(row["realm"] for row in cluster.client.rows("/access/domains", "realm"))
