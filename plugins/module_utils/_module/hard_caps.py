# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What `zfs_user_dataset` and `ceph_user_pool` share: from the module's options to its result."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from .._core.errors import QuotaError
from .._hard_caps.backend import Backend
from .._hard_caps.reconcile import reconcile
from .._hard_caps.targets import parse_targets
from .numbers import fractional

HARD_CAP_OPTIONS: dict[str, dict[str, Any]] = {
    "user": {"type": "str"},
    "quota_gib": {"type": "raw"},
    "users": {"type": "raw"},
    "names": {"type": "dict", "default": {}},
    "formerly": {"type": "dict", "default": {}},
    "keep_used": {"type": "list", "elements": "str", "default": []},
    "state": {"type": "str", "choices": ["present", "absent", "unmarked"], "default": "present"},
}
HARD_CAP_RULES = {
    "mutually_exclusive": [("user", "users"), ("quota_gib", "users")],
    "required_one_of": [("user", "users")],
}


def locator(module: AnsibleModule, package: str) -> Callable[[str], str]:
    """Finds a program of this package when it is first needed, so that bad options are reported on any host."""

    def locate(program: str) -> str:
        if path := module.get_bin_path(program):
            return str(path)
        raise QuotaError(f"The {program} command is not on this host. Install {package}, or run on a host that has it.")

    return locate


def set_hard_caps(module: AnsibleModule, backend: Backend) -> dict[str, Any]:
    options = module.params | fractional(module.params, "headroom_percent")
    if options["timeout"] < 1:
        raise QuotaError(f"timeout must be at least 1 second, not {options['timeout']}")
    result = reconcile(
        backend,
        parse_targets(options, backend.full_name),
        state=options["state"],
        force=options.get("force", False),
        dry_run=module.check_mode,
    )
    for warning in result["kept"].values():
        module.warn(warning)
    return result | ({"failed": True, "msg": "\n".join(result["failures"].values())} if result["failures"] else {})
