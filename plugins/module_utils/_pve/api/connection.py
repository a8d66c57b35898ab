# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The connection options, and proxmoxer's many ways to fail turned into one."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ansible.module_utils.basic import env_fallback, missing_required_lib

from ..._core.errors import QuotaError
from ..._module.paths import refuse_stray_path
from .client import ApiError, Client

CONNECTION_OPTIONS: dict[str, dict[str, Any]] = {
    "api_host": {"type": "str", "fallback": (env_fallback, ["PROXMOX_HOST"])},
    "api_port": {"type": "int", "fallback": (env_fallback, ["PROXMOX_PORT"])},
    "api_user": {"type": "str", "fallback": (env_fallback, ["PROXMOX_USER"])},
    "api_password": {"type": "str", "no_log": True, "fallback": (env_fallback, ["PROXMOX_PASSWORD"])},
    "api_token_id": {"type": "str", "no_log": False, "fallback": (env_fallback, ["PROXMOX_TOKEN_ID"])},
    "api_token_secret": {"type": "str", "no_log": True, "fallback": (env_fallback, ["PROXMOX_TOKEN_SECRET"])},
    "validate_certs": {"type": "bool", "default": True, "fallback": (env_fallback, ["PROXMOX_VALIDATE_CERTS"])},
    "ca_path": {"type": "path", "fallback": (env_fallback, ["PROXMOX_CA_PATH"])},
    "api_timeout": {"type": "int", "default": 30, "fallback": (env_fallback, ["PROXMOX_API_TIMEOUT"])},
}

_BAD_CREDENTIALS = (
    "authentication failed: check api_user, and api_password or api_token_id (the part after `!`) and api_token_secret"
)


def identity(options: Mapping[str, Any]) -> str:
    """Who Proxmox takes the caller for."""
    return f"{options['api_user']}!{options['api_token_id']}" if options["api_token_id"] else str(options["api_user"])


def connect(options: Mapping[str, Any]) -> Client:
    try:
        import requests  # noqa: F401  proxmoxer needs it, does not declare it, and exits without it
        from proxmoxer import ProxmoxAPI  # isort: skip
    except ImportError as error:
        raise QuotaError(missing_required_lib(error.name, reason="(`pip install proxmoxer requests`)")) from error

    refuse_stray_path(options, "ca_path")
    credentials = _credentials(options)
    with _explained("POST", "/access/ticket", options):
        api = ProxmoxAPI(
            options["api_host"],
            port=options["api_port"],
            user=options["api_user"],
            verify_ssl=options["validate_certs"] and (options["ca_path"] or True),
            timeout=options["api_timeout"],
            **credentials,
        )
        _read_environment_once(api)

    def transport(method: str, path: str, params: Mapping[str, Any]) -> Any:
        with _explained(method, path, options):
            data = getattr(api(path.lstrip("/")), method.lower())(**params)
        if isinstance(data, dict) and isinstance(data.get("errors"), bytes):  # proxmoxer's word for "not JSON"
            raise ApiError(method, path, None, "the reply is not JSON (HTML from a proxy or a login page?)")
        return data

    return Client(transport)


def _read_environment_once(api: Any) -> None:
    """requests looks for proxies and a CA bundle on every call, which is a third of the cost of a small read."""
    session = api._store["session"]
    found = session.merge_environment_settings(api._store["base_url"], {}, None, session.auth.verify_ssl, None)
    session.proxies, session.auth.verify_ssl, session.trust_env = found["proxies"], found["verify"], False


def _credentials(options: Mapping[str, Any]) -> dict[str, str]:
    token = options["api_token_id"] or options["api_token_secret"]
    needed = ["api_host", "api_user", *(["api_token_id", "api_token_secret"] if token else ["api_password"])]
    if missing := [name for name in needed if not options[name]]:
        variables = ", ".join(CONNECTION_OPTIONS[name]["fallback"][1][0] for name in missing)
        raise QuotaError(
            f"Cannot connect to Proxmox without {', '.join(missing)} (or {variables} in the environment). "
            "It takes api_host, api_user, and either api_token_id with api_token_secret, or api_password"
        )
    if not token:
        return {"password": options["api_password"]}
    secret = options["api_token_secret"].strip()
    if not (secret.isascii() and secret.isprintable()):  # requests would quote the bad header, secret and all
        raise QuotaError("api_token_secret holds a line break or another character that no token has")
    return {"token_name": options["api_token_id"], "token_value": secret}


@contextmanager
def _explained(method: str, path: str, options: Mapping[str, Any]) -> Iterator[None]:
    from proxmoxer.core import AuthenticationError, ResourceException
    from requests import exceptions

    host = options["api_host"]
    try:
        yield
    except ResourceException as error:
        details = error.errors if error.status_code == 400 and isinstance(error.errors, dict) else {}
        reason = " ".join([error.content, *(f"{name}: {str(text).strip()}" for name, text in details.items())])
        raise ApiError(
            method, path, error.status_code, _BAD_CREDENTIALS if error.status_code == 401 else reason
        ) from error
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
