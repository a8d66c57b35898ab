"""How a guest's config changes: new disks, pending options, and what becomes of a replaced volume."""

from contextlib import contextmanager

from ..errors import ApiError
from ..formats import KIB, MIB, format_size, round_up, split_list
from ..guest import Disk, is_disk
from ..options import join, properties
from .rights import family

_ALWAYS_LIVE = {"description", "hookscript", "lock", "onboot", "protection", "startup", "tags", "unused"}
_LIVE = {
    "qemu": _ALWAYS_LIVE | {"balloon", "cpulimit", "cpuunits", "name", "shares", "vmstatestorage"},
    "lxc": _ALWAYS_LIVE | {"cores", "cpulimit", "cpuunits", "hostname", "memory", "net", "swap"},
}
_HOTPLUG = {"scsi": "disk", "virtio": "disk", "net": "network", "usb": "usb", "vcpus": "cpu", "memory": "memory"}
CLOUDINIT_SIZE = 4 * MIB


class Allocation:
    """The volumes that one operation makes for a guest."""

    def __init__(self, call, vmid):
        self._call = call
        self._vmid = vmid
        self._made = []

    def make(self, disk, storage, size, wanted_format=None, base=None):
        """Point the disk at a new volume, in the wanted format if the storage has it."""
        store = self._call.storages.open(storage, self._call["node"])
        image_format = store.format_for(wanted_format, disk.kind, size)
        label = "cloudinit" if disk.is_cloudinit else None
        volume = store.allocate(self._vmid, size, image_format, label=label, base=base)
        volume.content = "rootdir" if disk.kind == "lxc" else "images"
        volume.ctime = int(self._call.cluster.now)
        self._made.append((store, volume))
        disk.point_at(store, volume)

    def undo(self):
        for store, volume in self._made:
            store.remove(volume)


@contextmanager
def allocating(call, vmid):
    allocation = Allocation(call, vmid)
    try:
        yield allocation
    except ApiError:
        allocation.undo()
        raise


def tidy(call, options):
    """Return the options in the form in which Proxmox stores them."""
    options = dict(options)
    if "cdrom" in options:
        options["ide2"] = f"{options.pop('cdrom').removesuffix(',media=cdrom')},media=cdrom"
    if "tags" in options:
        options["tags"] = ";".join(sorted(set(split_list(options["tags"].lower()))))
    for key in options:
        if family(key) == "net":
            options[key] = nic(call, options[key])
    return options


def nic(call, text, new_address=False):
    found = properties(f"{call.kind}-net", text)
    key = "macaddr" if call.kind == "qemu" else "hwaddr"
    if new_address or key not in found:
        found[key] = call.cluster.new_mac()
    if call.kind == "lxc":
        return join({"type": "veth"} | found, "name")
    model = found.pop("model")
    found[model] = found.pop(key)
    return join(found, model)


def provide(call, allocation, disk, old=None):
    """Allocate, import or look up the volume that a request names."""
    if disk.volid.endswith(":cloudinit"):
        allocation.make(disk, disk.storage, CLOUDINIT_SIZE, disk.options.get("format", "qcow2"))
        disk.options["media"] = "cdrom"
        del disk.options["size"]
    elif disk.new_size is not None:
        _make(call, allocation, disk)
    elif disk.volid in ("none", "cdrom"):
        disk.options["media"] = "cdrom"
    elif disk.storage:
        store, volume = call.storages.locate(disk.volid, call["node"])
        if volume.content == "iso":
            disk.options["media"] = "cdrom"
        # A container's size= is whatever the request says.
        if disk.kind == "qemu" or (disk.size is None and not (old and old.volid == disk.volid)):
            disk.point_at(store, volume)
    return str(disk)


def size_for(disk, size):
    """PVE::QemuServer::clone_disk gives these drives their own size, whatever it copies."""
    if disk.is_cloudinit:
        return CLOUDINIT_SIZE
    efi = (528 if disk.options.get("efitype") == "4m" else 128) * KIB
    return {"efidisk0": efi, "tpmstate0": 4 * MIB}.get(disk.key, size)


def _make(call, allocation, disk):
    wanted, storage = disk.options.get("format"), call.storages[disk.storage]
    size = int(disk.new_size // MIB) * MIB if disk.kind == "lxc" else round_up(disk.new_size, KIB)
    if wanted not in (None, "raw") and not (storage.holds_files or storage.chains_snapshots):
        raise ApiError(f"unsupported format '{wanted}'")
    if source := disk.options.pop("import-from", None):
        if source.startswith("/"):
            raise ApiError(f"non-existent or non-regular file '{source}'")
        size = _imported_size(call, source)
    size, wanted = size_for(disk, size), "raw" if disk.key == "tpmstate0" else wanted
    allocation.make(disk, disk.storage, size, wanted)
    if disk.key != "efidisk0":
        # The config keeps the size that was asked for, though ZFS rounds it up.
        disk.options["size"] = format_size(size)


def _imported_size(call, source):
    """An appliance's disks are no volumes of their own."""
    store = call.storages.open(source.partition(":")[0], call["node"])
    inside = (disk["size"] for volume in store.volumes() for disk in volume.disks.values() if disk["volid"] == source)
    return next(inside, None) or call.storages.locate(source, call["node"])[1].size


def as_saved(config):
    """PVE::QemuServer::write_vm_config"""
    if (smp := config.pop("smp", None)) and not config.get("sockets"):
        config["sockets"] = smp
        config.pop("cores", None)
    return config


def owns(call, guest, disk):
    return (
        disk.has_data
        and disk.new_size is None
        and disk.storage in call.storages
        and call.storages.parse(disk.volid).owner == guest.vmid
    )


def _is_live(guest, key):
    """Whether a running guest takes the change at once."""
    if family(key) in _LIVE[guest.kind]:
        return True
    if guest.kind == "lxc":
        return family(key) == "mp" and key not in guest.config
    if is_disk(key) and key in guest.config and key in guest.pending:
        old, new = guest.disk(key), Disk("qemu", key, guest.pending[key])
        if old.is_cdrom and new.is_cdrom:
            return True
    setting = guest.config.get("hotplug", "1")
    return _HOTPLUG.get(family(key)) in split_list("network,disk,usb" if setting == "1" else setting)


def apply_pending(call, guest):
    for key in [*guest.deleting, *guest.pending]:
        if guest.running and not _is_live(guest, key):
            continue
        old = guest.disk(key) if is_disk(key) else None
        destroy = guest.deleting.pop(key, False)
        if key in guest.pending:
            guest.config[key] = guest.pending.pop(key)
            if is_disk(key) and guest.disk(key).new_size is not None:
                guest.config[key] = provide(call, Allocation(call, guest.vmid), guest.disk(key))
        else:
            guest.config.pop(key, None)
            guest.drop_from_boot_order(key)
        if old and owns(call, guest, old):
            _let_go(call, guest, old, destroy)
    as_saved(guest.config)
    attached = {disk.volid for disk in guest.disks() if not disk.is_unused}
    for disk in guest.disks():
        if disk.is_unused and disk.volid in attached:
            del guest.config[disk.key]


def delete_unused(call, guest, key):
    disk = guest.disk(key)
    del guest.config[key]
    if owns(call, guest, disk):
        _let_go(call, guest, disk, destroy=True)


def _let_go(call, guest, disk, destroy):
    if any(other.volid == disk.volid for other in guest.disks()):
        return
    if disk.is_unused and guest.in_snapshot(disk.volid):
        return
    if destroy or disk.is_unused or disk.is_cloudinit:
        call.storages.free(disk.volid, guest.node)
    else:
        guest.keep_unused(disk.volid)


def join_pool(call, vmid):
    """The last step of a create, a restore and a clone."""
    pool, config = call.get("pool"), call.config
    if not pool:
        return
    with call.cluster.writing("user_cfg", f"can't add VM {vmid} to pool '{pool}'"):
        # A VMID that another pool already lists ends up in both, and the first in the file wins.
        if pool in config.pools:
            config.join_pool(vmid, min(pool, config.pool_of.get(vmid, pool)))
