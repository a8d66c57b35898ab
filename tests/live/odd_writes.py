"""Random writes that Proxmox's schema allows and no dialog would send, each chosen for what the account holds now."""

import random
import re
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import quote, urlencode

QEMU, LXC = "qemu", "lxc"
SLOTS = {QEMU: ("scsi0", "scsi1", "scsi2", "sata0", "ide2"), LXC: ("mp0", "mp1")}
SPECIAL_SLOTS = {QEMU: ("efidisk0", "tpmstate0", "unused0", "unused5"), LXC: ("rootfs", "unused0", "unused5")}
# Proxmox finds these wrong only while it writes the options, and may have written others by then.
STUMBLES = {
    QEMU: ({"boot": "order=sata5"}, {"boot": "order=sata5"}, {"machine": "pc,viommu=intel"}),
    LXC: ({"mp7": "{storage}:0.001,mp=/mnt/too-small-to-format"}, {}, {}),
}
# Some faults take half a dozen related writes to one guest. So each seed favours a type and a few moves.
THEMES = (
    (LXC, "relabel resize snapshot use_snapshot"),
    (QEMU, "relabel trade update"),
    (QEMU, "allocate attach clone destroy"),
    (QEMU, "power update trade revert snapshot use_snapshot"),
    (LXC, "attach relabel resize back_up restore delete_volume"),
    (QEMU, "attach relabel resize snapshot use_snapshot clone"),
    (LXC, "allocate attach trade remove move_disk clone destroy"),
    (QEMU, "attach relabel resize back_up restore delete_volume"),
    (QEMU, "attach trade remove move_disk make_template clone"),
    (LXC, "power update trade remove revert"),
    (QEMU, "create allocate borrow remove destroy"),
    (QEMU, "make_template clone undo_template destroy"),
    (QEMU, ""),
)
_MOVES = {}


class Write(NamedTuple):
    method: str
    path: str
    params: dict

    def __str__(self):
        return f"{self.method} {self.path} {urlencode(self.params, safe=':,=/+')}"


@dataclass(frozen=True)
class Place:
    """Where the writes may go, and the account's limit on each of those storages."""

    node: str
    vmids: list
    storages: list
    gib: float
    with_files: list  # the node's storages whose volumes are files
    bridge: str | None
    backup_storage: str | None
    container_template: str | None
    mapping: str | None  # of PCI devices

    @property
    def every_storage(self):
        return {*self.storages, self.backup_storage} - {None}


class NothingToChooseError(Exception):
    """The move needs what the account does not have just now."""


def move(weight):
    return lambda function: _MOVES.setdefault(function, weight) and function


class OddWrites:
    def __init__(self, seed, place):
        self.random, self.place = random.Random(seed), place
        kind, favoured = THEMES[seed % len(THEMES)]
        self._weights = [100 if each.__name__ in favoured.split() else weight for each, weight in _MOVES.items()]
        self._kinds = [QEMU, LXC, *[kind] * 10] if place.container_template else [QEMU]
        self._vmid = None

    def next(self, holdings):
        self.held = holdings
        while True:
            try:
                return self.random.choices(list(_MOVES), self._weights)[0](self)
            except NothingToChooseError:
                continue

    def pick(self, choices):
        if not (choices := list(choices)):
            raise NothingToChooseError
        return self.random.choice(choices)

    def maybe(self, chance, **params):
        """Each of these parameters, with that chance."""
        return {name.replace("_", "-"): value for name, value in params.items() if self.random.random() < chance}

    def guest(self, wanted=lambda _guest: True):
        """Mostly the same as last time. Little can be done to a template."""
        guests = list(filter(wanted, self.held.guests.values()))
        same = [guest for guest in guests if guest.vmid == self._vmid and not guest.config.get("template")]
        guest = self.pick(same if same and self.random.random() < 0.85 else guests)
        self._vmid = guest.vmid
        return guest

    def free_vmid(self):
        """The last one is beyond the limit, and rarely worth a try."""
        free = [vmid for vmid in self.place.vmids if vmid not in self.held.guests]
        return self.pick(free if len(free) > 1 or self.random.random() < 0.15 else [])

    def storage(self):
        return self.pick([self.place.storages[0]] * 2 + self.place.storages)

    def gib(self, storage):
        room = self.place.gib - self.held.figures()["disk_gib", storage]
        return f"{self.pick((0.125, 0.25, 0.25, 0.5, 0.3, max(room, 0.125), 0.0005)):.6f}".rstrip("0").rstrip(".")

    def volume(self, guest):
        """Mostly one of its own."""
        own = [volid for volid, row in self.held.volumes.items() if int(row["vmid"]) == guest.vmid]
        return self.pick(self.pick((own, own, self.held.volumes)))

    def drive(self, kind, slot, source, *options):
        mount = [f"mp=/mnt/{slot}", *self.pick(([], ["backup=1"]))] if slot.startswith("mp") else []
        key = self.pick(("", "", "", "file=" if kind == QEMU else "volume="))
        return {slot: ",".join([key + source, *mount, *filter(None, options)])}

    # Options, for an update or a new guest.

    def new_disk(self, kind):
        storage, slot = self.storage(), self.pick(SLOTS[kind])
        oddities = ["", "", "", "size=1M"]
        if kind == QEMU:
            oddities += ["format=qcow2", "backup=0", f"volume={storage}:{self.place.gib}"]
        return self.drive(kind, slot, f"{storage}:{self.gib(storage)}", self.pick(oddities))

    def special_disk(self, kind):
        storage = self.storage()
        if kind == LXC:
            return {"rootfs": f"{storage}:{self.gib(storage)}"}
        slot = self.pick((*SLOTS[QEMU], "efidisk0", "tpmstate0"))
        imports = [{slot: f"{storage}:0,import-from={volid}"} for volid in self.held.volumes]
        fixed = [
            {"efidisk0": f"{storage}:1{self.pick(('', ',efitype=4m'))}"},
            {"tpmstate0": f"{storage}:1"},
            {"ide2": f"{storage}:cloudinit"},
            {"cdrom": "none"},
        ]
        return self.pick(self.pick((imports, fixed)))

    def cpus(self, kind):
        names = ("cores", "cores", "sockets", "smp", "vcpus") if kind == QEMU else ("cores", "cpulimit")
        return {self.pick(names): self.pick((1, 1, 2, 3, 4)) for _ in range(2)}

    def memory(self, kind):
        mib = self.pick((64, 128, 256, 512))
        return self.pick(({"memory": mib}, {"memory": f"current={mib}"} if kind == QEMU else {"swap": mib - 64}))

    def nic(self, kind):
        bridge, number = self.pick(filter(None, [self.place.bridge])), self.pick((0, 1))
        model, rate = "virtio" if kind == QEMU else f"name=eth{number}", self.pick((1, 1, 2.5, 5, 9, 0))
        return {f"net{number}": f"{model},bridge={bridge},link_down=1,rate={rate}"}

    def device(self, _kind):
        return {self.pick(("hostpci0", "hostpci1")): f"mapping={self.place.mapping}"}

    def switch(self, kind):
        switches = [{"protection": int(self.random.random() < 0.3)}, {"onboot": 1}, {"onboot": 1}, {"onboot": 0}]
        return self.pick(switches + [{"hotplug": 0}, {"vmstatestorage": self.storage()}] * (kind == QEMU))

    def options(self, kind, most):
        makers = (self.new_disk, self.new_disk, self.special_disk, self.cpus, self.memory, self.nic, self.switch)
        makers += (self.switch, *[self.device] * (kind == QEMU and bool(self.place.mapping)))
        chosen = [self.pick(makers)(kind) for _ in range(self.random.randint(0, most))]
        return {key: value for options in chosen for key, value in options.items()}

    def edit(self, guest, params):
        stumble = self.pick(STUMBLES[guest.kind]) if self.random.random() < 0.3 else {}
        stumble = {key: value.format(storage=self.storage()) for key, value in stumble.items()}
        if re.match(r"[^:]+:[\d.]+$", params.get("rootfs", "")):
            raise NothingToChooseError  # Proxmox stores that as it is, and can then not even delete the container
        method = self.pick(("PUT", "POST")) if guest.kind == QEMU else "PUT"
        return Write(method, f"{guest.path}/config", params | stumble)

    # Moves.

    @move(8)
    def create(self):
        kind = self.pick(self._kinds)
        if kind == QEMU:
            storage = self.storage()
            basics = {"kvm": 0, "scsi0": f"{storage}:0.25{',format=qcow2' * (storage in self.place.with_files)}"}
        else:
            basics = {"ostemplate": self.place.container_template, "unprivileged": 1, "swap": 0}
            basics["rootfs"] = f"{self.storage()}:1"
        params = {"vmid": self.free_vmid(), "cores": 1, "memory": 64, **basics, **self.options(kind, 2)}
        return Write("POST", f"/nodes/{self.place.node}/{kind}", params | self.maybe(0.05, start=1))

    @move(8)
    def update(self):
        guest = self.guest()
        return self.edit(guest, self.options(guest.kind, 3) or self.cpus(guest.kind))

    @move(5)
    def attach(self):
        guest = self.guest()
        return self._describe(guest, self.pick(SLOTS[guest.kind] + SPECIAL_SLOTS[guest.kind]), self.volume(guest))

    @move(2)
    def borrow(self):
        guest = self.pick(self.held.guests.values())
        others = (volid for volid, row in self.held.volumes.items() if int(row["vmid"]) != guest.vmid)
        return self._describe(guest, self.pick(SLOTS[guest.kind]), self.pick(others))

    @move(5)
    def relabel(self):
        guest = self.guest()
        return self._describe(guest, *self.pick(each for each in guest.drives.items() if "unused" not in each[0]))

    def _describe(self, guest, slot, volid):
        """Put a volume that exists in a slot, mostly with options that are not true of it."""
        labels = ["", "size=1M", "size=8M"]
        if guest.kind == QEMU and slot.startswith(("scsi", "sata", "ide")):
            labels += ["media=cdrom", "media=cdrom", "backup=0"]
        return self.edit(guest, self.drive(guest.kind, slot, volid, "" if "unused" in slot else self.pick(labels)))

    @move(6)
    def trade(self):
        """Give up one thing and ask for its like, in one update."""
        guest = self.guest()
        key = self.pick(sorted((guest.drives.keys() - {"rootfs"}) | (guest.config.keys() & {"net0", "net1"})))
        if key.startswith("net"):
            wanted = self.nic(guest.kind) | self.nic(guest.kind)
        else:
            volid = self.pick({guest.drives[key]} & self.held.volumes.keys())
            size = f"{volid.partition(':')[0]}:{min(self.held.gib(volid), self.place.gib):.6f}"
            wanted = self.drive(guest.kind, self.pick(SLOTS[guest.kind]), size)
        force = self.maybe(0.8, force=1) if guest.kind == QEMU else {}
        return self.edit(guest, wanted | ({} if key in wanted else {"delete": key, **force}))

    @move(6)
    def remove(self):
        guest = self.guest()
        sizes = ("cores", "cpulimit", "memory", "net0", "net1", "sockets", "swap", "vmstate", "protection")
        sizes += ("hostpci0", "hostpci1", "onboot")
        required = ("rootfs", "memory") if guest.kind == LXC else ()
        present = [key for key in (*guest.drives, *guest.drives, *sizes) if key in guest.config and key not in required]
        keys = ",".join(sorted({self.pick(present), self.pick(present)}))
        if guest.kind == LXC:
            return self.edit(guest, {"delete": keys})
        force = self.maybe(0.6, force=1)
        unlink = Write("PUT", f"{guest.path}/unlink", {"idlist": keys, **force})
        return self.pick((unlink, self.edit(guest, {"delete": keys, **force})))

    @move(3)
    def revert(self):
        guest = self.guest(lambda guest: guest.pending)
        return self.edit(guest, {"revert": self.pick(sorted(guest.pending)), **self.options(guest.kind, 1)})

    @move(4)
    def resize(self):
        guest = self.guest()
        disk = self.pick(slot for slot in guest.drives if "unused" not in slot and "cdrom" not in guest.config[slot])
        size = self.pick(("+128M", "+0.25G", "+1", "+1000K", "1.5G"))
        return Write("PUT", f"{guest.path}/resize", {"disk": disk, "size": size})

    @move(4)
    def move_disk(self):
        guest = self.guest()
        word = "disk" if guest.kind == QEMU else "volume"
        to_storage = {"storage": self.storage(), **self.maybe(0.5, delete=1)}
        to_storage |= self.maybe(0.3, format="qcow2") if guest.kind == QEMU else {}
        receiver = self.pick(other for other in self.held.guests.values() if other.kind == guest.kind)
        to_guest = {"target-vmid": receiver.vmid, f"target-{word}": self.pick((*SLOTS[guest.kind], "unused3"))}
        params = {word: self.pick(guest.drives), **self.pick((to_storage, to_guest))}
        return Write("POST", f"{guest.path}/move_{word}", params)

    @move(4)
    def allocate(self):
        """Under names that Proxmox gives to volumes of its own, or nearly."""
        vmid, storage = self.pick([self.guest().vmid] * 5 + [self.pick(self.place.vmids)]), self.storage()
        label = self.pick(("disk-7", "data", "cloudinit", "cloudinit.x", "a-cloudinit", "state-a", "fleece-0"))
        name = f"vm-{vmid}-{label}{self.pick(('.raw', '.qcow2')) if storage in self.place.with_files else ''}"
        params = {"vmid": vmid, "filename": name, "size": self.pick(("128M", "512M", "1G", "262145"))}
        return Write("POST", f"/nodes/{self.place.node}/storage/{storage}/content", params)

    @move(2)
    def delete_volume(self):
        volid = self.pick(self.held.backups if self.random.random() < 0.9 else self.held.volumes)
        storage = volid.partition(":")[0]
        return Write("DELETE", f"/nodes/{self.place.node}/storage/{storage}/content/{quote(volid, safe='')}", {})

    @move(6)
    def clone(self):
        guest = self.guest()
        params = {"newid": self.free_vmid(), **self.maybe(0.3, full=self.pick((0, 1, 1)), storage=self.storage())}
        params |= self.maybe(0.5, snapname=self.pick(guest.snapshots)) if guest.snapshots else {}
        return Write("POST", f"{guest.path}/clone", params)

    @move(1)
    def make_template(self):
        guest = self.guest(lambda guest: not (guest.running or guest.snapshots))
        return self.pick((Write("POST", f"{guest.path}/template", {}), self.edit(guest, {"template": 1})))

    @move(1)
    def undo_template(self):
        return self.edit(self.guest(lambda guest: guest.config.get("template")), {"delete": "template"})

    @move(4)
    def snapshot(self):
        guest = self.guest()
        with_ram = self.maybe(0.8 if guest.running else 0.1, vmstate=1) if guest.kind == QEMU else {}
        name = self.pick(name for name in ("one", "two", "three") if name not in guest.snapshots)
        return Write("POST", f"{guest.path}/snapshot", {"snapname": name, **with_ram})

    @move(5)
    def use_snapshot(self):
        guest = self.guest(lambda guest: guest.snapshots)
        path = f"{guest.path}/snapshot/{self.pick(guest.snapshots)}"
        rollback = Write("POST", f"{path}/rollback", self.maybe(0.2, start=1))
        return self.pick((rollback, rollback, rollback, Write("DELETE", path, self.maybe(0.3, force=1))))

    @move(25)
    def stop(self):
        """A guest that runs takes few changes."""
        return Write("POST", f"{self.guest(lambda guest: guest.running).path}/status/stop", {})

    @move(5)
    def power(self):
        guest = self.guest()
        actions = [] if guest.running else [("start", {})]
        if guest.kind == QEMU and guest.running:
            actions += [("suspend", {"todisk": 1, **self.maybe(0.5, statestorage=self.storage())})]
        elif "vmstate" in guest.config:
            actions += [("resume", {})]
        action, params = self.pick(actions)
        return Write("POST", f"{guest.path}/status/{action}", params)

    @move(3)
    def back_up(self):
        storage = self.pick(filter(None, [self.place.backup_storage]))
        params = {"vmid": self.guest().vmid, "storage": storage, "mode": "stop", "remove": 0}
        return Write("POST", f"/nodes/{self.place.node}/vzdump", params)

    @move(5)
    def restore(self):
        archive = self.pick(self.held.backups)
        kind = LXC if self.held.backups[archive].get("subtype") == LXC else QEMU
        vmid = self.pick([*self.place.vmids, int(self.held.backups[archive]["vmid"])])
        params = {"vmid": vmid, **self.maybe(0.7, storage=self.storage()), **self.maybe(0.15, start=1, unique=1)}
        params |= {"archive": archive} if kind == QEMU else {"ostemplate": archive, "restore": 1}
        params |= {"force": 1} if vmid in self.held.guests else {}
        overrides = [self.cpus, self.memory, *[self.special_disk] * (kind == LXC)]
        params |= self.pick(overrides)(kind) if self.random.random() < 0.4 else {}
        return Write("POST", f"/nodes/{self.place.node}/{kind}", params)

    @move(4)
    def destroy(self):
        guest = self.guest(lambda guest: not guest.running)
        return Write("DELETE", guest.path, self.maybe(0.4, purge=1, destroy_unreferenced_disks=1))
