"""Calls that work without the gateway work through it, however their names and parameters are spelt."""

import pytest

from tests.gateway.campus import ALICE, CREATE
from tests.support.lab import GIB, check, creation, denied_on, guest, usage_of

ISO, IMAGE, OS = "nas:iso/tf-ci-vm-1.iso", "nas:0/cloud.qcow2", "nas:vztmpl/base-12-1.tar.zst"
STATE = {
    "storages": {"tank": {"type": "zfspool"}, "nas": {"type": "nfs", "content": "images,iso,vztmpl"}},
    "volumes": {ISO: 1000, IMAGE: 3 * GIB, OS: 1000},
    "guests": [guest(100, cores=1, scsi0="tank:vm-100-disk-0,size=1G")],
}


def with_role(campus, role):
    return campus.open(**STATE, acl=[{"path": "/storage/nas", "user": ALICE, "role": role}])


@pytest.mark.parametrize(
    ("path", "params"),
    [
        (CREATE, {"vmid": 200, "ide2": f"{ISO},media=cdrom"}),
        (CREATE, {"vmid": 200, "cdrom": "none,media=cdrom"}),
        (f"{CREATE}/100/clone", {"newid": 200, "target": "localhost"}),
    ],
)
def test_what_only_looks_like_another_guest_or_node_passes(campus, path, params):
    with_role(campus, "PVEDatastoreUser").alice.data("POST", path, **params)
    assert campus.cluster.guests[200].node == "node1"


def test_an_image_of_no_guest_is_imported_at_its_size_by_whoever_may_read_it(campus):
    params = {"vmid": 200, "scsi0": f"tank:0,import-from={IMAGE}"}
    assert "Datastore.Allocate on nas" in with_role(campus, "PVEDatastoreUser").alice.api("POST", CREATE, **params).text
    with_role(campus, "PVEDatastoreAdmin").alice.data("POST", CREATE, **params)
    assert usage_of(campus.cluster, ALICE)["disk_gib"] == {"tank": 4}
    assert campus.gateway.audit[0]["growth"]["disk_gib"] == {"tank": 3}


def test_a_new_container_is_unprivileged_whatever_the_versions_default(campus):
    params = {"vmid": 200, "ostemplate": OS, "cores": 1, "rootfs": "tank:1"}
    refused = with_role(campus, "PVEDatastoreUser").alice.api("POST", "/nodes/node1/lxc", unprivileged=0, **params)
    assert "only an admin may make a privileged container" in refused.text
    campus.alice.data("POST", "/nodes/node1/lxc", **params)
    (sent,) = (request for request in campus.pve.writes if request.path.endswith("/lxc"))
    assert sent.params["unprivileged"] == "1"


def test_a_stopped_guest_needs_no_room_on_its_node_until_it_starts(campus):
    busy = guest(300, "uq-bob", status="running", memory=4096)
    campus.open(nodes={"node1": {"memory_mib": 4096}}, guests=[*STATE["guests"], busy])
    assert not campus.pve.module("cows_host_settings", platform="proxmox", node="node1")["failed"]
    campus.alice.data("POST", CREATE, vmid=200)
    campus.alice.data("POST", f"{CREATE}/100/clone", newid=201)
    campus.gateway.settle()
    campus.alice.data("PUT", f"{CREATE}/200/config", memory=1024)
    for path, params in ((f"{CREATE}/200/status/start", {}), (CREATE, {"vmid": 202, "start": 1})):
        assert "node1" in campus.alice.api("POST", path, **params).reason
    assert not campus.cluster.guests[200].running
    assert denied_on(check(campus.pve, ALICE, request=creation(202))) == ["memory capacity:node1"]


@pytest.mark.parametrize("role", ["PVEDatastoreUser", "PVEDatastoreAdmin"])
def test_a_volume_for_no_guest_is_made_only_by_whoever_can_remove_it(campus, role):
    state = {
        "storages": {"tank": {}, "uq-alice": {}},
        "acl": [{"path": "/storage/uq-alice", "user": ALICE, "role": role}],
    }
    alice, content = campus.open({"disk-gib": {"uq-alice": 50}}, **state).alice, "/nodes/node1/storage/uq-alice/content"
    reply = alice.api("POST", content, vmid=9999, filename="vm-9999-pvc-1", size="40G")
    if role == "PVEDatastoreUser":
        assert "you could neither list nor remove" in reply.reason
    else:
        assert usage_of(campus.cluster, ALICE)["disk_gib"] == {"uq-alice": 40}
        (volume,) = alice.data("GET", content)
        alice.data("DELETE", f"{content}/{volume['volid']}")
    assert campus.cluster.call("GET", content) == []


def test_a_start_whose_device_is_in_use_says_so(campus):
    guests = [guest(100, hostpci0="mapping=gpu"), guest(101, status="running", hostpci0="mapping=gpu")]
    campus.open({"pci": {"gpu": 2}}, guests=guests, mappings={"gpu": {"node1": ["0000:01:00"]}})
    denial = campus.alice.api("POST", f"{CREATE}/100/status/start")
    assert denial.status_code == 400
    assert "PCI device gpu on node node1 is in use by guest 101. Shut that down first" in denial.reason
