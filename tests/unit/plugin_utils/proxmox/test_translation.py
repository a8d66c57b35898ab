"""From a task's arguments, by way of its intent, to requests."""

import json

import pytest

from ansible_collections.userquota.core.plugins.module_utils._core.errors import QuotaError
from ansible_collections.userquota.core.plugins.module_utils._pve.admission.payer import Payer
from ansible_collections.userquota.core.plugins.module_utils._pve.admission.rounds import begin_round
from ansible_collections.userquota.core.plugins.module_utils._pve.gated.intent import Intent
from ansible_collections.userquota.core.plugins.module_utils._pve.gated.tasks import resolve_all
from ansible_collections.userquota.core.plugins.plugin_utils.proxmox import tasks
from tests.pvesim import Cluster
from tests.support.harness import client_for
from tests.support.lab import guest

KVM, LXC, DISK, NIC, SNAP, BACKUP = tasks.TRANSLATORS
FREE = 777
GUESTS = [
    guest(100, name="web", scsi0="tank:vm-100-disk-0,size=8G", net0="virtio=BC:24:11:00:00:01"),
    guest(101, node="node2", name="twin"),
    guest(102, "uq-bob", name="twin"),
    guest(200, kind="lxc", hostname="ct", rootfs="tank:subvol-200-disk-0,size=4G", mp1="/x,mp=/a=b"),
    guest(900, None, name="golden", template=1),
    guest(901, None, kind="lxc", hostname="golden-ct", template=1),
]
SEEN = begin_round(client_for(Cluster({"guests": GUESTS, "nodes": {"node1": {}, "node2": {}}})), holding=False)
ADMIN = Payer("root@pam", None, vmids=range(FREE, FREE + 1))
NEW = {"node": "node1", "name": "new"}
WEB = {"node": "node1", "name": "web"}
NEW_CT = {"node": "node1", "hostname": "new", "ostemplate": "local:vztmpl/a.tar"}
CT = {"node": "node1", "hostname": "ct"}
CT_BASICS = {"ostemplate": "local:vztmpl/a.tar", "storage": "local"}


def resolved(module, arguments):
    task = json.loads(json.dumps(tasks.translate(module, arguments).admission["task"]))
    (found,), _chosen = resolve_all(SEEN, ADMIN, [Intent.parse(task)], will_run=False)
    return found


def assert_requests(module, arguments, expected):
    """`expected` is a VMID for a task that is about that guest and has nothing to price. Names take no room."""
    found = resolved(module, arguments)
    requests = [
        (request.operation, request.vmid, {k: v for k, v in request.params.items() if k not in ("name", "hostname")})
        for request in found.requests
    ]
    if isinstance(expected, int):
        assert (requests, found.vmid) == ([], expected)
    else:
        assert requests == [(name, vmid, {k: str(v) for k, v in params.items()}) for name, vmid, params in expected]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (
            {**NEW, "vmid": "500", "cores": "4", "memory": None, "vcpus": 1, "scsi": "scsi0=tank:8", "update": "no"},
            [("create", 500, {"cores": 4, "scsi0": "tank:8"})],
        ),
        ({**NEW, "vmid": 0, "pool": "uq-bob"}, [("create", FREE, {"pool": "uq-bob"})]),
        (
            {**NEW, "efidisk0": {"storage": "tank", "pre_enrolled_keys": "yes"}, "tpmstate0": {"storage": "tank"}},
            [("create", FREE, {"efidisk0": "tank:1,pre-enrolled-keys=1", "tpmstate0": "tank:1,version=v2.0"})],
        ),
        ({**NEW, "archive": "a:b", "storage": "tank"}, [("restore", FREE, {"archive": "a:b", "storage": "tank"})]),
        ({**WEB, "cores": 64}, 100),
        ({**WEB, "archive": "a:b", "force": True}, 100),
        ({**WEB, "vmid": 500}, [("create", 500, {})]),
        (
            {**WEB, "update": "yes", "cores": 8, "scsi": {"scsi1": "tank:8"}, "hostpci": {"hostpci0": "mapping=gpu"}},
            [("update", 100, {"cores": 8, "hostpci0": "mapping=gpu"})],
        ),
        (
            {**WEB, "update": True, "update_unsafe": True, "scsi": {"scsi0": "tank:8", "scsi1": None}},
            [("update", 100, {"scsi0": "tank:8"})],
        ),
        ({**NEW, "update": True, "cores": 8}, []),
        ({**WEB, "delete": "cores", "state": "started", "memory": 9}, [("update", 100, {"delete": "cores"})]),
        ({**WEB, "revert": "cores"}, [("update", 100, {"revert": "cores"})]),
        ({**WEB, "migrate": True, "node": "node2", "state": "absent"}, [("migrate", 100, {"target": "node2"})]),
        ({**WEB, "migrate": True}, 100),
        ({**NEW, "clone": "golden", "cores": 64}, [("clone", 900, {"full": 1, "newid": FREE})]),
        ({**WEB, "clone": "golden"}, [("clone", 900, {"full": 1, "newid": FREE})]),
        (
            {**NEW, "clone": "any", "vmid": 100, "newid": 500, "full": "no", "target": "node2"},
            [("clone", 100, {"full": 0, "target": "node2", "newid": 500})],
        ),
        ({**NEW, "clone": "golden", "newid": 100}, 100),
        ({"name": "web", "state": "started", "cores": 64}, [("start", 100, {})]),
        *[
            ({"vmid": 102, "state": state, "update": True, "cores": 64}, 102)
            for state in ("absent", "stopped", "restarted", "current", "paused")
        ],
        ({"vmid": 102, "state": "template"}, [("update", 102, {"template": 1})]),
        ({**NEW, "ipconfig": {"scsi1": "tank:999"}}, [("create", FREE, {"scsi1": "tank:999"})]),
        *[
            ({**NEW, "args": args}, [("create", FREE, {"args": args})])
            for args in ("-m 9G", "-vnc :1 -smp 64", "-k 'a' -m 9G -k 'b'", r"-k \' -m 9G -k \'", "-rtc a -device b")
        ],
        ({"name": "new", "state": "absent"}, []),
    ],
)
def test_proxmox_kvm(arguments, expected):
    assert_requests(KVM, arguments, expected)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({**NEW_CT, "cpus": 4, "disk": 8}, [("create", FREE, {**CT_BASICS, "rootfs": "8"})]),
        (
            {**NEW_CT, "disk_volume": {"storage": "tank", "size": "8"}, "mounts": {"mp0": "mp=/a,tank:2,size=1G"}},
            [("create", FREE, {**CT_BASICS, "rootfs": "tank:8", "mp0": "tank:2,mp=/a"})],
        ),
        ({"node": "node1", "hostname": "new"}, []),
        ({**CT, "cpus": "4", "delete": "cores,swap"}, [("update", 200, {"cpulimit": 4, "delete": "cores,swap"})]),
        ({**CT, "cores": 4, "update": "false"}, 200),
        ({**CT, "disk": "tank:100"}, [("update", 200, {"rootfs": "tank:subvol-200-disk-0"})]),
        (
            {**CT, "mount_volumes": [{"id": "mp0", "storage": "tank", "size": 2, "mountpoint": "/a"}]},
            [("update", 200, {"mp0": "tank:2,mp=/a"})],
        ),
        ({**CT, "mounts": {"mp1": "tank:2,mp=/a"}}, [("update", 200, {"mp1": "tank:2,mp=/a"})]),
        (
            {**CT, "mount_volumes": [{"id": "mp0", "host_path": "tank:9", "mountpoint": "/a", "options": {"ro": 1}}]},
            [("update", 200, {"mp0": "tank:9,mp=/a,ro=1"})],
        ),
        (
            {**CT, "disk_volume": {"storage": "tank", "volume": "subvol-7-disk-0", "size": 1}},
            [("update", 200, {"rootfs": "tank:subvol-7-disk-0"})],
        ),
        ({**NEW_CT, **CT, "force": True}, [("create", 200, {**CT_BASICS, "force": 1})]),
        ({**CT, "force": True, "cores": 4}, 200),
        ({**CT, "vmid": 500, "clone": 901, "storage": "tank", "cores": 9}, [("clone", 901, {"full": 0, "newid": 500})]),
        (
            {**CT, "vmid": 500, "clone": 901, "clone_type": "full"},
            [("clone", 901, {"full": 1, "storage": "local", "newid": 500})],
        ),
        (
            {**CT, "hostname": "new", "clone": "200", "storage": "tank"},
            [("clone", 200, {"full": 1, "storage": "tank", "newid": FREE})],
        ),
        ({**CT, "clone": 901, "cores": 9}, 200),
        ({"hostname": "ct", "state": "started", "cores": 9}, [("start", 200, {})]),
        *[({"vmid": 200, "state": state}, 200) for state in ("absent", "stopped", "restarted")],
        ({**CT, "netif": {"memory": 65536}, "memory": 1}, [("update", 200, {"memory": 65536})]),
    ],
)
def test_proxmox(arguments, expected):
    assert_requests(LXC, arguments, expected)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"disk": "scsi1", "storage": "tank", "size": 8}, [("update", 100, {"scsi1": "tank:8"})]),
        ({"storage": "tank", "size": 99}, 100),
        ({"storage": "tank", "size": 9, "create": "forced"}, [("update", 100, {"scsi0": "tank:9"})]),
        ({"disk": "scsi1", "storage": "tank", "size": 9, "create": "disabled"}, 100),
        (
            {"disk": "scsi1", "storage": "tank", "import_from": "a:b"},
            [("update", 100, {"scsi1": "tank:0,import-from=a:b"})],
        ),
        (
            {"disk": "scsi1", "storage": "tank", "size": 0, "serial": "x,import-from=a:b"},
            [("update", 100, {"scsi1": "tank:0,serial=x,import-from=a:b"})],
        ),
        ({"iso_image": "tank:99", "media": "disk"}, [("update", 100, {"scsi0": "tank:99,media=disk"})]),
        ({"state": "resized", "size": "+2G"}, [("resize", 100, {"disk": "scsi0", "size": "+2G"})]),
        (
            {"state": "moved", "target_storage": "fast"},
            [("move_disk", 100, {"disk": "scsi0", "storage": "fast", "delete": 0})],
        ),
        ({"state": "moved", "target_storage": "tank"}, 100),
        ({"state": "moved", "target_storage": "tank", "disk": "scsi9"}, 100),
        (
            {"state": "moved", "target_vmid": 101},
            [("move_disk", 100, {"disk": "scsi0", "target-vmid": 101, "delete": 0})],
        ),
        ({"state": "detached"}, 100),
        ({"state": "absent"}, 100),
    ],
)
def test_proxmox_disk(arguments, expected):
    assert_requests(DISK, {"name": "web", "disk": "scsi0", **arguments}, expected)


@pytest.mark.parametrize(
    ("module", "arguments", "expected"),
    [
        (
            NIC,
            {"vmid": 100, "interface": "net1", "bridge": "vmbr0", "rate": "5"},
            [("update", 100, {"net1": "virtio,bridge=vmbr0,rate=5.0"})],
        ),
        (NIC, {"vmid": 100, "interface": "net0", "rate": 0}, [("update", 100, {"net0": "virtio"})]),
        (NIC, {"vmid": 100, "interface": "net0", "state": "absent"}, 100),
        (NIC, {"vmid": 100, "interface": "net1", "state": "absent"}, 100),
        (SNAP, {"vmid": 200, "state": "rollback"}, [("rollback", 200, {"snapname": "ansible_snap"})]),
        (
            SNAP,
            {"hostname": "web", "vmstate": 1},
            [("snapshot", 100, {"snapname": "ansible_snap", "vmstate": "1"})],
        ),
        (SNAP, {"hostname": "web", "state": "absent"}, 100),
        (
            BACKUP,
            {"mode": "include", "vmids": "100,102,5,100", "storage": "pbs"},
            [("backup", 100, {"storage": "pbs"}), ("backup", 102, {"storage": "pbs"})],
        ),
        (
            BACKUP,
            {"mode": "pool", "pool": "uq-alice", "vmids": [102], "node": "node1", "storage": "pbs"},
            [("backup", 100, {"storage": "pbs"}), ("backup", 200, {"storage": "pbs"})],
        ),
    ],
)
def test_the_other_modules(module, arguments, expected):
    assert_requests(module, arguments, expected)


@pytest.mark.parametrize(
    ("module", "arguments", "words"),
    [
        (KVM, {**NEW, "core": 4}, "does not know core, so it cannot price the task. Did you mean cores?"),
        (KVM, {**NEW, "cores": "many"}, "'cores'"),
        (KVM, {**NEW, "state": "doubled"}, "state must be one of"),
        (KVM, {**NEW, "efidisk0": {"storage": "tank", "size": 9}}, "efidisk0.size"),
        (KVM, {**NEW, "ipconfig": {"pool": None}}, "pool does not belong under ipconfig"),
        (KVM, {**NEW, "ide": {"numa": 1}}, "numa under ide needs the number of its slot"),
        (KVM, {**NEW, "scsi": {"scsi0": ["tank:1", "tank:999"]}}, "scsi.scsi0 must be a string"),
        (KVM, {**NEW, "clone": "golden", "state": "absent"}, "acts on the source"),
        (KVM, {**NEW, "clone": "nothing"}, "There is no guest nothing to clone"),
        (KVM, {**WEB, "node": "node1/qemu/102/config?", "delete": "net0"}, "node may hold only"),
        (KVM, {"name": "twin", "state": "absent"}, "Guests 101, 102 are all named twin"),
        (KVM, {"node": "node1"}, "names no guest"),
        (KVM, {"name": "new"}, "node is missing"),
        (LXC, {"hostname": "new"}, "node is missing"),
        (LXC, {**CT, "netif": {"pool": "uq-bob"}}, "pool does not belong under netif"),
        (LXC, {**CT, "mounts": {"mp0": "tank:1,storage=fast,mp=/a"}}, "must start with its volume"),
        (LXC, {**CT, "disk": "tank:1,tank:999"}, "gives volume twice"),
        (LXC, {**CT, "disk_volume": {"storage": "tank"}}, "needs both storage and size"),
        (DISK, {"vmid": 100, "disk": "scsi0", "state": "resized"}, "needs size"),
        (NIC, {"vmid": 100, "interface": "cores", "state": "absent"}, "interface takes net0"),
        (SNAP, {"vmid": 100, "state": "absent", "snapname": "../../102"}, "snapname may hold only"),
        (SNAP, {"vmid": "web"}, "vmid must be a whole number"),
        (BACKUP, {"mode": "all", "storage": "pbs"}, "one user's guests"),
    ],
)
def test_refusals(module, arguments, words):
    with pytest.raises(QuotaError) as refusal:
        resolved(module, arguments)
    assert words in str(refusal.value)


@pytest.mark.parametrize(
    ("module", "arguments", "pins"),
    [
        (KVM, NEW, {"vmid": 500, "pool": "uq-alice"}),
        (KVM, {**NEW, "clone": "web"}, {"vmid": 100, "newid": 500, "pool": "uq-alice"}),
        (LXC, {**CT, "clone": 901}, {"vmid": 500, "pool": "uq-alice"}),
        (DISK, {"name": "web", "disk": "scsi0"}, {"vmid": 100}),
        (DISK, {"name": "web", "disk": "scsi0", "state": "moved", "target_vmid": 500}, {"vmid": 100}),
        (BACKUP, {"mode": "include", "vmids": [4, 500], "storage": "pbs"}, {}),
    ],
)
def test_what_runs_is_what_was_priced(module, arguments, pins):
    gated = tasks.translate(module, arguments)
    assert gated.arguments({"vmid": 500, "source": 100, "pool": "uq-alice"}) == {**arguments, **pins}
    assert gated.arguments({"vmid": None, "pool": None}) == arguments


@pytest.mark.parametrize(
    ("module", "arguments"),
    [(KVM, {**NEW, "cipassword": "hush", "ipconfig": {"cipassword": "hush"}}), (LXC, {**CT, "password": "hush"})],
)
def test_the_admission_gets_no_secret(module, arguments):
    gated = tasks.translate(module, {**arguments, "api_password": "hush", "description": "hush"})
    assert "hush" not in json.dumps(gated.admission)
