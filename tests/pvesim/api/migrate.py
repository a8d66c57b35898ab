"""Moving a guest to another node."""

from .. import ha
from ..errors import ApiError, invalid
from ..formats import split_list
from ..guest import disks
from ..permissions import perm
from ..routing import GUEST, route
from .power import MIGRATION
from .rights import require_space


@route(
    f"POST {GUEST}/migrate",
    "target!@pve-node online:b",
    perm("/vms/{vmid}", "VM.Migrate"),
    qemu=f"bwlimit:i(0..) force:b with-local-disks:b {MIGRATION}",
    lxc="bwlimit:n(0..) restart:b target-storage timeout:i",
)
def migrate(call):
    target = call["target"]
    if target == call["node"]:
        raise invalid({"target": "target is local node."})
    if target not in call.cluster.nodes:
        raise ApiError(f"no such cluster node '{target}'")
    guest = call.guest()
    guest.check_unlocked()
    if guest.running and call.kind == "qemu" and not call.get("online"):
        raise ApiError("can't migrate running VM without --online")
    if guest.running and call.kind == "lxc" and not call.get("restart"):
        raise ApiError("can't migrate running container without --online or --restart")
    # "a:b" maps one storage, "b" all the others, and "1" each to itself.
    pairs = split_list(call.get("targetstorage", call.get("target-storage")))
    mapping = {source: name for source, _, name in (pair.rpartition(":") for pair in pairs if pair != "1")}
    for name in mapping.values():
        require_space(call, name)
    name = "qmigrate" if call.kind == "qemu" else "vzmigrate"

    def act():
        call.start_task(name, guest.vmid, ha.managed(guest, _move(call, guest, {})))

    if guest.ha_state:
        return ha.hand_over(call, guest, "hamigrate", "migrate", act)
    return call.start_task(name, guest.vmid, _move(call, guest, mapping))


def _local_volids(call, guest):
    if not call.cluster.nodes[call["target"]].online:
        raise ApiError("Can't connect to destination address using public key")
    local = [disk for disk in guest.every_disk() if disk.storage and not call.storages[disk.storage].shared]
    if not all(disk.has_data for disk in local):
        raise ApiError("can't migrate local cdrom drive")
    if local and guest.running and call.kind == "qemu" and not call.get("with-local-disks"):
        raise ApiError("can't live migrate attached local disks without with-local-disks option")
    return list(dict.fromkeys(disk.volid for disk in local))


def _has_replica(call, volid):
    storage, _, name = volid.partition(":")
    return call.storages.open(storage, call["target"]).find(name) is not None


def _copy(call, guest, volid, mapping):
    source, volume = call.storages.locate(volid, guest.node)
    if volume.base:
        raise ApiError(f"can't migrate '{volid}' as it's a clone of '{volume.base}'")
    store = call.storages.open(mapping.get(source.storage.id, mapping.get("", source.storage.id)), call["target"])
    keeps_name = store.storage.type == source.storage.type and not store.find(volume.name)
    label = "cloudinit" if "cloudinit" in volume.name else None
    image_format = store.format_for(volume.format, guest.kind, volume.size)
    copy = store.allocate(guest.vmid, volume.size, image_format, label=label, name=volume.name if keeps_name else None)
    copy.content = volume.content
    return store, copy


def _move(call, guest, mapping):
    copies, replicated = {}, call["target"] in guest.replicas
    try:
        with guest.locked("migrate"):
            for volid in _local_volids(call, guest):
                if not (replicated and _has_replica(call, volid)):
                    copies[volid] = _copy(call, guest, volid, mapping)
            yield
    except ApiError:
        for store, copy in copies.values():
            store.remove(copy)
        raise
    for volid in copies:
        store, volume = call.storages.locate(volid, guest.node)
        store.remove(volume)
    _rename(guest, {volid: store.storage.volid(copy) for volid, (store, copy) in copies.items()})
    guest.replicas = tuple(guest.node if node == call["target"] else node for node in guest.replicas)
    guest.node = call["target"]


def _rename(guest, volids):
    for config in [guest.config, guest.pending, *(snapshot.config for snapshot in guest.snapshots.values())]:
        for disk in disks(guest.kind, config):
            disk.volid = volids.get(disk.volid, disk.volid)
            config[disk.key] = str(disk)
    for snapshot in guest.snapshots.values():
        snapshot.sizes = {volids.get(volid, volid): size for volid, size in snapshot.sizes.items()}


@route("GET /cluster/replication")
def list_replication_jobs(call):
    return [
        {"id": f"{vmid}-{number}", "type": "local", "guest": vmid, "jobnum": number, "target": node}
        for vmid, each in sorted(call.cluster.guests.items())
        if call.can(f"/vms/{vmid}", "VM.Audit")
        for number, node in enumerate(each.replicas)
    ]
