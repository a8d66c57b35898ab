# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
name: usage_table
short_description: Usage against limits as an aligned table
version_added: 1.0.0
author: The userquota.core maintainers (@userquota)
description:
  - Lays out users, projects, groups and nodes for a terminal, the fullest first, and then the latest denials.
  - Control characters are shown as escapes.
extends_documentation_fragment:
  - userquota.core.filters.report
options:
  rows:
    description: The most users, projects, groups and nodes to show of each, or V(0) for all.
    type: int
    default: 0
"""

EXAMPLES = r"""
- name: Read usage
  userquota.core.quota_info:
  register: quotas

- name: Show the ten fullest users
  ansible.builtin.debug:
    # Ansible's default JSON output needs a list of lines. With YAML output, leave out splitlines.
    msg: "{{ (quotas | userquota.core.usage_table(rows=10)).splitlines() }}"
"""

RETURN = r"""
_value:
  description: The table, as lines of text.
  type: str
"""

from collections.abc import Callable
from typing import Any

from ..module_utils._report.document import read_report
from ..plugin_utils.inventory import filter_errors
from ..plugin_utils.report import table


@filter_errors()
def usage_table(info: Any, rows: int = 0) -> str:
    return table.usage_table(read_report(info), rows)


class FilterModule:
    def filters(self) -> dict[str, Callable[..., object]]:
        return {"usage_table": usage_table}
