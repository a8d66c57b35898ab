# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations


class ModuleDocFragment:
    # A module states only where it differs.
    DOCUMENTATION = r"""
options: {}
attributes:
  check_mode:
    description: Can say what it would do without changing anything.
    support: full
  diff_mode:
    description: Shows what changed, or would change, when run with C(--diff).
    support: full
  idempotent:
    description: A second run with the same arguments changes nothing.
    support: full
"""

    # Named before the above by a module that only reads.
    INFO = r"""
options: {}
attributes:
  check_mode:
    details: This module changes nothing.
  diff_mode:
    support: N/A
    details: This module changes nothing.
  idempotent:
    details: This module changes nothing.
"""
