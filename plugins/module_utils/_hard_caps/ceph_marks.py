# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What is kept in a Ceph pool's application metadata. A node writes it, and the audit reads it through Proxmox."""

from __future__ import annotations

import re

APPLICATION = "rbd"
OWNER_KEY = "userquota.core.owner"
# The quota that was last set, in bytes, or 0 for none. Proxmox's API does not show the quota itself.
QUOTA_KEY = "userquota.core.quota"
_VERSION = "1-"


def owner_mark(user: str) -> str:
    """Ceph takes only A-Za-z0-9._- in a value, so every other byte, and `_`, is written as `_` and two hex digits."""
    return _VERSION + re.sub(rb"[^A-Za-z0-9.-]", lambda found: b"_%02x" % found[0][0], user.encode()).decode()


def marked_owner(mark: str) -> str | None:
    """None for a mark in another format."""
    if not mark.startswith(_VERSION):
        return None
    escaped = mark.removeprefix(_VERSION).encode()
    return re.sub(rb"_([0-9a-f]{2})", lambda found: bytes.fromhex(found[1].decode()), escaped).decode(errors="replace")
