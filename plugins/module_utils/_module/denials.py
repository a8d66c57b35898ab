# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The latest denials in an audit log."""

from __future__ import annotations

import json
import os
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from .._policy.accounts import of_project
from .paths import refuse_stray_path

MOST_DENIALS = 100
TAIL_BYTES = 16 * 2**20


def read_denials(module: AnsibleModule, accounts: Collection[str] | None) -> list[dict[str, Any]]:
    """The newest first; with `accounts`, those that they asked for or would have paid for."""
    if not (path := module.params["audit_log"]):
        return []
    refuse_stray_path(module.params, "audit_log")
    try:
        with Path(path).open("rb") as log:
            log.seek(max(0, os.fstat(log.fileno()).st_size - TAIL_BYTES))
            lines = log.read(TAIL_BYTES).splitlines()
    except OSError as error:
        module.warn(f"No denials are shown, since the audit_log {path} cannot be read: {error.strerror}")
        return []
    denials = (each for line in reversed(lines) if b'"denied"' in line for each in _denial(line))
    wanted = (
        each
        for each in denials
        if accounts is None or each["user"] in accounts or of_project(each["project"] or "") in accounts
    )
    return list(islice(wanted, MOST_DENIALS))


def _denial(line: bytes) -> Iterator[dict[str, Any]]:
    try:
        entry = json.loads(line)
    except ValueError:  # as with the first line of the tail, which is cut
        return
    if isinstance(entry, dict) and entry.get("verdict") == "denied":
        reasons = [violation["message"] for violation in entry.get("violations") or ()]
        observed = " (only observed, so it went ahead)" if entry.get("mode") == "observe" else ""
        yield {
            **{key: entry.get(key) for key in ("time", "user", "project")},
            "operation": entry.get("operation") or entry.get("call"),
            "message": f"{'; '.join(reasons) or entry.get('message')}{observed}",
        }
