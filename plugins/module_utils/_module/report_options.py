# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The options of `write_report` and `write_statement`, which each one's action plugin and module share."""

from __future__ import annotations

from typing import Any

from .._core.findings import SEVERITIES

REPORT_OPTIONS: dict[str, dict[str, Any]] = {
    "variable": {"type": "str", "required": True},
    "name": {"type": "str", "default": "proxmox"},
    "outputs": {
        "type": "list",
        "elements": "str",
        "choices": ["page", "csv", "accounts", "metrics"],
        "default": ["page", "csv", "metrics"],
    },
    "dir": {"type": "path", "default": "~/userquota-reports"},
    "mode": {"type": "raw", "default": "0600"},
    "metrics_dir": {"type": "path"},
    "metrics_mode": {"type": "raw"},
    "rows": {"type": "int", "default": 0},
    "details": {"type": "bool", "default": False},
    "severity": {"type": "str", "choices": list(SEVERITIES), "default": "warning"},
    "changes_file": {"type": "path"},
    "history": {"type": "path"},
    "history_gap": {"type": "int", "default": 65},
}
STATEMENT_OPTIONS: dict[str, dict[str, Any]] = {
    "history": {"type": "path", "required": True},
    "from": {"type": "raw"},
    "to": {"type": "raw"},
    **{name: REPORT_OPTIONS[name] for name in ("dir", "mode", "rows")},
}
