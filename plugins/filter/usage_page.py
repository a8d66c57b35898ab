# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
name: usage_page
short_description: Usage against limits as one HTML page
version_added: 1.0.0
author: The userquota.core maintainers (@userquota)
description:
  - Draws users with their guests, groups, nodes and findings, the fullest first, with a search box.
  - The page says when it was made, and loads nothing from the network.
extends_documentation_fragment:
  - userquota.core.filters.report
options:
  source:
    description: The name of the cluster or host, for the heading.
    type: str
    default: proxmox
"""

EXAMPLES = r"""
- name: Read usage
  userquota.core.quota_info:
  register: quotas

- name: Save the page
  ansible.builtin.copy:
    content: "{{ quotas | userquota.core.usage_page(source='lab') }}"
    dest: lab.html
    mode: "0600"
"""

RETURN = r"""
_value:
  description: The page.
  type: str
"""

from collections.abc import Callable
from typing import Any

from ..module_utils._report.document import read_report
from ..plugin_utils.inventory import filter_errors
from ..plugin_utils.report import page


@filter_errors()
def usage_page(info: Any, source: str = "proxmox") -> str:
    return page.usage_page(read_report(info), source)


class FilterModule:
    def filters(self) -> dict[str, Callable[..., object]]:
        return {"usage_page": usage_page}
