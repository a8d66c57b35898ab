# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The gateway's lines in the audit log, and its line for a failed login."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus

from ...plugins.module_utils._host.audit_log import AuditLogError, AuditWriter
from .write import Write

_LOGINS = (("access", "ticket"), ("access", "openid", "login"))

log = logging.getLogger(__name__)


class GatewayAuditWriter(AuditWriter):
    def require_room(self, entries: Iterable[object] = ()) -> None:
        """Let the gateway start with a full log, to serve reads and stops. Each line that fails still raises."""


class WriteLog:
    """A write's parameters are never logged: they can be passwords. A line that fails is still on standard error."""

    def __init__(self, audit: AuditWriter) -> None:
        self._audit = audit
        self._thread = ThreadPoolExecutor(1)  # its own, which no wait for a slow node can occupy

    async def record(self, event: str, write: Write, actor: str, *lines: Mapping[str, object]) -> bool:
        """Log these lines about a write, and return whether that worked."""
        entries = [{"actor": actor, "call": str(write), "address": write.request.remote, **line} for line in lines]
        try:
            await asyncio.get_running_loop().run_in_executor(self._thread, self._audit.record_all, event, entries)
        except AuditLogError:
            return False
        return True


def log_failed_login(write: Write, status: int) -> None:
    """Log the client's address for fail2ban, as Proxmox sees only the gateway's. The name could be a password."""
    if write.target.segments in _LOGINS and status == HTTPStatus.UNAUTHORIZED:
        log.warning("Failed login from %s", (write.request.remote or "").removeprefix("::ffff:"))
