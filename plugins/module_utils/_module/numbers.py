# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Options that are numbers. Ansible takes YAML's `yes` for 1, so `cpu_overbooking_factor: yes` would pass as 1.0."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Mapping
from typing import Any

from ansible.module_utils.common.validation import check_type_int

from .._core.errors import QuotaError
from .._core.sizes import size_in


def refuse_booleans(argument_spec: Mapping[str, Mapping[str, Any]], options: Mapping[str, Any]) -> None:
    for name, spec in argument_spec.items():
        if spec["type"] == "int" and isinstance(options[name], bool):
            raise QuotaError(f"{name} must be a whole number, not {options[name]}")


def fractional(options: Mapping[str, Any], *names: str) -> dict[str, float]:
    """Read those of these options that are given as numbers. They are `raw`, as `float` would hide a boolean."""
    return {name: _number(name, options[name]) for name in names if options[name] is not None}


def byte_counts(options: Mapping[str, Any], *names: str) -> dict[str, int]:
    """Read those of these options that are given as a whole number of bytes, or a size such as `2T`."""
    return {name: _bytes(name, options[name]) for name in names if options[name] is not None}


def _bytes(name: str, value: object) -> int:
    if (size := size_in(1, value)) is not None:
        return math.ceil(size)
    with contextlib.suppress(TypeError):
        if not isinstance(value, bool):
            return int(check_type_int(value))
    raise QuotaError(f"{name} must be a whole number of bytes or a size such as 2T, not {value!r}")


def _number(name: str, value: object) -> float:
    try:
        return float(str(value))
    except ValueError as error:
        raise QuotaError(f"{name} must be a number such as 1.5, not {value!r}") from error
