"""Snapshots, and rolling back to one."""

from ..errors import ApiError
from ..guest import Snapshot, disks
from ..permissions import any_perm, perm
from ..routing import GUEST, route
from .changes import owns
from .config import AUDITOR
from .power import boot, save_state, start_afterwards
from .rights import family

SNAPSHOT = GUEST + "/snapshot/{snapname}"
TAKER = perm("/vms/{vmid}", "VM.Snapshot")
NOT_SAVED = {"description", "lock", "unused"}
NOT_RESTORED = {"description", "snaptime", "vmstate"}


def _parent(config):
    return {"parent": config["parent"]} if "parent" in config else {}


@route(f"GET {GUEST}/snapshot", check=AUDITOR)
def list_snapshots(call):
    guest, entries = call.guest(), []
    for name, snapshot in guest.snapshots.items():
        config = snapshot.config
        entry = {"name": name, "description": config.get("description", ""), "snaptime": config["snaptime"]}
        entries.append(entry | _parent(config) | ({"vmstate": int("vmstate" in config)} if call.kind == "qemu" else {}))
    current = {"name": "current", "description": "You are here!", "running": int(guest.running), "digest": guest.digest}
    return [*entries, current | _parent(guest.config)]


@route(f"GET {SNAPSHOT}/config", check=any_perm("/vms/{vmid}", "VM.Snapshot VM.Snapshot.Rollback VM.Audit"))
def read_snapshot(call):
    return dict(call.guest().snapshot(call["snapname"]).config)


@route(f"POST {GUEST}/snapshot", "snapname![..40]@pve-configid description", TAKER, qemu="vmstate:b")
def take_snapshot(call):
    if call["snapname"] in ("current", "pending"):
        raise ApiError(f"unable to use snapshot name '{call['snapname']}' (reserved name)")
    return call.start_task("{}snapshot", call["vmid"], _take(call, call["snapname"]))


def _take(call, name):
    guest = call.guest()
    if guest.config.get("template"):
        raise ApiError("you can't take a snapshot if it's a template")
    if name in guest.snapshots:
        raise ApiError(f"snapshot name '{name}' already used")
    config = {key: value for key, value in guest.config.items() if family(key) not in NOT_SAVED}
    sizes = {}
    for disk in disks(guest.kind, config):
        if disk.has_data and not disk.is_cloudinit:
            store, volume = call.storages.locate(disk.volid, guest.node)
            if (store.storage.type == "lvm" or store.storage.holds_files) and volume.format != "qcow2":
                raise ApiError("snapshot feature is not available")
            sizes[disk.volid] = volume.size
    with guest.locked("snapshot"):
        yield
        if call.get("vmstate") and guest.running:
            config["vmstate"] = save_state(call, guest, name)
    guest.snapshots[name] = Snapshot(config | call.pick("description") | {"snaptime": int(call.cluster.now)}, sizes)
    guest.config["parent"] = name


@route(f"POST {SNAPSHOT}/rollback", "start:b", any_perm("/vms/{vmid}", "VM.Snapshot VM.Snapshot.Rollback"))
def roll_back(call):
    return call.start_task("{}rollback", call["vmid"], _roll_back(call, call["snapname"]))


def _roll_back(call, name):
    guest = call.guest()
    snapshot = guest.snapshot(name)
    for volid in snapshot.sizes:
        newest = [each for each, other in guest.snapshots.items() if volid in other.sizes][-1]
        storage = call.storages.locate(volid, guest.node)[0].storage
        if newest != name and (storage.is_zfs or storage.chains_snapshots):
            raise ApiError(f"can't rollback, '{name}' is not most recent snapshot on '{volid}'")
    with guest.locked("rollback"):
        yield
    for volid, size in snapshot.sizes.items():
        store, volume = call.storages.locate(volid, guest.node)
        store.resize(volume, volume.size if size is None else size)
    before = [disk for disk in guest.disks() if owns(call, guest, disk)]
    kept = {"description": guest.config["description"]} if "description" in guest.config else {}
    guest.config = {key: value for key, value in snapshot.config.items() if key not in NOT_RESTORED}
    guest.config |= kept | {"parent": name}
    guest.pending, guest.deleting, guest.state = {}, {}, "stopped"
    for disk in sorted(before, key=lambda disk: not disk.is_unused):
        guest.keep_unused(disk.volid)
    if "vmstate" in snapshot.config:
        boot(call, guest)
    elif call.get("start"):
        start_afterwards(call, guest)


@route(f"DELETE {SNAPSHOT}", "force:b", TAKER)
def delete_snapshot(call):
    return call.start_task("{}delsnapshot", call["vmid"], _delete(call, call["snapname"]))


def _delete(call, name):
    guest = call.guest()
    config = guest.snapshot(name).config
    with guest.locked("snapshot-delete"):
        yield
    if "vmstate" in config:
        call.storages.free(config["vmstate"], guest.node)
    del guest.snapshots[name]
    for child in [guest.config, *(snapshot.config for snapshot in guest.snapshots.values())]:
        if child.get("parent") == name:
            del child["parent"]
            child |= _parent(config)
