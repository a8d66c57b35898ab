"""What Proxmox lets a provisioned user do with their own login."""

import pytest

from tests.live.api import RefusedError
from tests.live.sandbox import succeed


def test_a_self_service_user_builds_in_their_own_pool_and_the_audit_sees_the_excess(new_sandbox, box):
    mine = new_sandbox()
    user, vmid = mine.log_in(cores=2), mine.new_vmid()
    create, config = f"/nodes/{mine.node}/qemu", mine.vm_config(vmid=vmid, cores=3, scsi0=f"{mine.storage}:0.25")
    for elsewhere in ({}, {"pool": box.pool}):
        with pytest.raises(RefusedError, match="403"):
            user.run("POST", create, **config, **elsewhere)
    with pytest.raises(RefusedError, match="403"):
        user.run("PUT", "/pools", poolid=mine.pool, comment="no record")
    user.run("POST", create, **config, pool=mine.pool)
    findings = succeed("quota_info", users=[mine.user])["findings"]
    assert "over_quota" in [finding["code"] for finding in findings]


def test_tags_can_be_given_only_once_a_guest_exists(new_sandbox):
    box = new_sandbox()
    user, create = box.log_in(), f"/nodes/{box.node}/qemu"
    with pytest.raises(RefusedError, match=r"VM\.Config\.Options"):
        user.run("POST", create, **box.vm_config(vmid=box.new_vmid(), pool=box.pool, tags="web"))
    user.run("PUT", f"{box.path(box.vm())}/config", tags="web")


def test_a_gated_user_can_neither_create_nor_grow(new_sandbox):
    box = new_sandbox()
    user, vmid = box.log_in(access="gated"), box.vm()
    assert user.get(f"{box.path(vmid)}/config")["cores"] == 1
    with pytest.raises(RefusedError, match="403"):
        user.run("PUT", f"{box.path(vmid)}/config", cores=2)
    with pytest.raises(RefusedError, match="403"):
        user.run("POST", f"/nodes/{box.node}/qemu", **box.vm_config(vmid=box.new_vmid(), pool=box.pool))


def test_provisioning_again_changes_nothing_and_offboarding_keeps_the_guests(box):
    assert not box.provision()["changed"]
    vmid = box.vm()
    succeed("pve_user_quota", users=[box.user], state="absent")
    assert box.api.guests()[vmid]["pool"] == box.pool
    assert [entry for entry in box.api.get("/access/acl") if entry["ugid"] == box.user] == []
    assert not box.admit(resources={"cores": 1})["admitted"]
