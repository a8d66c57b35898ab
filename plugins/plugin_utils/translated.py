# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A gated task, translated for admission. Each platform has its own `translate` that makes one."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class TranslatedTask:
    """The callables take what admission found out about the task: its `pool`, its `vmid` and so on."""

    # What the `quota_admit` module is asked in place of `task`. It holds none of the task's secrets.
    admission: Mapping[str, Any]
    # The arguments that the task's module runs with.
    arguments: Callable[[Mapping[str, Any]], dict[str, Any]]
    supports_check_mode: bool = True
    # Keys of the module's result that are wrong, with their right values.
    corrections: Callable[[Mapping[str, Any]], dict[str, Any]] = lambda _resolved: {}
    # What the module would return, if it must not be run.
    known_result: Callable[[Mapping[str, Any]], dict[str, Any] | None] = lambda _resolved: None
