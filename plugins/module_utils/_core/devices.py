# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""One spelling for each PCI device, so that a policy and a guest's config agree."""

from __future__ import annotations

import re

PCI_ADDRESS = r"(?:[0-9A-Fa-f]{4,}:)?[0-9A-Fa-f]{2}:[0-9A-Fa-f]{2}(?:\.[0-9A-Fa-f])?"


def pci_device(text: str) -> str:
    """An address in lower case and with its domain. The name of a mapping stays as it is."""
    if not re.fullmatch(PCI_ADDRESS, text):
        return text
    *domain, bus, slot = text.lower().split(":")
    return f"{int(domain[0], 16) if domain else 0:04x}:{bus}:{slot}"
