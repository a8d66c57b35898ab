# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Audit realms: duplicate user names, and unstable OIDC claims."""

from __future__ import annotations

from collections.abc import Iterator

from ..._core.findings import Finding, some
from ..._core.grouping import grouped
from ..._policy.names import login
from ..access.directory import directory_of
from ..api.client import path_of
from .findings import finding, of_account
from .view import View

_SUBJECT = "an opaque id, which no roster has"
_CLAIMS = {"sub": _SUBJECT, "subject": _SUBJECT, "email": "an e-mail address, which its owner can often change"}


def duplicate_names(view: View) -> Iterator[Finding]:
    users = {*directory_of(view.cluster).snapshot.users, *view.quotas.users}.difference(view.admins)
    ids = grouped((login(user).lower(), user) for user in sorted(users))
    for user in view.accounts.intersection(view.quotas.users):
        if twins := [twin for twin in ids.get(login(user).lower(), ()) if twin != user]:
            words = (
                f"the same name is also {some(twins)}, whom this record does not bind. "
                "Remove or rename one of them; or, for an administrator's account, list it in `admins`"
            )
            yield of_account("duplicate_name", user, words)


def username_claims(view: View) -> Iterator[Finding]:
    cluster = view.cluster
    for row in cluster.client.rows("/access/domains", "realm", "type"):
        if row["type"] == "openid":
            if "Realm.Allocate" not in cluster.permissions.on("/access/realm"):
                cluster.permissions.require({"/access/realm": ["Sys.Audit"]}, "read a realm's settings")
            claim = cluster.client.row(path_of("access", "domains", row["realm"])).get("username-claim", "subject")
            if claim in _CLAIMS:
                yield finding(
                    "oidc_username_claim",
                    None,
                    f"Realm {row['realm']} has the username-claim {claim}, so a user id is {_CLAIMS[claim]}, and "
                    "records may miss their users. Add the realm anew with `--username-claim username`",
                    about=row["realm"],
                )
