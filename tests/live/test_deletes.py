"""A delete through the gateway leaves no volume that counts for nobody."""

import pytest

from tests.live.api import RefusedError
from tests.live.sandbox import skip_if_unsupported


def test_proxmox_leaves_the_base_disk_of_a_former_template_and_so_the_gateway_refuses(new_sandbox, gateway):
    box = new_sandbox()
    user = box.log_in(at=gateway)
    vmid = box.vm(scsi0=f"{box.storage}:0.125")
    template = box.path(vmid)
    user.run("POST", f"{template}/template")
    with skip_if_unsupported():
        user.run("POST", f"{template}/clone", newid=box.new_vmid())
    user.run("PUT", f"{template}/config", delete="template")

    with pytest.raises(RefusedError, match="may have linked clones"):
        user.run("DELETE", template, **{"destroy-unreferenced-disks": 1})
    box.api.run("DELETE", template, **{"destroy-unreferenced-disks": 1})
    assert len(box.api.volumes(box.node, box.storage, vmid)) == 1
