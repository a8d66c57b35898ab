# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A module runs in its playbook's folder, which for a playbook that is run by name lies inside the collection."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._core.errors import QuotaError


def refuse_stray_path(options: Mapping[str, Any], name: str) -> None:
    """Refuse a relative path that would point into the collection."""
    path = options.get(name)
    if not path or Path(path).is_absolute():
        return
    here = Path.cwd()
    if here.name == "playbooks" and any((here.parent / mark).exists() for mark in ("MANIFEST.json", "galaxy.yml")):
        raise QuotaError(
            f"{name} is the relative path {path}, and a playbook that is run by name runs its modules inside its "
            f"collection, in {here}. Give an absolute path, such as $PWD/{path}"
        )
