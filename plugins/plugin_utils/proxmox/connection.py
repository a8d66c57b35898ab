# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""One set of connection options for the admission and the gated module, so that both reach the same cluster."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from ...module_utils._core.errors import QuotaError
from ...module_utils._module.pve_connection import CONNECTION_OPTIONS

# community.proxmox 1.x refuses these as arguments. From the environment 2.x reads them, and 1.x ignores them.
_BY_ENVIRONMENT = ("ca_path", "api_timeout")


def agreed(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> dict[str, Any]:
    """The options that are set in either place."""
    if theirs.get("api_otp") is not None:
        raise QuotaError("a one-time password cannot serve both the admission and the task: use an API token")
    first, second = _typed(ours), _typed(theirs)
    if clashes := [name for name in first if second.get(name, first[name]) != first[name]]:
        raise QuotaError(
            f"quota_admit and its task disagree on {', '.join(clashes)}, so one cluster could be priced and another "
            "changed. Set each connection option once, on quota_admit"
        )
    return first | second


def for_task(connection: Mapping[str, Any], environment: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """The arguments and further environment variables that make any version connect as the admission does."""
    inherited = {name: environment.get(_variable(name)) for name in ("validate_certs", "ca_path")}
    # Left alone, 1.x would not check the certificate.
    options = {"validate_certs": True} | _typed(inherited) | dict(connection)
    variables = {_variable(name): str(options.pop(name)) for name in _BY_ENVIRONMENT if name in options}
    if options["validate_certs"] and (ca_path := variables.get(_variable("ca_path"))):
        variables["REQUESTS_CA_BUNDLE"] = ca_path
    return options, variables


def _variable(name: str) -> str:
    return str(CONNECTION_OPTIONS[name]["fallback"][1][0])


def _typed(arguments: Mapping[str, Any]) -> dict[str, Any]:
    options = {name: arguments[name] for name in CONNECTION_OPTIONS if arguments.get(name) is not None}
    # A path is left as it is: it is on the host that runs the modules.
    spec = {name: {"type": CONNECTION_OPTIONS[name]["type"].replace("path", "str")} for name in options}
    result = ArgumentSpecValidator(spec).validate(options)
    if result.error_messages:
        raise QuotaError("; ".join(result.error_messages))
    return dict(result.validated_parameters)
