# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Who is calling. Only Proxmox can tell whether a credential is good, and what it may do."""

from __future__ import annotations

import asyncio
import contextlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from http import HTTPStatus
from urllib.parse import quote, unquote

from aiohttp import web

from ...plugins.module_utils._policy.accounts import ROOT
from ...plugins.module_utils._pve.api.client import ApiError, Client
from ...plugins.module_utils._pve.api.cluster import Cluster
from ...plugins.module_utils._pve.api.formats import token_user
from ...plugins.module_utils._pve.store.quotas import quotas_for
from ..proxy.replies import HttpError
from ..proxy.upstream import Upstream
from .api import blocking_client, call_api
from .translate import Need

CSRF = "CSRFPreventionToken"
_TICKET, _TOKEN = "PVEAuthCookie", "PVEAPIToken"
# A ticket is signed, and names its user. One that waits for a second factor does not get past Proxmox.
_IN_TICKET = re.compile(r"PVE:(?:u2f!([^!:]+)!verified|([^:]+)):[0-9A-F]{8}::")
_NO_SUCH_PATH = (HTTPStatus.BAD_REQUEST, HTTPStatus.FORBIDDEN)
_CSRF_SECONDS = 60
_csrf_confirmed: set[Credential] = set()


@dataclass(frozen=True)
class Credential:
    """The one that Proxmox would pick of those in a request. No other goes on with a write."""

    name: str
    secret: str = field(repr=False)
    csrf: str = field(default="", repr=False)

    @classmethod
    def of(cls, request: web.BaseRequest) -> Credential | None:
        csrf = "".join(filter(str.isascii, request.headers.get(CSRF, "")))  # aiohttp cannot send just any bytes
        for header, name in (("Cookie", _TICKET), ("Authorization", _TICKET), ("Authorization", _TOKEN)):
            found = re.search(rf"(?:^|\s){name}[= ]([^;]*)", "; ".join(request.headers.getall(header, ())))
            if found and found[1]:
                return cls(name, unquote(found[1], errors="surrogateescape"), csrf)
        return None

    @classmethod
    def token(cls, token_id: str, secret: str) -> Credential:
        return cls(_TOKEN, f"{token_id}={secret}")

    @property
    def headers(self) -> Mapping[str, str]:
        value = f"{self.name}={quote(self.secret, safe='@!:=', errors='surrogateescape')}"
        return {"Authorization": value} if self.name == _TOKEN else {"Cookie": value, CSRF: self.csrf}

    @property
    def identity(self) -> str:
        """Whose it claims to be: `user@realm`, or `user@realm!token`."""
        if self.name == _TOKEN:
            return self.secret.rpartition("=")[0]
        named = _IN_TICKET.match(self.secret)
        return unquote(named[1] or named[2]) if named else ""

    @property
    def user(self) -> str:
        return token_user(self.identity) if self.name == _TOKEN else self.identity


class Caller:
    """One whose credential Proxmox has accepted. Its methods block, and remember for as long as one request lasts."""

    def __init__(self, credential: Credential, client: Client, privileges: dict[str, set[str]]) -> None:
        self.credential = credential
        self.identity = credential.identity
        self.user = credential.user
        self.client = client  # with the caller's own rights
        self._privileges = privileges  # by path

    def may(self, path: str, *privileges: str) -> bool:
        """Tell whether the caller has any of these privileges on the path."""
        if path not in self._privileges:
            granted = {}
            with _suppress(*_NO_SUCH_PATH):
                granted = self.client.row("/access/permissions", path=path)
            self._privileges[path] = set(granted.get(path) or ())
        return not self._privileges[path].isdisjoint(privileges)

    def may_see(self, pool: str) -> bool:
        return self.may(f"/pool/{pool}", "Pool.Audit")

    def is_admin(self, cluster: Cluster) -> bool:
        """Whoever may change every ACL counts too, as they can give themselves any right."""
        return self.user == ROOT or self.may("/", "Permissions.Modify") or self.user in quotas_for(cluster, None).admins

    def require(self, need: Need) -> None:
        if not any(self.may(path, *privileges.split()) for path, privileges in need.items()):
            path, privileges = next(iter(need.items()))
            raise HttpError(HTTPStatus.FORBIDDEN, f"Permission check failed ({path}, {'|'.join(privileges.split())})")


async def confirm(
    upstream: Upstream, credential: Credential | None, *, writing: bool = False, path: str = "/"
) -> Caller:
    """Have Proxmox confirm a credential, by asking for its privileges on `path`."""
    if credential is None:
        raise HttpError(HTTPStatus.UNAUTHORIZED, "No ticket")
    try:
        privileges = await _privileges_on(upstream, credential, path)
        if writing and credential.name == _TICKET:
            await _confirm_csrf_token(upstream, credential)
    except ApiError as error:
        refused = error.status == HTTPStatus.UNAUTHORIZED
        raise HttpError(HTTPStatus.UNAUTHORIZED if refused else HTTPStatus.SERVICE_UNAVAILABLE, error.reason) from error
    if not credential.user:
        raise HttpError(HTTPStatus.UNAUTHORIZED, "The quota gateway cannot tell whose ticket this is. Log in again")
    return Caller(credential, blocking_client(partial(call_api, upstream, credential.headers)), {path: privileges})


async def _privileges_on(upstream: Upstream, credential: Credential, path: str) -> set[str]:
    with _suppress(*_NO_SUCH_PATH):
        granted = await call_api(upstream, credential.headers, "GET", "/access/permissions", {"path": path})
        return set(granted.get(path) or ())
    return set()


@contextlib.contextmanager
def _suppress(*statuses: int) -> Iterator[None]:
    """Ignore errors with these statuses. Proxmox gives them only to a credential that it has accepted."""
    try:
        yield
    except ApiError as error:
        if error.status not in statuses:
            raise


async def _confirm_csrf_token(upstream: Upstream, credential: Credential) -> None:
    """Have Proxmox check the token, or any web page could have a visitor's browser occupy their room.

    Proxmox checks the token on writes alone. This one has no handler, which Proxmox finds next.
    """
    if credential not in _csrf_confirmed:
        with _suppress(HTTPStatus.NOT_IMPLEMENTED):
            await call_api(upstream, credential.headers, "PUT", "/version", {})
        _csrf_confirmed.add(credential)
        asyncio.get_running_loop().call_later(_CSRF_SECONDS, _csrf_confirmed.discard, credential)
