"""Boosts and expiry, by the cluster's clock."""

import json
from datetime import UTC, datetime
from unittest import mock

import pytest
import yaml

from ansible_collections.userquota.core.plugins.module_utils._pve.api.client import ApiError
from ansible_collections.userquota.core.plugins.modules import pve_expiry, quota_info
from tests.pvesim import Cluster
from tests.support.harness import run_module
from tests.support.lab import ALICE, BOB, creation, decide, guest
from tests.support.provisioning import QUOTA, Site

DAY = 86400
NOON = datetime(2027, 6, 30, 12, tzinfo=UTC).timestamp()
ENDING = {"expires": "2027-06-30", "grace-days": 7}
POLICY = {
    "name": "physics",
    "defaults": QUOTA | {"allowed-bridges": ["vmbr0"]},
    "users": {ALICE: ENDING, BOB: {}},
    "projects": {"lab": ENDING | {"members": [BOB], "member-groups": ["vision"]}},
}
LOOK = {"Pool.Audit", "VM.Audit"}


def start(guests=(), policy=POLICY, **options):
    state = {"nodes": {"node1": {}, "node2": {}}, "groups": {"vision": ["cy@ldap"]}, "guests": list(guests)}
    site = Site(cluster=Cluster(state, clock=lambda: NOON, **options))
    site.provision(policy=policy)
    return site


def expire(site, before_call=None, **arguments):
    client = site.client(before_call=before_call)
    client.sleep = site.cluster.advance
    return site.run(pve_expiry, client=client, **arguments)


def power(site):
    return {vmid: (each.state, int(each.config.get("onboot", 0))) for vmid, each in site.cluster.guests.items()}


def test_a_boost_starts_and_ends_by_itself_and_the_guests_stay(tmp_path):
    boost = {"from": "2027-07-01", "until": "2027-07-02", "cores": 12, "disk-gib": {"tank": "1T"}}
    policy = {"users": {ALICE: QUOTA | {"boosts": [boost]}}}
    site = start(policy=policy)
    (tmp_path / "quotas.yaml").write_text(json.dumps(policy))

    def fits(cores):
        return decide(site.client(), hold_seconds=None, **creation(cores=cores)).admitted

    def reported(**arguments):
        with mock.patch("ansible_collections.userquota.core.plugins.modules.quota_info.connect") as connect:
            connect.return_value = site.client()
            entry = run_module(quota_info.__name__.rpartition(".")[2], arguments)["users"][ALICE]
        return entry["limits"]["cores"], entry["limits"]["disk_gib"]["tank"], entry["over_quota"]

    site.cluster.advance(DAY / 2 - 1)
    assert (fits(4), fits(5)) == (True, False)
    site.cluster.advance(1)
    assert (fits(16), fits(17)) == (True, False)
    site.cluster.call("POST", "/nodes/node1/qemu", vmid=100, pool="uq-alice", cores=15)
    site.cluster.advance(2 * DAY - 1)
    assert fits(1)
    assert reported() == reported(policy_file=str(tmp_path / "quotas.yaml")) == (16, 1074, False)
    site.cluster.advance(1)
    assert not fits(1)
    assert reported() == reported(policy_file=str(tmp_path / "quotas.yaml")) == (4, 50, True)
    assert not site.provision(policy=policy)["changed"]


def test_expiry_waits_for_the_grace_and_lasts_until_the_date_is_put_off(tmp_path):
    site = start(
        [
            guest(100, status="running", onboot=1),
            guest(101, status="paused"),
            guest(102, kind="lxc", status="running", onboot=1),
            guest(103, onboot=1),
            guest(110, "uq-lab", status="running"),
            guest(120, "uq-bob", status="running", onboot=1),
        ],
        task_seconds=20,
    )
    for path, role in (("/vms/100", "UQ-VMUser"), ("/vms/101", "PVEVMUser"), ("/pool/uq-alice", "PVEAuditor")):
        site.cluster.call("PUT", "/access/acl", path=path, roles=role, users=ALICE)
    before, log = site.state, tmp_path / "audit.jsonl"
    site.cluster.advance(7 * DAY)
    assert (expire(site)["expired"], site.writes) == ({}, [])

    site.cluster.advance(DAY / 2)
    preview = expire(site, check_mode=True, diff=True, audit_log=str(log))
    assert (preview["changed"], site.writes) == (True, [])
    assert "    shut down guest 101\n" in preview["diff"]["prepared"]
    assert expire(site, check_mode=True, policies=["chemistry"])["expired"] == {}

    result = expire(site, audit_log=str(log), shutdown_timeout=30)
    assert (result["failed"], result["changes"]) == (False, preview["changes"])
    assert result["expired"] == {ALICE: "2027-07-07", "project lab": "2027-07-07"}
    assert power(site) == {**dict.fromkeys((100, 101, 102, 103, 110), ("stopped", 0)), 120: ("running", 1)}
    assert ("POST", "/nodes/node1/qemu/101/status/shutdown", {"forceStop": 1, "timeout": 30}) in site.writes
    assert {grant for grant in site.grants(ALICE) if grant[0].startswith("UQ-")} == {("UQ-Viewer", "/pool/uq-alice")}
    assert site.privileges(BOB, "/vms/110") == site.privileges("cy@ldap", "/vms/110") == LOOK
    assert "Datastore.AllocateSpace" in site.privileges(BOB, "/storage/tank")
    assert [text.partition(" on ")[0] for text in result["warnings"]] == [
        f"{ALICE}: keeps the role {role}" for role in ("PVEVMUser", "PVEAuditor")
    ]
    entries = [json.loads(line) for line in log.read_text().splitlines()]
    assert [entry["vmid"] for entry in entries if entry["event"] == "expiry"] == [100, 101, 102, 103, 110]
    assert {ALICE, "project lab"} <= {entry["user"] for entry in entries if entry["event"] == "policy-change"}

    assert (expire(site)["changed"], site.provision(policy=POLICY)["changed"]) == (False, False)
    later = {"expires": "2027-07-31", "grace-days": 7}
    site.provision(policy=POLICY | {"users": {ALICE: later, BOB: {}}})
    assert {grant for grant in before["acl"] if grant[0] == ALICE} - site.acl == {(ALICE, "UQ-VMUser", "/vms/100", 1)}
    assert list(expire(site)["expired"]) == ["project lab"]


@pytest.mark.parametrize(
    ("trouble", "words"),
    [("offline", "Node node2 is offline"), ("lock", "is locked"), ("stuck", "still runs"), ("refusal", "403")],
)
def test_one_guests_trouble_stops_no_other_and_the_next_run_finishes(trouble, words):
    site = start([guest(100, node="node2", status="running"), guest(101, status="running")])
    site.cluster.advance(8 * DAY)
    site.cluster.set_online("node2", trouble != "offline")
    if trouble == "lock":
        site.cluster.guests[100].config["lock"] = "backup"

    def meddle(_method, path, _params):
        if trouble == "refusal" and path.endswith("100/status/shutdown"):
            raise ApiError("POST", path, 403, "Permission check failed")
        if trouble == "stuck" and path.endswith("100/status/current"):
            site.cluster.guests[100].state = "running"

    result = expire(site, meddle)
    assert (result["failed"], result["changed"]) == (True, True)
    assert f"{ALICE}, guest 100: " in result["msg"]
    assert words in result["msg"]
    assert (power(site)[101][0], site.privileges(ALICE, "/vms/100")) == ("stopped", LOOK)
    site.cluster.set_online("node2", True)
    site.cluster.guests[100].config.pop("lock", None)
    assert expire(site)["changes"] == {ALICE: ["shut down guest 100"]}


@pytest.mark.parametrize("how", ["expiry", "removal", "offboarding"])
def test_a_role_that_someone_gave_their_group_on_a_guest_ends_with_their_access(how):
    lab = {"members": ["cy@ldap"]} if how != "offboarding" else {"member-groups": ["vision"]}
    site = start([guest(100, "uq-lab")], {"defaults": QUOTA | ENDING, "projects": {"lab": lab}})
    site.cluster.call("PUT", "/access/acl", path="/vms/100", roles="UQ-VMUser", groups="vision")
    site.cluster.advance(8 * DAY)
    if how == "expiry":
        result = expire(site)
    elif how == "removal":
        result = site.provision(policy={"projects": {"lab": {"members": [BOB]}}})
    else:
        result = site.provision(projects=["lab"], state="absent")
    assert site.privileges("cy@ldap", "/vms/100") == (LOOK if how == "expiry" else set())
    assert [warning for warning in result["warnings"] if "keeps the role" in warning] == []


@pytest.mark.parametrize("seconds", [40, 400])
@pytest.mark.parametrize(("who", "pool"), [(ALICE, "uq-alice"), ("cy@ldap", "uq-lab"), ("root@pam", "uq-alice")])
def test_a_create_that_is_under_way_is_waited_for_or_named(who, pool, seconds):
    site = start(task_seconds=seconds)
    if who == "root@pam":  # a pipeline, which is known by its hold
        assert decide(site.client(), hold_seconds=9 * DAY, **creation(200)).admitted
    site.cluster.advance(8 * DAY)
    site.cluster.call("POST", "/nodes/node1/qemu", who, vmid=200, pool=pool, onboot=1, start=1)

    result = expire(site, shutdown_timeout=600)
    if seconds == 400:
        assert (result["failed"], "guest 200: " in result["msg"]) == (True, True)
        site.cluster.finish_tasks()
        result = expire(site, shutdown_timeout=600)
    site.cluster.finish_tasks()
    assert (result["failed"], power(site)) == (False, {200: ("stopped", 0)})


def test_the_modules_example():
    site = start([guest(100, status="running")])
    site.cluster.advance(8 * DAY)
    [task] = yaml.safe_load(pve_expiry.EXAMPLES)
    expire(site, **task["userquota.core.pve_expiry"])
    assert site.writes[-1] == ("POST", "/nodes/node1/qemu/100/status/shutdown", {"forceStop": 1, "timeout": 300})


def test_a_damaged_record_is_left_alone():
    site = start([guest(100, status="running")])
    site.cluster.call("PUT", "/pools", poolid="uq-alice", comment=site.pools["uq-alice"].replace("cores", "cor"))
    site.cluster.advance(8 * DAY)
    result = expire(site)
    assert (list(result["expired"]), power(site)[100][0]) == (["project lab"], "running")
    assert "not known whether the record has expired" in result["warnings"][0]


@pytest.mark.parametrize(("days", "fetching"), [(1, True), (7, True), (8, False)])
def test_guests_can_be_started_and_backed_up_within_the_limits_during_the_grace_days(days, fetching):
    site = start(policy={"users": {ALICE: QUOTA | ENDING | {"backups": 1, "running": {"cores": 1}}}})
    for vmid, cores in ((100, 1), (101, 2)):
        site.cluster.call("POST", "/nodes/node1/qemu", vmid=vmid, cores=cores, pool="uq-alice")
    site.cluster.advance(days * DAY)

    def broken(name, vmid=100, **params):
        verdict = decide(site.client(), hold_seconds=None, operation=name, vmid=vmid, params=params)
        return {each.dimension for each in verdict.violations}

    late = set() if fetching else {"expires"}
    assert broken("start") == broken("backup") == late
    assert broken("start", 101) == {"cores"} | late
    assert broken("update", cores=2) == {"expires"}


@pytest.mark.parametrize("who", ["ann!lab@ldap", "ann!lab@ldap!ci"])
def test_a_create_is_waited_for_though_its_users_name_has_the_mark_of_a_token(who):
    policy = {"users": {"ann!lab@ldap": QUOTA | ENDING | {"pool": "uq-ann"}}}
    site = start(policy=policy, task_seconds=40)
    site.cluster.call("POST", "/access/users/ann!lab@ldap/token/ci", privsep=0)
    site.cluster.advance(8 * DAY)
    site.cluster.call("POST", "/nodes/node1/qemu", who, vmid=200, pool="uq-ann", onboot=1, start=1)

    result = expire(site)
    site.cluster.finish_tasks()
    assert (result["failed"], power(site)) == (False, {200: ("stopped", 0)})
