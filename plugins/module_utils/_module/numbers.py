# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Options that are numbers. Ansible takes YAML's `yes` for 1, so `cpu_overbooking_factor: yes` would pass as 1.0."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._core.errors import QuotaError


def refuse_booleans(argument_spec: Mapping[str, Mapping[str, Any]], options: Mapping[str, Any]) -> None:
    for name, spec in argument_spec.items():
        if spec["type"] == "int" and isinstance(options[name], bool):
            raise QuotaError(f"{name} must be a whole number, not {options[name]}")


def fractional(options: Mapping[str, Any], *names: str) -> dict[str, float]:
    """Those of these options that are given. They are declared `raw`, as `float` leaves no trace of a boolean."""
    return {name: _number(name, options[name]) for name in names if options[name] is not None}


def _number(name: str, value: object) -> float:
    try:
        return float(str(value))
    except ValueError as error:
        raise QuotaError(f"{name} must be a number such as 1.5, not {value!r}") from error
