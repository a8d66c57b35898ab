"""What a provisioned user can and cannot do, tried as that user."""

import pytest

from tests.support.provisioning import Site, guest

ALICE, BOB, GUS = "alice@ldap", "bob@ldap", "gus@ldap"
QEMU = "/nodes/node1/qemu"
STATE = {
    "guests": [
        guest(200, "uq-bob", cores=1),
        guest(300, "uq-gus", cores=1, scsi0="tank:vm-300-disk-0,size=1G"),
        guest(9000, None, template=1, net0="virtio,bridge=vmbr0", scsi0="tank:base-9000-disk-0,size=2G"),
        guest(9001, None, template=1),
    ],
    "volumes": {"local:iso/debian.iso": 2**20},
    "vnets": {"lab1": "campus"},
}
POLICY = {
    "private-storage": {"parent": "tank/users"},
    "defaults": {
        "cores": 8,
        "private-disk-gib": 50,
        "allowed-bridges": ["vmbr0", "lab1"],
        "media-storages": ["local"],
        "templates": [9000],
    },
    "users": {ALICE: {"disk-gib": {"tank": 10}}, BOB: {}, GUS: {"access": "gated"}},
}


@pytest.fixture
def site():
    site = Site(STATE)
    assert site.provision(policy=POLICY)["warnings"] == []
    return site


def allowed(site, user, method, path, params):
    reply = site.cluster.handle(method, path, params, user)
    assert reply.status in (200, 403), reply
    site.cluster.finish_tasks()
    return reply.status == 200


def seen(site, user):
    return {row["vmid"] for row in site.cluster.call("GET", "/cluster/resources", identity=user, type="vm")}


def test_a_self_service_user_builds_a_usable_vm_and_sees_nobody_elses(site):
    parts = {
        "scsi0": "uq-alice:8",
        "ide2": "local:iso/debian.iso,media=cdrom",
        "net0": "virtio,bridge=vmbr0,tag=7",
        "net1": "virtio,bridge=lab1",
    }
    clone = {"newid": 101, "pool": "uq-alice", "full": 1, "storage": "uq-alice"}
    assert allowed(site, ALICE, "POST", QEMU, {"vmid": 100, "pool": "uq-alice", "cores": 2, **parts})
    assert allowed(site, ALICE, "POST", f"{QEMU}/9000/clone", clone)
    assert allowed(site, ALICE, "POST", f"{QEMU}/100/status/start", {})
    assert allowed(site, ALICE, "POST", f"{QEMU}/100/vncproxy", {})
    assert site.get(f"{QEMU}/100/config").keys() >= parts.keys()
    assert seen(site, ALICE) == {100, 101, 9000}
    assert [row["poolid"] for row in site.cluster.call("GET", "/pools", identity=ALICE)] == ["uq-alice"]


@pytest.mark.parametrize(
    ("method", "path", "params"),
    [
        ("POST", QEMU, {"vmid": 100}),
        ("POST", QEMU, {"vmid": 100, "pool": "uq-bob"}),
        ("POST", QEMU, {"vmid": 100, "pool": "uq-alice/sub"}),
        ("POST", QEMU, {"vmid": 100, "pool": "uq-alice", "scsi0": "tank:1"}),
        ("POST", QEMU, {"vmid": 100, "pool": "uq-alice", "scsi0": "uq-bob:1"}),
        ("POST", QEMU, {"vmid": 100, "pool": "uq-alice", "net0": "virtio,bridge=vmbr1"}),
        ("POST", f"{QEMU}/9000/clone", {"newid": 100, "full": 1, "storage": "uq-alice"}),
        ("POST", f"{QEMU}/9001/clone", {"newid": 100, "pool": "uq-alice"}),
        ("PUT", f"{QEMU}/9000/config", {"cores": 2}),
        ("GET", f"{QEMU}/200/config", {}),
        ("PUT", "/pools", {"poolid": "uq-alice", "comment": "no limits"}),
        ("POST", "/pools", {"poolid": "uq-alice/other"}),
    ],
)
def test_a_self_service_user_stays_within_their_own(site, method, path, params):
    site.cluster.call("POST", "/pools", poolid="uq-alice/sub")
    assert not allowed(site, ALICE, method, path, params)


def test_a_gated_user_has_a_console_and_power(site):
    assert site.grants(GUS) == {("UQ-Gated", "/pool/uq-gus")}
    for action in ("status/start", "vncproxy", "status/stop"):
        assert allowed(site, GUS, "POST", f"{QEMU}/300/{action}", {})
    assert seen(site, GUS) == {300}


@pytest.mark.parametrize(
    ("method", "path", "params"),
    [
        ("POST", QEMU, {"vmid": 301, "pool": "uq-gus"}),
        ("POST", f"{QEMU}/300/clone", {"newid": 301, "pool": "uq-gus"}),
        ("PUT", f"{QEMU}/300/config", {"cores": 2}),
        ("PUT", f"{QEMU}/300/config", {"memory": 2048}),
        ("PUT", f"{QEMU}/300/config", {"scsi1": "uq-gus:1"}),
        ("PUT", f"{QEMU}/300/resize", {"disk": "scsi0", "size": "+1G"}),
        ("POST", f"{QEMU}/300/snapshot", {"snapname": "first"}),
        ("POST", "/nodes/node1/storage/uq-gus/content", {"vmid": 300, "filename": "vm-300-disk-9", "size": "1G"}),
    ],
)
def test_a_gated_user_can_neither_create_nor_grow(site, method, path, params):
    assert not allowed(site, GUS, method, path, params)
