"""Creating, restoring and destroying guests."""

import re
from contextlib import contextmanager

from ..errors import ApiError, forbidden, invalid, prefixed
from ..formats import GIB
from ..guest import NOUNS, Guest, boot_option, disks, is_disk
from ..options import LXC_OSTYPES, WORDS
from ..permissions import perm
from ..routing import GUEST, VMID, route
from ..storage import GUEST_CONTENT, Store
from .changes import CLOUDINIT_SIZE, allocating, as_saved, join_pool, nic, owns, provide
from .config import check_unlocked, requested_options
from .power import start_afterwards
from .rights import family, require_devices, require_options, require_pool, require_space, require_volid

COMMON = f"vmid!{VMID} ha-managed:b pool@pve-poolid start:b storage@pve-storage-id"
BUSES = ("ide", "scsi", "virtio", "sata")


def _check_may_create(call, restoring):
    """Return the guest that a restore is to overwrite, if any."""
    vmid, pool = call["vmid"], call.get("pool")
    old = call.cluster.guests.get(vmid)
    overwriting = restoring and call.get("force") and old and (old.kind, old.node) == (call.kind, call["node"])
    require_pool(call)
    allowed = call.can(f"/vms/{vmid}", "VM.Allocate") or (pool and call.can(f"/pool/{pool}", "VM.Allocate"))
    if not (allowed or (overwriting and call.can(f"/vms/{vmid}", "VM.Backup"))):
        raise forbidden()
    return old if overwriting else None


def _check_unused(call):
    if old := call.cluster.guests.get(call["vmid"]):
        raise ApiError(f"{old} already exists on node '{old.node}'")


def _reserve(call, old):
    """Take the VMID with a locked stub, or lock the guest that is to be overwritten."""
    if old is None:
        _check_unused(call)
        old = call.cluster.guests[call["vmid"]] = Guest(call["vmid"], call.kind, call["node"], {})
    old.check_unprotected(f"unable to restore {old}")
    old.check_unlocked()
    if old.running:
        raise ApiError("vm is running" if call.kind == "qemu" else "can't overwrite running container")
    old.config["lock"] = "create"
    return old


@contextmanager
def _building(call, guest):
    is_new = guest.config == {"lock": "create"}
    try:
        yield
        join_pool(call, guest.vmid)
    except ApiError:
        guest.config.pop("lock", None)
        if is_new:
            call.cluster.guests.pop(guest.vmid, None)
        raise
    if call.get("start"):
        start_afterwards(call, guest)


def _backup(call, volid):
    backup = call.storages.locate(volid, call["node"])[1].backup
    if backup.kind != call.kind:
        raise ApiError(f"file '{volid}' is no backup of a {NOUNS[call.kind]}")
    return backup


def _restored_options(call, backup, overrides):
    """The backup's options, but for its disks."""
    config = {key: value for key, value in backup.config.items() if not is_disk(key) and key not in ("lock", "parent")}
    if call.get("unique"):
        config |= {key: nic(call, value, new_address=True) for key, value in config.items() if family(key) == "net"}
    require_devices(call, config | overrides)
    return config | overrides


@route(
    "POST /nodes/{node}/qemu",
    f"{WORDS['qemu']} {COMMON} archive[..255] bwlimit:i(0..) force:b^archive live-restore:b unique:b^archive",
)
def create_vm(call):
    archive, options = call.get("archive"), requested_options(call)
    if call.get("storage"):
        call.require(f"/storage/{call['storage']}", "Datastore.AllocateSpace")
    old = _check_may_create(call, archive)
    if call.get("start"):
        call.require_on_guest(call["vmid"], call.get("pool"), "VM.PowerMgmt")
    if archive:
        if drives := list(filter(is_disk, options)):
            raise invalid({drives[0]: "option conflicts with option 'archive'"})
        require_volid(call, archive, call["vmid"], "backup")
    require_options(call, options, call.get("pool"))
    failure = f"unable to {'restore' if archive else 'create'} VM {call['vmid']} -"
    with prefixed(failure):
        guest = _reserve(call, old)
    if archive:
        return call.start_task("qmrestore", guest.vmid, _restore_vm(call, guest, options))
    return call.start_task("qmcreate", guest.vmid, _create_vm(call, guest, options, failure))


def _create_vm(call, guest, options, failure):
    cluster = call.cluster
    with _building(call, guest), prefixed(failure), allocating(call, guest.vmid) as allocation:
        options |= {disk.key: provide(call, allocation, disk) for disk in disks("qemu", options)}
        yield
        if "tags" in options and call.cluster.release >= (9, 2):
            call.require(f"/vms/{guest.vmid}", "VM.Config.Options")
        guest.config = {
            "boot": boot_option(_boot_devices(options)),
            "meta": f"creation-qemu=10.0.13,ctime={int(cluster.now)}",
            "smbios1": f"uuid={cluster.new_uuid()}",
            "vmgenid": cluster.new_uuid(),
        } | as_saved(options)


def _boot_devices(config):
    drives = [disk for disk in disks("qemu", config) if family(disk.key) in BUSES]
    drives.sort(key=lambda disk: (BUSES.index(family(disk.key)), len(disk.key)))
    candidates = (
        [disk.key for disk in drives if not disk.is_cdrom],
        [disk.key for disk in drives if disk.is_cdrom],
        sorted(key for key in config if family(key) == "net"),
    )
    return [keys[0] for keys in candidates if keys]


def _restore_vm(call, guest, overrides):
    with _building(call, guest), allocating(call, guest.vmid) as allocation:
        backup = _backup(call, call["archive"])
        config = _restored_options(call, backup, overrides)
        saved = [disk for disk in disks("qemu", backup.config) if disk.key in backup.sizes or disk.is_cloudinit]
        for disk in saved:
            require_space(call, call.get("storage", disk.storage))
        # The old disks go first, and only those whose slot the backup fills.
        replaced = {disk.key for disk in saved}
        _free(call, guest, [disk for disk in guest.every_disk() if disk.key in replaced or disk.key == "vmstate"])
        for disk in saved:
            size = backup.sizes.get(disk.key, CLOUDINIT_SIZE)
            allocation.make(disk, call.get("storage", disk.storage), size, disk.volid.rpartition(".")[2])
        others = [disk for disk in disks("qemu", backup.config) if not disk.has_data]
        yield
        guest.config = as_saved(config) | {disk.key: str(disk) for disk in saved + others}
        guest.pending, guest.deleting, guest.snapshots = {}, {}, {}
        for store, volume in _owned_volumes(call, guest):
            guest.keep_unused(store.storage.volid(volume))
        if config.get("template"):
            make_template(call, guest)


@route(
    "POST /nodes/{node}/lxc",
    f"""{WORDS["lxc"]} {COMMON} ostemplate![..255] bwlimit:n(0..) force:b ignore-unpack-errors:b password[5..]
    restore:b ssh-public-keys unique:b^restore""",
)
def create_container(call):
    restoring, options = call.get("restore"), requested_options(call)
    unprivileged = options.pop("unprivileged", None if restoring else 1)
    if unprivileged == 0 and not restoring:
        call.require("/", "Sys.Modify")
    old = _check_may_create(call, restoring)
    if old is None:
        _check_unused(call)
    require_options(call, options, call.get("pool"))
    mounts = _requested_mounts(call, options)
    options = {key: value for key, value in options.items() if not is_disk(key)}
    require_volid(call, call["ostemplate"], call["vmid"], "backup" if restoring else "vztmpl")
    if not mounts:
        require_space(call, call.get("storage", "local"))
    elif "rootfs" not in mounts:
        raise ApiError("mount points configured, but 'rootfs' not set - aborting")
    guest = _reserve(call, old)
    options |= {} if unprivileged is None else {"unprivileged": unprivileged}
    name = "vzrestore" if restoring else "vzcreate"
    return call.start_task(name, guest.vmid, _build_container(call, guest, options, mounts))


def _requested_mounts(call, options):
    """A bare number is a size on the default storage. Only root gets this far with one."""
    storage = call.get("storage", "local")
    return {
        key: f"{storage}:{value}" if re.fullmatch(r"\d+(\.\d+)?", value) else value
        for key, value in options.items()
        if family(key) in ("rootfs", "mp")
    }


def _build_container(call, guest, options, mounts):
    failure = f"unable to {'restore' if call.get('restore') else 'create'} {guest} -"
    with _building(call, guest), prefixed(failure), allocating(call, guest.vmid) as allocation:
        config, default_mounts = (_from_backup if call.get("restore") else _from_template)(call, guest, options)
        config |= {disk.key: provide(call, allocation, disk) for disk in disks("lxc", mounts or default_mounts())}
        yield
        _free(call, guest, guest.every_disk())
        guest.config = {key: value for key, value in config.items() if (key, value) != ("unprivileged", 0)}
        guest.pending, guest.deleting, guest.snapshots = {}, {}, {}
        if config.get("template"):
            make_template(call, guest)


def _from_template(call, guest, options):
    call.storages.locate(call["ostemplate"], guest.node)
    ostype = re.search(LXC_OSTYPES, call["ostemplate"])
    config = {"arch": "amd64", "hostname": f"CT{guest.vmid}", "memory": 512, "swap": 512}
    config["ostype"] = ostype[0] if ostype else "alpine"
    return config | options, lambda: {"rootfs": f"{call.get('storage', 'local')}:4"}


def _from_backup(call, guest, options):
    backup = _backup(call, call["ostemplate"])
    config = _restored_options(call, backup, options)
    was_privileged = "rootfs" in guest.config and not guest.config.get("unprivileged")
    if not config.get("unprivileged") and not was_privileged:
        call.require("/", "Sys.Modify")
    return config, lambda: {disk.key: _remade(call, disk) for disk in disks("lxc", backup.config) if not disk.is_unused}


def _remade(call, disk):
    """Every mount point comes back, backed up or not, at the size that the config claims."""
    if not disk.storage:
        if not call.is_root:
            raise ApiError(f"restoring '{disk.key}' to bind mount is only possible for root")
    elif disk.size is None:
        raise ApiError(f"unable to detect disk size - please specify {disk.key} (size)")
    else:
        disk.volid = f"{call.get('storage', 'local')}:{disk.size / GIB:.20f}"
    return str(disk)


def _free(call, guest, doomed):
    for disk in doomed:
        if owns(call, guest, disk):
            call.storages.free(disk.volid, guest.node)


def _owned_volumes(call, guest):
    active = [storage for storage in call.storages.values() if call.storages.is_active(storage, guest.node)]
    stores = [Store(call.storages, storage, guest.node) for storage in active]
    return [(store, each) for store in stores for each in store.volumes(guest.vmid) if each.content in GUEST_CONTENT]


def make_template(call, guest):
    guest.config["template"] = 1
    for disk in guest.disks():
        if owns(call, guest, disk) and not (disk.is_unused or disk.is_cloudinit):
            store, volume = call.storages.locate(disk.volid, guest.node)
            if store.storage.type != "lvm":
                store.rename(volume, volume.name.replace("subvol-", "basevol-", 1).replace("vm-", "base-", 1))
                disk.volid = store.storage.volid(volume)
                guest.config[disk.key] = str(disk)


@route(
    f"DELETE {GUEST}",
    "destroy-unreferenced-disks:b purge:b",
    perm("/vms/{vmid}", "VM.Allocate"),
    qemu="skiplock:b",
    lxc="force:b",
)
def destroy(call):
    guest = call.guest()
    guest.check_unprotected(f"can't remove {guest}")
    check_unlocked(call, guest)
    if guest.running and not call.get("force"):
        vm = f"{guest} is running - destroy failed"
        raise ApiError(vm if call.kind == "qemu" else f"unable to destroy {guest} - container is running")
    return call.start_task("{}destroy", guest.vmid, _destroy(call, guest))


def _destroy(call, guest):
    guest.vanishing = True
    yield
    owned = _owned_volumes(call, guest)
    attached = {disk.volid for disk in guest.disks() if disk.has_data}
    for store, volume in owned if guest.kind == "lxc" or guest.config.get("template") else ():
        if store.has_clones(volume) and store.storage.volid(volume) in attached:
            raise ApiError(f"base volume '{store.storage.volid(volume)}' is still in use by linked cloned")
    with call.cluster.writing("user_cfg", f"access permissions cleanup for VM {guest.vmid} failed"):
        call.config.leave_pool(guest.vmid)
        call.config.drop_path(f"/vms/{guest.vmid}")
    call.cluster.guests.pop(guest.vmid, None)
    referenced = [disk for disk in guest.every_disk() if disk.has_data]
    volids = {disk.volid for disk in referenced}
    for store, volume in owned:
        wanted = call.get("destroy-unreferenced-disks") or store.storage.volid(volume) in volids
        if wanted and not store.has_clones(volume):  # which is only a warning here
            store.remove(volume)
    return [
        f"failed to get path and owner of volume '{disk.volid}': storage '{disk.storage}' does not exist"
        for disk in referenced
        if disk.storage not in call.storages
    ]
