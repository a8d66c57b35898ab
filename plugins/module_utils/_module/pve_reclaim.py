# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The options of `pve_reclaim`."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import UTC, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

from .._core.errors import QuotaError
from .._host import mail
from .._policy.values import MOST_DAYS
from .._pve.lifecycle.due import ReclaimSettings
from .._pve.lifecycle.notices import NoticeWriter
from .._pve.store.selection import Selection

_TLS_PORT = 465

RECLAIM_OPTIONS: dict[str, dict[str, Any]] = {
    "policies": {"type": "list", "elements": "str"},
    "shutdown_timeout": {"type": "int", "default": 180},
    "smtp_host": {"type": "str"},
    "smtp_port": {"type": "int", "default": 587},
    "smtp_security": {"type": "str", "choices": list(mail.SECURITY)},
    "smtp_user": {"type": "str"},
    "smtp_password": {"type": "str", "no_log": True},
    "smtp_ca_path": {"type": "path"},
    "smtp_validate_certs": {"type": "bool", "default": True},
    "sender": {"type": "str"},
    "timezone": {"type": "str", "default": "UTC"},
    "page_url": {"type": "str"},
    "purge_policies": {"type": "list", "elements": "str", "default": []},
    "purge_after_days": {"type": "int", "default": 30},
}


def read_settings(options: Mapping[str, Any]) -> ReclaimSettings:
    if (timeout := options["shutdown_timeout"]) < 0:
        raise QuotaError(f"shutdown_timeout must be 0 or more seconds, not {timeout}")
    if not 0 <= (days := options["purge_after_days"]) <= MOST_DAYS:
        raise QuotaError(f"purge_after_days must be from 0 to {MOST_DAYS}, not {days}")
    notices = NoticeWriter(_zone(options["timezone"]), options["page_url"], _names(options["purge_policies"]), days)
    server = _server(options) if options["smtp_host"] else None
    return ReclaimSettings(Selection(policies=_names(options["policies"])), timeout, notices, server)


def _names(given: list[str] | None) -> list[str]:
    return [name.strip() for name in given or () if name.strip()]


def _zone(name: str) -> tzinfo:
    try:
        return UTC if name == "UTC" else ZoneInfo(name)
    except (LookupError, OSError, ValueError):
        raise QuotaError(f"This machine knows no time zone {name!r}; give a name such as Europe/Berlin") from None


def _server(options: Mapping[str, Any]) -> mail.MailServer:
    return mail.MailServer(
        host=options["smtp_host"].strip(),
        port=options["smtp_port"],
        sender=(options["sender"] or "").strip(),
        security=options["smtp_security"] or (mail.TLS if options["smtp_port"] == _TLS_PORT else mail.STARTTLS),
        user=options["smtp_user"],
        password=options["smtp_password"],
        ca_path=options["smtp_ca_path"] or None,
        validate_certs=options["smtp_validate_certs"],
    )
