"""Handing guests over: what it costs whom, what it revokes, and what a fault leaves."""

import json

import pytest
import yaml

from ansible_collections.userquota.core.plugins.module_utils._pve.admission.admit import admit
from ansible_collections.userquota.core.plugins.module_utils._pve.admission.question import Question
from ansible_collections.userquota.core.plugins.module_utils._pve.pricing.request import Request
from ansible_collections.userquota.core.plugins.modules import pve_transfer
from tests.integration.provisioning.test_provision_faults import OUTCOMES, faulty
from tests.support.lab import ALICE, BOB, check, decide, denied_on, guest, holds_in, operation, usage_of
from tests.support.provisioning import PRIVATE, QUOTA, Site

LAB = "project vision-lab"
SMALL = {"cores": 2, "memory": 1024}
POLICY = {
    "defaults": QUOTA,
    "users": {ALICE: {}, BOB: {"vmid-range": [2000, 2099]}},
    "projects": {"vision-lab": {"members": [ALICE]}},
}


def prepared(guests=None, **policy):
    site = Site(
        {
            "guests": guests
            or [guest(104, **SMALL, scsi0="tank:vm-104-disk-0,size=8G"), guest(105, None, **SMALL), guest(106, cores=1)]
        }
    )
    site.provision(policy={**POLICY, **policy})
    return site


def move(site, *vmids, **arguments):
    return site.run(pve_transfer, vmids=vmids, **({} if "project" in arguments else {"user": BOB}), **arguments)


def pools(site):
    return dict(site.cluster.config.pool_of)


def test_guests_move_from_an_account_and_from_no_pool_and_cost_what_they_use(tmp_path):
    site, log = prepared(), tmp_path / "audit.jsonl"
    foreseen = move(site, 104, 105, check_mode=True, diff=True)
    assert site.writes == []

    result = move(site, 104, 105, diff=True, audit_log=str(log))

    assert {**result, "invocation": None} == {**foreseen, "invocation": None}
    assert (result["moved"], pools(site)) == (
        {"104": "uq-alice", "105": None},
        {104: "uq-bob", 105: "uq-bob", 106: "uq-alice"},
    )
    assert (result["growth"]["cores"], result["growth"]["disk_gib"]) == (4, {"tank": 8})
    assert result["growth"] == usage_of(site.cluster, BOB)
    assert "~ guest 104: uq-alice -> uq-bob" in result["diff"]["prepared"]
    assert [line["verdict"] for line in map(json.loads, log.read_text().splitlines())] == ["admitted", "applied"]
    assert (move(site, 104, 105)["changed"], site.writes, holds_in(site.cluster)) == (False, [], [])


def test_a_transfer_that_does_not_fit_changes_nothing():
    site = prepared()
    site.cluster.call("PUT", "/access/acl", path="/vms/104", users=ALICE, roles="UQ-VMUser")
    result = move(site, 104, 105, 106)
    assert (result["failed"], result["changed"], site.writes) == (True, False, [])
    assert result["msg"].startswith("bob@ldap: 5 more cores do not fit: 0 of 4 are in use")


@pytest.mark.parametrize(
    ("members", "vmids", "admitted"),
    [([ALICE, BOB], [104], True), ([ALICE, BOB], [104, 105], False), ([BOB], [104], False)],
)
def test_a_budget_that_has_giver_and_receiver_does_not_grow(members, vmids, admitted):
    site = prepared(groups={"lab": {"members": members, "cores": 1}})
    result = move(site, *vmids)
    assert [(each["scope"], each["requested"]) for each in result["violations"]] == [("group:lab", 2)] * (not admitted)


def test_a_full_node_takes_a_transfer_but_no_start_after_it(start_pve):
    guests = [guest(104, **SMALL, status="running"), guest(105, cores=2, memory=16)]
    pve = start_pve({"nodes": {"node1": {"cpus": 2}}, "guests": guests})
    pve.module("pve_user_quota", policy=POLICY)
    assert pve.module("cows_host_settings", platform="proxmox", node="node1")["changed"]
    transfers = [operation("transfer", 104), operation("transfer", 105)]
    assert denied_on(check(pve, BOB, requests=transfers)) == []
    assert denied_on(check(pve, BOB, requests=[*transfers, operation("start", 105)])) == ["cores capacity:node1"]


def test_the_receivers_pins_bind_but_for_the_vmid_range():
    site = prepared([guest(104, **SMALL, net0="virtio,bridge=vmbr1")], defaults={**QUOTA, "allowed-bridges": ["vmbr0"]})
    assert [violation["dimension"] for violation in move(site, 104)["violations"]] == ["allowed-bridges"]


def test_a_held_transfer_takes_the_receivers_room_and_keeps_the_giver_from_growing_the_guest():
    site = prepared(groups={"lab": {"members": [ALICE, BOB], "cores": 4, "disk-gib": {"tank": 9}}})
    assert admit(site.client(), Question(BOB, [Request("transfer", vmid=104)], hold_seconds=60)).verdict.hold
    (violation, _in_group) = decide(site.client(), BOB, node="node1", vmid=2000, params={"cores": 3}).violations
    assert (violation.used, violation.held) == (0, 2)
    grown = decide(site.client(), ALICE, operation="update", vmid=104, params={"memory": 2048})
    assert [violation.dimension for violation in grown.violations] == ["hold"]
    assert decide(site.client(), BOB, node="node1", vmid=2000, params={"cores": 1, "scsi0": "tank:1"}).admitted


def test_disks_on_the_givers_private_storage_are_named_with_the_fix():
    site = Site()
    site.provision(policy={**PRIVATE, "defaults": {**QUOTA, "private-disk-gib": 10}, "users": {ALICE: {}, BOB: {}}})
    site.cluster.call("POST", "/nodes/node1/qemu", vmid=104, pool="uq-alice", scsi0="uq-alice:1", scsi1="tank:1")
    site.cluster.finish_tasks()
    message = move(site, 104)["msg"]
    assert "uq-alice:vm-104-disk-0 is on the private storage of alice@ldap" in message
    assert ("`qm disk move 104 scsi0 uq-bob --delete 1`" in message, site.writes) == (True, [])

    site.cluster.call("POST", "/nodes/node1/qemu/104/move_disk", disk="scsi0", storage="uq-bob", delete=1)
    site.cluster.finish_tasks()
    assert move(site, 104)["growth"]["disk_gib"] == {"tank": 1}
    assert usage_of(site.cluster, BOB)["disk_gib"] == {"tank": 1, "uq-bob": 1}


def test_grants_on_the_guests_own_path_are_revoked_or_reported():
    site = prepared(users={ALICE: {}, BOB: {}, "carol@ldap": {"templates": [104]}})

    def grant(role, user):
        site.cluster.call("PUT", "/access/acl", path="/vms/104", users=user, roles=role)

    def grant_at_the_last_moment(_method, _path, params):
        if "allow-move" in params:
            grant("UQ-Gated", ALICE)

    for role, user in (("UQ-VMUser", ALICE), ("PVETemplateUser", ALICE), ("PVETemplateUser", BOB)):
        grant(role, user)
    (warning,) = move(site, 104, client=site.client(before_call=grant_at_the_last_moment))["warnings"]
    left = {(holder, role) for holder, role, path, _flag in site.acl if path == "/vms/104"}
    assert left == {(ALICE, "PVETemplateUser"), (BOB, "PVETemplateUser"), ("carol@ldap", "UQ-Template")}
    assert warning.endswith("pveum acl delete /vms/104 --roles PVETemplateUser --users alice@ldap")


def test_what_cannot_be_transferred_is_refused_before_any_write(tmp_path):
    site = prepared([guest(104, **SMALL), guest(105, None, lock="create")])
    site.account(user="ci@pve", secret_file=str(tmp_path / "secret"))
    for vmid, arguments, words in (
        (999, {}, "no such guest"),
        (105, {}, "still being created"),
        (104, {"project": "vison-lab"}, "no quota record"),
        (104, {"client": site.client("ci@pve!pipeline")}, "lacks Pool.Allocate on /pool/uq-"),
    ):
        assert (words in move(site, vmid, **arguments)["msg"], site.writes) == (True, []), words


@pytest.mark.parametrize("lasting", [False, True], ids=["once", "from then on"])
@pytest.mark.parametrize("kind", ["500", "596-applied"])
def test_an_interrupted_transfer_leaves_every_guest_in_a_pool_and_the_next_run_finishes(kind, lasting):
    def scene():
        site = prepared()
        site.cluster.call("PUT", "/access/acl", path="/vms/104", users=ALICE, roles="UQ-VMUser")
        return site

    clean = scene()
    before = pools(clean)
    move(clean, 104, 106)
    for at in range(len(clean.requests)):
        site = scene()
        result = move(site, 104, 106, client=faulty(site, OUTCOMES[kind], at.__le__ if lasting else at.__eq__))
        assert pools(site) in ([before, pools(clean)] if result["failed"] else [pools(clean)]), clean.requests[at]
        site.cluster.advance(61)  # past an undecided hold; a granted one covers the repeat
        assert not move(site, 104, 106)["failed"], clean.requests[at]
        assert (pools(site), site.acl) == (pools(clean), clean.acl), clean.requests[at]


def test_the_documented_examples_run():
    site = prepared()
    for task in yaml.safe_load(pve_transfer.EXAMPLES):
        assert site.run(pve_transfer, **task["userquota.core.pve_transfer"])["changed"]
    assert pools(site) == {104: "uq-bob", 105: "uq-vision-lab", 106: "uq-vision-lab"}


def test_the_playbook(start_pve):
    pve = start_pve({"guests": [guest(104, **SMALL), guest(105, None, **SMALL)]})
    pve.module("pve_user_quota", policy=POLICY)
    run = pve.playbook("userquota.core.transfer", "-e", "pve_transfer_vmids=104,105 pve_transfer_project=vision-lab")
    assert run.returncode == 0, run.stdout
    assert usage_of(pve.cluster, LAB)["cores"] == 4


@pytest.mark.parametrize(("limit", "dimensions"), [({}, []), ({"backups": 1}, []), ({"backups": 0}, ["backups"])])
def test_a_guests_backups_count_only_where_they_are_limited(limit, dimensions):
    site = prepared(users={ALICE: {}, BOB: limit})
    site.cluster.call("POST", "/nodes/node1/vzdump", vmid=104, storage="local")
    site.cluster.finish_tasks()
    assert [violation["dimension"] for violation in move(site, 104)["violations"]] == dimensions
