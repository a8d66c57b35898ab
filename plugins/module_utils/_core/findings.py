# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A fault that an audit found, on either platform."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Final, NamedTuple

SEVERITIES: Final = ("error", "warning", "info")


class Finding(NamedTuple):
    code: str
    severity: str
    user: str | None  # the account that it concerns
    message: str

    def document(self) -> dict[str, Any]:
        return self._asdict()


def in_order(findings: Iterable[Finding]) -> list[Finding]:
    """Each once, the most severe first."""
    return sorted(set(findings), key=lambda f: (SEVERITIES.index(f.severity), f.code, f.user or "", f.message))
