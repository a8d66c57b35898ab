"""A transfer is denied just over quota, admitted at it, and priced at what it then adds."""

from tests.live.sandbox import succeed
from tests.support.harness import run_module


def test_a_guest_in_no_pool_is_transferred_if_it_fits(box):
    vmid = box.vm(cores=3, scsi0=f"{box.storage}:0.25")
    before = box.usage()
    box.api.run("PUT", "/pools", poolid=box.pool, vms=vmid, delete=1)
    box.provision(cores=2)
    denial = run_module("pve_transfer", {"vmids": [vmid], "user": box.user})
    assert (denial["failed"], denial["admitted"], box.usage()["instances"]) == (True, False, 0)

    box.provision(cores=3)
    result = succeed("pve_transfer", vmids=[vmid], user=box.user)

    assert (result["moved"], box.usage(), box.holds()) == ({str(vmid): None}, before, [])
    assert (result["growth"]["cores"], result["growth"]["disk_gib"]) == (3, {box.storage: 0.25})
    assert not succeed("pve_transfer", vmids=[vmid], user=box.user)["changed"]
