"""Each way to grow: denied over quota, admitted within it, and priced at what it then really adds."""

from dataclasses import dataclass, field

import pytest

from tests.support.lab import ALICE, BOB, GIB, check, denied_on, guest, holds_in, state_with, usage_of

UNLIMITED = dict.fromkeys(["cores", "memory-mib", "instances"], "unlimited")
STORAGES = {
    "tank": {"type": "zfspool"},
    "thin": {"type": "lvmthin"},
    "nas": {"type": "nfs", "shared": 1, "content": "images,rootdir,backup,import"},
    "uq-alice": {"type": "zfspool"},
}
VM_BACKUP = "nas:backup/vzdump-qemu-500-2026_01_01-00_00_00.vma.zst"
CT_BACKUP = "nas:backup/vzdump-lxc-501-2026_01_01-00_00_00.tar.zst"
SAVED_VM = {
    "cores": 6,
    "memory": 3072,
    "scsi0": "tank:vm-500-disk-0,size=20G",
    "scsi1": "tank:vm-500-disk-1,size=9G,backup=0",
}
SAVED_CT = {
    "cores": 3,
    "unprivileged": 1,
    "rootfs": "tank:subvol-501-disk-0,size=5G",
    "mp0": "tank:subvol-501-disk-1,mp=/a,size=2G",
}
VOLUMES = {
    VM_BACKUP: {"size": 1000, "config": SAVED_VM},
    CT_BACKUP: {"size": 1000, "config": SAVED_CT},
    "nas:import/cloud.qcow2": {"size": 3 * GIB + 512 * 1024, "file_size": 400_000_000},
    "local:vztmpl/alpine.tar.xz": 1000,
    "tank:vm-100-disk-1": GIB,
}
DISK = "tank:vm-100-disk-0,size=8G"
ROOTFS = "tank:subvol-101-disk-0,size=2G"
MOUNT = "tank:subvol-101-disk-1,mp=/b,size=1G"  # in no snapshot, so that it can be moved away
GUESTS = [
    guest(100, cores=2, scsi0=DISK, unused0="tank:vm-100-disk-1", snapshots={"big": {"cores": 8, "scsi0": DISK}}),
    guest(101, kind="lxc", cores=1, rootfs=ROOTFS, mp1=MOUNT, snapshots={"big": {"cores": 8, "rootfs": ROOTFS}}),
    guest(300, pool="uq-bob", scsi0="tank:vm-300-disk-0,size=3G"),
    guest(
        900,
        pool=None,
        template=1,
        cores=4,
        scsi0="tank:base-900-disk-0,size=16G",
        efidisk0="tank:base-900-disk-1,efitype=4m,size=1M",
        ide2="tank:vm-900-cloudinit,media=cdrom,size=4M",
    ),
    guest(901, pool=None, template=1, cores=3, scsi0="nas:901/base-901-disk-0.qcow2,size=6G"),
    guest(902, pool=None, kind="lxc", template=1, cores=2, rootfs="tank:basevol-902-disk-0,size=4G"),
]
CALLS = {
    "create": "POST /nodes/node1/{type}",
    "restore": "POST /nodes/node1/{type}",
    "update": "PUT /nodes/node1/{type}/{vmid}/config",
    "resize": "PUT /nodes/node1/{type}/{vmid}/resize",
    "clone": "POST /nodes/node1/{type}/{vmid}/clone",
    "rollback": "POST /nodes/node1/{type}/{vmid}/snapshot/{snapname}/rollback",
    "move_disk": "POST /nodes/node1/{type}/{vmid}/{move}",
    "allocate": "POST /nodes/node1/storage/{storage}/content",
    "migrate": "POST /nodes/node1/{type}/{vmid}/migrate",
    "start": "POST /nodes/node1/{type}/{vmid}/status/start",
    "backup": "POST /nodes/node1/vzdump",
}


@dataclass
class Door:
    operation: str
    vmid: int
    params: dict = field(default_factory=dict)
    tight: str = "disk_gib.tank"  # the figure in usage that the over-quota twin is short of
    type: str = "qemu"
    user: str = ALICE

    @property
    def request(self):
        return {
            "operation": self.operation,
            "type": self.type,
            "node": "node1",
            "vmid": self.vmid,
            "params": self.params,
        }

    def walk_through(self, cluster, pool):
        method, path = CALLS[self.operation].split()
        known = {"vmid": self.vmid, **self.params}
        move = "move_disk" if self.type == "qemu" else "move_volume"
        params = {name: value for name, value in known.items() if f"{{{name}}}" not in path}
        if self.operation in ("create", "restore", "clone"):
            params["pool"] = pool
        cluster.call(method, path.format(type=self.type, move=move, **known), **params)
        cluster.finish_tasks()


TEMPLATE = {"ostemplate": "local:vztmpl/alpine.tar.xz"}
SPECIAL = {"efidisk0": "{0}:1,efitype=4m", "tpmstate0": "{0}:1", "ide2": "{0}:cloudinit", "scsi0": "{0}:0.5,size=99G"}
DOORS = {
    **{
        f"create with small drives on {storage}": Door(
            "create", 200, {slot: text.format(storage) for slot, text in SPECIAL.items()}, f"disk_gib.{storage}"
        )
        for storage in ("tank", "thin", "nas")
    },
    "create a container with the default rootfs": Door(
        "create", 200, {**TEMPLATE, "cores": 1, "storage": "tank"}, type="lxc"
    ),
    "restore over a container": Door(
        "restore", 101, {"ostemplate": CT_BACKUP, "restore": 1, "storage": "tank", "force": 1}, type="lxc"
    ),
    "update a filled slot": Door("update", 100, {"scsi0": "tank:4"}),
    "update and destroy an unused disk": Door("update", 100, {"scsi1": "tank:4", "delete": "unused0"}),
    "update and detach a disk": Door("update", 100, {"scsi1": "tank:4", "delete": "scsi0"}),
    "update with another's volume": Door("update", 100, {"scsi1": "tank:vm-300-disk-0"}),
    "update a mount point": Door("update", 101, {"mp0": "tank:1.5,mp=/a"}, type="lxc"),
    "import a disk": Door("update", 100, {"scsi1": "tank:0,import-from=tank:base-900-disk-0"}),
    "import an image": Door("create", 200, {"scsi0": "tank:0,import-from=nas:import/cloud.qcow2"}),
    "resize by": Door("resize", 100, {"disk": "scsi0", "size": "+1500M"}),
    "resize to": Door("resize", 101, {"disk": "rootfs", "size": "3G"}, type="lxc"),
    "clone linked": Door("clone", 900, {"newid": 200}),
    "clone full": Door("clone", 100, {"newid": 200}),
    "clone to a storage": Door("clone", 900, {"newid": 200, "full": 1, "storage": "nas"}, "disk_gib.nas"),
    "clone to a node": Door("clone", 901, {"newid": 200, "target": "node2"}, "nodes.node2.cores"),
    "clone a snapshot": Door("clone", 101, {"newid": 200, "snapname": "big"}, "cores", "lxc"),
    "clone a container": Door("clone", 902, {"newid": 200}, type="lxc"),
    "restore": Door("restore", 200, {"archive": VM_BACKUP}),
    "restore with overrides": Door("restore", 200, {"archive": VM_BACKUP, "storage": "thin", "cores": 9}, "cores"),
    "restore over a guest": Door("restore", 100, {"archive": VM_BACKUP, "force": 1}),
    "restore a container": Door("restore", 200, {"ostemplate": CT_BACKUP, "restore": 1, "storage": "tank"}, type="lxc"),
    "restore with a rootfs": Door(
        "restore", 200, {"ostemplate": CT_BACKUP, "restore": 1, "rootfs": "tank:9"}, type="lxc"
    ),
    "rollback": Door("rollback", 100, {"snapname": "big"}, "cores"),
    "move a disk": Door("move_disk", 100, {"disk": "scsi0", "storage": "thin"}, "disk_gib.thin"),
    "move a volume": Door("move_disk", 101, {"volume": "mp1", "storage": "thin", "delete": 1}, "disk_gib.thin", "lxc"),
    "hand a disk over": Door(
        "move_disk", 100, {"disk": "unused0", "target-vmid": 300, "target-disk": "scsi1"}, user=BOB
    ),
    "allocate": Door("allocate", 100, {"storage": "tank", "filename": "vm-100-disk-7", "size": "2097152"}),
    "allocate for no guest": Door(
        "allocate", 777, {"storage": "uq-alice", "filename": "vm-777-disk-0", "size": "2G"}, "disk_gib.uq-alice"
    ),
    "migrate": Door("migrate", 101, {"target": "node2"}, "nodes.node2.cores", "lxc"),
    "migrate to a storage": Door("migrate", 101, {"target": "node2", "target-storage": "thin"}, "disk_gib.thin", "lxc"),
    "start": Door("start", 100, tight="running.cores"),
    "backup": Door("backup", 100, {"storage": "nas"}, "backups"),
}


def flat(document, prefix=""):
    figures = {}
    for key, value in document.items():
        figures |= flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return figures


def lab_for(start_pve, door, limit=None):
    storages = [name for name in STORAGES if door.user == ALICE or name != "uq-alice"]
    record = {**UNLIMITED, "backups": 99, "disk_gib": dict.fromkeys(storages, "unlimited")}
    del record["memory-mib"]
    if limit is not None:
        *sections, key = door.tight.split(".")
        place = record
        for section in sections:
            place = place.setdefault(section, {})
        place[key] = limit
    users = {ALICE: {}, BOB: {}, door.user: {**record, "memory_mib": "unlimited"}}
    return start_pve(
        state_with(users, nodes={"node1": {}, "node2": {}}, storages=STORAGES, guests=GUESTS, volumes=VOLUMES)
    )


@pytest.mark.parametrize("door", DOORS.values(), ids=DOORS)
def test_a_side_door_is_priced_at_what_it_adds(start_pve, door):
    trial = lab_for(start_pve, door).cluster
    before = flat(usage_of(trial, door.user))
    door.walk_through(trial, f"uq-{door.user.partition('@')[0]}")
    after = flat(usage_of(trial, door.user))
    added = {name: figure - before.get(name, 0) for name, figure in after.items() if figure > before.get(name, 0)}
    needed = after[door.tight]

    short = lab_for(start_pve, door, needed - (2**-20 if door.tight.startswith("disk") else 1))
    assert len(denied_on(check(short, door.user, request=door.request, state="held"))) == 1
    assert holds_in(short.cluster) == []

    pve = lab_for(start_pve, door, needed)
    result = check(pve, door.user, request=door.request, state="held")
    assert denied_on(result) == []
    assert {name: figure for name, figure in flat(result["growth"]).items() if figure} == added
    door.walk_through(pve.cluster, result["pool"])
    assert not pve.module("quota_admit", user=door.user, state="released", hold=result["hold"])["failed"]
    assert holds_in(pve.cluster) == []


@pytest.mark.parametrize(
    ("door", "cause"),
    [
        (Door("move_disk", 100, {"disk": "scsi0", "target-vmid": 300}), "admit the request for the guest's owner"),
        (Door("allocate", 777, {"storage": "tank", "size": "1G"}), "Create the guest first"),
        (Door("allocate", 100, {"storage": "tank", "size": "1G", "filename": "vm-100-state-x"}), "saved RAM"),
        (Door("clone", 900, {"newid": 300}), "exists in pool uq-bob"),
        (Door("restore", 300, {"archive": VM_BACKUP, "force": 1}), "exists in pool uq-bob"),
        (Door("backup", 100, {"all": 1}), "beyond the user's pool"),
        (Door("resize", 100, {"disk": "scsi5", "size": "+1G"}), "no volume in scsi5"),
    ],
)
def test_a_side_door_that_leads_out_of_the_pool_is_an_error(start_pve, door, cause):
    result = check(lab_for(start_pve, door), request=door.request)
    assert result["failed"]
    assert cause in result["msg"]
