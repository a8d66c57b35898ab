# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The options with which a module reaches Proxmox."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ansible.module_utils.basic import env_fallback

from .._pve.api import connection
from .._pve.api.client import Client
from .._pve.api.connection import DEFAULTS, VARIABLES, identity
from .paths import refuse_stray_path

__all__ = ["CONNECTION_OPTIONS", "connect", "identity"]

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


def connect(options: Mapping[str, Any]) -> Client:
    refuse_stray_path(options, "ca_path")
    return connection.connect(options)
