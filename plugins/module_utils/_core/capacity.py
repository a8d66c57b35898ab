# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What a host can carry: its CPUs and memory, each times an overbooking factor."""

from __future__ import annotations

from dataclasses import dataclass
from decimal import Decimal

from .amounts import MILLI
from .dimensions import CORES, MEMORY
from .errors import QuotaError
from .meters import Amounts, Dimension, Limits, Meter
from .scopes import capacity_of, on_node

LEAST_FACTOR = 0.1
GREATEST_FACTOR = 1000


def on_capacity(amounts: Amounts, node: str) -> Amounts:
    """What stands on a node, as it weighs on that node's capacity."""
    return {
        Meter(dimension, scope=capacity_of(node)): amount
        for dimension in (CORES, MEMORY)
        if (amount := amounts.get(Meter(dimension, scope=on_node(node))))
    }


def load_on(node: str, cores: int, memory: int, cpu_dimension: Dimension = CORES) -> Amounts:
    return {Meter(cpu_dimension, scope=capacity_of(node)): cores, Meter(MEMORY, scope=capacity_of(node)): memory}


@dataclass(frozen=True)
class HostSettings:
    cpu_overbooking_factor: float = 1.0
    memory_overbooking_factor: float = 1.0
    storage_bytes: int = 0  # for information only; 0 is unknown
    reserved_storage_bytes: int = 0

    def __post_init__(self) -> None:
        for name in ("cpu_overbooking_factor", "memory_overbooking_factor"):
            factor = getattr(self, name)
            if not LEAST_FACTOR <= factor <= GREATEST_FACTOR:  # also true for NaN
                raise QuotaError(f"{name} must be a number from {LEAST_FACTOR} to {GREATEST_FACTOR}, not {factor}")
        for name in ("storage_bytes", "reserved_storage_bytes"):
            if getattr(self, name) < 0:
                raise QuotaError(f"{name} must be 0 (unknown) or more, not {getattr(self, name)}")
        if 0 < self.storage_bytes < self.reserved_storage_bytes:
            raise QuotaError(
                f"reserved_storage_bytes ({self.reserved_storage_bytes}) is above storage_bytes ({self.storage_bytes})"
            )

    @property
    def warnings(self) -> list[str]:
        risks = {
            "cpu_overbooking_factor": "CPU overbooking slows everything on the host under load",
            "memory_overbooking_factor": "memory overbooking can lock up the host",
        }
        return [f"{name} is {getattr(self, name)}: {risk}" for name, risk in risks.items() if getattr(self, name) > 1]

    def capacity(self, host: str, cpus: int, memory_bytes: int, cpu_dimension: Dimension = CORES) -> Limits:
        # Through the decimal text, since 100 x 0.29 is 28.999... in binary.
        cores = int(cpus * MILLI * Decimal(str(self.cpu_overbooking_factor)))
        memory = int(memory_bytes * Decimal(str(self.memory_overbooking_factor)))
        return Limits(load_on(host, cores, memory, cpu_dimension))
