"""Resizing a disk, and moving it to another storage or guest."""

from ..errors import ApiError, invalid, prefixed
from ..formats import parse_size
from ..guest import NOUNS, is_disk
from ..options import OPTIONS
from ..permissions import any_perm
from ..routing import LXC, QEMU, VMID, route
from ..tasks import at_end
from .changes import allocating, size_for
from .config import DISK_ADMIN, check_unlocked
from .rights import require_space


def _slots(kind):
    return "|".join(key for key in OPTIONS[kind] if is_disk(key) and not key.startswith("unused"))


DRIVES, MOUNTS = _slots("qemu"), _slots("lxc")
UNUSED = "|".join(f"unused{number}" for number in range(256))
RESIZE = r"digest[..40] size!~\+?\d+(\.\d+)?[KMGT]?"
MOVE = f"delete:b digest[..40] storage@pve-storage-id target-digest[..40] target-vmid{VMID}"


def _disk(call, guest, key, verb):
    guest.check_digest(call.get("digest"))
    check_unlocked(call, guest)
    disk = guest.disk(key)
    if disk is None:
        raise ApiError(f"disk '{key}' does not exist")
    if disk.is_cdrom and not (disk.is_cloudinit and verb == "move"):
        raise ApiError(f"you can't {verb} a cdrom")
    if not disk.storage:
        raise ApiError(f"disk '{key}' has no associated volume")
    return disk


@route(f"PUT {QEMU}/resize", f"disk!={DRIVES} skiplock:b {RESIZE}", DISK_ADMIN)
@route(f"PUT {LXC}/resize", f"disk!={MOUNTS} {RESIZE}", any_perm("/vms/{vmid}", "VM.Config.Disk"))
def resize(call):
    if call.kind == "lxc":
        # A VM's request is checked only in its task.
        _plan_resize(call)
    return call.start_task("resize", call["vmid"], at_end(_resize, call))


def _plan_resize(call):
    guest = call.guest()
    disk = _disk(call, guest, call["disk"], "resize")
    call.require(f"/storage/{disk.storage}", "Datastore.AllocateSpace")
    store, volume = call.storages.locate(disk.volid, guest.node)
    size = parse_size(call["size"].lstrip("+")) + (volume.size if call["size"].startswith("+") else 0)
    if size < volume.size:
        raise ApiError("shrinking disks is not supported" if call.kind == "qemu" else "unable to shrink disk size")
    return guest, disk, store, volume, size


def _resize(call):
    guest, disk, store, volume, size = _plan_resize(call)
    if size > volume.size:
        store.resize(volume, size)
        disk.point_at(store, volume, size)
        guest.config[disk.key] = str(disk)


@route(
    f"POST {QEMU}/move_disk",
    f"{MOVE} bwlimit:i(0..) format=raw|qcow2|vmdk disk!={DRIVES}|{UNUSED} target-disk={DRIVES}|{UNUSED}",
    DISK_ADMIN,
)
@route(
    f"POST {LXC}/move_volume",
    f"{MOVE} bwlimit:n(0..) volume!={MOUNTS}|{UNUSED} target-volume={MOUNTS}|{UNUSED}",
    DISK_ADMIN,
)
def move(call):
    if len(call.pick("storage", "target-vmid")) != 1:
        raise invalid(dict.fromkeys(("storage", "target-vmid"), "either set 'storage' or 'target-vmid', but not both"))
    guest, word = call.guest(), "disk" if call.kind == "qemu" else "volume"
    disk = _disk(call, guest, call[word], "move")
    name = "qmmove" if call.kind == "qemu" else "move_volume"
    if call.get("storage"):
        _check_move(call, guest, disk)
        return call.start_task(name, guest.vmid, _move(call, guest, disk))
    key = call.get(f"target-{word}", disk.key)
    target = _check_reassign(call, guest, disk, key)
    subject = f"{guest.vmid}-{disk.key}>{target.vmid}-{key}"
    return call.start_task(name, subject, at_end(_reassign, call, guest, disk, target, key))


def _check_move(call, guest, disk):
    require_space(call, call["storage"])
    _, volume = call.storages.locate(disk.volid, guest.node)
    if call.kind == "lxc" and guest.running:
        raise ApiError("cannot move volumes of a running container")
    if disk.storage == call["storage"] and call.get("format", volume.format) == volume.format:
        raise ApiError("you can't move to the same storage with same format")
    if call.get("delete") and guest.in_snapshot(disk.volid):
        raise ApiError("you can't move a disk with snapshots and delete the source")


def _move(call, guest, disk):
    old = disk.volid
    with prefixed("storage migration failed:"), allocating(call, guest.vmid) as allocation:
        _, volume = call.storages.locate(old, guest.node)
        allocation.make(disk, call["storage"], size_for(disk, volume.size), call.get("format", volume.format))
        yield
    guest.config[disk.key] = str(disk)
    if call.get("delete"):
        call.storages.free(old, guest.node)
    else:
        guest.keep_unused(old)


def _check_reassign(call, guest, disk, key):
    vmid, noun = call["target-vmid"], NOUNS[call.kind]
    call.require(f"/vms/{vmid}", "VM.Config.Disk")
    call.require(f"/storage/{disk.storage}", "Datastore.AllocateSpace")
    if vmid == guest.vmid and call.kind == "qemu":
        raise invalid({"target-vmid": "must be different than source VMID to reassign disk"})
    if vmid not in call.cluster.guests:
        raise ApiError(f"could not find target {noun} {vmid}")
    if call.cluster.guests[vmid].node != guest.node:
        raise ApiError(f"Both {noun}s need to be on the same node ({guest.node} != {call.cluster.guests[vmid].node})")
    target = call.guest(vmid)
    target.check_unlocked()
    target.check_digest(call.get("target-digest"))
    refusals = {
        f"Can't move disks from or to template {noun}s": guest.config.get("template") or target.config.get("template"),
        f"Target disk key '{key}' is already in use for {noun} '{vmid}'": key in target.config,
        f"Can't move disk used by a snapshot to another {noun}": guest.in_snapshot(disk.volid),
        f"Cannot move disk to another {noun} while the source {noun} is running - detach first": (
            guest.running and not disk.is_unused
        ),
    }
    if refusal := next((text for text, applies in refusals.items() if applies), None):
        raise ApiError(refusal)
    return target


def _reassign(call, guest, disk, target, key):
    store, volume = call.storages.locate(disk.volid, guest.node)
    store.rename(volume, store.free_name(target.vmid, volume.format))
    guest.config.pop(disk.key, None)
    guest.drop_from_boot_order(disk.key)
    disk.volid = store.storage.volid(volume)
    target.config[key] = disk.volid if key.startswith("unused") else str(disk)
