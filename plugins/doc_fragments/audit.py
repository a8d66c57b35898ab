# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  audit_log:
    description:
      - A file, on the host that runs the module, that gets one line of JSON for each decision or change.
        Falls back to E(USERQUOTA_AUDIT_LOG).
      - If the file cannot be written or its disk is full, the task fails and leaves no hold and no broken line.
      - The same line always goes to Ansible's module log (syslog or the journal). Check mode records nothing.
    type: path
"""
