# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Retired VMIDs: those of deleted guests that still have backups. Each is a pool, `uq/retired/v<VMID>`."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from ..._policy import accounts
from ..._policy.model import POLICY_POOL
from ..api.cluster import Cluster
from ..api.observation import once
from . import comments, pools

RETIRED_POOL = f"{POLICY_POOL}/retired"
_SUBJECT = "retired"
_NAME = re.compile(r"v[1-9][0-9]{2,8}")  # a pool's id must start with a letter


class Retired(NamedTuple):
    vmid: int
    account: str | None = None  # None: the line is damaged, so the VMID is kept from everyone
    storages: tuple[str, ...] = ()  # where its backups were seen. Empty if it was retired for want of a listing

    @property
    def poolid(self) -> str:
        return f"{RETIRED_POOL}/v{self.vmid}"

    @property
    def line(self) -> str:
        subject = self.account and accounts.to_subject(self.account)
        return comments.encode(_SUBJECT, {"account": subject, "storages": self.storages})


def decode(stored: Mapping[str, str]) -> dict[int, Retired]:
    """Parse the retired VMIDs from the comments of all pools."""
    found = {int(name[1:]): text for name, text in pools.beneath(stored, RETIRED_POOL).items() if _NAME.fullmatch(name)}
    return {vmid: _decode(vmid, text) for vmid, text in found.items()}


def _decode(vmid: int, comment: str) -> Retired:
    def parse(payload: dict[str, Any]) -> Retired:
        return Retired(vmid, accounts.from_subject(payload["account"]), tuple(map(str, payload["storages"])))

    return comments.read_if_intact(comment, _SUBJECT, parse) or Retired(vmid)


@once
def read(cluster: Cluster) -> Mapping[int, Retired]:
    return decode(cluster.comments)


def write(cluster: Cluster, retired: Retired) -> None:
    pools.put(cluster.client, retired.poolid, retired.line, existing=cluster.comments)


def delete(cluster: Cluster, retired: Retired) -> None:
    pools.delete(cluster.client, retired.poolid)


def renamed(stored: Mapping[str, str], new_names: Mapping[str, str]) -> dict[str, str]:
    """The comments that change when accounts get new names."""
    return {
        each.poolid: comments.replace(stored[each.poolid], each._replace(account=new_names[each.account]).line)
        for each in decode(stored).values()
        if each.account is not None and each.account in new_names
    }
