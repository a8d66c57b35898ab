"""No credit for what Proxmox may not free, and no trust in what a user can falsify."""

import pytest

from ansible_collections.userquota.core.plugins.module_utils._core.errors import BadRequestError, RefusedError
from ansible_collections.userquota.core.plugins.module_utils._core.footprint import VolumeId
from ansible_collections.userquota.core.plugins.module_utils._pve.api.volume_names import owner_of
from tests.integration.pricing.test_proxmox_quirks import STORAGES, TEMPLATE, create, denied, lab, verdict
from tests.pvesim import Cluster
from tests.pvesim.errors import ApiError
from tests.support.lab import ALICE, GIB, ROOMY, guest, state_with, usage_of

VM, CT = "/nodes/node1/qemu/100", "/nodes/node1/lxc/200"
DISK = "tank:vm-100-disk-0,size=10G"
ARCHIVE = "nas:backup/vzdump-qemu-100-2026_01_01-00_00_00.vma"


@pytest.mark.parametrize(("label", "more"), [(",media=cdrom", {}), ("", {"boot": "order=sata5"})])
def test_a_forced_delete_pays_for_no_new_disk(label, more):
    cluster = lab([guest(100, scsi0=DISK + label)], gib=10)
    swap = {"delete": "scsi0", "force": 1, "scsi1": "tank:10", **more}
    assert denied(verdict(cluster, "update", 100, **swap)) == ["disk.tank"]
    assert verdict(cluster, "update", 100, delete="scsi0", force=1).admitted
    if more:
        with pytest.raises(ApiError, match="invalid bootorder"):
            cluster.call("PUT", f"{VM}/config", **swap)
    else:
        cluster.call("PUT", f"{VM}/config", **swap)
    assert usage_of(cluster)["disk_gib"] == {"tank": 20}


@pytest.mark.parametrize(("old", "new"), [({"cores": 1}, {"cores": 2, "smp": 3}), ({"cores": 2}, {"smp": 3})])
def test_smp_that_a_failure_leaves_pending_is_charged_times_the_cores(old, new):
    cluster, update = lab([guest(100, **old)]), {**new, "boot": "order=sata5"}
    charged = old["cores"] + verdict(cluster, "update", 100, **update).growth["cores"]
    with pytest.raises(ApiError, match="invalid bootorder"):
        cluster.call("PUT", f"{VM}/config", **update)
    assert charged == usage_of(cluster)["cores"] == 6


def test_a_pending_volume_that_is_dropped_pays_for_no_other():
    container = guest(100, kind="lxc", status="running", cores=1, pending={"mp0": "tank:90,mp=/a"})
    found = verdict(lab([container]), "update", 100, revert="mp0", mp1="tank:90,mp=/b")
    assert found.growth["disk_gib"] == {"tank": 90}


def test_a_move_within_a_storage_needs_room_for_the_copy():
    cluster = lab([guest(100, scsi0="nas:100/vm-100-disk-0.raw,size=10G")], gib=10)
    move = {"disk": "scsi0", "storage": "nas", "format": "qcow2", "delete": 1}
    assert denied(verdict(cluster, "move_disk", 100, **move)) == ["disk.nas"]


@pytest.mark.parametrize(
    ("guests", "growth"),
    [
        ([guest(100, scsi0=DISK)], {}),
        ([guest(100, scsi0=f"{DISK},media=cdrom")], {"tank": 10}),
        ([guest(100, scsi0=DISK), guest(101, status="running", scsi0=DISK)], {"tank": 10}),
        ([guest(100, template=1, scsi0="tank:base-100-disk-0,size=10G")], {"tank": 10}),
    ],
    ids=["freed", "a CD", "busy", "a base"],
)
def test_a_restore_gets_credit_only_for_what_it_is_sure_to_free(guests, growth):
    cluster = lab(guests, volumes={ARCHIVE: {"size": 1, "config": {"scsi0": DISK}}})
    assert verdict(cluster, "restore", 100, archive=ARCHIVE, force=1).growth["disk_gib"] == growth


NICS = {"net0": "virtio,bridge=vmbr0,rate=9", "net1": "virtio,bridge=vmbr0,rate=1"}


@pytest.mark.parametrize(
    ("status", "config", "change", "dimension"),
    [
        ("stopped", NICS, {"net0": NICS["net1"], "net1": NICS["net0"]}, "net-rate"),
        ("running", NICS, {"delete": "net0", "net2": NICS["net0"]}, "net-rate"),
        ("stopped", NICS, {"delete": "net0", "net2": NICS["net0"]}, None),
        ("stopped", {"hostpci0": "mapping=gpu"}, {"hostpci0": "mapping=nic", "hostpci1": "mapping=gpu"}, "pci.gpu"),
        ("stopped", {"hostpci0": "mapping=gpu"}, {"hostpci0": "mapping=gpu,pcie=1"}, None),
        ("stopped", {"cores": 16, "sockets": 1}, {"cores": 4, "sockets": 4, "boot": "order=sata5"}, "cores"),
    ],
)
def test_an_update_is_charged_for_stopping_halfway(status, config, change, dimension):
    cluster = lab([guest(100, status=status, **config)], cores=16, pci={"gpu": 1, "nic": 1}, **{"net-rate": 10})
    assert denied(verdict(cluster, "update", 100, **change)) == ([dimension] if dimension else [])


@pytest.mark.parametrize(
    ("kind", "slot", "name", "gib"),
    [
        ("qemu", "scsi0", "thin:vm-100-cloudinit.x", 9),
        ("qemu", "scsi0", "thin:vm-100-cloudinit", 4 / 1024),
        ("lxc", "rootfs", "thin:vm-100-cloudinit", 9),
    ],
)
def test_only_proxmoxs_own_rule_makes_a_cloud_init_drive(kind, slot, name, gib):
    cluster = lab([guest(100, kind=kind, cores=1, **{slot: f"{name},size=9G"})])
    assert verdict(cluster, "clone", 100, newid=200).growth["disk_gib"] == {"thin": gib}
    cluster.call("POST", f"/nodes/node1/{kind}/100/clone", newid=200, pool="uq-alice")
    assert usage_of(cluster)["disk_gib"] == {"thin": 9 + gib}


def test_a_backed_up_disk_is_restored_whole_whatever_its_name():
    cluster = lab(volumes={ARCHIVE: {"size": 1, "config": {"scsi0": "tank:vm-100-cloudinit,size=9G"}}})
    assert verdict(cluster, "restore", archive=ARCHIVE).growth["disk_gib"] == {"tank": 9}


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"scsi0": "tank:1,volume=tank:500"}, "twice"),
        ({"scsi0": "volume=tank:500,file=tank:1"}, "twice"),
        ({"cdrom": "tank:1,volume=tank:500"}, "twice"),
        ({"scsi0": "/mnt/pve/nas/images/300/vm-300-disk-0.raw"}, "by a path"),
    ],
)
def test_a_drive_that_proxmox_may_read_otherwise_is_refused(params, cause):
    with pytest.raises(BadRequestError, match=cause):
        verdict(lab(), **params)


def grown_container():
    cluster = lab(gib=20)
    create(cluster, "lxc", ostemplate=TEMPLATE, cores=1, rootfs="thin:1")
    cluster.call("POST", f"{CT}/snapshot", snapname="small")
    cluster.call("PUT", f"{CT}/resize", disk="rootfs", size="20G")
    return cluster


def test_a_containers_size_cannot_be_understated_nor_stored_so():
    cluster, lie = grown_container(), "thin:vm-200-disk-0,size=1G"
    with pytest.raises(BadRequestError, match="Set rootfs with size=20971520K"):
        verdict(cluster, "update", rootfs=lie)
    assert verdict(cluster, "update", rootfs="thin:vm-200-disk-0,size=20971520K,acl=1").admitted
    assert verdict(cluster, "snapshot", snapname="large").admitted
    cluster.call("PUT", f"{CT}/config", rootfs=lie)
    with pytest.raises(BadRequestError, match="says size=1G"):
        verdict(cluster, "snapshot", snapname="large")


def test_a_snapshot_without_a_size_can_be_rolled_back_to_but_not_forward_to():
    cluster = grown_container()
    cluster.call("PUT", f"{CT}/config", rootfs="thin:vm-200-disk-0")
    cluster.call("POST", f"{CT}/snapshot", snapname="large")
    cluster.call("POST", f"{CT}/snapshot", snapname="later")
    assert verdict(cluster, "rollback", snapname="large").admitted
    cluster.call("POST", f"{CT}/snapshot/small/rollback")
    with pytest.raises(BadRequestError, match="no size= in rootfs"):
        verdict(cluster, "rollback", snapname="large")


def test_a_disk_that_grew_through_another_guest_is_not_backed_up_at_its_old_size():
    cluster = lab([guest(100, scsi0=DISK), guest(101, scsi0=DISK)], backups=5)
    assert verdict(cluster, "backup", 100).admitted
    cluster.call("PUT", "/nodes/node1/qemu/101/resize", disk="scsi0", size="50G")
    with pytest.raises(BadRequestError, match="says size=10G"):
        verdict(cluster, "backup", 100)


def test_a_guest_cannot_migrate_away_from_a_volume_that_only_its_name_ties_to_it():
    state = {"nodes": {"node1": {}, "node2": {}}, "storages": STORAGES, "volumes": {"tank:vm-100-disk-1": GIB}}
    cluster = Cluster(state_with({ALICE: ROOMY}, guests=[guest(100, scsi0=DISK)], **state))
    with pytest.raises(RefusedError, match="would leave tank:vm-100-disk-1 on node node1"):
        verdict(cluster, "migrate", 100, target="node2")
    cluster.call("PUT", f"{VM}/config", scsi1="tank:vm-100-disk-1")
    assert verdict(cluster, "migrate", 100, target="node2").admitted


@pytest.mark.parametrize(
    ("name", "owner"),
    [
        ("vm-100-disk-0", 100),
        ("basevol-100-disk-0", 100),
        ("100/vm-200-disk-0.raw", 100),
        ("backup/vzdump-lxc-100-2026_01_01-00_00_00.tar", 100),
        ("backup/vm/100/2026-01-01T00:00:00Z", 100),
        ("iso/tf-ci-vm-1.iso", None),
        ("iso/vm-100-disk-0.iso", None),
        ("vztmpl/base-2024-1.tar.zst", None),
        ("import/vm-100-disk-0.qcow2", None),
        ("0/vm-100-disk-0.qcow2", None),
        ("0.0.1.scsi-3600", None),
    ],
)
def test_a_volumes_owner(name, owner):
    assert owner_of(VolumeId("nas", name)) == owner


def test_a_privileged_container_is_refused_unless_it_replaces_one():
    archive = "nas:backup/vzdump-lxc-100-2026_01_01-00_00_00.tar"
    config = {"cores": 1, "rootfs": "tank:subvol-100-disk-0,size=1G"}
    guests = [guest(100, kind="lxc", **config), guest(101, kind="lxc", cores=1, unprivileged=1)]
    cluster = lab(guests, volumes={archive: {"size": 1, "config": config}})
    restore = {"kind": "lxc", "ostemplate": archive, "storage": "tank", "force": 1}
    with pytest.raises(RefusedError, match="Leave `unprivileged` on"):
        verdict(cluster, kind="lxc", ostemplate=TEMPLATE, cores=1, storage="tank", unprivileged=0)
    for vmid in (101, 200):
        with pytest.raises(RefusedError, match="Restore it with `unprivileged` on"):
            verdict(cluster, "restore", vmid, **restore)
    assert verdict(cluster, "restore", 200, unprivileged=1, **restore).admitted
    assert verdict(cluster, "restore", 100, **restore).admitted


@pytest.mark.parametrize(("kind", "content", "lacking"), [("qemu", "rootdir", "images"), ("lxc", "images", "rootdir")])
def test_a_volume_that_its_storage_would_not_list_is_refused(kind, content, lacking):
    cluster = lab([guest(100, kind=kind, cores=1)], storages={"thin": {"type": "lvmthin", "content": content}})
    volume = {"filename": "vm-100-disk-9", "size": "1G"}
    assert verdict(cluster, "allocate", 100, storage="tank", **volume).admitted
    with pytest.raises(BadRequestError, match=f"lacks the content type `{lacking}`"):
        verdict(cluster, "allocate", 100, storage="thin", **volume)
