"""Through the gateway, the calls in which Proxmox does other than they seem to say."""

import pytest

from tests.live.api import RefusedError


@pytest.fixture
def box(new_sandbox):
    return new_sandbox()


@pytest.fixture
def user(box, gateway):
    return box.log_in(at=gateway)


def volume_in(box, vmid, slot):
    return box.api.get(f"{box.path(vmid)}/config")[slot].partition(",")[0]


@pytest.mark.parametrize(("label", "more"), [(",media=cdrom", {}), ("", {"boot": "order=sata5"})])
def test_a_forced_delete_pays_for_no_new_disk(box, user, label, more):
    vmid = box.vm(scsi0=f"{box.storage}:1")
    box.provision(**{"disk-gib": {box.storage: 1}})
    user.run("PUT", f"{box.path(vmid)}/config", scsi0=volume_in(box, vmid, "scsi0") + label)
    with pytest.raises(RefusedError, match="not fit"):
        user.run("PUT", f"{box.path(vmid)}/config", delete="scsi0", force=1, scsi1=f"{box.storage}:1", **more)
    assert box.usage()["disk_gib"][box.storage] == 1


def test_a_disk_that_is_only_named_like_a_cloud_init_drive_is_cloned_at_its_size(box, user):
    if box.api.get(f"/storage/{box.storage}").get("path"):
        pytest.skip("a file storage takes no such name")
    vmid, content = box.vm(), f"/nodes/{box.node}/storage/{box.storage}/content"
    volume = user.call("POST", content, vmid=vmid, filename=f"vm-{vmid}-cloudinit.x", size="1G")
    user.run("PUT", f"{box.path(vmid)}/config", scsi0=volume)
    box.provision(**{"disk-gib": {box.storage: 1.5}})
    with pytest.raises(RefusedError, match="not fit"):
        user.run("POST", f"{box.path(vmid)}/clone", newid=box.new_vmid())


def test_a_containers_size_cannot_be_understated(box, user):
    vmid = box.container()
    volume = volume_in(box, vmid, "rootfs")
    with pytest.raises(RefusedError, match="says size=1M"):
        user.run("PUT", f"{box.path(vmid)}/config", rootfs=f"{volume},size=1M")
    user.run("PUT", f"{box.path(vmid)}/config", rootfs=f"{volume},size=1048576K,mountoptions=noatime")


def test_an_empty_cd_drive_and_a_clone_to_localhost_pass(box, user):
    vmid, clone = box.new_vmid(), box.new_vmid()
    user.run("POST", f"/nodes/{box.node}/qemu", **box.vm_config(vmid=vmid, cdrom="none,media=cdrom"))
    user.run("POST", f"{box.path(vmid)}/clone", newid=clone, name=box.name, target="localhost")
    assert box.api.guests()[clone]["node"] == box.node


def test_a_new_container_is_unprivileged(box, user):
    vmid, path = box.new_vmid(), f"/nodes/{box.node}/lxc"
    config = {key: value for key, value in box.container_config(vmid=vmid).items() if key != "unprivileged"}
    with pytest.raises(RefusedError, match="only an admin"):
        user.run("POST", path, unprivileged=0, **config)
    user.run("POST", path, **config)
    assert box.api.get(f"{box.path(vmid)}/config")["unprivileged"] == 1


def test_a_pinned_vlan_binds_in_the_gateway_and_in_the_acl(box, user):
    bridges = box.api.get(f"/nodes/{box.node}/network", type="any_bridge") or pytest.skip("the node has no bridge")
    bridge, vmid = bridges[0]["iface"], box.vm()
    box.provision(**{"allowed-bridges": [f"{bridge}/20-21"]})
    config = f"{box.path(vmid)}/config"
    assert bridge in [each["iface"] for each in user.get(f"/nodes/{box.node}/network", type="any_bridge")]
    user.run("PUT", config, net0=f"virtio,bridge={bridge},tag=20,trunks=21")
    for options in (",tag=999", ",tag=20,trunks=22", ",trunks=21", ""):
        with pytest.raises(RefusedError, match="allows only bridge"):
            user.run("PUT", config, net0=f"virtio,bridge={bridge}{options}")
    granted = {entry["path"] for entry in box.api.get("/access/acl") if entry["ugid"] == box.user}
    assert {path.partition(bridge)[2] for path in granted if path.startswith("/sdn")} == {"/20", "/21"}
