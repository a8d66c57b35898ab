# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The latest requests that audit logs show as denied, refused or failed."""

from __future__ import annotations

import glob
import gzip
import json
import os
import re
import zlib
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from .._policy.accounts import of_project
from .paths import refuse_stray_path

MOST_DENIALS = 1000
TAIL_BYTES = 16 * 2**20
_VERDICTS = ("denied", "refused", "error")
_MAY_BE_ONE = re.compile("|".join(f'"{verdict}"' for verdict in _VERDICTS).encode())


def read_denials(module: AnsibleModule, accounts: Collection[str] | None) -> list[dict[str, Any]]:
    """List the denials, newest first. With `accounts`, only what those asked for or would have paid for."""
    found: list[dict[str, Any]] = []
    for path in _paths(module):
        try:
            lines = _tail(path).splitlines()
        except (OSError, EOFError, zlib.error) as error:
            why = getattr(error, "strerror", None) or error
            module.warn(f"The denials in the audit log {path} are not shown, since it cannot be read: {why}")
            continue
        denials = (each for line in reversed(lines) if _MAY_BE_ONE.search(line) for each in _denial(line))
        wanted = (
            each
            for each in denials
            if accounts is None or each["user"] in accounts or of_project(each["project"] or "") in accounts
        )
        found += islice(wanted, MOST_DENIALS)
    return sorted(found, key=lambda each: str(each["time"]), reverse=True)[:MOST_DENIALS]


def _paths(module: AnsibleModule) -> list[Path]:
    """List each log once. A pattern that matches nothing stays as it is, and so gets a warning."""
    names = []
    for name in filter(None, [module.params["audit_log"], *(module.params["audit_logs"] or ())]):
        refuse_stray_path({"audit_log": name}, "audit_log")
        names += sorted(glob.glob(name)) or [name]  # noqa: PTH207  # Path.glob takes no absolute pattern
    return list(dict.fromkeys(Path(name).resolve() for name in names))


def _tail(path: Path) -> bytes:
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as log:
        log.seek(max(0, log.seek(0, os.SEEK_END) - TAIL_BYTES))
        return log.read(TAIL_BYTES)


def _denial(line: bytes) -> Iterator[dict[str, Any]]:
    try:
        entry = json.loads(line)
    except ValueError:  # as with the first line of the tail, which is cut
        return
    verdict = entry.get("verdict") if isinstance(entry, dict) else None
    # Release 1.1 wrote `denied` also for the account that had room, if another that paid for the same call had none.
    if verdict in _VERDICTS and not (verdict == "denied" and entry.get("admitted")):
        reasons = "; ".join(violation["message"] for violation in entry.get("violations") or ())
        observed = " (only observed, so it was passed on to Proxmox)" if entry.get("mode") == "observe" else ""
        in_path = re.findall(r"/(?:qemu|lxc)/([0-9]{1,9})\b", entry.get("call") or "")
        yield {
            **{key: entry.get(key) for key in ("time", "user", "project", "verdict")},
            "operation": entry.get("operation") or entry.get("call"),
            "vmids": entry.get("vmids") or [int(vmid) for vmid in (entry.get("vmid"), *in_path) if vmid],
            "message": f"{reasons or entry.get('message') or 'The reason was not logged'}{observed}",
        }
