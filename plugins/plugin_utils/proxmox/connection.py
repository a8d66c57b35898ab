# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""One set of connection options for the admission and the gated modules, so that all reach one cluster as one user."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from ...module_utils._core.errors import QuotaError
from ...module_utils._module.pve_connection import CONNECTION_OPTIONS

Options = Mapping[str, Any]

# community.proxmox 1.x refuses these as arguments. From the environment 2.x reads them, and 1.x ignores them.
_BY_ENVIRONMENT = ("ca_path", "api_timeout")
# These do not say which cluster is reached, or as whom. The stricter check and the longer time-out serve all.
_GREATER_WINS = ("validate_certs", "api_timeout")
_TOKEN = ("api_token_id", "api_token_secret")


def shared_options(levels: Sequence[Iterable[Options]], environment: Options, *, local: bool) -> dict[str, Any]:
    """An option comes from the first level that sets it. Within a level, all that set it must agree.

    `local` says that the modules run on the controller, so that `environment` is all of theirs.
    """
    merged: list[dict[str, Any]] = []
    options: dict[str, Any] = {}
    for level in levels:
        merged.append(_merge(level, overridden=options))
        options |= merged[-1]
    inherited = {name: environment.get(_variable(name)) for name in ("api_user", "api_password", *_TOKEN)}
    options |= _unused_credential([*merged, inherited])
    return options | _implied_user(inherited | options, local=local)


def for_module(shared: Options, environment: Options) -> tuple[dict[str, Any], dict[str, str]]:
    """The arguments and further environment variables that make any version connect as the admission does."""
    inherited = {name: environment.get(_variable(name)) for name in ("validate_certs", "ca_path")}
    # Left alone, 1.x would not check the certificate.
    options = {"validate_certs": True} | _typed(inherited) | dict(shared)
    variables = {_variable(name): str(options.pop(name)) for name in _BY_ENVIRONMENT if name in options}
    if options["validate_certs"] and (ca_path := variables.get(_variable("ca_path"))):
        variables["REQUESTS_CA_BUNDLE"] = ca_path
    return options, variables


def _merge(level: Iterable[Options], overridden: Options) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for arguments in level:
        if arguments.get("api_otp"):
            raise QuotaError("A one-time password cannot serve both the admission and the task: use an API token")
        options = {name: value for name, value in _typed(arguments).items() if name not in overridden}
        options |= {
            name: max(options[name], merged[name]) for name in _GREATER_WINS if name in options and name in merged
        }
        if clashes := [
            name for name, value in options.items() if merged.get(name, value) != value and name not in _GREATER_WINS
        ]:
            raise QuotaError(
                f"quota_admit and its tasks disagree on {', '.join(clashes)}, so one cluster could be priced and "
                "another changed. Set each connection option once, on quota_admit"
            )
        merged |= options
    return merged


def _unused_credential(levels: Iterable[Options]) -> dict[str, None]:
    """The first level with a credential decides, and there a password wins, as it does in community.proxmox.

    The options of the other credential become null, which keeps a module from looking for them in its environment.
    """
    for level in levels:
        if level.get("api_password"):
            return dict.fromkeys(_TOKEN)
        if any(level.get(name) for name in _TOKEN):
            return {"api_password": None}
    return {}


def _implied_user(options: Options, *, local: bool) -> dict[str, str]:
    """community.proxmox 2 takes the user from a whole token id, and else assumes root.

    On another host, the user may be in an environment that the controller cannot see.
    """
    user, bang, token = str(options.get("api_token_id") or "").partition("!")
    if bang and "=" not in token:  # with a secret pasted in, admission's own message about that is the better one
        return {"api_user": user, "api_token_id": token}
    has_credential = options.get("api_password") or options.get("api_token_id")
    return {"api_user": "root@pam"} if local and has_credential and not options.get("api_user") else {}


def _variable(name: str) -> str:
    return str(CONNECTION_OPTIONS[name]["fallback"][1][0])


def _typed(arguments: Options) -> dict[str, Any]:
    options = {name: arguments[name] for name in CONNECTION_OPTIONS if arguments.get(name) is not None}
    # A path is left as it is: it is on the host that runs the modules.
    spec = {name: {"type": CONNECTION_OPTIONS[name]["type"].replace("path", "str")} for name in options}
    result = ArgumentSpecValidator(spec).validate(options)
    if result.error_messages:
        raise QuotaError("; ".join(result.error_messages))
    return dict(result.validated_parameters)
