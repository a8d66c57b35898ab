#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: write_statement
short_description: Sum what each account and policy used over a period, as a table and a CSV file
version_added: 2.0.0
author: The userquota.core maintainers (@userquota)
description:
  - Gives core-, GiB- and device-hours, allocated and running, from the history that
    M(userquota.core.write_report) keeps.
  - Time that no sample covers is not counted, and the result says how much that is.
  - It runs on the controller, whatever the task's host is. A relative path starts where Ansible was run.
options:
  history:
    description: The history's file.
    type: path
    required: true
  from:
    description: The first day (UTC), such as V(2027-01-01). By default the history's first.
    type: raw
  to:
    description: The last day, which is included. By default the history's last.
    type: raw
  dir:
    description: The directory for the CSV file. It is made if need be.
    type: path
    default: ~/userquota-reports
  mode:
    description: The mode of the file.
    type: raw
    default: "0600"
  rows:
    description: The most accounts of each source in RV(table), or V(0) for all.
    type: int
    default: 0
extends_documentation_fragment:
  - userquota.core.attributes
attributes:
  check_mode:
    details: It returns the table, and writes nothing.
  diff_mode:
    support: none
  idempotent:
    support: partial
    details: It writes the file anew on each run, and reports no change, since nothing changes on the task's host.
seealso:
  - module: userquota.core.write_report
"""

EXAMPLES = r"""
- name: Sum the first quarter
  userquota.core.write_statement:
    history: history.sqlite
    from: 2027-01-01
    to: 2027-03-31
    dir: statements
"""

RETURN = r"""
table:
  description: The sums of each policy and account, as lines of text.
  returned: success
  type: str
file:
  description: The path of the CSV file, or null in check mode.
  returned: success
  type: str
  sample: /home/ops/userquota-reports/userquota-statement-2027-01-01-to-2027-03-31.csv
covered:
  description: For each cluster or workspace host, the share of the period that its samples cover, from 0 to 1.
  returned: success
  type: dict
  sample: {proxmox: 0.998}
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._module.report_options import STATEMENT_OPTIONS


def main() -> None:
    module = AnsibleModule(STATEMENT_OPTIONS, supports_check_mode=True)
    module.fail_json(msg="write_statement runs on the controller, so it works only as a task of its own")


if __name__ == "__main__":
    main()
