# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
name: usage_metrics
short_description: Usage against limits as Prometheus metrics
version_added: 1.0.0
author: The userquota.core maintainers (@userquota)
description:
  - Gives gauges in base units, in the text format that node_exporter's textfile collector reads.
  - Unknown usage has no sample, and an unlimited limit is C(+Inf).
extends_documentation_fragment:
  - userquota.core.filters.report
options:
  source:
    description: The label C(source) of every sample, which keeps the series of several clusters or hosts apart.
    type: str
    default: proxmox
"""

EXAMPLES = r"""
- name: Read usage
  userquota.core.quota_info:
  register: quotas

- name: Save the metrics
  ansible.builtin.copy:
    content: "{{ quotas | userquota.core.usage_metrics(source='lab') }}"
    dest: lab.prom
    mode: "0644"
"""

RETURN = r"""
_value:
  description: The metrics.
  type: str
"""

from collections.abc import Callable
from typing import Any

from ..module_utils._report.document import read_report
from ..plugin_utils.inventory import filter_errors
from ..plugin_utils.report import metrics


@filter_errors()
def usage_metrics(info: Any, source: str = "proxmox") -> str:
    return metrics.usage_metrics(read_report(info), source)


class FilterModule:
    def filters(self) -> dict[str, Callable[..., object]]:
        return {"usage_metrics": usage_metrics}
