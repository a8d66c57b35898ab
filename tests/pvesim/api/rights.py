"""The privileges that each option of a guest's config takes."""

import re

from ..errors import ApiError, forbidden, invalid
from ..formats import split_list
from ..guest import Disk, is_disk
from ..options import properties
from ..storage import GUEST_CONTENT
from .nodes import LOCAL_ZONE

_QEMU = {
    "VM.Config.CPU": "cores cpu cpulimit cpuunits numa smp sockets vcpus",
    "VM.Config.Memory": "allow-ksm balloon memory shares",
    "VM.Config.HWType": "acpi audio hostpci hotplug kvm machine rng scsihw serial smbios tablet usb vga watchdog",
    "VM.Config.Options": "agent autostart bios description keyboard localtime migrate_downtime migrate_speed name"
    " onboot ostype protection reboot startdate startup tags tdf template",
    "VM.Config.Disk": "boot bootdisk virtiofs vmstatestorage",
    "VM.Config.Network": "net",
    "VM.Config.Cloudinit VM.Config.Network": "cicustom cipassword citype ciupgrade ciuser ipconfig nameserver"
    " searchdomain sshkeys",
    "VM.PowerMgmt": "freeze",
}
_LXC = {
    "VM.Config.CPU": "cores cpulimit cpuunits",
    "VM.Config.Memory": "memory swap",
    "VM.Config.Disk": "mp rootfs",
    "VM.Config.Network": "hostname nameserver net searchdomain",
    "VM.Allocate": "features",
}
NEEDS = {
    kind: {option: names.split() for names, options in table.items() for option in options.split()}
    for kind, table in (("qemu", _QEMU), ("lxc", _LXC))
}


def family(key):
    return key.rstrip("0123456789")


def require_volume(call, storage, volume, vmid=None):
    path = f"/storage/{storage}"
    if call.can(path, "Datastore.Allocate") or (volume.owner and volume.owner == vmid):
        return
    if volume.content in ("iso", "vztmpl", "import"):
        call.require(path, "Datastore.AllocateSpace", "Datastore.Audit")
    elif volume.content == "backup" and volume.owner:
        call.require(path, "Datastore.AllocateSpace")
        call.require(f"/vms/{volume.owner}", "VM.Backup")
    elif volume.content in GUEST_CONTENT and volume.owner != 0:
        call.require(path, "Datastore.Audit")
        call.require(f"/vms/{volume.owner}", "VM.Config.Disk")
    else:
        raise ApiError(f"missing privileges to access {storage}:{volume.name}")


def require_volid(call, volid, vmid=None, content=None):
    if volid.startswith("/") or ":" not in volid:
        if not call.is_root:
            raise ApiError("Only root can pass arbitrary filesystem paths.")
        return
    volume = call.storages.parse(volid)
    if content and volume.content != content:
        raise ApiError(f"unable to use volume {volid} - content type needs to be '{content}'")
    require_volume(call, volid.partition(":")[0], volume, vmid)


def require_space(call, name):
    """The caller may make disks for this kind of guest there."""
    call.require(f"/storage/{name}", "Datastore.AllocateSpace")
    content, label = ("images", "vm images") if call.kind == "qemu" else ("rootdir", "container directories")
    if content not in call.storages[name].content:
        raise invalid({"storage": f"storage '{name}' does not support {label}"})


def require_pool(call):
    if call.get("pool") is not None and call["pool"] not in call.config.pools:
        raise forbidden(f"pool '{call['pool']}' does not exist")


def require_devices(call, config):
    """The bridges and the host's devices that a config uses."""
    for key, value in config.items():
        if re.fullmatch(r"net\d+", key):
            _require_bridge(call, properties(f"{call.kind}-net", value))
        elif family(key) in ("hostpci", "usb") and not call.is_root:
            _require_mapping(call, key, value)


def _require_bridge(call, nic):
    if bridge := nic.get("bridge"):
        path = f"/sdn/zones/{call.cluster.vnets.get(bridge, LOCAL_ZONE)}/{bridge}"
        tags = split_list(nic.get("tag")) + split_list(nic.get("trunks"))
        for each in [f"{path}/{tag}" for tag in tags] or [path]:
            call.require(each, "SDN.Use")


def _require_mapping(call, key, value):
    is_pci = family(key) == "hostpci"
    device = properties("pve-qm-hostpci" if is_pci else "usb", value)
    if device.get("host", "spice") != "spice":
        raise ApiError(f"only root can set '{key}' config for {'non-mapped' if is_pci else 'real'} devices")
    if "mapping" in device:
        call.require(f"/mapping/{'pci' if is_pci else 'usb'}/{device['mapping']}", "Mapping.Use")
    elif "host" not in device:
        raise ApiError("either 'host' or 'mapping' must be set.")


def require_options(call, changes, pool=None, old=None):
    """Check the options that a request sets, or deletes with None. `old` is None for a new guest."""
    check = _require_qemu_option if call.kind == "qemu" else _require_lxc_option
    for key, value in sorted(changes.items()):
        check(call, key, value, pool, old)
    require_devices(call, {key: old[key] for key in changes if key in (old or {})})
    require_devices(call, {key: value for key, value in changes.items() if value is not None})


def _require_qemu_option(call, key, value, pool, old):
    if is_disk(key):
        _require_drive(call, key, value, old)
    elif call.is_root or (key == "tags" and old is None):
        # A new VM's tags are checked later, in its task.
        return
    elif family(key) not in NEEDS["qemu"]:
        raise ApiError(f"only root can set '{key}' config")
    elif family(key) == "serial" and value not in (None, "socket"):
        raise ApiError(f"only root can set '{key}' config for real devices")
    else:
        call.require_on_guest(call["vmid"], pool, *NEEDS["qemu"][family(key)])
        if key == "startup":
            call.require("/", "Sys.Modify")


def _require_drive(call, key, value, old):
    vmid = call["vmid"]
    for text in filter(None, [value, old.get(key)] if old is not None else []):
        call.require(f"/vms/{vmid}", "VM.Config.CDROM" if Disk("qemu", key, text).is_cdrom else "VM.Config.Disk")
    disk = value and Disk("qemu", key, value)
    if not disk or disk.volid == "none" or disk.volid.endswith(":cloudinit"):
        return
    if disk.volid == "cdrom":
        call.require("/", "Sys.Console")
    elif disk.new_size is not None:
        require_space(call, disk.storage)
    else:
        require_volid(call, disk.volid, vmid)
    if source := disk.options.get("import-from"):
        _require_import(call, disk, source)


def _require_import(call, disk, source):
    if disk.new_size != 0:
        raise invalid({disk.key: "'import-from' requires special syntax - use <storage ID>:0,import-from=<source>"})
    volume = None if source.startswith("/") else call.storages.parse(source)
    if volume and volume.content not in ("images", "import"):
        raise invalid({disk.key: f"{source} has wrong type '{volume.content}' - needs to be 'images' or 'import'"})
    if volume and volume.owner:
        call.require(f"/vms/{volume.owner}", "VM.Clone")
    else:
        require_volid(call, source, call["vmid"])


def _require_lxc_option(call, key, value, pool, _old):
    if call.is_root:
        return
    if family(key) == "dev":
        raise forbidden("configuring device passthrough is only allowed for root@pam")
    if key == "hookscript":
        raise forbidden("changing the hookscript is only allowed for root@pam")
    if key == "features" and set(properties("features", value or "")) - {"nesting"}:
        raise forbidden("changing feature flags (except nesting) is only allowed for root@pam")
    # Proxmox looks for the right to set tags on the guest alone, which a new one's pool does not yet cover.
    names = NEEDS["lxc"].get(family(key), ["VM.Config.Options"])
    call.require_on_guest(call["vmid"], None if key == "tags" else pool, *names)
    if value and is_disk(key):
        disk = Disk("lxc", key, value)
        if disk.volid.startswith("/"):
            kind = "device" if disk.volid.startswith("/dev/") else "bind"
            raise forbidden(f"mount point type {kind} is only allowed for root@pam")
        if disk.new_size is None:
            require_volid(call, disk.volid, call["vmid"])
        else:
            require_space(call, disk.storage)
