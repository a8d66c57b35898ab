"""Templates and clones."""

from ..errors import ApiError, prefixed
from ..guest import NOUNS, Guest, disks, is_disk
from ..permissions import perm
from ..routing import GUEST, VMID, route
from ..tasks import at_end
from .changes import CLOUDINIT_SIZE, allocating, join_pool, nic, size_for
from .create import make_template
from .disks import DRIVES
from .rights import family, require_devices, require_pool, require_space

ALLOCATOR = [
    "or",
    perm("/vms/{newid}", "VM.Allocate"),
    perm("/pool/{pool}", "VM.Allocate", "require_param", "pool"),
]
NOT_COPIED = {"lock", "parent", "snaptime", "template"}


@route(f"POST {GUEST}/template", check=perm("/vms/{vmid}", "VM.Allocate"), qemu=f"disk={DRIVES}")
def convert_to_template(call):
    guest, noun = call.guest(), NOUNS[call.kind]
    guest.check_unlocked()
    if guest.snapshots:
        raise ApiError(f"unable to create template, because {noun} contains snapshots")
    if guest.config.get("template") and not call.get("disk"):
        raise ApiError("you can't convert a template to a template")
    if guest.running:
        raise ApiError(f"you can't convert a {noun} to template if the {noun} is running")
    upid = call.start_task("{}template", guest.vmid, at_end(make_template, call, guest))
    # A container's task runs too, but Proxmox does not tell which it is.
    return upid if call.kind == "qemu" else None


@route(
    f"POST {GUEST}/clone",
    f"""newid!{VMID} description full:b pool@pve-poolid snapname[..40]@pve-configid storage@pve-storage-id
    target@pve-node""",
    ["and", perm("/vms/{vmid}", "VM.Clone"), ALLOCATOR],
    qemu="bwlimit:i(0..) format=raw|qcow2|vmdk name@dns-name",
    lxc="bwlimit:n(0..) hostname@dns-name",
)
def clone(call):
    require_pool(call)
    if call.get("target") == "localhost":
        del call.params["target"]
    source, newid = call.guest(), call["newid"]
    source.check_unlocked()
    config = source.snapshot(call["snapname"]).config if call.get("snapname") else source.config
    full = call.get("full", not source.config.get("template"))
    for name in () if full else call.pick("storage", "format"):
        raise ApiError(f"parameter '{name}' not allowed for linked clones")
    attached = [disk for disk in disks(call.kind, config) if not disk.is_unused and disk.key != "vmstate"]
    for disk in attached:
        _check_disk(call, disk, full)
    require_devices(call, config)
    _check_target(call, attached)
    if call.kind == "lxc" and full and source.running and not call.get("snapname"):
        raise ApiError("Full clone of a running container is only possible from a snapshot")
    if newid in call.cluster.guests:
        raise ApiError(f"unable to create {NOUNS[call.kind]} {newid}: config file already exists")
    stub = {"lock": "clone", "description": " qmclone temporary file"} if call.kind == "qemu" else {"lock": "create"}
    guest = call.cluster.guests[newid] = Guest(newid, call.kind, source.node, stub)
    return call.start_task("{}clone", source.vmid, _clone(call, guest, _options(call, source, config), attached, full))


def _check_disk(call, disk, full):
    if call.kind == "lxc" and not disk.storage:
        raise ApiError(f"unable to clone mountpoint '{disk.key}' (type bind)")
    if not disk.has_data or disk.is_cloudinit:
        return
    require_space(call, call.get("storage", disk.storage))
    store, volume = call.storages.locate(disk.volid, call["node"])
    # In a folder a linked clone is a qcow2 file, which a container cannot mount.
    if not full and call.kind == "lxc" and (store.storage.is_plain_folder or not volume.is_base):
        raise ApiError(f"Linked clone feature for '{disk.volid}' is not available")
    if not full and not volume.is_base:
        raise ApiError(f"Linked clone feature is not supported for '{disk.volid}' ({disk.key})")
    if full and call.get("snapname") and store.storage.is_zfs and call.kind == "qemu":
        raise ApiError(f"Full clone feature is not supported for a snapshot of '{disk.volid}' ({disk.key})")


def _check_target(call, attached):
    target = call.get("target", call["node"])
    if target == call["node"]:
        return
    if target not in call.cluster.nodes:
        raise ApiError(f"no such cluster node '{target}'")
    if call.get("storage") and not call.storages.open(call["storage"], target).storage.shared:
        raise ApiError(f"can't clone to non-shared storage '{call['storage']}'")
    if not all(call.storages[disk.storage].shared for disk in attached if disk.storage):
        noun = NOUNS[call.kind]
        raise ApiError(f"can't clone {noun} to node '{target}' ({noun} uses local storage)")


def _options(call, source, config):
    options = {key: value for key, value in config.items() if key not in NOT_COPIED and not is_disk(key)}
    options |= {key: nic(call, value, new_address=True) for key, value in options.items() if family(key) == "net"}
    if call.kind == "qemu":
        options["name"] = f"Copy-of-VM-{config.get('name', source.vmid)}"
        options["smbios1"] = f"uuid={call.cluster.new_uuid()}"
        if "vmgenid" in options:
            options["vmgenid"] = call.cluster.new_uuid()
    return options | call.pick("name", "hostname", "description")


def _clone(call, guest, config, attached, full):
    """The config fills up disk by disk, under its lock."""
    copied = [disk for disk in attached if disk.has_data]
    config |= {disk.key: str(disk) for disk in attached if not disk.has_data}
    try:
        with prefixed("clone failed:"), allocating(call, guest.vmid) as allocation:
            for number, disk in enumerate(copied, 1):
                _copy(call, allocation, disk, full)
                config[disk.key] = str(disk)
                if number < len(copied):
                    yield number / len(copied)
                    guest.config = config | {"lock": guest.config.get("lock", "clone")}
            yield
            guest.config, guest.node = config, call.get("target", guest.node)
            join_pool(call, guest.vmid)
    except ApiError:
        call.cluster.guests.pop(guest.vmid, None)
        raise


def _copy(call, allocation, disk, full):
    storage = call.get("storage", disk.storage)
    if disk.is_cloudinit:
        allocation.make(disk, storage, CLOUDINIT_SIZE, call.get("format", disk.volid.rpartition(".")[2]))
        return
    _, volume = call.storages.locate(disk.volid, call["node"])
    # A snapshot may be larger than its volume is now, after a rollback to an earlier one.
    saved = call.guest().snapshot(call["snapname"]).sizes.get(disk.volid) if call.get("snapname") else None
    if full:
        size = size_for(disk, max(volume.size, saved or 0))
        allocation.make(disk, storage, size, call.get("format", volume.format))
    else:
        allocation.make(disk, storage, volume.size, "qcow2", base=volume.name)
