#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: pve_reclaim
short_description: End leases on Proxmox VE, lock expired accounts, and send their people notices
version_added: 2.0.0
author: The userquota.core maintainers (@userquota)
description:
  - Warns about each guest whose published C(lease) is about to end, and shuts it down once the time that the warning
    named has passed. Nothing is deleted, and its owner can start it again.
  - Does what M(userquota.core.pve_expiry) does, but stops a locked account's guests only once, so that a manager can
    start one.
  - Sends each person at most one mail, and each notice once. A warning that cannot be sent puts the shutdown off.
  - Deletes managers' boosts that have ended, and frees the retired VMIDs whose last backup has gone.
  - With nothing due it writes nothing. While another run is at work it does nothing, and says so.
  - Needs the privileges of M(userquota.core.pve_expiry).
extends_documentation_fragment:
  - userquota.core.proxmox
  - userquota.core.audit
  - userquota.core.attributes
options:
  policies:
    description: Act only on the accounts of the policies that have these names. By default, on every account.
    type: list
    elements: str
  shutdown_timeout:
    description: The seconds that a guest gets to shut down before it is stopped by force.
    type: int
    default: 180
  smtp_host:
    description: The mail server. Without one, the user's page is the only warning.
    type: str
  smtp_port:
    description: Its port.
    type: int
    default: 587
  smtp_security:
    description:
      - How the connection is encrypted. By default V(tls) on port 465, and V(starttls) on any other.
      - With V(starttls), a server that does not offer it gets no mail.
    type: str
    choices: [starttls, tls, none]
  smtp_user:
    description: The login at the mail server, if it wants one.
    type: str
  smtp_password:
    description: That login's password.
    type: str
  smtp_ca_path:
    description: The CA certificates for the mail server's, in place of the system's.
    type: path
  smtp_validate_certs:
    description: Whether to verify the mail server's certificate.
    type: bool
    default: true
  sender:
    description: The address that mail comes from, with or without a name. Required with O(smtp_host).
    type: str
  timezone:
    description: The time zone of the times in a mail, such as V(Europe/Berlin).
    type: str
    default: UTC
  page_url:
    description: The address of the user's page, for the mails to name.
    type: str
  purge_policies:
    description: The policies whose locked accounts are purged. Their people are told the day. Nothing is purged here.
    type: list
    elements: str
    default: []
  purge_after_days:
    description: For how many days such an account is locked before it is purged.
    type: int
    default: 30
"""

EXAMPLES = r"""
- name: Get room back, and tell its owners
  userquota.core.pve_reclaim:
    smtp_host: mail.example.org
    sender: Quotas <quota@example.org>
    timezone: Europe/Berlin
"""

RETURN = r"""
warned:
  description: The guests whose warning was given in this run.
  returned: success
  type: list
  elements: int
  sample: [100]
ended:
  description: The guests that were shut down because their lease was over.
  returned: success
  type: list
  elements: int
  sample: [101]
locked:
  description: The accounts whose guests were stopped for the first time since they expired.
  returned: success
  type: list
  elements: str
  sample: [alice@ldap]
mailed:
  description: The addresses that got a mail.
  returned: success
  type: list
  elements: str
  sample: [alice@example.org]
changes:
  description: What changed, or would change, for each account, as lines of text.
  returned: success
  type: dict
  sample: {alice@ldap: [shut down guest 101]}
"""

from collections.abc import Mapping
from datetime import UTC, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

from ..module_utils._core.errors import QuotaError
from ..module_utils._host import mail
from ..module_utils._module.pve_connection import ProxmoxModule, connect, open_audit_log
from ..module_utils._module.pve_provision import summary
from ..module_utils._module.runner import run
from ..module_utils._policy.values import MOST_DAYS
from ..module_utils._pve.api.cluster import Cluster
from ..module_utils._pve.lifecycle.due import ReclaimSettings
from ..module_utils._pve.lifecycle.notices import NoticeWriter
from ..module_utils._pve.lifecycle.reclaim import reclaim
from ..module_utils._pve.lifecycle.shutdown import checked_timeout
from ..module_utils._pve.store.selection import Selection

TLS_PORT = 465

ARGUMENT_SPEC = {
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
    timeout = checked_timeout(options["shutdown_timeout"])
    if not 0 <= (days := options["purge_after_days"]) <= MOST_DAYS:
        raise QuotaError(f"purge_after_days must be from 0 to {MOST_DAYS}, not {days}")
    zone, purged = time_zone(options["timezone"]), stripped(options["purge_policies"])
    notices = NoticeWriter(zone, options["page_url"], purged, days)
    server = mail_server(options) if options["smtp_host"] else None
    return ReclaimSettings(Selection(policies=stripped(options["policies"])), timeout, notices, server)


def stripped(given: list[str] | None) -> list[str]:
    return [name.strip() for name in given or () if name.strip()]


def time_zone(name: str) -> tzinfo:
    try:
        return UTC if name == "UTC" else ZoneInfo(name)
    except (LookupError, OSError, ValueError):
        raise QuotaError(f"This machine knows no time zone {name!r}; give a name such as Europe/Berlin") from None


def mail_server(options: Mapping[str, Any]) -> mail.MailServer:
    return mail.MailServer(
        host=options["smtp_host"].strip(),
        port=options["smtp_port"],
        sender=(options["sender"] or "").strip(),
        security=options["smtp_security"] or (mail.TLS if options["smtp_port"] == TLS_PORT else mail.STARTTLS),
        user=options["smtp_user"],
        password=options["smtp_password"],
        ca_path=options["smtp_ca_path"] or None,
        validate_certs=options["smtp_validate_certs"],
    )


def work(module: ProxmoxModule) -> dict[str, Any]:
    settings, audit = read_settings(module.params), open_audit_log(module)
    done = reclaim(Cluster(connect(module.params)), settings, audit, write=not module.check_mode)
    for warning in dict.fromkeys(done.warnings):
        module.warn(warning)
    lists = {"warned": done.warned, "ended": done.ended, "locked": done.locked, "mailed": done.mailed}
    message = "\n".join(["Not all is done, and the next run tries again:", *done.errors])
    return {**lists, **summary(module, done.changes), **({"failed": True, "msg": message} if done.errors else {})}


def main() -> None:
    run(ProxmoxModule(ARGUMENT_SPEC), work)


if __name__ == "__main__":
    main()
