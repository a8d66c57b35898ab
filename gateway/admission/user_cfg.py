# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Guards that bound what a non-admin adds to `user.cfg`. It also has the holds, so a full one stops everybody."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Collection, Iterable
from http import HTTPStatus
from itertools import product
from typing import NamedTuple

from ...plugins.module_utils._core.errors import QuotaError
from ...plugins.module_utils._pve.access.directory import directory_of
from ...plugins.module_utils._pve.access.room import is_nearly_full
from ...plugins.module_utils._pve.access.snapshot import TOKEN, Grant, Snapshot, read_snapshot
from ...plugins.module_utils._pve.api import formats
from ...plugins.module_utils._pve.api.client import ApiError, path_of
from ...plugins.module_utils._pve.api.cluster import Cluster
from ..proxy.replies import HttpError
from .context import GuardedCall, Recheck

MOST_TOKENS = 32
MOST_GRANTS = 256  # to all of one user's tokens
LONGEST_TOKEN_NAME = 64
LONGEST_TOKEN_COMMENT = 256  # in bytes, as is the next
LONGEST_VALUE = 2048


class Allowance(NamedTuple):
    """How many entries of one kind a user may have."""

    noun: str
    most: int
    entries: Callable[[Snapshot, str], Collection[object]]

    def require(self, snapshot: Snapshot, user: str, added: Iterable[object] = ()) -> None:
        if (count := len({*self.entries(snapshot, user), *added})) > self.most:
            raise _refusal(f"{user} may have {self.most} {self.noun}, and this makes {count}. Remove some first")


def _tokens(snapshot: Snapshot, user: str) -> list[str]:
    return [token for token in snapshot.tokens if formats.token_user(token) == user]


def _token_grants(snapshot: Snapshot, user: str) -> list[Grant]:
    return [grant for grant in snapshot.acl if grant.kind == TOKEN and grant.user == user]


_TOKENS = Allowance("API tokens", MOST_TOKENS, _tokens)
_GRANTS = Allowance("permissions for API tokens", MOST_GRANTS, _token_grants)


def add_token(call: GuardedCall) -> Recheck | None:
    user, name = call.text("userid"), call.text("tokenid")
    _require_short(call, "tokenid", LONGEST_TOKEN_NAME)
    change_token(call)
    if user != call.caller.user:  # Before another's tokens are counted. Proxmox gives this list on the same terms.
        _require_readable(call, path_of("access", "users", user, "token"))
    snapshot = snapshot_with_room(call.cluster)
    if f"{user}!{name}" in snapshot.tokens:
        return None
    _TOKENS.require(snapshot, user, [f"{user}!{name}"])
    path = path_of("access", "users", user, "token", name)
    return _recheck(call, _TOKENS, user, lambda: call.caller.client.write("DELETE", path, {}))


def change_token(call: GuardedCall) -> None:
    _require_short(call, "comment", LONGEST_TOKEN_COMMENT)
    _require_short(call, "expire", len(str(2**63)))
    if call.text("comment"):
        snapshot_with_room(call.cluster)


def grant(call: GuardedCall) -> Recheck | None:
    """Allow grants to the caller's own tokens alone. Those never exceed their user's rights, and so end with them."""
    user, tokens = call.caller.user, formats.names(call.text("tokens"))
    if call.text("users") or call.text("groups") or any(formats.token_user(token) != user for token in tokens):
        raise HttpError(
            HTTPStatus.FORBIDDEN,
            "You can give permissions only to your own API tokens. To share a guest, ask an admin for a project",
        )
    add_entry(call)
    path, snapshot = formats.acl_path(call.text("path")), snapshot_with_room(call.cluster)
    asked = {Grant(path, token, role, TOKEN) for token, role in product(tokens, formats.names(call.text("roles")))}
    added = sorted(asked.difference(snapshot.acl))
    if not added:
        return None
    _GRANTS.require(snapshot, user, added)

    def undo() -> None:
        for each in added:
            params = {"path": path, "tokens": each.who, "roles": each.role, "delete": 1}
            call.caller.client.write("PUT", "/access/acl", params, repeatable=True)

    return _recheck(call, _GRANTS, user, undo)


def add_entry(call: GuardedCall) -> None:
    """Bound a user, group, role or pool, which a non-admin writes only where an admin has delegated that."""
    for name in call.params.keys() - {"vms"}:  # a pool's guests are priced
        _require_short(call, name, LONGEST_VALUE)
    snapshot_with_room(call.cluster)


def _recheck(call: GuardedCall, allowance: Allowance, user: str, undo: Callable[[], object]) -> Recheck:
    """Count again after the write, and undo an excess. Of two calls that race, at least one sees the other."""

    def recheck() -> None:
        try:
            allowance.require(read_snapshot(Cluster(call.cluster.client, call.cluster.permissions)), user)
        except (HttpError, QuotaError):
            with contextlib.suppress(ApiError):  # Proxmox may have refused the call itself
                undo()
            raise

    return recheck


def snapshot_with_room(cluster: Cluster) -> Snapshot:
    if is_nearly_full(cluster):
        raise _refusal("Proxmox's list of users and permissions (user.cfg) is nearly full. Tell your administrator")
    return directory_of(cluster).snapshot


def _require_readable(call: GuardedCall, path: str) -> None:
    try:
        call.caller.client.rows_in_one_try(path)
    except ApiError as error:
        raise HttpError(error.status or HTTPStatus.INTERNAL_SERVER_ERROR, error.reason) from error


def _require_short(call: GuardedCall, name: str, longest: int) -> None:
    if (length := len(call.text(name).encode(errors="replace"))) > longest:
        raise _refusal(f"`{name}` may be {longest} bytes long, and this one has {length}. Shorten it")


def _refusal(message: str) -> HttpError:
    return HttpError(HTTPStatus.BAD_REQUEST, message)
