# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Guards for the reads in which Proxmox shows one user what is another's."""

from __future__ import annotations

from .guarded_call import GuardedCall


def read_pool(call: GuardedCall) -> None:
    """Require Pool.Audit. Proxmox looks for that privilege, and then ignores the answer."""
    call.caller.require({f"/pool/{call.text('poolid')}": "Pool.Audit"})


def preview_pruning(call: GuardedCall) -> None:
    """Require what pruning does. Proxmox lists every guest's backups for anyone who may see the storage."""
    guest = {f"/vms/{call.text('vmid')}": "VM.Backup"} if call.text("vmid") else {}
    call.caller.require({**guest, f"/storage/{call.text('storage')}": "Datastore.Allocate"})
