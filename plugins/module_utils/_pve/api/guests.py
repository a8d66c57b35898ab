# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A guest's config, and what it takes."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeAlias

from ..._core.amounts import GIB, MIB, MILLI
from ..._core.devices import pci_device
from ..._core.dimensions import NET_RATE
from ..._core.footprint import Footprint, Nic, VolumeId
from . import formats
from .client import Row
from .volume_names import is_cloud_init, is_disk

QEMU = "qemu"
LXC = "lxc"
X86_64 = "x86_64"
AARCH64 = "aarch64"
Config: TypeAlias = Mapping[str, str]
CLOUD_INIT_SIZE = 4 * MIB
# The keys that a request may set in a config. A `#` stands for a slot's number.
CONFIG_KEYS = {
    QEMU: """
        acpi affinity agent allow-ksm amd-sev arch audio0 autostart balloon bios boot bootdisk cdrom cicustom cipassword
        citype ciupgrade ciuser cores cpu cpulimit cpuunits description efidisk0 force freeze hookscript hostpci#
        hotplug hugepages ide# import-working-storage intel-tdx ipconfig# keephugepages keyboard kvm localtime lock
        machine memory migrate_downtime migrate_speed name nameserver net# numa numa# onboot ostype parallel# protection
        reboot rng0 sata# scsi# scsihw searchdomain serial# shares smbios1 smp sockets spice_enhancements sshkeys
        startdate startup tablet tags tdf template tpmstate0 unused# usb# vcpus vga virtio# virtiofs# vmgenid
        vmstatestorage watchdog
    """,
    LXC: """
        arch cmode console cores cpulimit cpuunits debug description dev# entrypoint env features hookscript hostname
        lock memory mp# nameserver net# onboot ostype protection rootfs searchdomain startup swap tags template timezone
        tty unprivileged unused#
    """,
}

DRIVE_SLOT = re.compile(r"(?:ide|sata|scsi|virtio|efidisk|tpmstate|mp|unused)\d+|rootfs|vmstate")
_NIC_SLOT = re.compile(r"net\d+")
_PCI_SLOT = re.compile(r"hostpci\d+")
_HARDWARE = ("arch", "cores", "cpu", "cpulimit", "kvm", "memory", "onboot", "smp", "sockets", "swap", "template")
_NEW_DISK = re.compile(r"(?:(?P<storage>[^/:\s]+):)?(?P<gib>\d+(?:\.\d+)?|cloudinit)", re.ASCII)
_PENDING = "<pending>"  # begins the name of a volume that Proxmox will make; no real name has these characters


@dataclass(frozen=True)
class Guest:
    vmid: int
    type: str
    node: str
    config: Config  # with pending changes applied
    current: Config
    host_arch: str = X86_64

    @classmethod
    def from_rows(cls, vmid: int, kind: str, node: str, rows: Sequence[Row], host_arch: str = X86_64) -> Guest:
        """Parse the rows of `/pending`, the one reply that has both configs."""
        current = {row["key"]: str(row["value"]) for row in rows if row.get("value") is not None}
        deleted = {row["key"] for row in rows if row.get("delete")}
        config = {key: value for key, value in current.items() if key not in deleted}
        pending = {row["key"]: str(row["pending"]) for row in rows if row.get("pending") is not None}
        config |= pending | dict(_pending_volumes(vmid, kind, pending))
        return cls(vmid, kind, node, config, config if config == current else current, host_arch)

    @property
    def name(self) -> str:
        return self.config.get("name") or self.config.get("hostname") or ""

    @property
    def is_template(self) -> bool:
        return formats.flag(self.current.get("template"))

    @property
    def configs(self) -> tuple[Config, ...]:
        return (self.config,) if self.config == self.current else (self.current, self.config)

    @cached_property
    def drives(self) -> list[Drive]:
        return [drive for config in self.configs for drive in drives(config)]

    @cached_property
    def shapes(self) -> list[Footprint]:
        """The hardware of each of its configs. A start at boot applies what is pending, unless the guest hibernates."""
        *earlier, last = (hardware(self.type, config, self.host_arch) for config in self.configs)
        return [*(replace(shape, onboot=shape.onboot and "vmstate" in self.current) for shape in earlier), last]


class NewDisk(NamedTuple):
    """`tank:32`, or `tank:cloudinit`."""

    storage: str | None
    gib: str

    def size(self, kind: str) -> int:
        formats.scaled(self.gib, 1, "The size of a new disk")  # refuses one with too many digits
        return allocated(kind, float(self.gib) * GIB)


def allocated(kind: str, wanted: float) -> int:
    """The size that a new volume gets. A container's is rounded down to MiB, and size 0 is no bound at all."""
    return int(wanted // MIB) * MIB if kind == LXC else math.ceil(wanted)


def is_pending(volume: VolumeId) -> bool:
    return volume.name.startswith(_PENDING)


def _pending_volumes(vmid: int, kind: str, pending: Config) -> Iterator[tuple[str, str]]:
    """Name a running container's new volumes, so that they count. Proxmox makes them only at its next start."""
    for drive in drives(pending):
        if (new := drive.new_disk) and new.storage and not drive.cloud_init:
            name = VolumeId(new.storage, f"{_PENDING}{vmid}-{drive.slot}")
            yield drive.slot, f"{drive.on(name)},size={new.size(kind)}"


class Drive(NamedTuple):
    slot: str
    source: str  # a volume id, `storage:size` for a new disk, a host path, `none` or `cdrom`
    options: Mapping[str, str]

    @classmethod
    def parse(cls, slot: str, text: str) -> Drive:
        options = formats.properties(text, "file")
        if options.keys() >= {"file", "volume"}:  # Proxmox VE 8 takes the later one, and 9 neither
            raise formats.FormatError(f"{slot} names its volume twice, in {text!r}: leave `volume=` out")
        return cls(slot, options.get("file") or options.get("volume", ""), options)

    @property
    def volume(self) -> VolumeId | None:
        """The guest volume behind it. `media=` is no guide: a user can relabel a disk as a CD."""
        volume = formats.volume_id(self.source)
        return volume if volume and is_disk(volume) else None

    @property
    def new_disk(self) -> NewDisk | None:
        match = _NEW_DISK.fullmatch(self.source)
        return NewDisk(match["storage"], match["gib"]) if match else None

    @property
    def claimed_size(self) -> int | None:
        """The config's `size=`, which a user can falsify."""
        return formats.size(self.options["size"], f"size in {self.slot}") if "size" in self.options else None

    @property
    def cloud_init(self) -> bool:
        """Whether it is a cloud-init drive. A container has none, whatever its volumes are called."""
        return self.volume is not None and is_cloud_init(self.volume) and not self.slot.startswith(("rootfs", "mp"))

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
    """A guest's cores. None for a container that may use every CPU of its node."""
    if kind == QEMU:
        sockets = config.get("sockets") or config.get("smp", "1")  # see `as_saved`
        return formats.whole(sockets, "sockets", 1) * formats.whole(config.get("cores", "1"), "cores", 1)
    if "cores" in config:
        return formats.whole(config["cores"], "cores", 1)
    return formats.scaled(config.get("cpulimit", "0"), 1, "cpulimit") or None


def as_saved(config: Config) -> dict[str, str]:
    """A VM's config as Proxmox saves it: unless there are `sockets`, `smp` becomes those and `cores` is dropped."""
    saved = dict(config)
    if (smp := saved.pop("smp", None)) and not saved.get("sockets"):
        saved["sockets"] = smp
        saved.pop("cores", None)
    return saved


def nics(config: Config) -> dict[str, Nic]:
    """The NICs by slot. A rate of 0 is no bound."""
    options = {slot: formats.properties(text, "model") for slot, text in config.items() if _NIC_SLOT.fullmatch(slot)}
    return {slot: Nic(nic.get("bridge"), _rate(slot, nic.get("rate", "0"))) for slot, nic in options.items()}


def _rate(slot: str, text: str) -> int:
    rate = formats.scaled(text, NET_RATE.unit, f"rate in {slot}")
    return rate if float(text) * MIB >= 1 else 0  # Proxmox rounds down to bytes a second


def pci_devices(config: Config) -> dict[str, list[str]]:
    """The devices that are passed through, by slot."""
    options = {slot: formats.properties(text, "host") for slot, text in config.items() if _PCI_SLOT.fullmatch(slot)}
    return {
        slot: [pci_device(name) for name in formats.names(each.get("mapping") or each.get("host", ""))]
        for slot, each in options.items()
    }


def _cpu_model(config: Config, host_arch: str) -> str:
    """A VM's CPU model. Without `cpu` it is not the x86-64-v2-AES that the web interface preselects."""
    arch = config.get("arch", host_arch)
    accelerated, emulated = ("host", "max") if arch == AARCH64 else ("kvm64", "qemu64")
    default = accelerated if formats.flag(config.get("kvm"), default=arch == host_arch) else emulated
    return formats.properties(config.get("cpu", ""), "cputype").get("cputype", default)


def hardware_settings(config: Config) -> dict[str, str]:
    """All of a config that is counted or pinned, and nothing private: no name, no address."""
    settings = {key: value for key, value in config.items() if key in _HARDWARE or _PCI_SLOT.fullmatch(key)}
    for slot in nics(config):
        nic = formats.properties(config[slot], "model")
        settings[slot] = ",".join(f"{key}={nic[key]}" for key in ("bridge", "rate", "tag", "trunks") if key in nic)
    return settings


def hardware(kind: str, config: Config, host_arch: str = X86_64) -> Footprint:
    """Work out a config's footprint without volumes, whose sizes only the storage knows. 0 cores is no bound."""
    memory = formats.properties(config.get("memory", ""), "current").get("current", "512")
    return Footprint(
        instances=1,
        cores=(cores(kind, config) or 0) * MILLI,
        memory=formats.whole(memory, "memory") * MIB,
        swap=formats.whole(config.get("swap", "512"), "swap") * MIB if kind == LXC else 0,
        cpu_model=_cpu_model(config, host_arch) if kind == QEMU else None,
        nics=tuple(nics(config).values()),
        devices=tuple(device for devices in pci_devices(config).values() for device in devices),
        onboot=formats.flag(config.get("onboot")) and not formats.flag(config.get("template")),
    )
