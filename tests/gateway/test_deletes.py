"""No delete leaves a volume that counts for nobody, also where Proxmox only warns that it cannot free one."""

import pytest

from tests.gateway.campus import CREATE
from tests.support.lab import GIB, guest

PURGE = {"destroy-unreferenced-disks": 1}
DISK, BASE = "tank:vm-100-disk-0", "tank:base-100-disk-0"


def delete(campus, vmid, **params):
    reply = campus.alice.api("DELETE", f"{CREATE}/{vmid}", **params)
    campus.gateway.settle()
    assert (vmid in campus.cluster.guests) == (reply.status_code != 200)
    return reply.reason


@pytest.mark.parametrize("params", [{}, PURGE])
@pytest.mark.parametrize("config", [{}, {"scsi0": DISK}])
def test_a_disk_that_another_guest_uses_must_be_detached_first(campus, config, params):
    campus.open(guests=[guest(100, **config), guest(101, scsi0=DISK)], volumes={DISK: GIB})
    assert f"could leave {DISK} behind: guest 101 uses it. Detach it" in delete(campus, 100, **params)
    campus.alice.data("PUT", f"{CREATE}/101/config", delete="scsi0")
    assert delete(campus, 100, **PURGE) == "OK"


@pytest.mark.parametrize("disguise", [{"delete": "template"}, {"scsi0": f"{BASE},media=cdrom"}])
def test_a_base_disk_does_not_outlive_a_template_in_disguise(campus, disguise):
    campus.open(guests=[guest(100, template=1, scsi0=f"{BASE},size=1G")])
    campus.alice.data("POST", f"{CREATE}/100/clone", newid=101)
    campus.gateway.settle()
    campus.alice.data("PUT", f"{CREATE}/100/config", **disguise)
    assert f"could leave {BASE} behind: it is a template's disk" in delete(campus, 100, **PURGE)


def test_a_template_and_its_linked_clone_can_be_deleted(campus):
    campus.open(guests=[guest(100, template=1, scsi0=f"{BASE},size=1G")])
    campus.alice.data("POST", f"{CREATE}/100/clone", newid=101)
    campus.gateway.settle()
    assert [delete(campus, 101), delete(campus, 100)] == ["OK", "OK"]
    assert campus.cluster.call("GET", "/nodes/node1/storage/tank/content") == []


@pytest.mark.parametrize(
    ("config", "left"), [({}, "tank:vm-100-state-lost"), ({"scsi0": "nas:101/data.raw"}, "nas:100/data.raw")]
)
def test_a_name_alone_does_not_make_a_volume_go_with_its_guest(campus, config, left):
    state = {"storages": {"tank": {}, "nas": {"type": "nfs"}}, "volumes": {left: GIB, "nas:101/data.raw": GIB}}
    campus.open(guests=[guest(100, **config), guest(101)], **state)
    assert f'{left}. Tick "Destroy unreferenced disks"' in delete(campus, 100)
