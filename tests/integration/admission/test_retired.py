"""Retired VMIDs as pipelines meet them."""

import pytest

from ansible_collections.userquota.core.plugins.module_utils._core.errors import RefusedError, UnknownUsageError
from ansible_collections.userquota.core.plugins.module_utils._pve.admission import retirement
from ansible_collections.userquota.core.plugins.module_utils._pve.api.cluster import Cluster as Reading
from ansible_collections.userquota.core.plugins.module_utils._pve.lifecycle import maintenance
from ansible_collections.userquota.core.plugins.module_utils._pve.store import retired
from tests.pvesim import Cluster
from tests.pvesim.faults import Fault
from tests.support.harness import client_for
from tests.support.in_process import gated
from tests.support.lab import ALICE, BOB, ROOMY, creation, decide, guest, operation, state_with, usage_of
from tests.support.provisioning import Site

KVM, DISK = "community.proxmox.proxmox_kvm", "community.proxmox.proxmox_disk"
ARCHIVE = "local:backup/vzdump-qemu-100-2026_01_01-00_00_00.vma.zst"
STORED = 'userquota/3 retired {"account":"alice@ldap","storages":["local"]}'
RECORDS = {ALICE: {**ROOMY, "backups": 1}, BOB: {**ROOMY, "backups": 1}}


def after_delete(line=STORED, **state):
    volumes = {ARCHIVE: {"size": 2**20, "config": {"cores": 1}}}
    pools = {"uq/retired": "", "uq/retired/v100": line}
    return Cluster(state_with(RECORDS, **{"volumes": volumes, "pools": pools, **state}))


def test_the_gate_retires_a_vmid_and_keeps_others_from_its_backups(start_pve):
    pve = start_pve(state_with(RECORDS, guests=[guest(100, cores=1)], volumes={ARCHIVE: 2**20}))
    delete = {KVM: {"vmid": 100, "node": "node1", "state": "absent"}}

    def create(user, **arguments):
        return gated(pve, user=user, task={KVM: {"node": "node1", "name": "x", **arguments}})

    gated(pve, task=delete, check_mode=True)
    assert pve.writes == []
    result = gated(pve, task=delete)
    assert result["changed"], result["msg"]
    assert usage_of(pve.cluster)["backups"] == 1

    assert "VMID 100 is kept for the backups" in create(BOB, vmid=100)["msg"]
    assert "only that one may restore them" in create(BOB, vmid=200, archive=ARCHIVE)["msg"]
    assert create(BOB)["vmid"] == 101
    assert create(ALICE, vmid=201, archive=ARCHIVE)["changed"]
    assert create(ALICE, vmid=100, name="y")["changed"]
    assert usage_of(pve.cluster)["backups"] == 1


def test_the_gate_refuses_a_delete_that_would_leave_a_volume_behind(start_pve):
    left = "tank:vm-100-disk-7"
    pve = start_pve(state_with(RECORDS, guests=[guest(100, cores=1)], volumes={left: 2**30}))
    delete = {KVM: {"vmid": 100, "node": "node1", "state": "absent"}}

    assert f"`pvesm free {left}`" in gated(pve, task=delete)["msg"]
    assert pve.writes == []

    pve.server.faults.append(Fault("500", "GET", "/storage/tank/content", times=None))
    assert gated(pve, task=delete)["changed"]


def test_the_gate_deletes_a_guest_only_after_another_that_uses_its_disk(start_pve):
    disk = "tank:vm-100-disk-0"
    pve = start_pve(state_with(RECORDS, guests=[guest(100, scsi0=disk), guest(101, scsi0=disk)], volumes={disk: 2**30}))
    owner, user = ({KVM: {"vmid": vmid, "node": "node1", "state": "absent"}} for vmid in (100, 101))

    assert f"could leave {disk} behind: guest 101 uses it" in gated(pve, tasks=[owner, user])["msg"]
    assert pve.writes == []
    assert not gated(pve, tasks=[user, owner]).get("failed")
    assert pve.cluster.call("GET", "/nodes/node1/storage/tank/content") == []


@pytest.mark.parametrize(
    ("earlier", "deleted"),
    [
        ({KVM: {"vmid": 101, "state": "stopped"}}, False),
        ({KVM: {"vmid": 101, "node": "node1", "update": True, "memory": 1024}}, False),
        ({KVM: {"vmid": 101, "state": "absent"}}, False),  # without `force`, the module leaves a guest that runs
        ({KVM: {"vmid": 101, "state": "absent", "force": True}}, True),
        ({DISK: {"vmid": 101, "disk": "scsi1", "state": "detached"}}, False),
        ({DISK: {"vmid": 101, "disk": "scsi0", "state": "detached"}}, True),
    ],
)
def test_an_earlier_task_lets_a_delete_pass_only_if_it_ends_the_use_of_the_disk(start_pve, earlier, deleted):
    disk, other = "tank:vm-100-disk-0", "tank:vm-101-disk-0"
    guests = [guest(100, scsi0=disk), guest(101, status="running", scsi0=disk, scsi1=other)]
    pve = start_pve(state_with(RECORDS, guests=guests, volumes={disk: 2**30, other: 2**30}))

    result = gated(pve, tasks=[earlier, {KVM: {"vmid": 100, "node": "node1", "state": "absent"}}])
    assert (100 not in pve.cluster.guests, "guest 101 uses it" not in result["msg"]) == (deleted, deleted), result


def test_the_stored_line_counts_the_backups_for_its_account():
    cluster = after_delete(guests=[guest(101)])
    assert not decide(client_for(cluster), **operation("backup", 101)).admitted
    assert (usage_of(cluster)["backups"], usage_of(cluster, BOB)["backups"]) == (1, 0)


@pytest.mark.parametrize("line", ["", STORED[:-1], STORED.replace("/3", "/99")])
def test_a_damaged_record_keeps_its_vmid_from_everyone(line):
    with pytest.raises(RefusedError, match="VMID 100 is kept"):
        decide(client_for(after_delete(line)), **creation(100))


def test_a_storage_that_is_disabled_frees_no_vmid():
    cluster = after_delete()
    cluster.call("PUT", "/storage/local", disable=1)
    with pytest.raises(RefusedError, match="VMID 100 is kept"):
        decide(client_for(cluster), BOB, **creation(100))


def test_a_guest_that_changes_hands_leaves_no_record_of_its_former_account():
    cluster = after_delete(guests=[guest(100)])
    assert decide(client_for(cluster), BOB, **operation("transfer", 100)).admitted
    assert "uq/retired/v100" not in cluster.config.pools


def test_an_account_cannot_fill_user_cfg_while_a_storage_is_down(monkeypatch):
    monkeypatch.setattr(retirement, "MOST_IN_DOUBT", 1)
    storages = {"nas": {"type": "nfs", "content": "backup", "online": False}}
    cluster = Cluster(state_with(RECORDS, storages=storages, guests=[guest(100), guest(101)]))

    assert retirement.retire(Reading(client_for(cluster)), 100) is None
    cluster.call("DELETE", "/nodes/node1/qemu/100")
    assert "VMID 101 is not retired" in retirement.retire(Reading(client_for(cluster)), 101)


def test_an_account_that_is_renamed_keeps_its_retired_vmids():
    site = Site(cluster=after_delete())
    site.provision(policy={"users": {"ann@pve": {**ROOMY, "pool": "uq-alice", "formerly": ALICE}}})
    assert retired.decode(site.pools)[100] == (100, "ann@pve", ("local",))


def test_the_backups_on_an_offline_nodes_own_storage_are_unknown_and_not_none():
    volumes = {ARCHIVE: {"size": 2**20, "node": "node2"}}
    cluster = Cluster(state_with(RECORDS, nodes={"node1": {}, "node2": {}}, guests=[guest(100)], volumes=volumes))
    assert not decide(client_for(cluster), **operation("backup")).admitted

    cluster.nodes["node2"].online = False
    with pytest.raises(UnknownUsageError, match="node2 is offline, so the backups on its storage local"):
        decide(client_for(cluster), **operation("backup"))
    assert decide(client_for(cluster), hold_seconds=None, **creation()).admitted

    cluster.nodes["node2"].online = True
    maintenance.begin(client_for(cluster), "node2", 0, check=False, announce=print)
    cluster.nodes["node2"].online = False
    assert usage_of(cluster)["backups"] == 1


def test_an_offline_node_stops_no_backup_that_no_limit_binds():
    nodes = {"node1": {}, "node2": {"online": False}}
    cluster = Cluster(state_with({ALICE: {**ROOMY, "backups": "unlimited"}}, nodes=nodes, guests=[guest(100)]))
    assert decide(client_for(cluster), **operation("backup")).admitted


def test_a_denial_names_no_retired_vmid_as_free():
    cluster = after_delete()
    Site(cluster=cluster).provision(user=BOB, quota={**ROOMY, "vmid-range": [100, 109]})
    assert decide(client_for(cluster), BOB, **creation(200)).message.endswith("; 101 is free")
