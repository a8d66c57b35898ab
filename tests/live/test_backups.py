"""The backups of a guest that its user deletes through the gateway."""

import pytest

from tests.live.api import RefusedError


@pytest.mark.parametrize("kind", ["qemu", "lxc"])
def test_a_deleted_guests_backups_stay_its_owners(new_sandbox, gateway, kind):
    box, other = new_sandbox(), new_sandbox()
    storage = box.need("backup_storage")
    ann, finn = (each.log_in(at=gateway, **{"backup-storages": [storage]}) for each in (box, other))
    vmid = box.vm(scsi0=f"{box.storage}:1") if kind == "qemu" else box.container()
    guests = f"/nodes/{box.node}/{kind}"
    ann.run("POST", f"/nodes/{box.node}/vzdump", vmid=vmid, storage=storage)
    ann.run("DELETE", f"{guests}/{vmid}")

    (listed,) = ann.send("GET", "/userquota/api/backups").json()["deleted_guests"]
    archive = listed["backups"][0]["volid"]
    assert (box.usage()["backups"], other.usage()["backups"]) == (1, 0)
    with pytest.raises(RefusedError, match="as the backups of a deleted guest"):
        finn.get("/cluster/nextid", vmid=vmid)
    with pytest.raises(RefusedError, match="is kept for the backups"):
        finn.run("POST", f"/nodes/{box.node}/qemu", **other.vm_config(vmid=vmid))

    source = {"archive": archive} if kind == "qemu" else {"ostemplate": archive, "restore": 1}
    ann.run("POST", guests, vmid=vmid, storage=box.storage, **source)
    assert box.api.guests()[vmid]["pool"] == box.pool
    box.wait_for_release()
    ann.run("DELETE", f"{guests}/{vmid}")

    reply = ann.send("DELETE", f"/userquota/api/backups/{archive}")
    assert reply.ok, reply.reason
    assert box.api.volumes(box.node, storage, vmid) == []
    assert vmid not in box.api.guests()
    assert f"uq/retired/v{vmid}" not in box.api.pools()


def test_a_delete_leaves_no_volume_behind(new_sandbox, gateway):
    box = new_sandbox()
    user, vmid = box.log_in(at=gateway), box.vm(scsi0=f"{box.storage}:1")
    content = f"/nodes/{box.node}/storage/{box.storage}/content"
    user.call("POST", content, vmid=vmid, filename=f"vm-{vmid}-disk-9", size="1G")

    with pytest.raises(RefusedError, match="Destroy unreferenced disks"):
        user.run("DELETE", box.path(vmid))
    user.run("DELETE", box.path(vmid), **{"destroy-unreferenced-disks": 1})
    assert box.api.volumes(box.node, box.storage, vmid) == []
