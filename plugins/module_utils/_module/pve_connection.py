# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""How a module reaches Proxmox: its options, its client, and who the audit log says it is."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ansible.module_utils.basic import AnsibleModule, env_fallback

from .._pve.api import connection
from .._pve.api.client import Client
from .._pve.api.connection import DEFAULTS, VARIABLES, identity
from .audit_log import AUDIT_OPTIONS, AuditLog
from .discreet import DiscreetModule
from .paths import refuse_stray_path

_OPTIONS: dict[str, dict[str, Any]] = {
    "api_host": {"type": "str"},
    "api_port": {"type": "int"},
    "api_user": {"type": "str"},
    "api_password": {"type": "str", "no_log": True},
    "api_token_id": {"type": "str", "no_log": False},
    "api_token_secret": {"type": "str", "no_log": True},
    "validate_certs": {"type": "bool", "default": DEFAULTS["validate_certs"]},
    "ca_path": {"type": "path"},
    "api_timeout": {"type": "int", "default": DEFAULTS["api_timeout"]},
}
CONNECTION_OPTIONS = {name: {**spec, "fallback": (env_fallback, [VARIABLES[name]])} for name, spec in _OPTIONS.items()}


class ProxmoxModule(DiscreetModule):
    """A module with check mode, and beside its own `options` those of the connection and `audit_log`."""

    def __init__(self, options: Mapping[str, Any], **rules: Any) -> None:
        super().__init__({**options, **CONNECTION_OPTIONS, **AUDIT_OPTIONS}, supports_check_mode=True, **rules)


def open_audit_log(module: AnsibleModule) -> AuditLog:
    return AuditLog(module, identity(module.params))


def connect(options: Mapping[str, Any]) -> Client:
    refuse_stray_path(options, "ca_path")
    return connection.connect(options)
