"""A purge of one throw-away policy, which keeps a last backup of each guest."""

import requests

from tests.live.sandbox import skip_if_unsupported, succeed


def locked(box):
    """Put the user in a policy of their own, so that the purge can select nobody else."""
    box.provision(expires="2020-01-01")
    policy = {"name": box.name, "users": {box.user: {"cores": 4, "expires": "2020-01-01"}}}
    succeed("pve_user_quota", policy=policy, take_over=True)
    succeed("pve_expiry", users=[box.user])
    return {"policies": [box.name], "after_days": 0, "confirm": True}


def test_each_guest_goes_after_a_backup_that_can_be_restored(box, request):
    storage, disk = box.need("backup_storage"), f"{box.storage}:0.01"
    vm, container = box.vm(scsi0=disk, scsi1=f"{disk},backup=0"), box.container(mp0=f"{box.storage}:1,mp=/srv")
    box.api.run("POST", f"/nodes/{box.node}/vzdump", vmid=vm, storage=storage)

    def unprotect():
        for volid in (each for vmid in (vm, container) for each in box.api.volumes(box.node, storage, vmid)):
            path = f"/nodes/{box.node}/storage/{storage}/content/{requests.utils.quote(volid, safe='')}"
            box.api.call("PUT", path, protected=0)

    request.addfinalizer(unprotect)
    order = locked(box)
    assert succeed("pve_purge", **{**order, "after_days": 30})["changes"] == {}
    made = succeed("pve_purge", **order, backup_storage=storage)["backups"]

    assert ({vm, container} & box.api.guests().keys(), box.pool in box.api.pools()) == (set(), False)
    for vmid in (vm, container):
        assert box.api.volumes(box.node, storage, vmid) == [made[str(vmid)]]
        assert f"uq/retired/v{vmid}" in box.api.pools()
    box.api.run("POST", f"/nodes/{box.node}/qemu", vmid=vm, archive=made[str(vm)], storage=box.storage)
    assert len(box.api.volumes(box.node, box.storage, vm)) == 2


def test_a_template_stays_for_as_long_as_another_has_a_linked_clone(box, new_sandbox):
    other = new_sandbox()
    other.provision()
    template, clone = box.vm(scsi0=f"{box.storage}:0.01"), other.new_vmid()
    box.api.run("POST", f"{box.path(template)}/template")
    with skip_if_unsupported():
        box.api.run("POST", f"{box.path(template)}/clone", newid=clone, pool=other.pool, full=0)
    order = locked(box)
    if "base-" in box.api.get(f"{box.path(clone)}/config")["scsi0"]:  # on LVM-thin, a clone needs no base
        assert f"guest {clone} depends on it" in " ".join(succeed("pve_purge", **order)["warnings"])
    box.api.run("DELETE", box.path(clone))
    succeed("pve_purge", **order)
    assert (template in box.api.guests(), box.api.volumes(box.node, box.storage, template)) == (False, [])
