# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A guest's config, and what it takes."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

from ..._core.amounts import MIB, MILLI
from ..._core.devices import pci_device
from ..._core.dimensions import NET_RATE
from ..._core.footprint import Footprint, Nic, VolumeId
from . import formats
from .client import Row

QEMU = "qemu"
LXC = "lxc"
Config: TypeAlias = Mapping[str, str]

DRIVE_SLOT = re.compile(r"(?:ide|sata|scsi|virtio|efidisk|tpmstate|mp|unused)\d+|rootfs|vmstate")
_NIC_SLOT = re.compile(r"net\d+")
_PCI_SLOT = re.compile(r"hostpci\d+")
_NO_GUEST_VOLUME = ("iso/", "vztmpl/", "import/", "snippets/", "backup/")


@dataclass(frozen=True)
class Guest:
    vmid: int
    type: str
    node: str
    config: Config  # with pending changes applied
    current: Config

    @classmethod
    def from_rows(cls, vmid: int, kind: str, node: str, rows: Sequence[Row]) -> Guest:
        """The rows of `/pending`, the one reply that has both configs."""
        current = {row["key"]: str(row["value"]) for row in rows if row.get("value") is not None}
        deleted = {row["key"] for row in rows if row.get("delete")}
        config = {key: value for key, value in current.items() if key not in deleted}
        config |= {row["key"]: str(row["pending"]) for row in rows if row.get("pending") is not None}
        return cls(vmid, kind, node, config, config if config == current else current)

    @property
    def name(self) -> str:
        return self.config.get("name") or self.config.get("hostname") or ""

    @property
    def configs(self) -> tuple[Config, ...]:
        return (self.config,) if self.config == self.current else (self.current, self.config)

    @cached_property
    def drives(self) -> list[Drive]:
        return [drive for config in self.configs for drive in drives(config)]

    @cached_property
    def shapes(self) -> list[Footprint]:
        """The hardware of each of its configs."""
        return [hardware(self.type, config) for config in self.configs]


class Drive(NamedTuple):
    slot: str
    source: str  # a volume id, `storage:size` for a new disk, a host path, `none` or `cdrom`
    options: Mapping[str, str]

    @classmethod
    def parse(cls, slot: str, text: str) -> Drive:
        options = formats.properties(text, "file")
        return cls(slot, options.get("file") or options.get("volume", ""), options)

    @property
    def volume(self) -> VolumeId | None:
        """The guest volume behind it. `media=` is no guide: a user can relabel a disk as a CD."""
        volume = formats.volume_id(self.source)
        return None if volume is None or volume.name.startswith(_NO_GUEST_VOLUME) else volume

    @property
    def claimed_size(self) -> int | None:
        """What the config says, which a user can falsify."""
        return formats.size(self.options["size"], f"size in {self.slot}") if "size" in self.options else None

    @property
    def cloud_init(self) -> bool:
        return re.search(r"[:/](?:vm-\d+-)?cloudinit(?:\.\w+)?$", self.source) is not None

    @property
    def cdrom(self) -> bool:
        return self.options.get("media") == "cdrom" and not self.cloud_init

    def on(self, volume: VolumeId) -> str:
        """The config value for the same drive on another volume."""
        dropped = ("file", "volume", "size", "import-from")
        return ",".join([str(volume), *(f"{key}={value}" for key, value in self.options.items() if key not in dropped)])


def drives(config: Config) -> Iterator[Drive]:
    return (Drive.parse(slot, text) for slot, text in config.items() if DRIVE_SLOT.fullmatch(slot))


def cores(kind: str, config: Config) -> int | None:
    """None for a container that may use every CPU of its node."""
    if kind == QEMU:
        sockets = config.get("sockets") or config.get("smp", "1")  # `smp` is the old name, and still works
        return formats.whole(sockets, "sockets", 1) * formats.whole(config.get("cores", "1"), "cores", 1)
    if "cores" in config:
        return formats.whole(config["cores"], "cores", 1)
    return formats.scaled(config.get("cpulimit", "0"), 1, "cpulimit") or None


def nics(config: Config) -> dict[str, Nic]:
    """A rate of 0 is no bound."""
    options = {slot: formats.properties(text, "model") for slot, text in config.items() if _NIC_SLOT.fullmatch(slot)}
    return {
        slot: Nic(nic.get("bridge"), formats.scaled(nic.get("rate", "0"), NET_RATE.unit, f"rate in {slot}"))
        for slot, nic in options.items()
    }


def _devices(config: Config) -> Iterator[str]:
    for slot, text in config.items():
        if _PCI_SLOT.fullmatch(slot):
            options = formats.properties(text, "host")
            yield from map(pci_device, formats.names(options.get("mapping") or options.get("host", "")))


def _cpu_model(config: Config) -> str:
    # The web interface preselects x86-64-v2-AES and writes it down; without a `cpu` key the model is this.
    default = "cortex-a57" if config.get("arch") == "aarch64" else "kvm64"
    return formats.properties(config.get("cpu", ""), "cputype").get("cputype", default)


def hardware(kind: str, config: Config) -> Footprint:
    """The footprint but for volumes, whose sizes only the storage knows. 0 cores is no bound."""
    memory = formats.properties(config.get("memory", ""), "current").get("current", "512")
    return Footprint(
        instances=1,
        cores=(cores(kind, config) or 0) * MILLI,
        memory=formats.whole(memory, "memory") * MIB,
        swap=formats.whole(config.get("swap", "512"), "swap") * MIB if kind == LXC else 0,
        cpu_model=_cpu_model(config) if kind == QEMU else None,
        nics=tuple(nics(config).values()),
        devices=tuple(_devices(config)),
    )
