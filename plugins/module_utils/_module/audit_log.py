# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The `audit_log` option. Every line also goes to Ansible's module log, and check mode records nothing."""

from __future__ import annotations

from ansible.module_utils.basic import AnsibleModule, env_fallback

from .._host.audit_log import AuditWriter
from .paths import refuse_stray_path

AUDIT_OPTIONS = {"audit_log": {"type": "path", "fallback": (env_fallback, ["USERQUOTA_AUDIT_LOG"])}}


class AuditLog(AuditWriter):
    def __init__(self, module: AnsibleModule, actor: str) -> None:
        refuse_stray_path(module.params, "audit_log")
        if module.check_mode:
            super().__init__(None, actor)
        else:
            super().__init__(module.params["audit_log"], actor, module.log)
