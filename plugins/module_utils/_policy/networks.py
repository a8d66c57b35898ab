# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The entries of `allowed-bridges`: `vmbr0` with any VLAN tag or none, `vmbr0/20`, and `vmbr0/100-109`."""

from __future__ import annotations

from collections.abc import Iterable

from . import names
from .places import BadValueError, Place

HIGHEST_TAG = 4094
LONGEST_RANGE = 64  # each tag is an ACL entry, and all of those share one file of 1 MiB


def entry(value: object, at: Place) -> str:
    text = names.BRIDGE(value, at)
    bridge, slash, written = text.partition("/")
    tags = tags_in(written) if slash else range(1, 2)
    if not tags or int(written.rpartition("-")[2] or 1) > HIGHEST_TAG:
        raise BadValueError(f"{text} has no valid VLAN tags: they go from 1 to {HIGHEST_TAG}, the lower one first")
    if len(tags) > LONGEST_RANGE:
        raise BadValueError(
            f"{text} has {len(tags)} VLAN tags, and a range takes {LONGEST_RANGE}. Write {bridge} alone for any tag"
        )
    return text


def tags_in(text: str) -> range:
    """The VLAN tags that `20` or `100-109` stands for."""
    first, _, last = text.partition("-")
    return range(int(first), min(int(last or first), HIGHEST_TAG) + 1)


def expanded(entries: Iterable[str]) -> list[str]:
    """The entries with each range written out, tag by tag."""
    parts = (each.partition("/") for each in entries)
    return [f"{bridge}{slash}{tag}" for bridge, slash, tags in parts for tag in (tags_in(tags) if slash else [""])]


def bridge_of(network: str) -> str:
    return network.partition("/")[0]
