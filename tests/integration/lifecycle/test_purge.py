"""Purging: what goes, and every guard."""

import contextlib
import json
import threading
from datetime import UTC, datetime
from itertools import count
from urllib.parse import unquote

import pytest
import yaml

from ansible_collections.userquota.core.plugins.module_utils._pve.api.client import ApiError
from ansible_collections.userquota.core.plugins.modules import pve_expiry, pve_purge
from tests.integration.provisioning.test_provision_playbooks import Nodes
from tests.pvesim import Cluster
from tests.support.lab import ALICE, BOB, GIB, guest
from tests.support.provisioning import PRIVATE, QUOTA, Site

DAY = 86400
NOON = datetime(2027, 7, 1, 12, tzinfo=UTC).timestamp()
ENDED = {"expires": "2027-06-30"}
COURSE = {"name": "physics", "defaults": QUOTA | ENDED, "users": {ALICE: {}}}
EXTENDED = {**COURSE, "users": {ALICE: {"expires": "2099-01-01"}}}
STAFF = {"name": "staff", "users": {BOB: QUOTA}}
STORAGES = {"tank": {}, "nas": {"type": "dir", "shared": True, "prune-backups": "keep-last=1"}}
PROVISIONING = (
    "Sys.Audit Pool.Audit Datastore.Audit VM.Audit SDN.Audit Sys.Modify User.Modify Realm.AllocateUser Pool.Allocate "
    "Permissions.Modify Datastore.Allocate VM.Config.Disk"
)


class Killed(BaseException):
    pass


def vm(vmid, pool="uq-alice", **config):
    return guest(vmid, pool, **{"scsi0": f"tank:vm-{vmid}-disk-0,size=1G", **config})


def template(vmid=100):
    return guest(vmid, template=1, scsi0=f"tank:base-{vmid}-disk-0,size=1G")


def old_backup(vmid, storage="nas"):
    return f"{storage}:backup/vzdump-qemu-{vmid}-2027_01_01-00_00_00.vma"


def locked(*guests, backups=(), volumes=None, policies=(COURSE, STAFF), days=30, **options):
    volumes = {**dict.fromkeys(backups, GIB), **(volumes or {})}
    state = {"nodes": {"node1": {}, "node2": {}}, "storages": STORAGES, "guests": list(guests), "volumes": volumes}
    site = Site(cluster=Cluster(state, clock=lambda: NOON, **options))
    for policy in policies:
        site.provision(policy=policy)
    run(site, pve_expiry)
    site.cluster.advance(days * DAY)
    return site


def run(site, module, before_call=None, **arguments):
    client = site.client(before_call=before_call)
    client.sleep = site.cluster.advance
    return site.run(module, client=client, **arguments)


def purge(site, before_call=None, **arguments):
    return run(site, pve_purge, before_call, **{"policies": ["physics"], "confirm": True, **arguments})


def stored(site, content):
    """By volume id and node."""
    return {
        (row["volid"], node): row
        for storage, nodes in (("tank", ("node1", "node2")), ("local", ("node1", "node2")), ("nas", ("node1",)))
        for node in nodes
        for row in site.get(f"/nodes/{node}/storage/{storage}/content")
        if (row["content"] == "backup") == (content == "backup")
    }


def backups_of(site):
    return sorted((row["vmid"], bool(row.get("protected"))) for row in stored(site, "backup").values())


def once_at(site, method, ending, act):
    """Act once, at the first request after one that matches."""
    done = []

    def before_call(*_request):
        if not done and any(sent == method and path.endswith(ending) for sent, path, _params in site.requests[:-1]):
            done.append(True)
            requests = site.requests
            site.cluster.finish_tasks()
            act()
            site.requests = requests

    return before_call


def assert_spared(site, result, words, vmid=100, failed=False):
    assert result["failed"] == failed, result
    assert words in (result["msg"] if failed else "\n".join(result["warnings"]))
    assert (vmid in site.cluster.guests, ALICE in site.published.users) == (True, True)


def test_it_lists_until_it_is_confirmed_and_then_deletes_logs_and_offboards(tmp_path):
    container = guest(101, kind="lxc", rootfs="tank:subvol-101-disk-0,size=1G")
    old = [old_backup(100), old_backup(100, "local"), old_backup(200)]
    site = locked(vm(100, name="web"), container, vm(200, "uq-bob"), vm(300, None), backups=old, task_seconds=30)
    log = tmp_path / "audit.jsonl"
    lines = ["delete guest 100 (web)", "delete guest 101", *(f"delete backup {each}" for each in sorted(old[:2]))]
    for changed, how in ((False, {"confirm": False}), (True, {"check_mode": True})):
        listed = purge(site, audit_log=str(log), **how)
        assert (listed["changed"], listed["changes"], site.writes) == (changed, {ALICE: [*lines, "offboard"]}, [])

    done = purge(site, audit_log=str(log))
    assert (done["failed"], done["changed"], done["changes"], done["warnings"]) == (False, True, listed["changes"], [])
    assert (set(site.cluster.guests), backups_of(site)) == ({200, 300}, [(200, False)])
    assert {row["vmid"] for row in stored(site, "disks").values()} == {200, 300}
    assert (set(site.published.users), site.grants(ALICE)) == ({BOB}, set())
    assert (site.pools["uq-alice"], [pool for pool in site.pools if "retired/" in pool]) == ("", [])
    logged = [entry for entry in map(json.loads, log.read_text().splitlines()) if entry["event"] == "purge"]
    assert [(entry["user"], entry["action"], entry["verdict"]) for entry in logged] == [
        (ALICE, line, verdict) for line in lines for verdict in ("begun", "applied")
    ]
    again = purge(site)
    assert (again["failed"], again["changed"], site.writes) == (False, False, [])


def test_the_example_needs_only_the_privileges_that_the_manual_names():
    site = locked(vm(100), backups=[old_backup(100)], policies=[{**COURSE, "name": "physics-101"}])
    call = site.cluster.call
    call("POST", "/storage", storage="archive", type="dir", path="/archive", content="backup")
    call("POST", "/access/users", userid="ops@pve")
    call("POST", "/access/roles", roleid="Ops", privs=PROVISIONING)
    call("PUT", "/access/acl", path="/", roles="Ops", users="ops@pve")
    (task,) = yaml.safe_load(pve_purge.EXAMPLES)
    example = {"client": site.client("ops@pve"), **task["userquota.core.pve_purge"]}
    assert ("lacks VM.Backup" in site.run(pve_purge, **example)["msg"], site.writes) == (True, [])
    call("PUT", "/access/roles/Ops", privs="VM.Allocate VM.Backup Datastore.AllocateSpace", append=1)
    result = site.run(pve_purge, **example)
    assert (result["failed"], site.cluster.guests, backups_of(site)) == (False, {}, []), result
    assert result["backups"]["100"].startswith("archive:backup/")


def test_a_guest_that_an_acl_hides_stops_the_run():
    site = locked(template(100), vm(200, "uq-bob"))
    site.cluster.call("POST", "/access/users", userid="ops@pve")
    for path, role in (("/", "Administrator"), ("/vms/200", "NoAccess")):
        site.cluster.call("PUT", "/access/acl", path=path, roles=role, users="ops@pve")
    result = site.run(pve_purge, client=site.client("ops@pve"), policies=["physics"], confirm=True)
    assert ("An ACL hides /vms/200" in result["msg"], site.writes) == (True, [])


def test_a_project_is_purged_like_a_user():
    course = {"name": "physics", "defaults": QUOTA | ENDED, "projects": {"lab": {"members": [BOB]}}}
    site = locked(vm(100, "uq-lab"), vm(200, "uq-bob"), policies=(course, STAFF))
    assert not purge(site)["failed"]
    assert (set(site.cluster.guests), set(site.published.accounts)) == ({200}, {BOB})


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"policies": []}, "never stands for all"),
        ({"policies": ""}, "never stands for all"),
        ({"policies": ["physics", " "]}, "never stands for all"),
        ({"after_days": -1}, "0 or more"),
        ({"after_days": False}, "after_days"),
        ({"confirm": "maybe"}, "confirm"),
        ({"backup_storage": ""}, "is empty"),
        ({"backup_storage": "nass"}, "no storage nass"),
        ({"backup_storage": "tank"}, "takes no backups"),
        ({"audit_log": "/dev/full"}, "Cannot write the audit_log"),
    ],
)
def test_a_slip_deletes_nothing(arguments, words):
    site = locked(vm(100))
    result = purge(site, **arguments)
    assert (result["failed"], words in result["msg"], site.writes) == (True, True, []), result


def test_the_days_count_from_the_lock_however_old_the_expiry_is():
    mistyped = {**COURSE, "users": {ALICE: {"expires": "2017-06-30"}}}
    site = locked(vm(100), policies=[mistyped], days=29)
    assert not site.provision(policy=mistyped)["changed"]
    assert not run(site, pve_expiry)["changed"]
    assert (purge(site)["waiting"], site.writes) == ({ALICE: "was locked on 2027-07-01, and is due on 2027-07-31"}, [])
    site.cluster.advance(DAY)
    assert (purge(site)["changed"], site.cluster.guests) == (True, {})


def test_a_lock_with_no_date_gets_one_from_the_next_expiry():
    site = locked(vm(100))
    line = site.pools["uq-alice"].replace('"locked-on":"2027-07-01",', "")
    site.cluster.call("PUT", "/pools", poolid="uq-alice", comment=line)
    assert ("no date" in purge(site, after_days=0)["waiting"][ALICE], site.writes) == (True, [])
    run(site, pve_expiry)
    assert purge(site)["waiting"] == {ALICE: "was locked on 2027-07-31, and is due on 2027-08-30"}


def test_an_extension_ends_the_lock_and_the_next_lock_counts_anew():
    site = locked(vm(100))
    site.provision(policy={**COURSE, "users": {ALICE: {"expires": "2027-08-01"}}})
    assert (purge(site)["waiting"], site.writes) == ({ALICE: "is not locked"}, [])
    site.cluster.advance(90 * DAY)
    assert (purge(site)["waiting"], site.writes) == ({ALICE: "is not locked"}, [])
    run(site, pve_expiry)
    assert (purge(site)["changed"], site.writes) == (False, [])


def test_other_policies_damaged_records_and_offboarded_accounts_that_were_never_locked_are_left():
    users = {ALICE: QUOTA | ENDED, "cy@ldap": QUOTA}
    policies = ({"name": "physics", "users": users}, {"name": "staff", "users": {BOB: QUOTA | ENDED}})
    site = locked(vm(100), vm(200, "uq-bob"), vm(300, "uq-cy"), policies=policies)
    site.provision(users=["cy@ldap"], state="absent")
    site.cluster.call("PUT", "/pools", poolid="uq-alice", comment=site.pools["uq-alice"][:-1])
    result = purge(site, policies=["physics", "Staff"])
    assert (result["changed"], site.writes) == (False, [])
    for words in ("No account has the policy Staff", f"{ALICE}: left alone", "Pool uq-cy has guest 300"):
        assert words in "\n".join(result["warnings"])


@pytest.mark.parametrize("separate", [False, True])
@pytest.mark.parametrize("expires", ["2027-07-10", "2017-06-30"])
def test_an_account_that_was_offboarded_before_any_lock_is_never_purged(expires, separate):
    staying = {"name": "physics", "separate-accounts": separate, "users": {BOB: QUOTA}}
    site = locked(vm(100), policies=[], days=0)
    site.provision(policy={**staying, "users": {BOB: QUOTA, ALICE: QUOTA | {"expires": expires, "pool": "uq-alice"}}})
    site.provision(policy=staying, exclusive=True)
    site.cluster.advance(400 * DAY)
    assert ("never locked" in purge(site)["warnings"][0], site.writes) == (True, [])


@pytest.mark.parametrize("separate", [False, True])
def test_an_account_that_was_locked_and_then_offboarded_is_purged_when_due(separate):
    staying = {"name": "physics", "separate-accounts": separate, "users": {BOB: QUOTA}}
    course = {**staying, "users": {BOB: QUOTA, ALICE: QUOTA | ENDED | {"pool": "uq-alice"}}}
    site = locked(vm(100), backups=[old_backup(100)], policies=[], days=0)
    site.provision(policy=course)
    run(site, pve_expiry)
    site.cluster.advance(5 * DAY)
    site.provision(policy=staying, exclusive=True)
    assert not site.provision(policies=["other"], users=[ALICE], state="absent")["changed"]
    assert "was locked on 2027-07-01, and is due on 2027-07-31" in purge(site)["waiting"].values()
    assert site.writes == []
    site.cluster.advance(40 * DAY)
    assert not purge(site, policies=["other"])["changed"]

    site.cluster.call("PUT", "/access/acl", path="/pool/uq-alice", roles="PVEVMUser", users=BOB)
    assert ("may be using it" in purge(site)["warnings"][0], site.writes) == (True, [])
    site.cluster.call("PUT", "/access/acl", path="/pool/uq-alice", roles="PVEVMUser", users=BOB, delete=1)
    done = purge(site)
    assert (done["failed"], done["warnings"], site.cluster.guests, backups_of(site)) == (False, [], {}, [])
    assert (site.published.kept, len(site.published.accounts)) == ({}, 1)


def test_the_stored_line_of_a_dropout_and_that_coming_back_saves_their_guests():
    site = locked(vm(100))
    site.provision(users=[ALICE], state="absent")
    line = 'userquota/3 kept {"created":[],"locked-on":"2027-07-01","policy":"physics","user":"alice@ldap"}'
    assert site.pools["uq-alice"].endswith(line)
    site.provision(policy=EXTENDED)
    assert (purge(site)["waiting"], site.writes) == ({ALICE: "is not locked"}, [])


def test_a_pool_that_stays_for_a_private_volume_makes_no_later_run_a_change():
    course = {**COURSE, "private-storage": {"parent": "tank/users"}, "users": {ALICE: {"private-disk-gib": 10}}}
    site = locked(policies=[course])
    site.cluster.call("POST", "/nodes/node1/storage/uq-alice/content", vmid=300, filename="vm-300-disk-0", size="1G")
    assert (purge(site)["changes"], site.published.kept) == ({ALICE: ["offboard"]}, {"uq-alice": ALICE})
    assert (purge(site)["changed"], site.writes) == (False, [])


def test_a_template_stays_while_a_record_that_may_name_it_is_damaged():
    site = locked(template(), policies=(COURSE, {**STAFF, "defaults": {"access": "gated", "templates": [100]}}))
    site.cluster.call("PUT", "/pools", poolid="uq-bob", comment=site.pools["uq-bob"][:-1])
    assert_spared(site, purge(site), f"{BOB}, whose record is damaged, may clone")


def test_a_template_stays_for_an_account_that_is_extended_during_the_run():
    users = {ALICE: {}, BOB: {"access": "gated", "templates": [100]}}
    site = locked(template(), vm(101), policies=[{**COURSE, "users": users}])
    extended = {**COURSE, "users": users | {BOB: users[BOB] | {"expires": "2099-01-01"}}}
    extend = once_at(site, "DELETE", "/101", lambda: site.provision(policy=extended))
    assert_spared(site, purge(site, extend), f"{BOB} may clone")


def test_a_protected_guest_stays_with_its_backups_and_its_record():
    site = locked(vm(100, protection=1), vm(101), backups=[old_backup(100), old_backup(101)])
    assert_spared(site, purge(site), "guest 100 stays, as it is protected")
    assert (set(site.cluster.guests), backups_of(site)) == ({100}, [(100, False)])


def test_a_guest_that_was_started_again_stays():
    site = locked(vm(100))
    site.cluster.call("POST", "/nodes/node1/qemu/100/status/start")
    assert_spared(site, purge(site), "it runs")


def test_a_locked_guest_fails_the_run_and_the_others_go():
    site = locked(vm(100, lock="migrate"), vm(101))
    assert_spared(site, purge(site), "the lock `migrate`", failed=True)
    assert set(site.cluster.guests) == {100}


@pytest.mark.parametrize("check_mode", [True, False])
def test_a_template_goes_after_its_own_linked_clones_and_never_before_anothers(check_mode):
    site = locked(template(100), template(101))
    site.cluster.call("POST", "/nodes/node1/qemu/100/clone", newid=150, pool="uq-alice")
    site.cluster.call("POST", "/nodes/node1/qemu/150/template")
    site.cluster.call("POST", "/nodes/node1/qemu/150/clone", newid=160, pool="uq-alice")
    site.cluster.call("POST", "/nodes/node1/qemu/101/clone", newid=200, pool="uq-bob")
    site.cluster.advance(10)
    result = purge(site, check_mode=check_mode)
    assert_spared(site, result, "guest 101 stays, as guest 200 depends on it", 101)
    assert [line.split()[2] for line in result["changes"][ALICE]] == ["160", "150", "100"]


def test_a_linked_clone_in_a_folder_keeps_its_template_too():
    site = locked(guest(100, template=1, scsi0="nas:100/base-100-disk-0.qcow2,size=1G"))
    site.cluster.call("POST", "/nodes/node1/qemu/100/clone", newid=200, target="node2")
    assert_spared(site, purge(site), "guest 200 depends on it, through nas:100/base-100-disk-0.qcow2")


def test_a_template_that_others_may_clone_stays():
    gated = {"name": "staff", "users": {BOB: QUOTA | {"templates": [100], "access": "gated"}}}
    site = locked(template(100), template(101), policies=(COURSE, gated))
    site.cluster.call("PUT", "/access/acl", path="/vms/101", roles="PVETemplateUser", users=BOB)
    result = purge(site)
    for vmid in (100, 101):
        assert_spared(site, result, f"guest {vmid} stays, as it is a template that {BOB} may clone", vmid)


@pytest.mark.parametrize("user", ["ann!lab@ldap", f"{ALICE}!lab@ldap"])
@pytest.mark.parametrize("through_token", [False, True])
def test_a_template_stays_for_a_user_whose_name_has_the_mark_of_a_token(user, through_token):
    site = locked(template())
    site.cluster.call("POST", "/access/users", userid=user)
    site.cluster.call("POST", f"/access/users/{user}/token/ci")
    holder = {"tokens": f"{user}!ci"} if through_token else {"users": user}
    site.cluster.call("PUT", "/access/acl", path="/vms/100", roles="PVETemplateUser", **holder)
    assert_spared(site, purge(site), f"it is a template that {user} may clone")


def test_a_guest_whose_disk_another_has_attached_stays():
    site = locked(vm(100), vm(200, "uq-bob", scsi1="tank:vm-100-disk-0"))
    assert_spared(site, purge(site), "guest 200 depends on it, through tank:vm-100-disk-0")


def test_ha_replicas_and_unreferenced_volumes_go_with_the_guest():
    site = locked({**vm(100), "ha": True, "replicas": ["node2"]}, volumes={"tank:vm-100-disk-7": GIB})
    assert len(stored(site, "disks")) == 4
    result = purge(site)
    assert (result["failed"], site.cluster.guests) == (False, {}), result
    assert list(stored(site, "disks")) == [("tank:vm-100-disk-7", "node2")]  # no replica, as it was never attached
    assert ("DELETE", "/nodes/node1/qemu/100", {"purge": 1}) in site.writes


def test_an_offline_node_holds_up_only_what_it_may_bear_on():
    shared, replicated = vm(102, scsi0="nas:102/vm-102-disk-0.raw,size=1G"), {**vm(103), "replicas": ["node2"]}
    backups = {old_backup(100, "local"): {"size": GIB, "node": "node2"}}
    site = locked(vm(100), vm(101, node="node2"), shared, replicated, volumes=backups)
    site.cluster.set_online("node2", False)
    result = purge(site)
    assert_spared(site, result, "Node node2 is offline", 101, failed=True)
    assert set(site.cluster.guests) == {101, 102, 103}
    site.cluster.set_online("node2", True)
    assert not purge(site)["failed"]
    assert (site.cluster.guests, backups_of(site), ALICE in site.published.users) == ({}, [], False)


def test_an_account_is_not_offboarded_while_a_storage_may_have_its_backups():
    site = locked(vm(100), backups=[old_backup(100)])
    site.cluster.storages["nas"].online = False
    assert ("may have more backups" in purge(site)["msg"], ALICE in site.published.users) == (True, True)
    site.cluster.storages["nas"].online = True
    assert (purge(site)["failed"], backups_of(site), ALICE in site.published.users) == (False, [], False)


def retire(site, vmid, account):
    site.cluster.handle("POST", "/pools", {"poolid": "uq/retired"})
    line = f'userquota/3 retired {{"account":"{account}","storages":["nas"]}}'
    site.cluster.call("POST", "/pools", poolid=f"uq/retired/v{vmid}", comment=line)


def test_only_the_backups_of_its_own_retired_vmids_go():
    site = locked(vm(100), vm(502, None), backups=map(old_backup, (100, 500, 501, 502, 503)))
    for vmid, account in ((100, BOB), (500, ALICE), (501, BOB), (502, ALICE)):
        retire(site, vmid, account)
    assert purge(site, confirm=False)["changes"] == purge(site)["changes"]
    assert [vmid for vmid, _protected in backups_of(site)] == [100, 501, 502, 503]


def test_a_vmid_that_is_reused_meanwhile_keeps_its_backups():
    site = locked(backups=[old_backup(500), old_backup(500, "local")])
    retire(site, 500, ALICE)
    reuse = once_at(site, "DELETE", ".vma", lambda: site.cluster.call("POST", "/nodes/node1/qemu", vmid=500))
    assert ("given to another guest" in purge(site, reuse)["msg"], backups_of(site)) == (True, [(500, False)])


def test_the_last_backup_has_every_disk_and_outlasts_pruning_and_later_purges():
    container = guest(
        101, kind="lxc", rootfs="tank:subvol-101-disk-0,size=1G", mp0="tank:subvol-101-disk-1,mp=/srv,size=1G"
    )
    guests = vm(100, scsi1="tank:vm-100-disk-1,backup=0,size=1G"), container, vm(102, protection=1)
    site = locked(*guests, backups=[old_backup(100)], task_seconds=600)
    made = purge(site, backup_storage="nas")["backups"]
    assert {vmid: set(site.cluster.storages.locate(name, "node1")[1].backup.sizes) for vmid, name in made.items()} == {
        "100": {"scsi0", "scsi1"},
        "101": {"rootfs", "mp0"},
    }
    site.cluster.call("PUT", "/nodes/node1/qemu/102/config", protection=0)
    assert f"backup {made['100']} stays" in "\n".join(purge(site)["warnings"])
    assert (site.cluster.guests, backups_of(site)) == ({}, [(100, True), (101, True)])
    assert {"uq/retired/v100", "uq/retired/v101"} <= site.pools.keys()


def test_a_guest_stays_if_its_backup_fails_or_would_lack_a_volume():
    site = locked(vm(100), vm(101, unused0="tank:vm-101-disk-1,size=1G"), backups=[old_backup(100)])
    site.cluster.fail_next_task("no space left on device")
    result = purge(site, backup_storage="nas")
    assert_spared(site, result, "no space left on device", failed=True)
    assert "tank:vm-101-disk-1 is not attached" in result["warnings"][0]
    assert (set(site.cluster.guests), backups_of(site)) == ({100, 101}, [(100, False)])


def lose_the_backup(site):
    for name, node in stored(site, "backup"):
        store, volume = site.cluster.storages.locate(name, node)
        store.remove(volume)


MEANWHILE = {
    "extended": lambda site: site.provision(policy=EXTENDED),
    "taken over": lambda site: site.provision(policy={**COURSE, "name": "other"}, take_over=True),
    "protected": lambda site: site.cluster.call("PUT", "/nodes/node1/qemu/100/config", protection=1),
    "given a disk": lambda site: site.cluster.call("PUT", "/nodes/node1/qemu/100/config", scsi1="tank:1"),
    "started": lambda site: site.cluster.call("POST", "/nodes/node1/qemu/100/status/start"),
    "transferred": lambda site: site.cluster.call("PUT", "/pools", poolid="uq-bob", vms="100", **{"allow-move": 1}),
    "backup removed": lose_the_backup,
}


@pytest.mark.parametrize("change", MEANWHILE)
def test_it_looks_again_after_the_backup(change):
    site = locked(vm(100))
    purge(site, once_at(site, "POST", "/vzdump", lambda: MEANWHILE[change](site)), backup_storage="nas")
    writes = [write for write in site.writes if write[2] != {"poolid": "uq/lock"}]
    assert [path for method, path, _params in writes if method == "DELETE"] == []
    assert ("POST", "/nodes/node1/vzdump") in [write[:2] for write in site.writes]


def test_an_extension_during_the_run_saves_all_that_is_left():
    site = locked(vm(100), vm(101), backups=[old_backup(100)])
    result = purge(site, once_at(site, "DELETE", "/qemu/100", lambda: site.provision(policy=EXTENDED)))
    assert_spared(site, result, "the account now is not locked", 101)
    assert backups_of(site) == [(100, False)]


@pytest.mark.parametrize("fault", ["killed", "reply lost"])
def test_whichever_request_is_the_last_the_next_run_finishes_and_the_backup_stays(fault, tmp_path):
    for last in count():
        site = locked(
            {**vm(100), "replicas": ["node2"]}, vm(200, "uq-bob"), backups=[old_backup(100)], task_seconds=0.5
        )
        log, reached = tmp_path / f"{last}.jsonl", []

        def interrupt(method, path, params, site=site, last=last, reached=reached):
            if len(site.requests) - 1 == last:
                reached.append(True)
                site.cluster.handle(method, unquote(path), dict(params))
                killed = fault == "killed" and threading.current_thread() is threading.main_thread()
                raise Killed if killed else ApiError(method, path, None, "timed out")

        with contextlib.suppress(Killed):
            purge(site, interrupt, backup_storage="nas", audit_log=str(log))
        site.cluster.finish_tasks()
        if 100 not in site.cluster.guests:
            assert ((100, True) in backups_of(site), "delete guest 100" in log.read_text()) == (True, True)
        result = purge(site, backup_storage="nas")
        assert not result["failed"], (last, result["msg"])
        assert (set(site.cluster.guests), set(backups_of(site))) == ({200}, {(100, True)}), last
        assert [row["vmid"] for row in stored(site, "disks").values()] == [200]
        assert (set(site.published.users), site.grants(ALICE), site.pools["uq-alice"]) == ({BOB}, set(), "")
        if not reached:
            break
    assert last > 40


def test_the_playbook_frees_private_datasets_even_if_another_account_fails(start_pve, tmp_path):
    pve, nodes = start_pve(), Nodes(tmp_path, "node1")
    site, users = Site(cluster=pve.cluster), {user: {"expires": "2020-01-01"} for user in (ALICE, BOB)}
    site.provision(policy={**PRIVATE, "name": "physics", "users": users})
    marked = {f"tank/users/uq-{user.partition('@')[0]}": {"userquota.core:owner": f"1:{user}"} for user in users}
    nodes.file("node1").write_text(json.dumps({"tank": {}, "tank/users": {}, **marked}))
    for vmid, pool in ((100, "uq-alice"), (200, "uq-bob")):
        pve.cluster.call("POST", "/nodes/node1/qemu", vmid=vmid, pool=pool, scsi0=f"{pool}:1")
    run(site, pve_expiry)
    pve.cluster.guests[200].config["lock"] = "backup"

    order = ("userquota.core.purge", nodes.inventory(), "-e", "pve_purge_policies=physics pve_purge_after_days=0")
    done = pve.playbook(*order, "-e", "pve_purge_confirm=true")
    assert (done.returncode, "guest 200 stays" in done.stdout) == (2, True), done.stdout
    assert (set(pve.cluster.guests), "uq-alice" in {*site.pools, *site.storages}) == ({200}, False)
    assert list(json.loads(nodes.file("node1").read_text())) == ["tank", "tank/users", "tank/users/uq-bob"]
