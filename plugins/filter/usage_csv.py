# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
name: usage_csv
short_description: Usage against limits as CSV
version_added: 1.0.0
author: The userquota.core maintainers (@userquota)
description:
  - Gives a row for each meter of each user, project, group and node; or for each guest; or for each account,
    with its tier, policy, expiry and boosts.
  - Text that a spreadsheet would run as a formula gets a leading apostrophe.
extends_documentation_fragment:
  - userquota.core.filters.report
options:
  rows:
    description: What a row stands for.
    type: str
    choices: [meters, guests, accounts]
    default: meters
"""

EXAMPLES = r"""
- name: Read usage
  userquota.core.quota_info:
  register: quotas

- name: Save the guests for a spreadsheet
  ansible.builtin.copy:
    content: "{{ quotas | userquota.core.usage_csv(rows='guests') }}"
    dest: guests.csv
    mode: "0600"
"""

RETURN = r"""
_value:
  description: The CSV, with a header row.
  type: str
"""

from collections.abc import Callable
from typing import Any

from ..module_utils._report.document import read_report
from ..plugin_utils.inventory import filter_errors
from ..plugin_utils.report import spreadsheet


@filter_errors()
def usage_csv(info: Any, rows: str = "meters") -> str:
    return spreadsheet.usage_csv(read_report(info), rows)


class FilterModule:
    def filters(self) -> dict[str, Callable[..., object]]:
        return {"usage_csv": usage_csv}
