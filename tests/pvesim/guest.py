"""A guest, and the disks in its config."""

import hashlib
import re
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count

from .errors import ApiError
from .formats import GIB, MIB, format_size, parse_size
from .options import OPTIONS, join, properties

_DISK_KEY = re.compile(r"(ide|sata|scsi|virtio|efidisk|tpmstate|mp|unused)\d+|rootfs|vmstate")
_NEW_DISK = re.compile(r"([^/:\s]+):(\d+(?:\.\d+)?)")
NOUNS = {"qemu": "VM", "lxc": "CT"}


class Disk:
    """One drive, mount point, unused volume or saved state in a config."""

    def __init__(self, kind, key, text):
        self.kind = kind
        self.key = key
        self.options = properties("scsi" if kind == "qemu" else "mp", text)
        self.volid = self.options.pop("file" if kind == "qemu" else "volume")

    def __str__(self):
        return ",".join(filter(None, [self.volid, join(self.options, "mp")]))

    @property
    def storage(self):
        """None for a host path and an empty drive."""
        return self.volid.partition(":")[0] if ":" in self.volid and self.volid[0] != "/" else None

    @property
    def size(self):
        return parse_size(self.options["size"]) if "size" in self.options else None

    @property
    def new_size(self):
        """The bytes that `storage:GiB` asks for."""
        match = not self.is_cdrom and not self.is_unused and _NEW_DISK.fullmatch(self.volid)
        return float(match[2]) * GIB if match else None

    @property
    def is_cloudinit(self):
        named = re.search(r"[:/](vm-\d+-)?cloudinit(\.(raw|qcow|qcow2|qed|vmdk|cloop))?$", self.volid)
        return self.kind == "qemu" and bool(named)

    @property
    def is_cdrom(self):
        return self.options.get("media") == "cdrom"

    @property
    def is_unused(self):
        return self.key.startswith("unused")

    @property
    def has_data(self):
        """Whether Proxmox treats it as the guest's own volume, which a drive labelled as a CD is not."""
        return bool(self.storage) and (self.is_cloudinit or not self.is_cdrom)

    @property
    def is_backed_up(self):
        included = self.options.get("backup", "0" if self.key.startswith("mp") else "1") == "1"
        return included and bool(self.storage) and not (self.is_cdrom or self.is_unused or self.key == "vmstate")

    def point_at(self, store, volume, size=None):
        self.volid = store.storage.volid(volume)
        self.options.pop("format", None)
        if not self.is_unused:
            self.options["size"] = format_size(volume.size if size is None else size)


def is_disk(key):
    return bool(_DISK_KEY.fullmatch(key))


def disks(kind, config):
    """In the order in which Proxmox allocates them."""
    keys = sorted(filter(is_disk, config), key=None if kind == "qemu" else lambda key: (key != "rootfs", len(key), key))
    return [Disk(kind, key, config[key]) for key in keys]


def typed(kind, config):
    params = OPTIONS[kind]
    return {key: params[key].typed(value) if key in params else value for key, value in config.items()}


def boot_order(config):
    order = str(config.get("boot", "")).partition("order=")[2]
    return order.split(";") if order else []


def boot_option(devices):
    return f"order={';'.join(devices)}" if devices else " "


@dataclass
class Snapshot:
    config: dict
    sizes: dict  # volume id -> bytes


@dataclass
class Guest:
    vmid: int
    kind: str
    node: str
    config: dict
    pending: dict = field(default_factory=dict)
    deleting: dict = field(default_factory=dict)  # option -> whether its volume goes too
    snapshots: dict = field(default_factory=dict)
    state: str = "stopped"  # or running, paused, or prelaunch
    started: float = 0
    vanishing: bool = False  # it is being destroyed, and the next listing of its node trips over that
    replicas: tuple = ()  # the other nodes that have its local volumes
    ha_state: str | None = None  # None unless HA manages it

    def __str__(self):
        return f"{NOUNS[self.kind]} {self.vmid}"

    @property
    def running(self):
        return self.state != "stopped"

    @property
    def digest(self):
        return hashlib.sha1(repr((self.config, self.pending, self.deleting)).encode()).hexdigest()

    @property
    def memory(self):
        return int(properties("memory", self.config.get("memory", 512))["current"]) * MIB

    def disk(self, key):
        return Disk(self.kind, key, self.config[key]) if key in self.config else None

    def disks(self):
        return disks(self.kind, self.config)

    def every_disk(self):
        configs = [self.config, self.pending, *(snapshot.config for snapshot in self.snapshots.values())]
        return [disk for config in configs for disk in disks(self.kind, config)]

    def in_snapshot(self, volid):
        return any(volid in snapshot.sizes for snapshot in self.snapshots.values())

    def snapshot(self, name):
        if name not in self.snapshots:
            raise ApiError(f"snapshot '{name}' does not exist")
        return self.snapshots[name]

    def keep_unused(self, volid):
        if all(disk.volid != volid for disk in self.disks()):
            self.config[next(f"unused{n}" for n in count() if f"unused{n}" not in self.config)] = volid

    def drop_from_boot_order(self, key):
        if key in boot_order(self.config):
            self.config["boot"] = boot_option([device for device in boot_order(self.config) if device != key])

    def check_unlocked(self):
        if "lock" in self.config:
            raise ApiError(f"{NOUNS[self.kind]} is locked ({self.config['lock']})")

    def check_digest(self, digest):
        if digest and digest != self.digest:
            raise ApiError("checksum mismatch (file change by other user?)")

    def check_unprotected(self, action):
        if self.config.get("protection"):
            raise ApiError(f"{action} - protection mode enabled")

    @contextmanager
    def locked(self, reason):
        self.check_unlocked()
        self.config["lock"] = reason
        try:
            yield
        finally:
            self.config.pop("lock", None)

    def figures(self, node_cpus, now):
        """What the node says of the guest: the config's claims, not the truth about its volumes."""
        config = self.config
        figures = dict.fromkeys(("cpu", "disk", "mem", "netin", "netout"), 0) | {
            "vmid": self.vmid,
            "status": "running" if self.running else "stopped",
            "uptime": int(now - self.started) + 1 if self.running else 0,
            "maxmem": self.memory,
        }
        figures |= {key: config[key] for key in ("lock", "tags", "template") if config.get(key)}
        return figures | (self._qemu_figures(node_cpus) if self.kind == "qemu" else self._lxc_figures(node_cpus))

    def _qemu_figures(self, node_cpus):
        config = self.config
        bootable = [self.disk(key) for key in boot_order(config) if is_disk(key) and key in config]
        figures = {
            "name": config.get("name", f"VM {self.vmid}"),
            "cpus": config.get("vcpus") or min(config.get("sockets", 1) * config.get("cores", 1), node_cpus),
            "maxdisk": next((disk.size or 0 for disk in bootable if not disk.is_cdrom), 0),
            "memhost": 0,
        }
        if config.get("balloon"):
            figures |= {"balloon_min": config["balloon"] * MIB, "shares": config.get("shares", 1000)}
        return figures

    def _lxc_figures(self, node_cpus):
        config = self.config
        limit = float(config.get("cpulimit", 0))
        root = self.disk("rootfs")
        return dict.fromkeys(("diskread", "diskwrite", "swap"), 0) | {
            "type": "lxc",
            "name": config.get("hostname", f"CT{self.vmid}"),
            "cpus": config.get("cores") or (int(limit) if limit.is_integer() else limit) or node_cpus,
            "maxdisk": (root and root.size) or 4 * GIB,
            "maxswap": config.get("swap", 0) * MIB,
        }


@dataclass
class Backup:
    kind: str
    config: dict
    sizes: dict  # option -> bytes, for each disk whose data is in the archive
