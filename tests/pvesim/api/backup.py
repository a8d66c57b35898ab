"""Making backups, and reading the config inside one."""

import re
import time
from contextlib import ExitStack, contextmanager
from itertools import count

from ..errors import ApiError, invalid
from ..formats import MIB, split_list
from ..guest import Backup, disks
from ..routing import route
from .rights import family, require_volid

SUFFIXES = {"1": ".lzo", "lzo": ".lzo", "gzip": ".gz", "zstd": ".zst"}


def _chosen(call):
    """The VMIDs to back up on this node. Those that exist nowhere stay in, and fail."""
    if not (call.get("vmid") or call.get("pool") or call.get("all") or call.get("exclude")):
        raise invalid({"vmid": "property is missing"})
    guests = call.cluster.guests
    if call.get("pool"):
        if call["pool"] not in call.config.pools:
            raise ApiError(f"pool '{call['pool']}' does not exist")
        vmids = sorted(call.config.pools[call["pool"]].vms & guests.keys())
    elif call.get("vmid"):
        vmids = list(map(int, split_list(call["vmid"])))
    else:
        excluded = set(map(int, split_list(call.get("exclude"))))
        vmids = [vmid for vmid in sorted(guests.keys() - excluded) if call.can(f"/vms/{vmid}", "VM.Backup")]
    return [vmid for vmid in vmids if vmid not in guests or guests[vmid].node == call["node"]]


@route(
    "POST /nodes/{node}/vzdump",
    """node@pve-node all:b bwlimit:i(0..) compress=0|1|gzip|lzo|zstd dumpdir exclude@pve-vmid-list exclude-path:a
    fleecing ionice:i(0..8) job-id[..50] lockwait:i(0..) mailnotification=always|failure mailto
    mode=snapshot|suspend|stop notes-template[..1024]^storage
    notification-mode=auto|legacy-sendmail|notification-system pbs-change-detection-mode=legacy|data|metadata
    performance pigz:i pool protected:b^storage prune-backups quiet:b remove:b script stdexcludes:b stdout:b stop:b
    stopwait:i(0..) storage@pve-storage-id tmpdir vmid@pve-vmid-list zstd:i""",
)
def back_up(call):
    storage = call.get("storage", "local")
    if "prune-backups" in call.params:
        call.require(f"/storage/{storage}", "Datastore.Allocate")
    if call.pick("bwlimit", "ionice", "performance"):
        call.require("/", "Sys.Modify")
    vmids = _chosen(call)
    if not vmids and not call.get("all"):
        return "OK"
    call.require(f"/storage/{storage}", "Datastore.AllocateSpace")
    return call.start_task("vzdump", vmids[0] if len(vmids) == 1 else "", _back_up(call, storage, vmids))


def _back_up(call, storage, vmids):
    store = call.storages.open(storage, call["node"])
    if "backup" not in store.storage.content:
        raise ApiError(f"could not get storage information for '{storage}': can't use storage for backups")
    for vmid in vmids:
        call.require(f"/vms/{vmid}", "VM.Backup")
    found = [call.cluster.guests[vmid] for vmid in vmids if vmid in call.cluster.guests]
    guests = [guest for guest in found if "lock" not in guest.config]
    with ExitStack() as locks:
        for guest in guests:
            locks.enter_context(guest.locked("backup"))
            _fleece(call, guest, locks)
            if guest.kind == "qemu" and not guest.running and not guest.config.get("template"):
                locks.enter_context(_launched(guest))
        yield
    for guest in guests:
        _write_archive(call, store, guest)
        _prune(call, store, guest)
    if len(guests) < len(vmids):
        raise ApiError("job errors")


@contextmanager
def _launched(guest):
    """PVE::VZDump::QemuServer starts a stopped VM with its CPUs halted, and stops it only if they still are."""
    guest.state = "prelaunch"
    try:
        yield
    finally:
        guest.state = "stopped" if guest.state == "prelaunch" else guest.state


def _fleece(call, guest, cleanup):
    """For as long as its backup takes, a running VM has a second image for each disk."""
    storage = re.search(r"storage=([^,]+)", call.get("fleecing", ""))
    if storage and re.search(r"(^|enabled=)1", call["fleecing"]) and guest.running and guest.kind == "qemu":
        store = call.storages.open(storage[1], guest.node)
        saved = [disk for disk in guest.disks() if disk.is_backed_up and disk.key not in ("efidisk0", "tpmstate0")]
        for number, disk in enumerate(saved):
            size = call.storages.locate(disk.volid, guest.node)[1].size
            cleanup.callback(store.remove, store.allocate(guest.vmid, size, label=f"fleece-{number}"))


def _write_archive(call, store, guest):
    config = {key: value for key, value in guest.config.items() if family(key) not in ("parent", "unused")}
    saved = [disk for disk in guest.disks() if disk.is_backed_up]
    sizes = {disk.key: call.storages.locate(disk.volid, guest.node)[1].size for disk in saved}
    extension = ("vma" if guest.kind == "qemu" else "tar") + SUFFIXES.get(call.get("compress"), "")
    # No real backup is quick enough to share its second with the one before.
    for moment in count(int(call.cluster.now)):
        stamp = time.strftime("%Y_%m_%d-%H_%M_%S", time.gmtime(moment))
        name = f"backup/vzdump-{guest.kind}-{guest.vmid}-{stamp}.{extension}"
        if not store.find(name):
            break
    volume = store.storage.parse(name)
    volume.size, volume.ctime, volume.backup = MIB, moment, Backup(guest.kind, config, sizes)
    if call.get("protected"):
        volume.attributes["protected"] = 1
    store.add(volume)


def _prune(call, store, guest):
    """Of the retention rules, only keep-last is simulated."""
    rule = re.search(r"keep-last=([1-9]\d*)", call.get("prune-backups", store.storage.options.get("prune-backups", "")))
    if rule and call.get("remove", 1):
        backups = [each for each in store.volumes(guest.vmid) if each.backup and not each.attributes.get("protected")]
        for volume in backups[: -int(rule[1])]:
            store.remove(volume)


@route("GET /nodes/{node}/vzdump/extractconfig", "volume!")
def extract_config(call):
    require_volid(call, call["volume"], content="backup")
    backup = call.storages.locate(call["volume"], call["node"])[1].backup
    config = dict(backup.config)
    raw = config.pop("lxc", [])
    lines = [f"#{line}" for line in config.pop("description", "").splitlines()]
    lines += [f"{key}: {value}" for key, value in [*sorted(config.items()), *raw]]
    for disk in disks("qemu", config) if backup.kind == "qemu" else ():
        if disk.key in backup.sizes:
            device = "drive-tpmstate0-backup" if disk.key == "tpmstate0" else f"drive-{disk.key}"
            image_format = disk.volid.rpartition(".")[2] if re.search(r"\.(qcow2|vmdk)$", disk.volid) else "raw"
            lines.append(f"#qmdump#map:{disk.key}:{device}:{disk.storage}:{image_format}:")
    return "".join(f"{line}\n" for line in lines)
