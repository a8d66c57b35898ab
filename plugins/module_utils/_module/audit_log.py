# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A record of each decision and each policy change: in the module log, and as JSON Lines when `audit_log` is set."""

from __future__ import annotations

import json
import os
from datetime import UTC, datetime
from typing import Any

from ansible.module_utils.basic import AnsibleModule, env_fallback

from .._core.errors import QuotaError
from .paths import refuse_stray_path

FORMAT_VERSION = 1
AUDIT_OPTIONS = {"audit_log": {"type": "path", "fallback": (env_fallback, ["USERQUOTA_AUDIT_LOG"])}}


class AuditLog:
    """Open it before acting, so that nothing is done which cannot be recorded. Check mode records nothing."""

    def __init__(self, module: AnsibleModule, actor: str) -> None:
        self._module = module
        self._actor = actor
        refuse_stray_path(module.params, "audit_log")
        self._append(b"")

    def record(self, event: str, **facts: Any) -> None:
        if self._module.check_mode:
            return
        time = datetime.now(UTC).isoformat(timespec="seconds")
        line = json.dumps({"version": FORMAT_VERSION, "time": time, "event": event, "actor": self._actor, **facts})
        self._module.log(line)
        self._append(line.encode() + b"\n")

    def _append(self, data: bytes) -> None:
        path = self._module.params["audit_log"]
        if not path or self._module.check_mode:
            return
        try:
            # One unbuffered write to a file opened for appending, so lines from parallel runs never mix.
            with open(path, "ab", buffering=0, opener=lambda name, flags: os.open(name, flags, 0o640)) as log:
                log.write(data)
        except OSError as error:
            raise QuotaError(f"Cannot write the audit_log {path}: {error.strerror}") from error
