"""Every way to add something is denied over quota and passes within it, however it is sent."""

from typing import NamedTuple

import pytest

from tests.gateway.campus import ALICE, BOB, CREATE, PASSWORD
from tests.support.gateway import eventually
from tests.support.lab import guest, holds_in, usage_of

VM, CT, LIVE, ASLEEP = (f"/nodes/node1/{path}" for path in ("qemu/100", "lxc/101", "qemu/102", "qemu/103"))
BULK = "/cluster/bulk-action/guest"
ARCHIVE, OS = "local:backup/vzdump-qemu-100-2026_01_01-00_00_00.vma", "local:vztmpl/debian.tar.zst"
DISK = "tank:vm-100-disk-0,size=4G"
STATE = {
    "storages": {"tank": {"type": "zfspool"}, "fast": {"type": "zfspool"}},
    "guests": [
        guest(100, cores=2, memory=1024, scsi0=DISK, snapshots={"big": {"cores": 4, "memory": 1024, "scsi0": DISK}}),
        guest(101, kind="lxc", cores=1, memory=512, swap=0, rootfs="tank:subvol-101-disk-0,size=2G"),
        guest(102, status="running", cores=1, memory=1024, scsi0="tank:vm-102-disk-0,size=2G"),
        guest(103, cores=1, memory=256, lock="suspended", smp=2, sockets=1),
        guest(104, pool="uq-bob", cores=1, memory=512, scsi0="tank:vm-104-disk-0,size=1G"),
        guest(105, cores=1, memory=256, smp=2, sockets=1),
    ],
    "volumes": {OS: 10**8, ARCHIVE: {"size": 10**8, "config": {"cores": 3, "memory": 1024, "scsi0": DISK}}},
    # What no role of ours has, so that an operator has given it to her.
    "roles": {"More": ["VM.Migrate", "Pool.Allocate"], "HA": ["Sys.Console"], "Dump": ["Datastore.AllocateSpace"]},
    "acl": [
        {"path": "/pool/uq-alice", "user": ALICE, "role": "More"},
        {"path": "/", "user": ALICE, "role": "HA", "propagate": 0},
        {"path": "/storage/local", "user": ALICE, "role": "Dump"},
        {"path": "/vms/104", "user": ALICE, "role": "PVEVMAdmin"},
    ],
}
ROOMY = {"cores": 32, "disk-gib": {"tank": 100, "fast": 100}, "backups": 5, "swap-mib": 4096}
# Exactly what she has now.
FULL = {
    "cores": {"cores": 6},
    "disk": {"disk-gib": {"tank": 8, "fast": 1}},
    "running": {"running": {"cores": 1}},
    "node": {"nodes": {"node2": {"cores": 0}}},
    "backups": {"backups": 1},
}


class Case(NamedTuple):
    limit: str
    call: str
    params: dict
    cores: int = 0  # what it adds
    disk: float = 0
    running: int = 0


CASES = {
    "create a VM": Case("cores", f"POST {CREATE}", {"vmid": 200, "cores": 2, "scsi0": "tank:3"}, 2, 3),
    "create a container": Case(
        "cores", "POST /nodes/node1/lxc", {"vmid": 200, "ostemplate": OS, "cores": 2, "rootfs": "tank:3"}, 2, 3
    ),
    "restore beside": Case("cores", f"POST {CREATE}", {"vmid": 200, "archive": ARCHIVE, "storage": "tank"}, 3, 4),
    "restore over": Case("cores", f"POST {CREATE}", {"vmid": 100, "archive": ARCHIVE, "force": 1}, 1),
    "clone a VM": Case("cores", f"POST {VM}/clone", {"newid": 200}, 2, 4),
    "clone a container": Case("cores", f"POST {CT}/clone", {"newid": 200}, 1, 2),
    "update": Case("cores", f"PUT {VM}/config", {"sockets": 2}, 2),
    "update in a task": Case("disk", f"POST {VM}/config", {"scsi1": "tank:5"}, 0, 5),
    "update a container": Case("cores", f"PUT {CT}/config", {"cores": 3}, 2),
    "unlink an option": Case("cores", "PUT /nodes/node1/qemu/105/unlink", {"idlist": "sockets"}, 1),
    "resize": Case("disk", f"PUT {VM}/resize", {"disk": "scsi0", "size": "+2G"}, 0, 2),
    "resize a container": Case("disk", f"PUT {CT}/resize", {"disk": "rootfs", "size": "5G"}, 0, 3),
    "move a disk": Case("disk", f"POST {LIVE}/move_disk", {"disk": "scsi0", "storage": "fast"}, 0, 2),
    "move a volume": Case("disk", f"POST {CT}/move_volume", {"volume": "rootfs", "storage": "fast"}, 0, 2),
    "take a disk": Case(
        "disk",
        "POST /nodes/node1/qemu/104/move_disk",
        {"disk": "scsi0", "target-vmid": 105, "target-disk": "scsi0"},
        0,
        1,
    ),
    "allocate": Case(
        "disk", "POST /nodes/node1/storage/tank/content", {"vmid": 100, "filename": "vm-100-x", "size": "2G"}, 0, 2
    ),
    "roll back": Case("cores", f"POST {VM}/snapshot/big/rollback", {}, 2),
    "snapshot with RAM": Case("disk", f"POST {LIVE}/snapshot", {"snapname": "now", "vmstate": 1}, 0, 2548 / 1024),
    "hibernate": Case("disk", f"POST {LIVE}/status/suspend", {"todisk": 1}, 0, 2548 / 1024, -1),
    "hibernate a node's": Case("disk", "POST /nodes/node1/suspendall", {"vms": "101,102"}, 0, 2548 / 1024, -1),
    "hibernate in bulk": Case("disk", f"POST {BULK}/suspend", {"vms": [101, 102], "to-disk": 1}, 0, 2548 / 1024, -1),
    "start": Case("running", f"POST {VM}/status/start", {}, running=1),
    "start a container": Case("running", f"POST {CT}/status/start", {}, running=1),
    "resume": Case("running", f"POST {ASLEEP}/status/resume", {}, running=1),
    "start a node's": Case("running", "POST /nodes/node1/startall", {"vms": "100,101", "force": 1}, running=2),
    "start in bulk": Case("running", f"POST {BULK}/start", {"vms": [100, 101, 104]}, running=2),
    "start by HA": Case("running", "POST /cluster/ha/resources", {"sid": "vm:100"}, running=1),
    "migrate": Case("node", f"POST {VM}/migrate", {"target": "node2"}),
    "migrate a node's": Case("node", "POST /nodes/node1/migrateall", {"vms": "100,101", "target": "node2"}),
    "migrate in bulk": Case("node", f"POST {BULK}/migrate", {"vms": [100, 101], "target": "node2"}),
    "back up": Case("backups", "POST /nodes/node1/vzdump", {"vmid": "100,101", "storage": "local"}),
    "back up the pool": Case("backups", "POST /nodes/node1/vzdump", {"pool": "uq-alice", "storage": "local"}),
}
WAYS = [(api_format, encoding) for api_format in ("json", "extjs") for encoding in ("data", "json")]


def send(session, case, api_format, encoding):
    """The API's status and message, from wherever the format puts them."""
    method, path = case.call.split()
    reply = session.request(method, f"/api2/{api_format}{path}", **{encoding: case.params})
    if api_format == "json":
        return reply.status_code, reply.reason
    assert reply.status_code == 200
    return (200, "OK") if reply.json()["success"] else (reply.json()["status"], reply.json()["message"])


def figures(cluster):
    usage = usage_of(cluster, ALICE)
    running = sum(each.running for vmid, each in cluster.guests.items() if cluster.config.pool_of[vmid] == "uq-alice")
    return usage["cores"], sum(usage["disk_gib"].values()), running


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_it_is_denied_over_quota(campus, case):
    campus.open({**ROOMY, **FULL[case.limit]}, **STATE)

    for session, way in zip([campus.alice, campus.gateway.login(ALICE, PASSWORD)] * 2, WAYS, strict=True):
        status, message = send(session, case, *way)
        assert (status, message.partition(". ")[0]) == (400, "This does not fit in your quota"), message
    assert set(campus.applied) <= {"POST /access/ticket", "POST /pools", "DELETE /pools"}
    eventually(lambda: holds_in(campus.cluster) == [])


@pytest.mark.parametrize("name", CASES)
def test_it_passes_within_quota(campus, name):
    case = CASES[name]
    for way in WAYS:
        cluster = campus.open({**ROOMY, "backups": 9, "running": {"instances": 99}}, **STATE).cluster
        cores, disk, running = figures(cluster)
        session = campus.alice if way[0] == "json" else campus.gateway.login(ALICE, PASSWORD)

        assert send(session, case, *way) == (200, "OK")

        campus.gateway.settle()
        assert figures(cluster) == (
            cores + case.cores,
            pytest.approx(disk + case.disk, abs=0.01),
            running + case.running,
        )
        assert (case.call, f"{ALICE}!cli" if way[0] == "json" else ALICE) in [
            (f"{request.method} {request.path}", request.identity) for request in campus.pve.writes
        ]
        assert len(holds_in(cluster)) == (name == "start by HA")  # nothing shows when HA is done, so that one expires


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(("cores", "status", "pool"), [(6, 400, "uq-bob"), (7, 200, "uq-alice")])
def test_a_move_between_pools_must_fit_the_one_that_gets_the_guest(campus, way, cores, status, pool):
    acl = [*STATE["acl"], {"path": "/pool/uq-bob", "user": ALICE, "role": "More"}]
    campus.open({**ROOMY, "cores": cores}, **{**STATE, "acl": acl})
    move = Case("cores", "PUT /pools", {"poolid": "uq-alice", "vms": "104", "allow-move": 1})

    answered, message = send(campus.alice, move, *way)

    assert (answered, "not fit" in message) == (status, status == 400), message
    assert (campus.cluster.config.pool_of[104], holds_in(campus.cluster)) == (pool, [])


@pytest.mark.parametrize(
    "case",
    [
        Case("running", "PUT /cluster/ha/resources/vm:100", {"state": "started"}),
        Case("node", "POST /cluster/ha/resources/vm:100/migrate", {"node": "node2"}),
        Case("node", "POST /cluster/ha/resources/vm:100/relocate", {"node": "node2"}),
    ],
)
def test_ha_is_not_asked_for_what_does_not_fit(campus, case):
    campus.open({**ROOMY, **FULL[case.limit]}, **STATE)

    assert "not fit" in send(campus.alice, case, *WAYS[0])[1]
    assert campus.pve.writes == []


def test_a_bulk_start_is_denied_whole_if_one_account_has_no_room(campus):
    campus.open(
        ROOMY,
        policy={"defaults": {"running": {"cores": 2}}},
        **{**STATE, "guests": [guest(100), guest(104, "uq-bob", cores=3)]},
    )

    reply = campus.alice.api("POST", f"{BULK}/start", vms=[100, 104])

    assert reply.status_code == 400
    assert BOB not in reply.text  # she may start his guest, but not see his pool
    assert holds_in(campus.cluster) == []
    assert not any(each.running for each in campus.cluster.guests.values())


def test_a_node_starts_only_the_guests_that_were_priced(campus):
    guests = [guest(100, onboot=1), guest(101, cores=4), guest(102, node="node2", cores=4, onboot=1)]
    campus.open({"running": {"cores": 1}}, guests=guests)

    campus.alice.data("POST", "/nodes/node1/startall", vms="100,101,102")

    assert [r.params for r in campus.pve.writes if r.path.endswith("startall")] == [{"vms": "100"}]


def test_a_bulk_start_keeps_its_room_for_as_long_as_its_job_runs(campus):
    guests = [guest(100, node="node2"), guest(101, node="node2")]
    campus.open({"running": {"cores": 1}}, guests=guests, task_seconds=1000)
    campus.alice.data("POST", f"{BULK}/start", vms=[100])

    campus.cluster.advance(400)  # its hold has expired, and the job on node1 has not reached the guest

    assert "1 held for work under way" in campus.alice.api("POST", "/nodes/node2/qemu/101/status/start").reason


def test_a_bulk_start_does_not_keep_its_room_for_an_older_job(campus):
    others = [guest(vmid, pool=None) for vmid in (900, 901)]
    cluster = campus.open(
        {"running": {"cores": 2}}, guests=[guest(100), guest(101), *others], task_seconds=9000
    ).cluster
    cluster.call("POST", "/nodes/node1/vzdump", vmid="900,901", storage="local")
    cluster.advance(100)
    cluster.task_seconds = 0

    campus.alice.data("POST", "/nodes/node1/startall", vms="100", force=1)

    eventually(lambda: holds_in(cluster) == [])
    assert [task["type"] for task in cluster.call("GET", "/nodes/node1/tasks", source="active")] == ["vzdump"]


@pytest.mark.parametrize(("path", "params"), [(CREATE, {"vmid": 200}), (f"{VM}/snapshot/old/rollback", {})])
def test_the_hold_of_a_task_that_starts_its_guest_goes_when_that_start_ends(campus, path, params):
    guests = [guest(100, snapshots={"old": {"cores": 1}}), guest(101)]
    cluster = campus.open({"running": {"cores": 1}}, guests=guests, task_seconds=600).cluster
    campus.alice.data("POST", path, **params, start=1)

    cluster.advance(600)  # the first task is over

    assert "1 held for work under way" in campus.alice.api("POST", f"{CREATE}/101/status/start").reason
    campus.gateway.settle()
    assert (holds_in(cluster), usage_of(cluster, ALICE)["instances"]) == ([], 2 + len(params))


def test_a_reboot_applies_pending_changes_that_were_paid_for_and_keeps_its_room(campus):
    guests = [guest(100, kind="lxc", status="running", cores=2, pending={"cores": 4}), guest(101)]
    campus.open({"running": {"cores": 4}}, guests=guests, task_seconds=60)

    campus.alice.data("POST", "/nodes/node1/lxc/100/status/reboot")
    campus.cluster.guests[100].state = "stopped"  # halfway through

    assert "4 held for work under way" in campus.alice.api("POST", "/nodes/node1/qemu/101/status/start").reason
    campus.gateway.settle()
    assert (campus.config(100)["cores"], campus.cluster.guests[100].running) == (4, True)


@pytest.mark.parametrize("action", ["start", "resume"])
@pytest.mark.parametrize(("limit", "status"), [(3, 400), (4, 200)])
def test_a_stopped_vm_is_no_free_start_while_it_is_backed_up(campus, action, limit, status):
    cluster = campus.open({**ROOMY, "running": {"cores": limit}}, **STATE, task_seconds=60).cluster
    cluster.call("POST", "/nodes/node1/vzdump", vmid="100", storage="local")
    campus.alice.data("POST", f"{CT}/status/start")  # 2 cores with this, as the backup's process is not counted

    reply = campus.alice.api("POST", f"{VM}/status/{action}")

    campus.gateway.settle()
    assert (reply.status_code, cluster.guests[100].running) == (status, status == 200)


@pytest.mark.parametrize(
    ("call", "params"),
    [
        ("POST /nodes/node1/qemu/105/template", {}),  # a template counts in full, before and after
        (f"POST {LIVE}/snapshot", {"snapname": "disks"}),
        (f"POST {LIVE}/status/suspend", {}),
        (f"POST {LIVE}/status/stop", {}),
        (f"DELETE {CT}", {}),
        (f"PUT {VM}/config", {"cores": 1, "name": "smaller", "description": "a=b;c&d+\né"}),
    ],
)
def test_what_adds_nothing_passes_far_over_quota(campus, call, params):
    campus.open({"cores": 1, "disk-gib": {"tank": 1}}, **STATE)

    campus.alice.data(*call.split(), **params)

    [sent] = [request for request in campus.pve.writes if request.identity == f"{ALICE}!cli"]
    assert sent.params.items() >= {name: str(value) for name, value in params.items()}.items()


@pytest.mark.parametrize(
    ("call", "params", "why"),
    [
        (f"POST {VM}/monitor", {"command": "info"}, "plug in CPUs"),
        (f"POST {VM}/hotplug", {}, "does not know this route"),
        (f"PUT {VM}/config", {"args": "-m 65536"}, "Cannot price the parameter args"),
        (f"PUT {VM}/config", {"turbo": "1"}, "Cannot price the parameter turbo"),
        ("POST /nodes/node1/startall", {"force": 1}, "Name the guests"),
        ("POST /nodes/node1/startall", {"vms": "100"}, "guest 100 has `onboot` off, and the call has no `force`"),
        ("POST /nodes/node1/suspendall", {"vms": "101"}, "guest 101 is a container"),
        ("POST /nodes/node2/vzdump", {"vmid": "100"}, "guest 100 is not on node node2"),
        ("POST /nodes/node1/vzdump", {"all": 1}, "Name the guests"),
        ("POST /nodes/localhost/qemu", {"vmid": 200}, "Name the node"),
    ],
)
def test_what_cannot_be_priced_is_refused_by_name(campus, call, params, why):
    reply = campus.open(ROOMY, **STATE).alice.api(*call.split(), **params)

    assert reply.status_code == 400
    assert call in reply.reason
    assert why in reply.reason
    assert campus.pve.writes == []
