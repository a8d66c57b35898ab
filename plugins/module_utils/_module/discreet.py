# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A module that shows no secret, also where the argument spec cannot mark one.

Ansible returns a module's arguments, shows them at -vvv and writes them to the system's log. `no_log` would cover all
of `request`, and blank every figure in the result that equals one of its values.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from .._pve.api.connection import pasted_secrets

HIDDEN = "********"
# `cipassword`, a container's `password`, and its environment, which is where most of its secrets go.
_SECRET_KEY = re.compile(r"(?:password|passwd|secrets?)$|^env$", re.IGNORECASE)


def without_secrets(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {
            key: HIDDEN if item is not None and _SECRET_KEY.search(str(key)) else without_secrets(item)
            for key, item in value.items()
        }
    return [*map(without_secrets, value)] if isinstance(value, list) else value


class DiscreetModule(AnsibleModule):  # type: ignore[misc]
    """The constructor logs the arguments, and fails on bad ones, through these same methods."""

    def exit_json(self, **result: Any) -> None:
        self.params = self._shown()
        super().exit_json(**result)

    def fail_json(self, msg: str, **result: Any) -> None:
        self.params = self._shown()
        super().fail_json(msg, **result)

    def log(self, msg: str, log_args: Mapping[str, Any] | None = None) -> None:
        if log_args:
            shown = self._shown()
            log_args = {
                name: text if shown[name] == self.params[name] else shown[name] for name, text in log_args.items()
            }
            msg = "Invoked with " + " ".join(f"{name}={text}" for name, text in log_args.items())
        super().log(msg, log_args)

    def _shown(self) -> dict[str, Any]:
        """The arguments. Ansible hides the options that are marked `no_log` by itself."""
        given: dict[str, Any] = self.params
        pasted = pasted_secrets(given)
        # It looks for each value as it was given, and a token's secret is sent without its final newline.
        self.no_log_values |= {secret.strip() for secret in (*self.no_log_values, *pasted.values())} - {""}
        return {name: HIDDEN if name in pasted else without_secrets(value) for name, value in given.items()}
