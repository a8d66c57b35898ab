# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
name: finding_lines
short_description: Findings as one line each
version_added: 1.0.0
author: The userquota.core maintainers (@userquota)
description:
  - Lists the findings at or above a severity, the most severe first, without those that are accepted.
  - Control characters are shown as escapes.
extends_documentation_fragment:
  - userquota.core.filters.report
options:
  severity:
    description: The lowest severity to list.
    type: str
    choices: [error, warning, info]
    default: info
"""

EXAMPLES = r"""
- name: Read usage
  userquota.core.quota_info:
  register: quotas

- name: Stop on an error
  ansible.builtin.assert:
    that: quotas | userquota.core.finding_lines(severity='error') == []
"""

RETURN = r"""
_value:
  description: A line such as C(warning [code] message) for each finding.
  type: list
  elements: str
"""

from collections.abc import Callable
from typing import Any

from ..module_utils._report.document import read_findings
from ..plugin_utils.inventory import filter_errors
from ..plugin_utils.report import table


@filter_errors()
def finding_lines(info: Any, severity: str = "info") -> list[str]:
    return table.finding_lines(read_findings(info), severity)


class FilterModule:
    def filters(self) -> dict[str, Callable[..., object]]:
        return {"finding_lines": finding_lines}
