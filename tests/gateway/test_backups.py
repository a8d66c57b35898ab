"""What a deleted guest leaves behind stays its account's."""

import pytest

from tests.gateway.campus import ALICE, BOB, CREATE, QUOTA, Stall
from tests.gateway.test_who_pays import pool_of
from tests.support.lab import guest, usage_of

NAS = {"tank": {}, "nas": {"type": "nfs", "content": "backup"}}
ARCHIVE = "nas:backup/vzdump-qemu-100-2026_01_01-00_00_00.vma.zst"
PURGE = {"destroy-unreferenced-disks": 1}
DISK = "tank:vm-100-disk-0,size=1G"


def with_backup(campus, pool="uq-alice", alice=None, **more):
    acl = [{"path": "/storage/nas", "user": user, "role": "PVEDatastoreUser"} for user in (ALICE, BOB)]
    state = {"storages": NAS, "guests": [guest(100, pool, scsi0=DISK)], "volumes": {ARCHIVE: 2**20}, "acl": acl}
    return campus.open({"backups": 1, **(alice or {})}, **state, **more)


def retired(campus):
    return [pool for pool in campus.cluster.config.pools if pool.startswith("uq/retired/")]


def exists(campus, vmid):
    campus.cluster.finish_tasks()
    return vmid in campus.cluster.guests


def set_online(campus, storage, online):
    campus.cluster.storages[storage].online = online


@pytest.mark.parametrize("deleter", ["alice", "boss"])
def test_a_deleted_guests_backups_stay_its_owners(campus, deleter):
    with_backup(campus)
    getattr(campus, deleter).data("DELETE", f"{CREATE}/100")

    assert (exists(campus, 100), retired(campus)) == (False, ["uq/retired/v100"])
    assert "VMID 100 is kept for the backups" in campus.bob.api("POST", CREATE, vmid=100).reason
    assert campus.bob.api("POST", CREATE, vmid=100, archive=ARCHIVE).status_code == 403
    assert campus.bob.api("POST", CREATE, vmid=101, archive=ARCHIVE).status_code == 403
    assert (usage_of(campus.cluster, ALICE)["backups"], usage_of(campus.cluster, BOB)["backups"]) == (1, 0)
    campus.alice.data("POST", CREATE, vmid=101)
    assert "backup" in campus.alice.api("POST", "/nodes/node1/vzdump", vmid=101, storage="nas").reason

    campus.alice.data("POST", CREATE, vmid=100, archive=ARCHIVE)
    assert "scsi0" in campus.config(100)
    assert usage_of(campus.cluster, ALICE)["backups"] == 1


def test_a_projects_backups_stay_the_projects_whichever_member_restores_them(campus):
    with_backup(campus, "uq-lab", policy={"projects": {"lab": {**QUOTA, "members": [ALICE, BOB]}}})
    campus.alice.data("DELETE", f"{CREATE}/100")

    assert "VMID 100 is kept" in campus.alice.api("POST", CREATE, vmid=100, pool="uq-alice").reason
    campus.bob.data("POST", CREATE, vmid=100, archive=ARCHIVE)
    assert pool_of(campus, 100) == "uq-lab"


def test_the_record_goes_with_the_last_backup(campus):
    with_backup(campus)
    campus.alice.data("DELETE", f"{CREATE}/100")
    campus.boss.data("DELETE", f"/nodes/node1/storage/nas/content/{ARCHIVE}")

    campus.bob.data("POST", CREATE, vmid=100)
    assert retired(campus) == []
    campus.bob.data("DELETE", f"{CREATE}/100")
    assert retired(campus) == []


def test_backups_with_no_guest_and_no_record_block_a_users_create_but_not_a_pipelines(campus):
    with_backup(campus)
    campus.cluster.call("DELETE", f"{CREATE}/100")

    assert "VMID 100 has backups" in campus.bob.api("POST", CREATE, vmid=100).reason
    campus.gateway.token("ci@pve!pipeline").data("POST", CREATE, vmid=100, pool="uq-alice")


def test_a_backup_storage_that_is_down_stops_nothing_and_frees_no_vmid(campus):
    with_backup(campus)
    set_online(campus, "nas", False)

    campus.alice.data("DELETE", f"{CREATE}/100")
    assert "VMID 100 is kept" in campus.bob.api("POST", CREATE, vmid=100).reason
    campus.bob.data("POST", CREATE, vmid=101)
    campus.bob.data("DELETE", f"{CREATE}/101")
    assert retired(campus) == ["uq/retired/v100", "uq/retired/v101"]

    set_online(campus, "nas", True)
    campus.bob.data("POST", CREATE, vmid=102)
    campus.bob.data("DELETE", f"{CREATE}/102")
    assert retired(campus) == ["uq/retired/v100"]


def test_a_backup_storage_that_hangs_is_asked_once(campus):
    with_backup(campus)
    asked = []

    def listing(_method, path, *_):
        return "/nas/content" in path and not asked.append(path)

    with Stall(campus.cluster, listing):
        campus.alice.data("DELETE", f"{CREATE}/100")
        campus.bob.data("POST", CREATE, vmid=101)
    assert (len(asked), retired(campus)) == (1, ["uq/retired/v100"])


def test_a_token_of_an_older_release_still_lets_deletes_pass(campus):
    with_backup(campus)
    revoked = {"path": "/pool/uq/retired", "roles": "UQ-Holds", "tokens": "gateway@pve!pipeline", "delete": 1}
    campus.cluster.call("PUT", "/access/acl", **revoked)

    campus.alice.data("DELETE", f"{CREATE}/100")
    assert (exists(campus, 100), retired(campus)) == (False, [])
    assert "VMID 100 is not retired" in campus.gateway.log


def test_a_delete_that_proxmox_refuses_retires_nothing(campus):
    with_backup(campus)
    assert campus.bob.api("DELETE", f"{CREATE}/100").status_code == 403
    assert retired(campus) == []


@pytest.mark.parametrize("config", [{}, {"ide0": "tank:vm-100-disk-1,media=cdrom"}])
def test_a_delete_must_not_leave_volumes_that_count_for_nobody(campus, config):
    campus.open(guests=[guest(100, scsi0=DISK, **config)], volumes={"tank:vm-100-disk-1": 2**30})

    refusal = campus.alice.api("DELETE", f"{CREATE}/100")
    assert refusal.status_code == 400
    assert 'tank:vm-100-disk-1. Tick "Destroy unreferenced disks"' in refusal.reason
    campus.alice.data("DELETE", f"{CREATE}/100", **PURGE)
    assert campus.cluster.call("GET", "/nodes/node1/storage/tank/content") == []


@pytest.mark.parametrize("case", ["admin", "storage down", "snapshot with RAM"])
def test_a_delete_passes_with_other_volumes(campus, case):
    name = "tank:vm-100-state-s" if case == "snapshot with RAM" else "tank:vm-100-disk-1"
    snapshots = {"s": {"vmstate": name}} if case == "snapshot with RAM" else {}
    campus.open(guests=[guest(100, snapshots=snapshots)], volumes={name: 2**30})
    set_online(campus, "tank", case != "storage down")

    (campus.boss if case == "admin" else campus.alice).data("DELETE", f"{CREATE}/100")
    assert not exists(campus, 100)


def test_the_portal_lists_a_deleted_guests_backups_to_its_owner_alone(campus):
    with_backup(campus)
    campus.alice.data("DELETE", f"{CREATE}/100")

    (listed,) = campus.alice.get("/userquota/api/backups").json()["deleted_guests"]
    (backup,) = listed["backups"]
    assert (listed["vmid"], listed["pool"]) == (100, "uq-alice")
    assert (backup["volid"], backup["nodes"], backup["storages"]) == (ARCHIVE, ["node1", "node2"], ["tank"])
    assert ARCHIVE in campus.alice.get("/userquota/").text
    assert ARCHIVE not in campus.bob.get("/userquota/").text
    assert campus.bob.delete(f"/userquota/api/backups/{ARCHIVE}").status_code == 404

    set_online(campus, "nas", False)
    assert "cannot be listed right now" in campus.alice.get("/userquota/").text


def test_an_owner_at_her_limit_removes_a_backup_with_her_own_rights(campus):
    with_backup(campus, alice={"instances": 1})
    campus.alice.data("DELETE", f"{CREATE}/100")
    campus.alice.data("POST", CREATE, vmid=101)
    campus.gateway.settle()
    campus.forget()

    reply = campus.alice.delete(f"/userquota/api/backups/{ARCHIVE}")
    assert reply.status_code == 200, reply.reason
    assert (exists(campus, 100), retired(campus), usage_of(campus.cluster, ALICE)["backups"]) == (False, [], 0)
    assert {write.identity for write in campus.pve.writes if write.path != "/pools"} == {f"{ALICE}!cli"}


def test_a_removal_that_proxmox_refuses_leaves_no_guest(campus):
    with_backup(campus)
    campus.cluster.storages.locate(ARCHIVE, "node1")[1].attributes["protected"] = 1
    campus.alice.data("DELETE", f"{CREATE}/100")

    assert "protected" in campus.alice.delete(f"/userquota/api/backups/{ARCHIVE}").reason
    assert (exists(campus, 100), retired(campus)) == (False, ["uq/retired/v100"])


def test_a_removal_whose_task_fails_gives_proxmoxs_reason(campus):
    with_backup(campus)
    campus.alice.data("DELETE", f"{CREATE}/100")
    campus.gateway.settle()
    campus.cluster.fail_next_task("out of luck")

    reply = campus.alice.delete(f"/userquota/api/backups/{ARCHIVE}")
    assert (reply.status_code, reply.reason) == (500, "Proxmox says: unable to create VM 100 - out of luck")
    assert (exists(campus, 100), retired(campus)) == (False, ["uq/retired/v100"])


def test_one_who_has_too_many_guests_gets_no_empty_one(campus):
    with_backup(campus, alice={"instances": 1})
    campus.alice.data("DELETE", f"{CREATE}/100")
    for vmid in (101, 102):
        campus.cluster.call("POST", CREATE, vmid=vmid, pool="uq-alice")
    assert "Free room first" in campus.alice.delete(f"/userquota/api/backups/{ARCHIVE}").reason
