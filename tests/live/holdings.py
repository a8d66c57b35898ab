"""What some VMIDs hold, read straight from Proxmox and summed here. It shares no code with the collection."""

import math
import re
from collections import Counter
from dataclasses import dataclass

GIB = 2**30


@dataclass(frozen=True)
class Guest:
    vmid: int
    kind: str
    path: str
    config: dict
    pending: dict  # None for an option that is to be deleted
    snapshots: list
    running: bool

    @property
    def drives(self):
        """Slot -> volume id."""
        values = {slot: str(text).split(",")[0] for slot, text in sorted(self.config.items())}
        slots = r"(ide|sata|scsi|virtio|efidisk|tpmstate|mp|unused)\d+|rootfs"
        return {slot: volid for slot, volid in values.items() if re.fullmatch(slots, slot) and ":" in volid}

    def hardware(self):
        """The more of what it has now, and of what it has after its next stop."""
        return _hardware(self.kind, self.config) | _hardware(self.kind, self._later)

    def at_boot(self):
        """What it runs with after the node has booted. One that hibernates goes on as it was."""
        config = self.config if "vmstate" in self.config else self._later
        starts = int(config.get("onboot", 0)) and not int(config.get("template", 0))
        return _hardware(self.kind, config) if starts else {}

    @property
    def _later(self):
        return {key: value for key, value in (self.config | self.pending).items() if value is not None}


@dataclass(frozen=True)
class Holdings:
    guests: dict  # by VMID
    volumes: dict  # volume id -> its row in the storage's listing
    backups: dict

    @classmethod
    def read(cls, api, place):
        """A volume counts by the VMID that it is named for, be there such a guest or not."""
        listed = api.guests()
        guests = {vmid: _guest(api, listed[vmid]) for vmid in place.vmids if vmid in listed}
        found = (row for storage in place.every_storage for row in _content(api, place, storage))
        rows = {row["volid"]: row for row in sorted(found, key=lambda row: row["volid"])}
        backups = {volid: row for volid, row in rows.items() if row["content"] == "backup"}
        return cls(guests, {volid: row for volid, row in rows.items() if volid not in backups}, backups)

    def gib(self, volid):
        """A container's volume of size 0 has no bound."""
        row = self.volumes[volid]
        return int(row.get("size", row.get("approximate-size"))) / GIB or math.inf

    def figures(self):
        """By their path of keys in a usage document."""
        total = Counter({("backups",): len(self.backups)})
        for volid in self.volumes:
            total["disk_gib", volid.partition(":")[0]] += self.gib(volid)
        for guest in self.guests.values():
            for path, amount in guest.hardware().items():
                total[path] += amount
                total["running", *path] += amount if guest.running else 0
            total.update({("onboot", *path): amount for path, amount in guest.at_boot().items()})
            total["snapshots",] += len(guest.snapshots)
        return total


def _content(api, place, storage):
    """Listing everyone's images takes long where they are files."""
    path = f"/nodes/{place.node}/storage/{storage}/content"
    if storage in place.with_files:
        return [row for vmid in place.vmids for row in api.get(path, vmid=vmid)]
    return [row for row in api.get(path) if int(row.get("vmid", 0)) in place.vmids]


def _guest(api, listed):
    path = f"/nodes/{listed['node']}/{listed['type']}/{listed['vmid']}"
    rows = api.get(f"{path}/pending")
    return Guest(
        listed["vmid"],
        listed["type"],
        path,
        {row["key"]: row["value"] for row in rows if "value" in row},
        {row["key"]: row.get("pending") for row in rows if "pending" in row or row.get("delete")},
        sorted(row["name"] for row in api.get(f"{path}/snapshot") if row["name"] != "current"),
        api.get(f"{path}/status/current")["status"] != "stopped",
    )


def _hardware(kind, config):
    if kind == "qemu":
        cores, swap = int(config.get("sockets") or config.get("smp", 1)) * int(config.get("cores", 1)), 0
    else:
        cores, swap = float(config.get("cores", config.get("cpulimit", 0))) or math.inf, int(config.get("swap", 512))
    rates = (re.search(r"rate=([\d.]+)", text) for key, text in config.items() if re.fullmatch(r"net\d+", key))
    amounts = {
        "instances": 1,
        "cores": cores,
        "memory_mib": int(str(config.get("memory", 512)).removeprefix("current=")),
        "swap_mib": swap,
        "net_rate": sum((rate and float(rate[1])) or math.inf for rate in rates),
    }
    devices = [("pci", text.removeprefix("mapping=")) for key, text in config.items() if key.startswith("hostpci")]
    return Counter({(key,): amount for key, amount in amounts.items()}) + Counter(devices)
