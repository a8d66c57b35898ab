"""A case for every operation of quota_admit, and the sums that go with them.

A case sets the scene and returns a request, with the growth that the documentation promises for it.
"""

import itertools

import pytest

from tests.live.sandbox import MEMORY

MIB = 1 / 1024
CASES = []
ENDPOINTS = {
    "create": "POST /nodes/{node}/{type}",
    "restore": "POST /nodes/{node}/{type}",
    "update": "PUT {guest}/config",
    "resize": "PUT {guest}/resize",
    "clone": "POST {guest}/clone",
    "snapshot": "POST {guest}/snapshot",
    "rollback": "POST {guest}/snapshot/{snapname}/rollback",
    "move_disk": "POST {guest}/{move}",
    "allocate": "POST /nodes/{node}/storage/{storage}/content",
    "migrate": "POST {guest}/migrate",
    "start": "POST {guest}/status/start",
    "backup": "POST /nodes/{node}/vzdump",
    "transfer": "PUT /pools",
}


def case(function):
    CASES.append(function)
    return function


def request(box, operation, vmid, kind="qemu", **params):
    return {"operation": operation, "type": kind, "node": box.node, "vmid": vmid, "params": params}


def perform(box, wish, api):
    """Make the call that a request describes."""
    operation, kind, vmid, params = wish["operation"], wish["type"], wish["vmid"], wish["params"]
    method, endpoint = ENDPOINTS[operation].split()
    move = "move_disk" if kind == "qemu" else "move_volume"
    path = endpoint.format_map({**params, **wish, "guest": f"/nodes/{box.node}/{kind}/{vmid}", "move": move})
    sent = {name: value for name, value in params.items() if f"{{{name}}}" not in endpoint}
    if operation == "transfer":
        sent |= {"poolid": box.pool, "vms": vmid}
    elif "{guest}" not in endpoint:
        sent["vmid"] = vmid
    sent |= {"pool": box.pool} if operation in ("create", "restore", "clone") and "force" not in params else {}
    api.run(method, path, **sent)
    if "start" in params:  # which is a task of its own
        box.api.wait_until_idle(box.node, vmid)


def one_guest(**more):
    return {"cores": 1, "memory_mib": MEMORY, "instances": 1, **more}


def disk(box, gib):
    """A new disk that can have snapshots, where the storage allows."""
    in_files = box.cluster.storages[box.node][box.storage]["type"] in ("dir", "nfs", "cifs")
    return f"{box.storage}:{gib}{',format=qcow2' if in_files else ''}"


def template(box, vmid):
    box.api.run("POST", f"{box.path(vmid)}/template")
    box.api.wait_until_idle(box.node, vmid)
    return vmid


def backup_of(box, vmid):
    storage = box.need("backup_storage")
    box.api.run("POST", f"/nodes/{box.node}/vzdump", vmid=vmid, storage=storage, remove=0)
    (archive,) = [volid for volid in box.api.volumes(box.node, storage, vmid) if ":backup/" in volid]
    return archive


@case
def create_a_vm(box):
    config = box.vm_config(
        sockets=2, cores=2, memory=128, scsi0=disk(box, 1), sata0=disk(box, 0.5), net0="e1000,rate=5"
    )
    growth = one_guest(cores=4, memory_mib=128, disk_gib={box.storage: 1.5}, net_rate=5)
    return request(box, "create", box.new_vmid(), **config), growth


@case
def create_a_vm_of_defaults(box):
    return request(box, "create", box.new_vmid(), name=box.name), one_guest(memory_mib=512)


@case
def create_and_start_a_vm(box):
    return request(box, "create", box.new_vmid(), **box.vm_config(kvm=0, start=1)), one_guest(running=one_guest())


@case
def create_a_vm_from_an_image(box):
    source = box.api.get(f"{box.path(box.vm(scsi0=disk(box, 0.25)))}/config")["scsi0"].partition(",")[0]
    config = box.vm_config(scsi0=f"{box.storage}:0,import-from={source}")
    return request(box, "create", box.new_vmid(), **config), one_guest(disk_gib={box.storage: 0.25})


@case
def create_a_container(box):
    config = box.container_config(cores=2, swap=32, mp0=f"{box.storage}:0.5,mp=/data")
    growth = one_guest(cores=2, swap_mib=32, disk_gib={box.storage: 1.5})
    return request(box, "create", box.new_vmid(), "lxc", **config), growth


@case
def update_a_vm(box):
    wish = request(box, "update", box.vm(), cores=3, memory=MEMORY + 32, scsi0=disk(box, 1))
    return wish, {"cores": 2, "memory_mib": 32, "disk_gib": {box.storage: 1}}


@case
def update_a_filled_slot(box):
    wish = request(box, "update", box.vm(scsi0=disk(box, 1)), scsi0=disk(box, 0.5))
    return wish, {"disk_gib": {box.storage: 0.5}}


@case
def update_back_to_a_default(box):
    return request(box, "update", box.vm(), delete="memory"), {"memory_mib": 512 - MEMORY}


@case
def update_a_container(box):
    wish = request(box, "update", box.container(), "lxc", cores=2, swap=16, mp0=f"{box.storage}:0.5,mp=/data")
    return wish, {"cores": 1, "swap_mib": 16, "disk_gib": {box.storage: 0.5}}


@case
def resize_a_vm(box):
    wish = request(box, "resize", box.vm(scsi0=disk(box, 1)), disk="scsi0", size="+512M")
    return wish, {"disk_gib": {box.storage: 0.5}}


@case
def resize_a_container(box):
    return request(box, "resize", box.container(), "lxc", disk="rootfs", size="2G"), {"disk_gib": {box.storage: 1}}


@case
def clone_a_vm(box):
    wish = request(box, "clone", box.vm(scsi0=disk(box, 0.25)), newid=box.new_vmid(), full=1)
    return wish, one_guest(disk_gib={box.storage: 0.25})


@case
def clone_a_vm_to_another_storage(box):
    other = box.need("second_storage")
    wish = request(box, "clone", box.vm(scsi0=disk(box, 0.25)), newid=box.new_vmid(), full=1, storage=other)
    return wish, one_guest(disk_gib={other: 0.25})


@case
def clone_a_vm_linked(box):
    wish = request(box, "clone", template(box, box.vm(scsi0=disk(box, 1))), newid=box.new_vmid())
    return wish, one_guest(disk_gib={box.storage: 1})


@case
def clone_a_container(box):
    wish = request(box, "clone", box.container(), "lxc", newid=box.new_vmid(), full=1)
    return wish, one_guest(disk_gib={box.storage: 1})


@case
def clone_a_container_linked(box):
    wish = request(box, "clone", template(box, box.container()), "lxc", newid=box.new_vmid())
    return wish, one_guest(disk_gib={box.storage: 1})


@case
def restore_a_vm(box):
    archive = backup_of(box, box.vm(kvm=0, scsi0=disk(box, 0.25)))
    wish = request(box, "restore", box.new_vmid(), archive=archive, storage=box.storage, cores=2)
    return wish, one_guest(cores=2, disk_gib={box.storage: 0.25})


@case
def restore_over_a_vm(box):
    vmid = box.vm(kvm=0, memory=2 * MEMORY, scsi0=disk(box, 0.25))
    archive = backup_of(box, vmid)
    box.api.run("PUT", f"{box.path(vmid)}/config", memory=MEMORY)
    return request(box, "restore", vmid, archive=archive, force=1), {"memory_mib": MEMORY}


@case
def restore_a_container(box):
    archive = backup_of(box, box.container())
    wish = request(box, "restore", box.new_vmid(), "lxc", ostemplate=archive, restore=1, storage=box.storage)
    return wish, one_guest(disk_gib={box.storage: 1})


@case
def snapshot_a_vm_with_its_ram(box):
    vmid = box.vm(kvm=0, vmstatestorage=box.storage)
    box.api.run("POST", f"{box.path(vmid)}/status/start")
    wish = request(box, "snapshot", vmid, snapname="now", vmstate=1)
    return wish, {"disk_gib": {box.storage: (2 * MEMORY + 500) * MIB}}


@case
def roll_back_a_vm(box):
    vmid = box.vm(cores=3, memory=2 * MEMORY, scsi0=disk(box, 0.25))
    box.api.run("POST", f"{box.path(vmid)}/snapshot", snapname="large")
    box.api.run("PUT", f"{box.path(vmid)}/config", cores=1, memory=MEMORY)
    return request(box, "rollback", vmid, snapname="large"), {"cores": 2, "memory_mib": MEMORY}


@case
def roll_back_a_container(box):
    vmid = box.container(cores=2)
    box.api.run("POST", f"{box.path(vmid)}/snapshot", snapname="large")
    box.api.run("PUT", f"{box.path(vmid)}/config", cores=1)
    return request(box, "rollback", vmid, "lxc", snapname="large"), {"cores": 1}


@case
def move_a_disk(box):
    other = box.need("second_storage")
    wish = request(box, "move_disk", box.vm(scsi0=disk(box, 0.25)), disk="scsi0", storage=other, delete=1)
    return wish, {"disk_gib": {other: 0.25}}


@case
def move_a_containers_volume(box):
    other = box.need("second_storage")
    if not box.cluster.stores(other, "rootdir"):
        pytest.skip(f"the storage {other} takes no containers")
    return request(box, "move_disk", box.container(), "lxc", volume="rootfs", storage=other), {"disk_gib": {other: 1}}


@case
def allocate_a_volume(box):
    vmid = box.vm()
    in_files = box.cluster.storages[box.node][box.storage]["type"] in ("dir", "nfs", "cifs", "btrfs")
    name = f"vm-{vmid}-disk-7{'.raw' if in_files else ''}"
    wish = request(box, "allocate", vmid, storage=box.storage, filename=name, size=512 * 1024)
    return wish, {"disk_gib": {box.storage: 0.5}}


@case
def migrate_a_vm(box):
    other = box.need("second_node")
    if not box.cluster.stores(box.storage, "images", other):
        pytest.skip(f"{other} has no storage {box.storage}")
    wish = request(box, "migrate", box.vm(scsi0=disk(box, 0.25)), target=other)
    return wish, {"nodes": {other: one_guest(disk_gib={box.storage: 0.25})}}


@case
def start_a_vm(box):
    return request(box, "start", box.vm(kvm=0)), {"running": one_guest()}


@case
def back_up_a_vm(box):
    storage = box.need("backup_storage")
    return request(box, "backup", box.vm(kvm=0, scsi0=disk(box, 0.25)), storage=storage, remove=0), {"backups": 1}


@case
def transfer_a_vm(box):
    vmid = box.vm(scsi0=disk(box, 0.25))
    box.api.run("PUT", "/pools", poolid=box.pool, vms=vmid, delete=1)
    return request(box, "transfer", vmid), one_guest(disk_gib={box.storage: 0.25})


def flat(document, path=()):
    """The figures above 0 in a usage or growth, by their path of keys."""
    if not isinstance(document, dict):
        return {path: document} if document else {}
    return {leaf: figure for key, inner in document.items() for leaf, figure in flat(inner, (*path, key)).items()}


def as_limits(figures):
    """The same figures in the keys of a policy. The names of storages and nodes stay as they are."""
    limits = {}
    for path, figure in figures.items():
        pairs = itertools.pairwise(("", *path))
        keys = [key if above in ("disk_gib", "nodes") else key.replace("_", "-") for above, key in pairs]
        inner = limits
        for key in keys[:-1]:
            inner = inner.setdefault(key, {})
        inner[keys[-1]] = figure
    return limits


def rise(before, after):
    return {path: figure - before.get(path, 0) for path, figure in after.items() if figure > before.get(path, 0)}


def limits_around(before, growth):
    """Limits that are just too low for this growth, and those that it reaches exactly."""
    needed = {path: before.get(path, 0) + figure for path, figure in growth.items()}
    short = {path: total - (MIB if "disk_gib" in path else 1) for path, total in needed.items()}
    return as_limits(short), as_limits(needed)
