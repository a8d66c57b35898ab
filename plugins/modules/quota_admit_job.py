#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: quota_admit_job
short_description: The background job of an async quota_admit (internal)
version_added: 1.1.0
author: The userquota.core maintainers (@userquota)
description:
  - M(userquota.core.quota_admit) starts this module for gated tasks with C(async). It runs the admitted modules in
    order and then releases their hold, whether or not anybody polls the job.
  - It admits nothing, and its options can change in any release. Do not call it from a playbook.
extends_documentation_fragment:
  - userquota.core.attributes
attributes:
  check_mode:
    details: The modules that it runs are in check mode too.
  diff_mode:
    support: partial
    details: Shows the diff of a wrapped module.
  idempotent:
    support: partial
    details: As far as the wrapped modules are.
options:
  run:
    description: The verdict, and what to make of each module's result.
    type: dict
    required: true
  modules:
    description: For each admitted task, the file that holds its module and arguments as Ansible packs them.
    type: list
    elements: path
    required: true
  releases:
    description: Likewise, the file that releases the hold, for each C(outcome).
    type: dict
    required: true
seealso:
  - module: userquota.core.quota_admit
"""

EXAMPLES = r"""
- name: Start a userquota.core.quota_admit_job
  userquota.core.quota_admit:
    user: alice@ldap
    task:
      community.proxmox.proxmox_kvm: {node: node1, name: web, clone: golden, timeout: 600}
  async: 900
  poll: 10
"""

RETURN = r"""
admitted:
  description: This key and all others are those of M(userquota.core.quota_admit).
  returned: always
  type: bool
"""

import json
import sys

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._service.gated_run import AdmittedTask, GatedRun, Result


def run_file(module: AnsibleModule, path: str) -> Result:
    _status, output, errors = module.run_command([sys.executable, path], expand_user_and_vars=False)
    try:
        return dict(json.loads(output))
    except ValueError:
        return {"failed": True, "msg": "The module gave no result", "module_stdout": output, "module_stderr": errors}


def main() -> None:
    options = {
        "run": {"type": "dict", "required": True},
        "modules": {"type": "list", "elements": "path", "required": True},
        "releases": {"type": "dict", "required": True},
    }
    module = AnsibleModule(options, supports_check_mode=True)
    given = module.params
    run = GatedRun(**{**given["run"], "steps": [AdmittedTask(**step) for step in given["run"]["steps"]]})
    result = run.execute(
        lambda index: run_file(module, given["modules"][index]),
        lambda outcome: run_file(module, given["releases"][outcome]),
    )
    # Not exit_json: the warnings and errors in the result are already in the form that the controller reads.
    json.dump(result, sys.stdout)
    raise SystemExit


if __name__ == "__main__":
    main()
