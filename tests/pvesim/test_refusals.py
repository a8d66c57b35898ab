"""What Proxmox VE 9.2's own daemons accept and refuse, beyond the recordings."""

import pytest

from tests.pvesim import ApiError, Cluster
from tests.pvesim.formats import GIB

NODE, TEMPLATE = "/nodes/node1", "local:vztmpl/alpine.tar.gz"
TOKEN, ROOT = "root@pam!demo", "root@pam"
SUBVOLUME = {"vmid": 300, "filename": "subvol-300-disk-0.subvol"}


@pytest.fixture
def cluster():
    container = {"template": 1, "unprivileged": 1, "rootfs": "files:200/base-200-disk-0.raw,size=1G"}
    state = {
        "storages": {"tank": {}, "files": {"type": "dir", "content": "images,rootdir"}},
        "guests": [
            {"vmid": 100, "config": {"scsi0": "tank:vm-100-disk-0,size=2GiB"}},
            {"vmid": 200, "type": "lxc", "config": container},
        ],
        "volumes": {TEMPLATE: 1000},
    }
    return Cluster(state)


def test_a_config_may_spell_a_size_in_gib_and_a_resize_may_not(cluster):
    assert cluster.call("GET", f"{NODE}/storage/tank/content")[0]["size"] == 2 * GIB
    cluster.call("PUT", f"{NODE}/qemu/100/config", scsi0="tank:vm-100-disk-0,size=512MiB")
    assert cluster.handle("PUT", f"{NODE}/qemu/100/resize", {"disk": "scsi0", "size": "3GiB"}, TOKEN).status == 400


def test_a_container_in_a_folder_has_full_clones_only(cluster):
    with pytest.raises(ApiError, match=r"Linked clone feature for 'files:200/base-200-disk-0\.raw' is not available"):
        cluster.call("POST", f"{NODE}/lxc/200/clone", newid=201)
    cluster.call("POST", f"{NODE}/lxc/200/clone", newid=201, full=1)


def test_a_subvolume_in_a_folder_has_no_size(cluster):
    content = f"{NODE}/storage/files/content"
    with pytest.raises(ApiError, match="does not support subvol quotas"):
        cluster.call("POST", content, **SUBVOLUME, format="subvol", size="1G")
    with pytest.raises(ApiError, match="wrong extension for format"):
        cluster.call("POST", content, **SUBVOLUME, size="1G")
    cluster.call("POST", f"{NODE}/lxc", vmid=300, ostemplate=TEMPLATE, rootfs="files:0")
    cluster.finish_tasks()
    assert cluster.call("GET", f"{NODE}/lxc/300/config")["rootfs"] == "files:300/subvol-300-disk-0.subvol,size=0T"


@pytest.mark.parametrize(
    ("path", "params", "status"),
    [
        ("lxc", {"vmid": 300, "ostemplate": TEMPLATE, "storage": "tank", "rootfs": "2"}, 500),
        ("qemu/100/status/start", {"force-cpu": "host"}, 400),
        ("qemu/100/status/start", {"stateuri": "unix"}, 400),
    ],
)
def test_what_is_for_root_is_not_for_its_token(cluster, path, params, status):
    refusal = cluster.handle("POST", f"{NODE}/{path}", dict(params), TOKEN)
    assert (refusal.status, "Only root" in f"{refusal.reason} {refusal.errors}") == (status, True)
    assert cluster.handle("POST", f"{NODE}/{path}", dict(params), ROOT).status == 200
