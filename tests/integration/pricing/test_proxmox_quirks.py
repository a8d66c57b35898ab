"""Prices where Proxmox does something other than what a request or a config seems to say."""

import pytest

from ansible_collections.userquota.core.plugins.module_utils._core.errors import BadRequestError, QuotaError
from tests.pvesim import Cluster
from tests.support.harness import client_for
from tests.support.lab import ALICE, BOB, GIB, ROOMY, decide, guest, state_with, usage_of

MIB = 2**20
TEMPLATE = "local:vztmpl/alpine.tar.xz"
STORAGES = {
    "tank": {},
    "nas": {"type": "nfs"},
    "thin": {"type": "lvmthin"},
    "ceph": {"type": "rbd"},
    "san": {"type": "lvm", "shared": 1, "snapshot-as-volume-chain": 1},
}


def lab(guests=(), gib=100, volumes=None, storages=None, **limits):
    record = {**ROOMY, "disk-gib": dict.fromkeys(STORAGES, gib), **limits}
    volumes = {TEMPLATE: 1000, **(volumes or {})}
    return Cluster(state_with({ALICE: record}, guests=guests, storages=STORAGES | (storages or {}), volumes=volumes))


def verdict(cluster, operation="create", vmid=200, kind=None, **params):
    request = {"operation": operation, "type": kind, "node": "node1", "vmid": vmid, "params": params}
    return decide(client_for(cluster), hold_seconds=None, **request)


def denied(found):
    return [violation.dimension for violation in found.violations]


def create(cluster, kind="qemu", vmid=200, **params):
    """Admit it and do it. Returns its growth."""
    found = verdict(cluster, vmid=vmid, kind=kind, **params)
    assert found.admitted, found.message
    cluster.call("POST", f"/nodes/node1/{kind}", vmid=vmid, pool="uq-alice", **params)
    return found.growth


def test_a_containers_volume_is_rounded_down_and_under_one_mib_is_no_bound():
    cluster = lab()
    container = {"ostemplate": TEMPLATE, "cores": 1}
    assert denied(verdict(cluster, kind="lxc", rootfs="tank:0.0009", **container)) == ["disk.tank"]
    assert create(cluster, "lxc", rootfs="tank:0.3", **container)["disk_gib"] == {"tank": 307 / 1024}
    assert usage_of(cluster)["disk_gib"] == {"tank": 307 / 1024}
    assert denied(verdict(cluster, "update", mp0="tank:0.0009,mp=/a")) == ["disk.tank"]


def test_a_backup_that_claims_under_one_mib_would_come_back_without_a_bound():
    archive = "nas:backup/vzdump-lxc-500-2026_01_01-00_00_00.tar"
    cluster = lab(
        volumes={
            archive: {
                "size": 1,
                "config": {"cores": 1, "unprivileged": 1, "rootfs": "tank:subvol-500-disk-0,size=900K"},
            }
        }
    )
    found = verdict(cluster, "restore", kind="lxc", ostemplate=archive, storage="tank")
    assert "size 0" in found.message


def test_a_rate_under_one_byte_a_second_is_no_bound():
    cluster = lab(**{"net-rate": 10})
    assert denied(verdict(cluster, net0="virtio,bridge=vmbr0,rate=0.0000009")) == ["net-rate"]
    assert verdict(cluster, net0="virtio,bridge=vmbr0,rate=0.000001").admitted


@pytest.mark.parametrize(("params", "cores"), [({"smp": 4, "cores": 2}, 4), ({"smp": 4, "sockets": 3, "cores": 2}, 6)])
def test_smp_replaces_cores_unless_there_are_sockets(params, cores):
    cluster = lab()
    assert create(cluster, **params)["cores"] == usage_of(cluster)["cores"] == cores


@pytest.mark.parametrize(
    ("params", "model"),
    [({}, "kvm64"), ({"kvm": 0}, "qemu64"), ({"arch": "aarch64"}, "max"), ({"arch": "aarch64", "kvm": 1}, "host")],
)
def test_the_default_cpu_model(params, model):
    assert verdict(lab(), **params).growth["cpu_types"] == {model: 1}
    assert usage_of(lab([guest(100, **params)]))["cpu_types"] == {model: 1}


def test_on_an_arm_node_the_default_cpu_model_is_the_hosts():
    cluster = Cluster(state_with({ALICE: ROOMY}, nodes={"node1": {"arch": "aarch64"}}, guests=[guest(100)]))
    assert verdict(cluster).growth["cpu_types"] == usage_of(cluster)["cpu_types"] == {"host": 1}


def test_a_running_containers_pending_volume_counts_before_it_is_made():
    mounts = {"rootfs": "tank:subvol-100-disk-0,size=5G", "mp0": "tank:subvol-100-disk-1,mp=/a,size=1G"}
    cluster = lab([guest(100, kind="lxc", status="running", cores=1, **mounts)])
    assert verdict(cluster, "update", 100, mp0="tank:90,mp=/a").growth["disk_gib"] == {"tank": 90}
    cluster.call("PUT", "/nodes/node1/lxc/100/config", mp0="tank:90,mp=/a")
    assert len(cluster.call("GET", "/nodes/node1/storage/tank/content")) == 2
    assert usage_of(cluster)["disk_gib"] == {"tank": 96}
    assert verdict(cluster, "update", 100, mp0="tank:93,mp=/a").growth["disk_gib"] == {"tank": 3}
    # A resize grows the volume that is mounted, and not the one to come.
    assert denied(verdict(cluster, "resize", 100, disk="mp0", size="90G")) == ["disk.tank"]
    cluster.call("POST", "/nodes/node1/lxc/100/status/stop")
    assert len(cluster.call("GET", "/nodes/node1/storage/tank/content")) == 3
    assert usage_of(cluster)["disk_gib"] == {"tank": 96}


def test_each_pending_volume_counts():
    container = {"kind": "lxc", "status": "running", "cores": 1, "rootfs": "tank:subvol-100-disk-0,size=5G"}
    pending = {"mp0": "tank:90,mp=/a"}
    assert usage_of(lab([guest(100, pending=pending, **container)]))["disk_gib"] == {"tank": 95}
    pending["mp1"] = "tank:90,mp=/b"
    assert usage_of(lab([guest(100, pending=pending, **container)]))["disk_gib"] == {"tank": 185}


@pytest.mark.parametrize("storage", ["nas", "thin", "ceph"])
def test_a_later_snapshot_brings_its_larger_disk_back(storage):
    cluster, vm = lab(gib=20), "/nodes/node1/qemu/200"
    create(cluster, scsi0=f"{storage}:1" + ",format=qcow2" * (storage == "nas"))
    cluster.call("POST", f"{vm}/snapshot", snapname="small")
    cluster.call("PUT", f"{vm}/resize", disk="scsi0", size="20G")
    cluster.call("POST", f"{vm}/snapshot", snapname="large")
    cluster.call("POST", f"{vm}/snapshot/small/rollback")
    assert verdict(cluster, "rollback", snapname="large").growth["disk_gib"] == {storage: 19}
    assert verdict(cluster, "clone", newid=202, snapname="large").growth["disk_gib"] == {storage: 20}
    create(cluster, vmid=201, scsi0=f"{storage}:19")
    assert denied(verdict(cluster, "rollback", snapname="large")) == [f"disk.{storage}"]
    cluster.call("POST", f"{vm}/snapshot/large/rollback")
    assert usage_of(cluster)["disk_gib"] == {storage: 39}


def test_a_snapshot_from_before_a_volume_had_a_bound_takes_the_bound_away():
    before = {"cores": 1, "rootfs": "tank:subvol-100-disk-0,size=0T"}
    cluster = lab([guest(100, kind="lxc", cores=1, rootfs="tank:subvol-100-disk-0,size=2G", snapshots={"old": before})])
    assert "size 0" in verdict(cluster, "rollback", 100, snapname="old").message


@pytest.mark.parametrize(("snapshot", "growth"), [(True, {"tank": 10}), (False, {})])
def test_deleting_a_containers_unused_volume_is_no_credit_since_it_may_stay(snapshot, growth):
    cluster, container = lab(), "/nodes/node1/lxc/200"
    create(cluster, "lxc", ostemplate=TEMPLATE, cores=1, rootfs="tank:1", mp0="tank:10,mp=/a")
    if snapshot:
        cluster.call("POST", f"{container}/snapshot", snapname="old")
    cluster.call("PUT", f"{container}/config", delete="mp0")
    swap = {"delete": "unused0", "mp1": "tank:10,mp=/b"}
    assert verdict(cluster, "update", **swap).growth["disk_gib"] == {"tank": 10}
    cluster.call("PUT", f"{container}/config", **swap)
    assert usage_of(cluster)["disk_gib"] == {"tank": 11 + growth.get("tank", 0)}


@pytest.mark.parametrize("approximates", [True, False], ids=["9.2", "9.1"])
def test_qcow2_on_lvm_counts_at_the_size_that_its_guest_sees(approximates):
    cluster = lab(storages={"san": {**STORAGES["san"], "approximates_sizes": approximates}})
    create(cluster, scsi0="san:50")
    (listed,) = cluster.call("GET", "/nodes/node1/storage/san/content")
    assert "size" not in listed
    assert listed.get("approximate-size") == (50 * GIB + 12 * MIB if approximates else None)
    create(cluster, vmid=201, scsi0="san:50")
    assert usage_of(cluster)["disk_gib"] == {"san": 100}
    assert denied(verdict(cluster, vmid=202, scsi0="san:1")) == ["disk.san"]

    cluster.call("PUT", "/nodes/node1/qemu/201/config", delete="scsi0")  # an unused disk has no size= in the config
    if approximates:
        assert usage_of(cluster)["disk_gib"] == {"san": 100}
    else:
        with pytest.raises(QuotaError, match=r"no size for san:vm-201-disk-0\.qcow2 .* Attach it"):
            usage_of(cluster)


def test_a_fleecing_image_is_not_counted_unless_the_guest_attaches_it():
    cluster = lab([guest(100, status="running", scsi0="tank:vm-100-disk-0,size=60G")])
    cluster.task_seconds = 60
    cluster.call("POST", "/nodes/node1/vzdump", vmid=100, storage="nas", fleecing="enabled=1,storage=tank")
    assert "tank:vm-100-fleece-0" in [row["volid"] for row in cluster.call("GET", "/nodes/node1/storage/tank/content")]
    assert usage_of(cluster)["disk_gib"] == {"tank": 60}
    assert usage_of(lab([guest(100, scsi0="tank:vm-100-fleece-0,size=60G")]))["disk_gib"] == {"tank": 60}
    with pytest.raises(BadRequestError, match="fleecing image"):
        verdict(cluster, "allocate", 100, storage="tank", filename="vm-100-fleece-7", size="1G")


OVA_DISK, ESXI_DISK = "nas:import/app.ova/disk 2.vmdk", "esx:dc/slow/web/web_1.vmdk"
APPLIANCES = {
    "nas:import/app.ova": {"size": 1000, "disks": {"scsi0": {"volid": OVA_DISK, "size": 30 * GIB}}},
    "esx:dc/fast/db/db.vmx": {"disks": {"scsi0": {"volid": "esx:dc/fast/db/db.vmdk", "size": GIB}}},
    "esx:dc/fast/web/web.vmx": {"disks": {"scsi1": {"volid": ESXI_DISK, "size": 30 * GIB}}},
}


@pytest.mark.parametrize("source", [OVA_DISK, ESXI_DISK])
def test_an_import_is_priced_from_its_metadata(source):
    cluster = lab(volumes=APPLIANCES, storages={"esx": {"type": "esxi", "content": "import"}})
    assert create(cluster, scsi0=f"tank:0,import-from={source}")["disk_gib"] == {"tank": 30}
    assert usage_of(cluster)["disk_gib"] == {"tank": 30}
    with pytest.raises(BadRequestError, match="describes no such disk"):
        verdict(cluster, vmid=201, scsi0=f"tank:0,import-from={source.replace('.vmdk', 'x.vmdk')}")


@pytest.mark.parametrize(("vmid", "cause"), [(None, "names no guest. Give `vmid`"), (555, "there is no guest 555")])
def test_an_allocation_for_no_guest_says_why(vmid, cause):
    with pytest.raises(BadRequestError, match=cause):
        verdict(lab(), "allocate", vmid, storage="tank", filename="vm-555-disk-0", size="1G")


@pytest.mark.parametrize(
    ("own", "groups", "scope"),
    [
        ({"nodes": {"node1": {"net-rate": 10}}}, {}, "node:node1"),
        ({}, {"lab": {"members": [ALICE, BOB], "net-rate": 10}}, "group:lab"),
    ],
)
def test_a_nic_without_a_rate_takes_all_of_a_limit_that_only_a_node_or_a_group_has(own, groups, scope):
    unrated = guest(100, "uq-bob" if groups else "uq-alice", net0="virtio,bridge=vmbr0")
    cluster = Cluster(state_with({ALICE: ROOMY | own, BOB: ROOMY}, {"groups": groups}, guests=[unrated]))
    (violation,) = verdict(cluster, net0="virtio,bridge=vmbr0,rate=1").violations
    assert (violation.dimension, violation.scope, violation.used) == ("net-rate", scope, 10)
    owner = BOB if groups else ALICE
    bounded = decide(client_for(cluster), owner, operation="update", vmid=100, params={"net0": "virtio,rate=5"})
    assert bounded.admitted
    assert not bounded.growth.get("net_rate")


def test_nobody_is_told_to_free_a_lun(start_pve):
    volumes = {"luns:0.0.1.scsi-3600": GIB, "tank:vm-999-disk-0": GIB}
    storages = {"tank": {}, "luns": {"type": "iscsi", "content": "images"}}
    pve = start_pve(state_with({ALICE: ROOMY}, storages=storages, volumes=volumes))
    assert len(pve.cluster.call("GET", "/nodes/node1/storage/luns/content")) == 1
    (advice,) = (each["message"] for each in pve.module("quota_info")["findings"] if "pvesm free" in each["message"])
    assert "tank:vm-999-disk-0" in advice


def test_a_moved_tpm_state_gets_its_own_size():
    cluster = lab([guest(100, tpmstate0="nas:100/vm-100-disk-0.raw,size=128K")])
    assert verdict(cluster, "move_disk", 100, disk="tpmstate0", storage="tank").growth["disk_gib"] == {"tank": 4 / 1024}
