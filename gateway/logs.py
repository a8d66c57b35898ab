# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What the gateway logs in its own way: its audit log, and failed logins."""

from __future__ import annotations

import logging
from collections.abc import Iterable
from http import HTTPStatus

from aiohttp import web

from ..plugins.module_utils._host.audit_log import AuditWriter
from .proxy.reading import Target

_LOGINS = (("access", "ticket"), ("access", "openid", "login"))

log = logging.getLogger(__name__)


class GatewayAuditWriter(AuditWriter):
    def require_room(self, entries: Iterable[object] = ()) -> None:
        """Let the gateway start with a full log, to serve reads and stops. Each line that fails still raises."""


def log_failed_login(request: web.BaseRequest, target: Target, status: int) -> None:
    """Log the client's address for fail2ban, as Proxmox sees only the gateway's. The name could be a password."""
    if target.segments in _LOGINS and status == HTTPStatus.UNAUTHORIZED:
        log.warning("Failed login from %s", (request.remote or "").removeprefix("::ffff:"))
