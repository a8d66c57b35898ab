"""What the recordings do not reach: running guests, two nodes, full datasets and failing tasks."""

import pytest

from tests.pvesim import ApiError, Cluster
from tests.pvesim.formats import GIB, MIB

NODE = "/nodes/node1"
VM, CT = f"{NODE}/qemu/100", f"{NODE}/lxc/200"
ALICE = "alice@pve"


@pytest.fixture
def cluster():
    vm = {"cores": 2, "memory": 1024, "scsi0": "tank:vm-100-disk-0,size=8G"}
    container = {"unprivileged": 1, "rootfs": "tank:subvol-200-disk-0,size=2G"}
    state = {
        "nodes": {"node1": {}, "node2": {}},
        "storages": {"tank": {"total_gib": 100}, "fast": {"type": "lvmthin"}, "nas": {"type": "nfs"}},
        "datasets": {"tank/alice": 10},
        "guests": [{"vmid": 100, "pool": "lab", "config": vm}, {"vmid": 200, "type": "lxc", "config": container}],
        "vnets": {"lab1": "campus"},
        "acl": [{"path": "/pool/lab", "user": ALICE, "role": "PVEVMAdmin", "propagate": 0}],
    }
    return Cluster(state, task_seconds=5, clock=lambda: 1_800_000_000)


def run(cluster, method, path, **params):
    """Start a task, let it end, and return how it ended."""
    upid = cluster.call(method, path, **params)
    cluster.finish_tasks()
    return cluster.call("GET", f"/nodes/{upid.split(':')[1]}/tasks/{upid}/status")["exitstatus"]


def volumes(cluster, storage="tank", node="node1", **filters):
    listing = cluster.call("GET", f"/nodes/{node}/storage/{storage}/content", **filters)
    return {entry["volid"].partition(":")[2]: entry["size"] / GIB for entry in listing}


def test_a_task_ends_by_the_clock_and_its_guest_is_published_later(cluster):
    def listed():
        return cluster.call("GET", "/cluster/resources", type="vm")[1]

    cluster.call("POST", f"{NODE}/qemu", vmid=101, pool="lab")
    cluster.advance(4)
    assert (listed()["lock"], "pool" in listed()) == ("create", False)
    assert len(cluster.call("GET", f"{NODE}/tasks", source="active", vmid=101)) == 1
    cluster.advance(1)
    assert (listed()["pool"], listed()["status"]) == ("lab", "unknown")
    assert cluster.call("GET", f"{NODE}/tasks", source="active") == []
    cluster.advance(5)
    assert listed()["status"] == "stopped"
    assert cluster.call("GET", f"{NODE}/time")["time"] == 1_800_000_010


@pytest.mark.parametrize(
    ("path", "params"),
    [
        (f"{NODE}/qemu", {"vmid": 101, "scsi0": "tank:1"}),
        (f"{VM}/clone", {"newid": 101}),
        (f"{CT}/clone", {"newid": 101}),
        (f"{VM}/move_disk", {"disk": "scsi0", "storage": "fast"}),
        (f"{VM}/migrate", {"target": "node2"}),
        (f"{VM}/snapshot", {"snapname": "one"}),
        (f"{NODE}/vzdump", {"vmid": 100}),
    ],
)
def test_a_failed_task_leaves_nothing(cluster, path, params):
    def everything():
        stores = [volumes(cluster, name, node) for name in cluster.storages for node in cluster.nodes]
        return stores, cluster.call("GET", f"{VM}/config"), cluster.call("GET", "/cluster/resources", type="vm")

    before = everything()
    cluster.fail_next_task("out of luck")

    assert run(cluster, "POST", path, **params).endswith("out of luck")
    assert everything() == before


def test_a_thick_zvol_needs_more_than_its_size(cluster):
    cluster.call("POST", "/storage", storage="alice", type="zfspool", pool="tank/alice")

    assert run(cluster, "POST", f"{NODE}/qemu", vmid=101, scsi0="alice:10").endswith("out of space")
    assert run(cluster, "POST", f"{NODE}/qemu", vmid=101, scsi0="alice:9") == "OK"
    status = cluster.call("GET", f"{NODE}/storage/alice/status")
    assert (status["total"], status["used"]) == (10 * GIB, int(9 * GIB * 1.016) + 3 * MIB)
    assert "available space" in run(cluster, "PUT", f"{NODE}/qemu/101/resize", disk="scsi0", size="+1G")
    cluster.call("PUT", "/storage/alice", sparse=1)
    assert run(cluster, "POST", f"{NODE}/qemu", vmid=102, scsi0="alice:500") == "OK"


def test_a_running_vm_takes_a_disk_at_once_and_cores_at_its_next_start(cluster):
    run(cluster, "POST", f"{VM}/status/start")
    cluster.call("PUT", f"{VM}/config", cores=4, scsi1="tank:1", sata0="tank:1")

    pending = {entry["key"] for entry in cluster.call("GET", f"{VM}/pending") if "pending" in entry}
    assert pending == {"cores", "sata0"}
    run(cluster, "POST", f"{VM}/status/reboot")
    assert cluster.call("GET", f"{VM}/config", current=1)["cores"] == 4


def test_hibernation_takes_a_volume_until_the_next_start(cluster):
    run(cluster, "POST", f"{VM}/status/start")
    run(cluster, "POST", f"{VM}/status/suspend", todisk=1)

    state = cluster.call("GET", f"{VM}/config")["vmstate"].partition(":")[2]
    assert volumes(cluster)[state] * 1024 == 2 * 1024 + 500
    assert run(cluster, "POST", f"{VM}/status/start") == "OK"
    assert state not in volumes(cluster)


def test_a_rollback_to_saved_ram_starts_the_vm_and_keeps_newer_disks(cluster):
    run(cluster, "POST", f"{VM}/status/start")
    run(cluster, "POST", f"{VM}/snapshot", snapname="one", vmstate=1)
    run(cluster, "POST", f"{VM}/status/stop")
    cluster.call("PUT", f"{VM}/config", scsi1="tank:1")

    assert cluster.call("GET", f"{VM}/snapshot/one/config")["vmstate"] == "tank:vm-100-state-one"
    assert run(cluster, "POST", f"{VM}/snapshot/one/rollback") == "OK"
    assert cluster.call("GET", f"{VM}/status/current")["status"] == "running"
    assert cluster.call("GET", f"{VM}/config")["unused0"] == "tank:vm-100-disk-1"
    run(cluster, "DELETE", f"{VM}/snapshot/one")
    assert volumes(cluster, vmid=100) == {"vm-100-disk-0": 8, "vm-100-disk-1": 1}


def test_a_vm_comes_back_from_its_backup(cluster):
    cluster.call("PUT", f"{VM}/config", scsi1="tank:1,backup=0")
    run(cluster, "POST", f"{NODE}/vzdump", vmid=100, storage="nas")
    [name] = volumes(cluster, "nas")

    text = cluster.call("GET", f"{NODE}/vzdump/extractconfig", volume=f"nas:{name}")
    assert [line for line in text.splitlines() if line[0] == "#"] == ["#qmdump#map:scsi0:drive-scsi0:tank:raw:"]
    assert run(cluster, "POST", "/nodes/node2/qemu", vmid=101, archive=f"nas:{name}", storage="fast", cores=6) == "OK"
    config = cluster.call("GET", "/nodes/node2/qemu/101/config")
    assert (config["cores"], config["scsi0"], "scsi1" in config) == (6, "fast:vm-101-disk-0,size=8G", False)
    assert run(cluster, "POST", f"{NODE}/qemu", vmid=100, archive=f"nas:{name}", force=1) == "OK"
    assert cluster.call("GET", f"{VM}/config")["unused0"] == "tank:vm-100-disk-1"
    assert volumes(cluster, vmid=100) == {"vm-100-disk-0": 8, "vm-100-disk-1": 1}


def test_migration_takes_local_volumes_along(cluster):
    assert run(cluster, "POST", f"{VM}/migrate", target="node2", targetstorage="fast") == "OK"
    assert run(cluster, "POST", f"{CT}/migrate", target="node2") == "OK"

    assert cluster.call("GET", "/nodes/node2/qemu/100/config")["scsi0"] == "fast:vm-100-disk-0,size=8G"
    assert (volumes(cluster), volumes(cluster, node="node2")) == ({}, {"subvol-200-disk-0": 2})


def test_a_clone_reaches_another_node_only_from_shared_storage(cluster):
    with pytest.raises(ApiError, match="uses local storage"):
        cluster.call("POST", f"{VM}/clone", newid=101, target="node2")
    run(cluster, "POST", f"{VM}/move_disk", disk="scsi0", storage="nas", delete=1)

    assert run(cluster, "POST", f"{VM}/clone", newid=101, target="node2") == "OK"
    assert volumes(cluster, "nas", "node2", vmid=101) == {"101/vm-101-disk-0.raw": 8}


def test_a_mount_point_moves_to_another_container(cluster):
    run(cluster, "POST", f"{CT}/clone", newid=201)
    cluster.call("PUT", f"{CT}/config", mp0="tank:3,mp=/srv")

    assert run(cluster, "POST", f"{CT}/move_volume", volume="mp0", **{"target-vmid": 201}) == "OK"
    assert cluster.call("GET", f"{NODE}/lxc/201/config")["mp0"] == "tank:subvol-201-disk-1,mp=/srv,size=3G"
    assert volumes(cluster, vmid=200) == {"subvol-200-disk-0": 2}


@pytest.mark.parametrize(
    ("option", "path", "role"),
    [
        ({"hostpci0": "mapping=gpu"}, "/mapping/pci/gpu", "PVEMappingUser"),
        ({"net0": "virtio,bridge=lab1"}, "/sdn/zones/campus/lab1", "PVESDNUser"),
        ({"scsi1": "fast:1"}, "/storage/fast", "PVEDatastoreUser"),
    ],
)
def test_what_a_guest_uses_needs_its_own_grant(cluster, option, path, role):
    assert path in cluster.handle("PUT", f"{VM}/config", option, ALICE).reason
    cluster.call("PUT", "/access/acl", path=path, roles=role, users=ALICE)

    assert cluster.handle("PUT", f"{VM}/config", option, ALICE).status == 200


def test_a_console_opens_only_in_ones_own_pool(cluster):
    assert [cluster.handle("POST", f"{guest}/vncproxy", {}, ALICE).status for guest in (VM, CT)] == [200, 403]


def test_a_refused_write_changes_nothing(cluster):
    size = cluster.config.size

    assert cluster.handle("PUT", "/pools", {"poolid": "lab", "comment": "new", "vms": "200,100"}).status == 500
    assert [member["vmid"] for member in cluster.call("GET", "/pools/lab")["members"]] == [100]
    assert (cluster.call("GET", "/pools"), cluster.config.size) == ([{"poolid": "lab"}], size)


def test_a_bulk_job_ends_after_the_tasks_of_its_guests(cluster):
    upid = cluster.call("POST", f"{NODE}/startall", vms="100,200", force=1)
    while cluster.call("GET", f"{NODE}/tasks/{upid}/status")["status"] == "running":
        cluster.advance(1)

    assert [cluster.call("GET", f"{guest}/status/current")["status"] for guest in (VM, CT)] == ["running"] * 2
    assert cluster.call("GET", f"{NODE}/tasks", source="active") == []


def test_an_unused_disk_is_freed_before_an_update_fails(cluster):
    cluster.call("PUT", f"{VM}/config", delete="scsi0")
    with pytest.raises(ApiError, match="invalid bootorder"):
        cluster.call("PUT", f"{VM}/config", delete="unused0", boot="order=sata5")
    assert volumes(cluster, vmid=100) == {}


def test_a_copy_of_a_tpm_state_has_its_own_size(cluster):
    cluster.call("PUT", f"{VM}/config", delete="scsi0", tpmstate0="tank:vm-100-disk-0")
    assert run(cluster, "POST", f"{VM}/clone", newid=101) == "OK"
    assert run(cluster, "POST", f"{VM}/move_disk", disk="tpmstate0", storage="fast") == "OK"
    assert run(cluster, "POST", f"{NODE}/qemu", vmid=102, tpmstate0="fast:0,import-from=tank:vm-100-disk-0") == "OK"
    assert [*volumes(cluster, vmid=101).values(), *volumes(cluster, "fast").values()] == [4 * MIB / GIB] * 3


def test_version_8_takes_the_later_of_a_drives_two_volumes():
    cluster = Cluster({"version": "8.4.1"})
    assert run(cluster, "POST", f"{NODE}/qemu", vmid=100, scsi0="tank:1,volume=tank:500") == "OK"
    assert volumes(cluster) == {"vm-100-disk-0": 500}
