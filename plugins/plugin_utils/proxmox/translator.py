# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""How the gate reads one module of community.proxmox."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from ...module_utils._core.errors import QuotaError
from ...module_utils._pve.gated.intent import Intent

Arguments = Mapping[str, Any]

STR = {"type": "str"}
INT = {"type": "int"}
BOOL = {"type": "bool"}
DICT = {"type": "dict"}
OFF = {"type": "bool", "default": False}
REQUIRED = {"type": "str", "required": True}

# proxmoxer puts these into a URL unescaped, where `../` would lead from the guest that was checked to another.
_IN_URLS = ("node", "snapname")


@dataclass(frozen=True, kw_only=True)
class Translator:
    priced: Mapping[str, Mapping[str, Any]]  # an argument spec, with the module's own types and defaults
    free: str  # the names of the arguments that cannot change a footprint
    intent: Callable[[Arguments], Intent]
    # The arguments that the gate fills in, each with the key of admission's result: `vmid`, `source` or `pool`.
    filled_in: Callable[[Arguments], Mapping[str, str]] = lambda _arguments: {"vmid": "vmid"}
    # What the module returns when the guest that it is to remove does not exist.
    already_absent: Callable[[Arguments], Mapping[str, Any]] = lambda _arguments: {}
    supports_check_mode: bool = False

    def read(self, arguments: Arguments) -> Arguments:
        """Check the arguments, and give the priced ones as the module will see them: converted, and with defaults."""
        known = [*self.priced, *self.free.split()]
        if unknown := [str(name) for name in arguments if name not in known]:
            guess = "".join(f" Did you mean {name}?" for name in get_close_matches(unknown[0], known, n=1))
            raise QuotaError(
                f"the gate does not know {', '.join(unknown)}, so it cannot price the task.{guess} "
                "If it is from a newer community.proxmox, leave it out or upgrade userquota.core"
            )
        result = ArgumentSpecValidator(self.priced).validate({k: v for k, v in arguments.items() if k in self.priced})
        if result.error_messages:
            raise QuotaError("; ".join(result.error_messages))
        values: Arguments = result.validated_parameters
        for name in _IN_URLS:
            if values.get(name) and not re.fullmatch(r"\w[\w.-]*", values[name], re.ASCII):
                raise QuotaError(f"{name} may hold only letters, digits, `_`, `.` and `-`, not {values[name]!r}")
        return {**arguments, **values}
