# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Everything that provisioning manages, as one value: what the cluster holds now, or what it should hold."""

from __future__ import annotations

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from ..api import formats
from ..api.client import ApiError, Row
from ..api.cluster import Cluster
from ..api.listings import Storage
from ..api.observation import once

USER, GROUP, TOKEN = "user", "group", "token"

_NOT_IMPLEMENTED = 501
_FREE_TEXT = ("firstname", "lastname", "email", "comment", "keys")
# The comment of a user entry that provisioning created, by whether it is enabled. One that was edited is not ours.
USER_MARKS = {True: "Created by userquota", False: "Disabled by userquota"}


class Grant(NamedTuple):
    path: str
    who: str
    role: str
    kind: str = USER

    @property
    def user(self) -> str | None:
        """The user who has it, in person or through a token. None for a group's."""
        if self.kind == GROUP:
            return None
        return formats.token_user(self.who) if self.kind == TOKEN else self.who

    @property
    def removal(self) -> str:
        """The command that revokes it."""
        return shlex.join(["pveum", "acl", "delete", self.path, "--roles", self.role, f"--{self.kind}s", self.who])


Acl: TypeAlias = Mapping[Grant, bool]  # whether each grant propagates


@dataclass(frozen=True)
class Snapshot:
    users: frozenset[str] = frozenset()
    tokens: Mapping[str, bool] = field(default_factory=dict)  # `user!name` -> whether its privileges are separate
    groups: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # -> members
    roles: Mapping[str, frozenset[str]] = field(default_factory=dict)  # -> privileges
    acl: Acl = field(default_factory=dict)
    pools: Mapping[str, str] = field(default_factory=dict)  # -> comment
    storages: Mapping[str, Storage] = field(default_factory=dict)
    created_users: Mapping[str, bool] = field(default_factory=dict)  # those with our mark -> enabled
    emails: Mapping[str, str] = field(default_factory=dict)  # of the users who have one
    free_text: str = ""  # names and comments of users, tokens and groups, which matter only for the room they take


def read_snapshot(cluster: Cluster) -> Snapshot:
    cluster.permissions.require(
        {"/access": ["Sys.Audit"], "/access/groups": ["Sys.Audit"], "/access/groups/*": ["Sys.Audit"]},
        "see every user, group and ACL",
    )
    # The comments are read first. A run that changes grants after that also changes a record, which the lock notices.
    pools, rows = cluster.comments, cluster.client.rows
    users = rows("/access/users", "userid", full=1)
    tokens = {f"{user['userid']}!{token['tokenid']}": token for user in users for token in user.get("tokens") or ()}
    groups = rows("/access/groups", "groupid")
    texts = (str(row.get(key) or "") for row in (*users, *tokens.values(), *groups) for key in _FREE_TEXT)
    return Snapshot(
        users=frozenset(user["userid"] for user in users),
        tokens={name: _flag(token, "privsep") for name, token in tokens.items()},
        groups={group["groupid"]: _names(group, "users") for group in groups},
        roles={role["roleid"]: frozenset(_names(role, "privs")) for role in rows("/access/roles", "roleid")},
        acl=read_acl(cluster),
        pools=pools,
        storages=cluster.storages,
        created_users={
            user["userid"]: enabled
            for user in users
            if user.get("comment") == USER_MARKS[enabled := _flag(user, "enable")]
        },
        emails={user["userid"]: str(user["email"]) for user in users if user.get("email")},
        free_text="".join(text for text in texts if text not in USER_MARKS.values()),
    )


@once
def read_acl(cluster: Cluster) -> Acl:
    cluster.permissions.require({"/access": ["Sys.Audit"]}, "see every ACL")
    rows = cluster.client.rows("/access/acl", "path", "ugid", "roleid", "type")
    return {Grant(row["path"], row["ugid"], row["roleid"], row["type"]): _flag(row, "propagate") for row in rows}


def read_zones(cluster: Cluster) -> Mapping[str, str]:
    """The SDN zone of each VNet."""
    cluster.permissions.require({"/sdn/zones/*": ["SDN.Audit"]}, "tell VNets from bridges")
    try:
        return {row["vnet"]: row["zone"] for row in cluster.client.rows("/cluster/sdn/vnets", "vnet", "zone")}
    except ApiError as error:
        if error.status == _NOT_IMPLEMENTED:  # a cluster upgraded from before 8.1 may lack the SDN package
            return {}
        raise


def _names(row: Row, key: str) -> tuple[str, ...]:
    return tuple(formats.names(row.get(key) or ""))


def _flag(row: Row, key: str) -> bool:
    return str(row.get(key, 1)) != "0"
