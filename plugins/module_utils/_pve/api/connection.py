# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A client from plain values, and the many ways in which HTTPS can fail turned into one."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any

from ..._core.errors import QuotaError
from . import formats
from .client import ApiError, Client, decode_reply

VARIABLES = {
    "api_host": "PROXMOX_HOST",
    "api_port": "PROXMOX_PORT",
    "api_user": "PROXMOX_USER",
    "api_password": "PROXMOX_PASSWORD",
    "api_token_id": "PROXMOX_TOKEN_ID",
    "api_token_secret": "PROXMOX_TOKEN_SECRET",
    "validate_certs": "PROXMOX_VALIDATE_CERTS",
    "ca_path": "PROXMOX_CA_PATH",
    "api_timeout": "PROXMOX_API_TIMEOUT",
}
DEFAULTS: Mapping[str, Any] = {**dict.fromkeys(VARIABLES), "validate_certs": True, "api_timeout": 30}

_BAD_CREDENTIALS = (
    "authentication failed: check api_user, and api_password or api_token_id (the part after `!`) and api_token_secret"
)
# A whole token is `user@realm!name=secret`, and Proxmox makes each secret a UUID.
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_PASTED_SECRET = {
    "api_user": re.compile(rf"![^=@]*=(?P<rest>[^@]+)$|(?P<uuid>^{_UUID}\s*$)"),
    "api_token_id": re.compile(rf"^(?:PVEAPIToken=)?[^=]*=(?P<rest>.+)|(?P<uuid>^{_UUID}\s*$)", re.DOTALL),
}


def options_from_environment(environment: Mapping[str, str] = os.environ) -> dict[str, Any]:
    """What the `PROXMOX_*` variables say, as `connect` takes it."""
    options: dict[str, Any] = dict(DEFAULTS)
    for name, variable in VARIABLES.items():
        if value := environment.get(variable):
            if name in ("api_port", "api_timeout"):
                options[name] = formats.whole(value.strip(), variable, 1)
            else:
                options[name] = formats.flag(value.strip(), what=variable) if name == "validate_certs" else value
    return options


def pasted_secrets(options: Mapping[str, Any]) -> dict[str, str]:
    """The options that are shown, and into which a token's secret has been pasted: option -> secret."""
    matches = {name: pattern.search(str(options.get(name) or "")) for name, pattern in _PASTED_SECRET.items()}
    return {name: (match["rest"] or match["uuid"]).strip() for name, match in matches.items() if match}


def identity(options: Mapping[str, Any]) -> str:
    """Who Proxmox takes the caller for."""
    _refuse_pasted_secrets(options)
    token = options.get("api_token_id")
    return f"{options['api_user']}!{token}" if token else str(options["api_user"])


def connect(given: Mapping[str, Any]) -> Client:
    """Make a client. `given` has the keys of `VARIABLES`; those that it lacks take their defaults."""
    try:
        import requests  # noqa: F401  proxmoxer needs it, does not declare it, and exits without it
        from proxmoxer.backends.https import Backend  # isort: skip
    except ImportError as error:
        raise QuotaError(
            f"The Python library {error.name} is missing where this runs: `pip install proxmoxer requests`"
        ) from error

    options = {**DEFAULTS, **given}
    credentials = _credentials(options)
    # proxmoxer logs in and keeps the ticket fresh. Its resource objects are left aside: they drop an error's message.
    with _explained("POST", "/access/ticket", options):
        backend = Backend(
            options["api_host"],
            port=options["api_port"],
            verify_ssl=options["validate_certs"] and (options["ca_path"] or True),
            timeout=options["api_timeout"],
            **credentials,
        )
        session, base_url = backend.get_session(), backend.get_base_url()
        # requests looks for proxies and a CA bundle on every call, which is a third of the cost of a small read.
        found = session.merge_environment_settings(base_url, {}, None, session.auth.verify_ssl, None)
        session.proxies, session.auth.verify_ssl, session.trust_env = found["proxies"], found["verify"], False

    def transport(method: str, path: str, params: Mapping[str, Any]) -> Any:
        where = "data" if method in ("POST", "PUT") else "params"
        with _explained(method, path, options):
            response = session.request(method, base_url + path, **{where: dict(params)})
        if response.status_code == HTTPStatus.UNAUTHORIZED:
            raise ApiError(method, path, response.status_code, _BAD_CREDENTIALS)
        return decode_reply(method, path, response.status_code, response.reason, response.content, options["api_host"])

    return Client(transport)


def _refuse_pasted_secrets(options: Mapping[str, Any]) -> None:
    if pasted := pasted_secrets(options):
        raise QuotaError(
            f"{' and '.join(pasted)} holds a token's secret. Of the token `user@realm!name=secret`, give `user@realm` "
            "as api_user, `name` as api_token_id and `secret` as api_token_secret"
        )


def _credentials(options: Mapping[str, Any]) -> dict[str, str]:
    _refuse_pasted_secrets(options)
    token = options["api_token_id"] or options["api_token_secret"]
    needed = ["api_host", "api_user", *(["api_token_id", "api_token_secret"] if token else ["api_password"])]
    if missing := [name for name in needed if not options[name]]:
        variables = ", ".join(VARIABLES[name] for name in missing)
        raise QuotaError(
            f"Cannot connect to Proxmox without {', '.join(missing)} (or {variables} in the environment). "
            "It takes api_host, api_user, and either api_token_id with api_token_secret, or api_password"
        )
    if not token:
        return {"user": options["api_user"], "password": options["api_password"]}
    parts = {name: options[name].strip() for name in ("api_user", "api_token_id", "api_token_secret")}
    for name, part in parts.items():
        if not part.isprintable() or max(part, default="") > "\xff":  # requests would quote the header, secret and all
            raise QuotaError(f"{name} holds a line break or another character that no token has")
    return {"user": parts["api_user"], "token_name": parts["api_token_id"], "token_value": parts["api_token_secret"]}


@contextmanager
def _explained(method: str, path: str, options: Mapping[str, Any]) -> Iterator[None]:
    from proxmoxer.core import AuthenticationError
    from requests import exceptions

    host = options["api_host"]
    try:
        yield
    except AuthenticationError as error:
        raise ApiError(method, path, None, f"{_BAD_CREDENTIALS} ({error})") from error
    except exceptions.Timeout as error:
        raise ApiError(method, path, None, f"timed out: no reply from {host} in {options['api_timeout']} s") from error
    except exceptions.RequestException as error:
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            raise QuotaError(
                f"The TLS certificate of {host} is not trusted. Set ca_path to a copy of the cluster's "
                f"/etc/pve/pve-root-ca.pem, and api_host to a name in the certificate ({error})"
            ) from error
        raise ApiError(method, path, None, f"the connection to {host} failed: {error}") from error
    except (KeyError, TypeError) as error:
        raise ApiError(method, path, None, f"the reply is not Proxmox's: is {host} the cluster's API?") from error
    except (OSError, ValueError) as error:
        raise QuotaError(f"Cannot connect to {host}; check api_host, api_timeout and ca_path: {error}") from error
