# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What a handler is given, and the two ways in which it answers: a page or JSON."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from http import HTTPStatus
from importlib.resources import files
from typing import Final

from aiohttp import web
from jinja2 import Environment, FunctionLoader, StrictUndefined

from ...plugins.module_utils._host.audit_log import AuditWriter
from ...plugins.module_utils._policy.boosts import Boosted
from ...plugins.module_utils._policy.given_boosts import BoostRules
from ...plugins.module_utils._pve.api.cluster import Cluster
from ...plugins.module_utils._pve.store.quotas import boost_rules, group_members, quotas_for
from ...plugins.module_utils._report.text import visible
from ...plugins.module_utils._service.decisions import who_pays
from ..admission.callers import Caller
from .recent import Recent

PREFIX: Final = "/userquota"
_HEADERS: Final = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src data:; "
        "frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True)
class Visit:
    """A request whose login Proxmox has accepted, and its CSRF token too unless it only reads."""

    request: web.BaseRequest
    in_path: Mapping[str, str]  # what stands for each `{name}` of the route
    body: bytes
    caller: Caller
    cluster: Cluster  # a new reading, with the gateway's own rights
    recent: Recent
    audit: AuditWriter

    @property
    def quotas(self) -> Boosted:
        return quotas_for(self.cluster, None)

    @property
    def boost_rules(self) -> BoostRules:
        return boost_rules(self.cluster, self.quotas)

    def group_members(self, group: str) -> Sequence[str] | None:
        return group_members(self.cluster, group)

    def log(self, event: str, account: str, **facts: object) -> None:
        """Write to the audit log what the caller did to an account."""
        who = {"actor": self.caller.identity, "address": self.request.remote, **who_pays(account, None)}
        self.audit.record(event, **who, **facts)


def read_file(name: str) -> str:
    return (files(__package__) / name).read_text("utf-8")


_JINJA: Final = Environment(
    loader=FunctionLoader(lambda name: read_file(f"templates/{name}")),
    autoescape=True,
    finalize=lambda value: value if hasattr(value, "__html__") else visible(value),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def page_reply(template: str, status: int = HTTPStatus.OK, /, **values: object) -> web.Response:
    text = _JINJA.get_template(template).render(**values)
    return web.Response(status=status, text=text, content_type="text/html", headers=_HEADERS)


def json_reply(document: object, status: int = HTTPStatus.OK) -> web.Response:
    return web.json_response(document, status=status, headers=_HEADERS)
