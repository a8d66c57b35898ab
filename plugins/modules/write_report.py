#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: write_report
short_description: Write the page, CSV files and metrics of a quota report on the controller
version_added: 1.1.0
author: The userquota.core maintainers (@userquota)
description:
  - Draws every output from one result of M(userquota.core.quota_info), and replaces each file in one step.
    The role C(userquota.core.quota_report) calls it.
  - It runs on the controller, whatever the task's host is. A relative path starts where Ansible was run.
options:
  variable:
    description:
      - The name under which the result of M(userquota.core.quota_info) was registered, on either platform.
      - It is a name and not the value, since Ansible takes seconds to template the result of a large cluster.
    type: str
    required: true
  name:
    description: Names the files, heads the page and is the metrics' label C(source).
    type: str
    default: proxmox
  outputs:
    description: What to write. V(csv) is the meters and the guests, and V(accounts) a CSV file of the accounts.
    type: list
    elements: str
    choices: [page, csv, accounts, metrics]
    default: [page, csv, metrics]
  dir:
    description: The directory for the files. It is made if need be.
    type: path
    default: ~/userquota-reports
  mode:
    description: The mode of the files.
    type: raw
    default: "0600"
  metrics_dir:
    description: The directory for the metrics. By default O(dir).
    type: path
  metrics_mode:
    description: The mode of the metrics. By default O(mode).
    type: raw
  rows:
    description: The most rows of each kind in RV(table), or V(0) for all.
    type: int
    default: 0
  details:
    description:
      - Make RV(table) show every limit, guest and finding of a single account, or end with the totals of several.
    type: bool
    default: false
  severity:
    description: The lowest severity that counts for RV(findings) and RV(changes).
    type: str
    choices: [error, warning, info]
    default: warning
  changes_file:
    description:
      - Append RV(changes) to this file. What has been reported is kept beside it, in C(userquota-NAME.seen.json).
    type: path
  history:
    description: Append a sample of each account's usage to this SQLite file, for M(userquota.core.write_statement).
    type: path
    version_added: 2.0.0
  history_gap:
    description: A sample counts until the next, if that comes within this many minutes. Otherwise that time is a gap.
    type: int
    default: 65
    version_added: 2.0.0
extends_documentation_fragment:
  - userquota.core.attributes
attributes:
  check_mode:
    details: It returns the table and the findings, and writes nothing.
  diff_mode:
    support: none
  idempotent:
    support: partial
    details: It writes the files anew on each run, and reports no change, since nothing changes on the task's host.
seealso:
  - module: userquota.core.quota_info
"""

EXAMPLES = r"""
- name: Read usage
  userquota.core.quota_info:
  register: quotas

- name: Write the page and a list of the accounts
  userquota.core.write_report:
    variable: quotas
    outputs: [page, accounts]
    dir: reports
"""

RETURN = r"""
table:
  description: Usage against limits, as lines of text.
  returned: success
  type: str
findings:
  description: A line for each finding at or above O(severity) that is not accepted.
  returned: success
  type: list
  elements: str
changes:
  description: With O(changes_file), at most nine lines on what is new or has cleared since the last run.
  returned: success
  type: list
  elements: str
files:
  description: The path of each file that was written, by its ending.
  returned: success
  type: dict
  sample: {html: /home/ops/userquota-reports/userquota-proxmox.html}
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._module.report_options import REPORT_OPTIONS


def main() -> None:
    module = AnsibleModule(REPORT_OPTIONS, supports_check_mode=True)
    module.fail_json(msg="write_report runs on the controller, so it works only as a task of its own")


if __name__ == "__main__":
    main()
