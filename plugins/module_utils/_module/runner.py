# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The one place where a module's work becomes its result, and an error its failure."""

from __future__ import annotations

import gc
from collections.abc import Callable, Mapping
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from .._core.errors import QuotaError
from .numbers import refuse_booleans


def run(module: AnsibleModule, work: Callable[[AnsibleModule], Mapping[str, Any]]) -> None:
    """Exit with the result of `work`. With `failed` and `msg` in it, the task fails and still returns the rest."""
    gc.set_threshold(100_000)  # a short run that keeps most of what it reads gains nothing from frequent collections
    try:
        refuse_booleans(module.argument_spec, module.params)
        result = dict(work(module))
    except QuotaError as error:
        result = {"failed": True, "msg": str(error)}
    # Outside the handler, or Ansible would attach the traceback.
    if result.pop("failed", False):
        module.fail_json(**result)
    module.exit_json(**result)
