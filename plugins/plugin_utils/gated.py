# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A task as the gate sees it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class GatedTask:
    module: str
    # What the `quota_admit` module is asked in place of `task`. It holds none of the task's secrets.
    admission: Mapping[str, Any]
    # From the result of that admission to the arguments that `module` runs with.
    arguments: Callable[[Mapping[str, Any]], dict[str, Any]]
    supports_check_mode: bool = True
