# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The command line and the `PROXMOX_*` variables."""

from __future__ import annotations

import argparse
import ipaddress
import os
import re
import ssl
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ..plugins.module_utils._core.errors import QuotaError
from ..plugins.module_utils._pve.api.connection import VARIABLES, identity, options_from_environment
from .proxy.upstream import Address

PROXMOX_PORT = 8006
_ADDRESS = re.compile(r"(?:\[(?P<v6>[0-9a-fA-F:.]+)\]|(?P<host>[\w.-]*))(?::(?P<port>\d{1,5}))?", re.ASCII)


@dataclass(frozen=True)
class ProxmoxSettings:
    addresses: Sequence[Address]  # in the order in which they are tried
    token_id: str  # user@realm!name
    token_secret: str = field(repr=False)
    validate_certs: bool
    ca_path: str | None
    timeout: int

    def tls(self) -> ssl.SSLContext | bool:
        if not self.validate_certs:
            return False
        try:
            context = ssl.create_default_context(cafile=self.ca_path)
        except OSError as error:
            raise QuotaError(f"PROXMOX_CA_PATH {self.ca_path} is no readable file of certificates: {error}") from error
        # Python 3.13 is strict by default, and the CA of a cluster that was set up before 9.1 lacks a key usage.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        return context


@dataclass(frozen=True)
class Settings:
    proxmox: ProxmoxSettings
    listen: Address
    cert: str
    key: str
    mode: str
    audit_log: str | None
    free_routes: Sequence[str]
    button: bool
    reuse_port: bool
    stop_seconds: int
    connections_per_address: int

    @property
    def enforcing(self) -> bool:
        return self.mode == "enforce"


def read_settings(arguments: Sequence[str] | None = None, environment: Mapping[str, str] = os.environ) -> Settings:
    parser = argparse.ArgumentParser(
        prog="python -m ansible_collections.userquota.core.gateway",
        description="A reverse proxy in front of Proxmox VE, in which users' quotas bind.",
        epilog="Proxmox and the gateway's own token come from the PROXMOX_* variables. "
        "PROXMOX_HOST may list several nodes, separated by commas.",
    )
    add = parser.add_argument
    add("--listen", required=True, metavar="HOST:PORT", help="port 0 picks a free one")
    add("--cert", required=True, metavar="FILE", help="the certificate and its chain, read again on SIGHUP")
    add("--key", required=True, metavar="FILE")
    add("--mode", choices=("enforce", "observe"), default="enforce", help="observe logs what enforce would refuse")
    add("--audit-log", metavar="FILE", help="append a line of JSON for each write")
    add(
        "--free-route",
        action="append",
        default=[],
        dest="free_routes",
        metavar="'METHOD /PATH'",
        help="pass on a route that would be refused, such as 'POST /nodes/{node}/qemu/{vmid}/monitor'",
    )
    add("--no-button", action="store_false", dest="button", help="leave Proxmox's start page as it is")
    add("--reuse-port", action="store_true", help="share the port with a gateway that is about to stop")
    add("--stop-seconds", type=int, default=600, metavar="N", help="how long requests may take to end after SIGTERM")
    add("--connections-per-address", type=int, default=1024, metavar="N")
    given = vars(parser.parse_args(arguments))
    return Settings(**{**given, "listen": _address(given["listen"], "--listen")}, proxmox=_proxmox(environment))


def _proxmox(environment: Mapping[str, str]) -> ProxmoxSettings:
    options = options_from_environment(environment)
    options["api_host"] = (options["api_host"] or "").replace(",", " ")
    needed = {
        name: (options[name] or "").strip() for name in ("api_host", "api_user", "api_token_id", "api_token_secret")
    }
    if missing := [VARIABLES[name] for name, value in needed.items() if not value]:
        raise QuotaError(f"it needs {', '.join(missing)} in the environment: a node, and a pipeline account's token")
    hosts = needed["api_host"].split()
    return ProxmoxSettings(
        [_address(host, VARIABLES["api_host"], options["api_port"] or PROXMOX_PORT) for host in hosts],
        identity(needed),
        needed["api_token_secret"],
        options["validate_certs"],
        options["ca_path"],
        options["api_timeout"],
    )


def _address(text: str, what: str, default_port: int | None = None) -> Address:
    try:
        match = _ADDRESS.fullmatch(f"[{ipaddress.IPv6Address(text)}]")
    except ValueError:
        match = _ADDRESS.fullmatch(text)
    port = int(match["port"]) if match and match["port"] else default_port
    if match is None or port is None or port > 65535:
        raise QuotaError(f"{what} must be HOST:PORT, such as 192.0.2.1:8443 or [::1]:8443, and not {text!r}")
    return Address(match["v6"] or match["host"], port)
